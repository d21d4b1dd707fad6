//! Signing in and out, and telling our own forms from forged ones.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, HeaderName, Method, Uri, header};
use axum::response::{IntoResponse, Redirect, Response};
use flotilla_control::{Control, SESSION_LIFE, end_session, note_token_use, open_session, session_holder};
use flotilla_signing::{Digest, TokenSecret};
use flotilla_workflows::{Author, Code, Problem, Result, Transit};
use headers::HeaderMapExt;

use super::{Plane, Query, Setting, Visit, blocking, shell};

const COOKIE: &str = "flotilla-session";

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

fn forged() -> Problem {
    Problem::refused(
        Code::Forbidden,
        "that form did not come from this console, or is from an earlier session",
    )
    .hint("load the page again")
}

/// Another port of this host is the same site to a cookie, so `SameSite` alone is not enough.
fn check_origin(headers: &HeaderMap) -> Result<()> {
    let is_ours = match (text(headers, "sec-fetch-site"), text(headers, "origin")) {
        (Some(site), _) => matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => origin.split_once("://").map(|(_, host)| host) == text(headers, "host"),
        (None, None) => true,
    };
    if is_ours { Ok(()) } else { Err(forged()) }
}

/// Whether the browser is on plain HTTP to another machine. A plane cannot see the TLS of a proxy
/// in front, so it goes by what the browser and the proxy say.
fn is_in_clear(headers: &HeaderMap) -> bool {
    let is_clear = |url: &str| url.parse().is_ok_and(|url| Transit::to(&url) == Transit::Clear);
    if let Some(origin) = text(headers, "origin") {
        return is_clear(origin);
    }
    // A browser sends `Sec-Fetch-Site` only over TLS, or to its own machine.
    let is_protected =
        headers.contains_key("sec-fetch-site") || text(headers, "x-forwarded-proto") == Some("https");
    !is_protected && text(headers, "host").is_some_and(|host| is_clear(&format!("http://{host}")))
}

/// The page that takes the place of the sign-in form, where a token would cross the network in clear.
pub(super) fn plain_http_refusal(plane: &Plane, headers: &HeaderMap) -> Option<Response> {
    if plane.entrance.is_tls || !is_in_clear(headers) || plane.entrance.plain_http.allows(Transit::Clear) {
        return None;
    }
    let message =
        "this is plain http to another machine, so anyone on the way could read your token and use it";
    let hint = "use an https address; or to accept that, add --send-token-in-clear to flotilla serve";
    Some(shell::closed(Problem::refused(Code::Forbidden, message).hint(hint)))
}

pub(super) fn visit(
    plane: Arc<Plane>,
    method: &Method,
    uri: &Uri,
    headers: &HeaderMap,
    body: &[u8],
) -> Result<Visit> {
    let session = &cookie(headers, COOKIE).ok_or_else(|| Problem::unauthenticated(""))?;
    let control = plane.fresh_for_stranger()?;
    let author = session_holder(&control, session)?;
    let is_post = method == Method::POST;
    let query = Query::parse(if is_post { body } else { uri.query().unwrap_or_default().as_bytes() });
    let csrf = Digest::of(format!("csrf {session}")).to_string();
    if is_post {
        check_origin(headers)?;
        // By digest, so that the time of the comparison tells nothing.
        query.get("csrf").filter(|sent| Digest::of(sent) == Digest::of(&csrf)).ok_or_else(forged)?;
    }
    Ok(Visit { plane, control, author, query: query.without(&["csrf"]), is_post, csrf })
}

pub(super) fn cookie(headers: &HeaderMap, name: &str) -> Option<String> {
    headers.typed_get::<headers::Cookie>()?.get(name).map(str::to_owned)
}

/// The header that sets a cookie.
pub(super) fn set_cookie(name: &str, value: &str, seconds: i64, is_tls: bool) -> [(HeaderName, String); 1] {
    let secure = if is_tls { "; Secure" } else { "" };
    [(
        header::SET_COOKIE,
        format!("{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"),
    )]
}

