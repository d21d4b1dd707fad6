//! Sending a browser to the provider, and taking it back.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, Uri};
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use flotilla_control::{Attempt, begin_sign_on, finish_sign_on};
use flotilla_signing::TokenSecret;
use flotilla_workflows::Problem;

use super::session::{admit, cookie, set_cookie, way_back};
use super::{Plane, Query, shell};

/// How long someone may take at the provider.
const ATTEMPT_SECONDS: i64 = 15 * 60;
/// A browser drops a cookie of more than 4 KiB.
const MAX_BACK_BYTES: usize = 1000;

fn console_is_https(plane: &Plane) -> bool {
    plane.last_known().state().config().sign_on.as_ref().is_some_and(|sign_on| sign_on.console_url.is_https())
}

/// With this prefix no other host can set it, and so slip its own attempt to someone else.
fn cookie_name(is_tls: bool) -> &'static str {
    if is_tls { "__Host-flotilla-sign-on" } else { "flotilla-sign-on" }
}

pub(super) async fn begin(State(plane): State<Arc<Plane>>, uri: Uri) -> Response {
    let back = way_back(&Query::parse(uri.query().unwrap_or_default().as_bytes()));
    match Arc::clone(&plane).sign_on(|control, issuers| begin_sign_on(control, issuers, None)).await {
        Ok((url, Attempt { state, nonce, verifier })) => {
            let kept = form_urlencoded::Serializer::new(String::new())
                .extend_pairs([("state", state), ("nonce", nonce), ("verifier", verifier)])
                .extend_pairs((back.len() <= MAX_BACK_BYTES).then_some(("back", back)))
                .finish();
            let is_tls = console_is_https(&plane);
            (set_cookie(cookie_name(is_tls), &kept, ATTEMPT_SECONDS, is_tls), Redirect::to(&url))
                .into_response()
        }
        Err(problem) => shell::signed_out(&plane, Some(problem), &back),
    }
}

fn attempt_in(kept: &Query) -> Option<Attempt> {
    let part = |name| kept.get(name).map(str::to_owned);
    Some(Attempt { state: part("state")?, nonce: part("nonce")?, verifier: part("verifier")? })
}

pub(super) async fn finish(State(plane): State<Arc<Plane>>, uri: Uri, headers: HeaderMap) -> Response {
    let answer = uri.query().unwrap_or_default().to_owned();
    // The code is of no use without the verifier, which only the command on that machine has.
    if let Some(port) = Attempt::port_in(&answer) {
        return Redirect::to(&format!("http://127.0.0.1:{port}/?{answer}")).into_response();
    }
    let is_tls = console_is_https(&plane);
    let kept = Query::parse(cookie(&headers, cookie_name(is_tls)).unwrap_or_default().as_bytes());
    let back = way_back(&kept);
    let Some(attempt) = attempt_in(&kept) else {
        let problem = Problem::unauthenticated(
            "signing in took too long, or began in another browser or at another address",
        );
        return shell::signed_out(&plane, Some(problem.hint("sign in again")), &back);
    };
    let admitted = Arc::clone(&plane).sign_on(move |control, issuers| {
        // The secret is dropped, so only the session's cookie stands for this token.
        let sha256 = TokenSecret::generate()?.digest();
        let author = finish_sign_on(control, issuers, &attempt, &answer, sha256)?;
        admit(control, &author, is_tls, &way_back(&kept))
    });
    let response = admitted.await.unwrap_or_else(|problem| shell::signed_out(&plane, Some(problem), &back));
    (AppendHeaders(set_cookie(cookie_name(is_tls), "", 0, is_tls)), response).into_response()
}
