//! Finding out who sent a request.

use std::sync::Arc;

use axum::http::HeaderValue;
use flotilla_control::{Control, Presented, note_token_use};
use flotilla_signing::TokenSecret;
use flotilla_workflows::{Author, Problem, Result};

use super::{Plane, blocking};

/// Which state a token is looked up in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Freshness {
    Newest,
    LastKnown,
}

enum Credential {
    Token(TokenSecret),
    Job(Box<Presented>),
}

fn credential(header: Option<&HeaderValue>) -> Result<Credential> {
    let hint = "send Authorization: Bearer TOKEN; the CLI takes it from FLOTILLA_TOKEN";
    let words = header.and_then(|value| value.to_str().ok()?.split_once(' '));
    let (_, text) = words
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .ok_or_else(|| Problem::unauthenticated("this needs a token").hint(hint))?;
    let found = TokenSecret::parse(text.trim())
        .map(Credential::Token)
        .or_else(|| Presented::parse(text.trim()).map(Box::new).map(Credential::Job));
    found.ok_or_else(|| {
        Problem::unauthenticated("that is neither a Flotilla token nor an OIDC token")
            .hint("check that it was copied whole")
    })
}

pub(super) async fn authenticate(
    plane: &Arc<Plane>,
    header: Option<HeaderValue>,
    freshness: Freshness,
) -> Result<(Control, Author)> {
    let plane = Arc::clone(plane);
    let credential = credential(header.as_ref())?;
    blocking(move || {
        let mut control = match freshness {
            Freshness::Newest => plane.fresh_for_stranger()?,
            Freshness::LastKnown => plane.last_known(),
        };
        let author = match credential {
            Credential::Token(secret) => control.state().holder(secret.digest(), control.now())?,
            Credential::Job(token) => token.job(control.state().config(), &plane.issuers)?,
        };
        note_token_use(&mut control, &author)?;
        Ok((control, author))
    })
    .await
}