fn is_tls(plane: &Plane, headers: &HeaderMap) -> bool {
    plane.entrance.is_tls
        || text(headers, "origin").is_some_and(|origin| origin.starts_with("https:"))
        || text(headers, "x-forwarded-proto") == Some("https")
}

/// The page of this console to go to after signing in.
pub(super) fn way_back(form: &Query) -> String {
    let is_here = |path: &&str| {
        path.starts_with('/')
            && !path.starts_with("//")
            && path.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\')
    };
    form.get("back").filter(is_here).unwrap_or("/").to_owned()
}

/// Opens a session for the holder of a token, and sends them to `back`.
pub(super) fn admit(control: &mut Control, author: &Author, is_tls: bool, back: &str) -> Result<Response> {
    let token = author.token().ok_or_else(|| Problem::unauthenticated("a session needs a token"))?;
    note_token_use(control, author)?;
    let cookie = set_cookie(COOKIE, &open_session(control, token)?, SESSION_LIFE.as_secs(), is_tls);
    tracing::info!(actor = author.actor, "signed in to the console");
    Ok((cookie, Redirect::to(back)).into_response())
}

async fn enter(plane: Arc<Plane>, headers: HeaderMap, form: Query) -> Response {
    if let Some(refusal) = plain_http_refusal(&plane, &headers) {
        return refusal;
    }
    let back = way_back(&form);
    let shared = Arc::clone(&plane);
    let work = move || {
        check_origin(&headers)?;
        let secret = form.get("token").and_then(TokenSecret::parse).ok_or_else(|| {
            Problem::unauthenticated("that is not a Flotilla token, which starts with flt_")
        })?;
        let mut control = shared.fresh_for_stranger()?;
        let author = control
            .state()
            .holder(secret.digest(), control.now())
            .map_err(|problem| Problem { hint: None, ..problem })?;
        admit(&mut control, &author, is_tls(&shared, &headers), &way_back(&form))
    };
    blocking(work).await.unwrap_or_else(|problem| shell::signed_out(&plane, Some(problem), &back))
}

pub(super) async fn sign_in(State(plane): State<Arc<Plane>>, headers: HeaderMap, body: Bytes) -> Response {
    enter(plane, headers, Query::parse(&body)).await
}

/// A real token must never be in a URL, where proxies log it.
pub(super) async fn follow_link(State(plane): State<Arc<Plane>>, uri: Uri, headers: HeaderMap) -> Response {
    match uri.query().filter(|_| plane.entrance.setting == Setting::Demo) {
        Some(query) => enter(plane, HeaderMap::new(), Query::parse(query.as_bytes())).await,
        None => plain_http_refusal(&plane, &headers).unwrap_or_else(|| shell::signed_out(&plane, None, "/")),
    }
}

pub(super) async fn sign_out(State(plane): State<Arc<Plane>>, headers: HeaderMap) -> Response {
    if let Err(problem) = check_origin(&headers) {
        let refusal = plain_http_refusal(&plane, &headers);
        return refusal.unwrap_or_else(|| shell::signed_out(&plane, Some(problem), "/"));
    }
    let session = cookie(&headers, COOKIE).unwrap_or_default();
    let shared = Arc::clone(&plane);
    let ended = blocking(move || end_session(&mut shared.fresh_for_stranger()?, &session)).await;
    // Whoever signs out may be leaving this machine to others, so the browser forgets it in any case.
    let forget = set_cookie(COOKIE, "", 0, is_tls(&plane, &headers));
    match ended {
        Ok(()) => (forget, Redirect::to("/sign-in")).into_response(),
        Err(cause) => {
            let problem = cause
                .about("this browser is signed out, but a copy of its cookie would still work")
                .hint("if one may have been taken, have an admin revoke your token");
            (forget, shell::signed_out(&plane, Some(problem), "/")).into_response()
        }
    }
}
