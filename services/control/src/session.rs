//! Console sessions. One is signed rather than stored, so that every admin plane knows it.

use flotilla_signing::{Digest, Signature};
use flotilla_workflows::{Author, Problem, Result};
use jiff::{SignedDuration, Timestamp};

use crate::control::Control;

pub const SESSION_LIFE: SignedDuration = SignedDuration::from_hours(12);

fn signed_text(claim: &str) -> String {
    format!("flotilla console session 1\n{claim}")
}

impl Control {
    /// Text that stands for a token in the console, and that the API does not take.
    pub fn open_session(&self, token: Digest) -> Result<String> {
        let claim = format!("{token}.{}", (Timestamp::now() + SESSION_LIFE).as_second());
        let signature = self.keyring.require_ledger(self.state())?.sign(signed_text(&claim).as_bytes());
        Ok(format!("{claim}.{signature}"))
    }

    /// Fails once the session has run out, or its token has expired or been revoked.
    pub fn session_holder(&self, session: &str) -> Result<Author> {
        let now = Timestamp::now();
        let token = || {
            let (claim, signature) = session.rsplit_once('.')?;
            self.state()
                .ledger_key()
                .verify(signed_text(claim).as_bytes(), &signature.parse::<Signature>().ok()?)
                .ok()?;
            let (token, end) = claim.split_once('.')?;
            token.parse().ok().filter(|_| end.parse().is_ok_and(|end: i64| now.as_second() < end))
        };
        self.state().holder(token().ok_or_else(|| Problem::unauthenticated("your session has ended"))?, now)
    }
}
