//! Sessions. The console's is signed rather than stored, so that every admin plane knows it, and only
//! its early end is recorded.

use flotilla_signing::{Digest, PublicKey, Signature, Silent, TokenSecret};
use flotilla_workflows::plan::{Request, SignOut};
use flotilla_workflows::{Author, Problem, Result, TeamRole};
use jiff::{SignedDuration, Timestamp};

use crate::commit::Terms;
use crate::control::Control;

pub const SESSION_LIFE: SignedDuration = SignedDuration::from_hours(12);

struct Session {
    id: Digest,
    /// The token that it stands for.
    token: Digest,
    until: Timestamp,
}

fn signed_text(claim: &str) -> String {
    format!("flotilla console session 2\n{claim}")
}

impl Session {
    /// `None` unless `key` signed it.
    fn parse(text: &str, key: &PublicKey) -> Option<Self> {
        let (claim, signature) = text.rsplit_once('.')?;
        let signature: Signature = signature.parse().ok()?;
        key.verify(signed_text(claim).as_bytes(), &signature).ok()?;
        let [id, token, until] = Vec::from_iter(claim.split('.'))[..] else { return None };
        let until = Timestamp::from_second(until.parse().ok()?).ok()?;
        Some(Self { id: id.parse().ok()?, token: token.parse().ok()?, until })
    }

    fn current(control: &Control, text: &str) -> Result<Self> {
        let state = control.state();
        let is_current = |session: &Self| control.now() < session.until && !state.is_signed_out(session.id);
        let session = Self::parse(text, state.ledger_key()).filter(is_current);
        session.ok_or_else(|| Problem::unauthenticated("your session has ended"))
    }
}

/// Text that stands for a token in the console, and that the API does not take.
pub fn open_session(control: &Control, token: Digest) -> Result<String> {
    // A token from the provider has no other use than this session, and ends with it.
    let is_own = control.state().token(token).is_some_and(|token| token.vouched.is_some());
    let id = if is_own { token } else { TokenSecret::generate()?.digest() };
    let claim = format!("{id}.{token}.{}", (control.now() + SESSION_LIFE).as_second());
    let signature = control.keyring.require_ledger(control.state())?.sign(signed_text(&claim).as_bytes())?;
    Ok(format!("{claim}.{signature}"))
}

/// Fails once the session has run out or been ended, or its token has expired or been revoked.
pub fn session_holder(control: &Control, session: &str) -> Result<Author> {
    let holder = control.state().holder(Session::current(control, session)?.token, control.now());
    // Its hint is about a terminal.
    holder.map_err(|problem| Problem::unauthenticated(problem.message))
}

/// Ends a session of the console on every plane. One that no longer opens anything needs no entry.
pub fn end_session(control: &mut Control, session: &str) -> Result<()> {
    let (Ok(Session { id, until, .. }), Ok(author)) =
        (Session::current(control, session), session_holder(control, session))
    else {
        return Ok(());
    };
    control
        .commit(Request::SignOut(SignOut { session: id, until }), Terms::default(), &author, &Silent)
        .map(drop)
}

/// Records the first use of an admin token, which ends the free making of tokens on the store.
pub fn note_token_use(control: &mut Control, author: &Author) -> Result<()> {
    if author.token().is_some() && author.grant.role == TeamRole::Admin && !control.state().admin_token_used()
    {
        control.commit(Request::NoteAdminToken, Terms::default(), author, &Silent)?;
    }
    Ok(())
}
