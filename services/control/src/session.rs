//! Signing in. A console session is signed rather than stored, so that every admin plane knows it.

use flotilla_signing::{Digest, PublicKey, Signature, Silent};
use flotilla_workflows::plan::Request;
use flotilla_workflows::{Author, Problem, Result, TeamRole, Via};
use jiff::{SignedDuration, Timestamp};

use crate::commit::Terms;
use crate::control::Control;

pub const SESSION_LIFE: SignedDuration = SignedDuration::from_hours(12);

fn signed_text(claim: &str) -> String {
    format!("flotilla console session 1\n{claim}")
}

/// The token that a session stands for, if `key` signed the session and it has not run out.
fn token_in(session: &str, key: &PublicKey, now: Timestamp) -> Option<Digest> {
    let (claim, signature) = session.rsplit_once('.')?;
    let signature: Signature = signature.parse().ok()?;
    key.verify(signed_text(claim).as_bytes(), &signature).ok()?;
    let (token, end) = claim.split_once('.')?;
    let end: i64 = end.parse().ok()?;
    if now.as_second() < end { token.parse().ok() } else { None }
}

/// Text that stands for a token in the console, and that the API does not take.
pub fn open_session(control: &Control, token: Digest) -> Result<String> {
    let claim = format!("{token}.{}", (control.now() + SESSION_LIFE).as_second());
    let signature = control.keyring.require_ledger(control.state())?.sign(signed_text(&claim).as_bytes());
    Ok(format!("{claim}.{signature}"))
}

/// Fails once the session has run out, or its token has expired or been revoked.
pub fn session_holder(control: &Control, session: &str) -> Result<Author> {
    let now = control.now();
    let token = token_in(session, control.state().ledger_key(), now);
    control.state().holder(token.ok_or_else(|| Problem::unauthenticated("your session has ended"))?, now)
}

/// Records the first use of an admin token, which ends the free making of tokens on the store.
pub fn note_token_use(control: &mut Control, author: &Author) -> Result<()> {
    if matches!(author.via, Via::Token { .. })
        && author.grant.role == TeamRole::Admin
        && !control.state().admin_token_used()
    {
        control.commit(Request::NoteAdminToken, Terms::default(), author, &Silent)?;
    }
    Ok(())
}
