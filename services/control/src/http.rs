//! The HTTP client for the addresses that a config names.

use std::error::Error;
use std::io;
use std::time::Duration;

use flotilla_workflows::{Problem, Result, Transit};
use reqwest::blocking::{Client, Response};
use reqwest::header::CACHE_CONTROL;
use rustls::CertificateError;

const USER_AGENT: &str = concat!("flotilla/", env!("CARGO_PKG_VERSION"));

/// It follows no redirect, and hands no proxy what is meant for this machine: a secret goes only
/// where the config says.
pub fn http_client(transit: Transit) -> Result<Client> {
    let builder = Client::builder()
        .timeout(Duration::from_secs(10))
        .redirect(reqwest::redirect::Policy::none())
        .user_agent(USER_AGENT);
    let builder = match transit {
        Transit::Loopback => builder.no_proxy(),
        Transit::Encrypted | Transit::Clear => builder,
    };
    builder.build().map_err(Problem::io("make an HTTP client"))
}

/// A client for what is public, which follows redirects as updaters do.
pub(crate) fn public_client(url: &str, patience: Duration) -> reqwest::Result<Client> {
    let is_loopback = url.parse().is_ok_and(|url| Transit::to(&url) == Transit::Loopback);
    // A host may close the connection of its redirect just as that is used again.
    let builder =
        Client::builder().timeout(patience).user_agent(USER_AGENT).pool_max_idle_per_host(0).tls_info(true);
    if is_loopback { builder.no_proxy() } else { builder }.build()
}

/// Asks for the newest of something public. The error says why not, in words.
pub(crate) fn get_public(url: &str, patience: Duration) -> Result<Response, String> {
    let sent = public_client(url, patience)
        .and_then(|client| client.get(url).header(CACHE_CONTROL, "no-cache").send());
    sent.map_err(|error| match error {
        _ if error.is_timeout() => format!("it gave no answer in {} s", patience.as_secs()),
        _ if error.is_redirect() => "it redirects without end".to_owned(),
        _ => reason(error),
    })
}

fn causes(error: &reqwest::Error) -> impl Iterator<Item = &(dyn Error + 'static)> {
    // An I/O error skips what it wraps when it is asked for its source.
    std::iter::successors(Some(error as &(dyn Error + 'static)), |error| {
        match error.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
            Some(wrapped) => Some(wrapped),
            None => (*error).source(),
        }
    })
}

fn certificate_fault(error: &reqwest::Error) -> Option<&CertificateError> {
    causes(error).find_map(|cause| match cause.downcast_ref() {
        Some(rustls::Error::InvalidCertificate(fault)) => Some(fault),
        _ => None,
    })
}

/// Whether the other side's certificate was refused, which no further try would change.
pub fn is_certificate_fault(error: &reqwest::Error) -> bool {
    certificate_fault(error).is_some()
}

/// Whether the same request may succeed when it is sent again.
pub fn may_pass(error: &reqwest::Error) -> bool {
    match error.status() {
        Some(status) => status.is_server_error() || status.as_u16() == 429,
        None => !is_certificate_fault(error),
    }
}

/// The innermost cause, which is the one that says what happened. The URL may hold a secret, and is left out.
pub fn reason(error: reqwest::Error) -> String {
    let error = error.without_url();
    match certificate_fault(&error) {
        Some(CertificateError::UnknownIssuer) => {
            "its certificate is from an authority that this machine does not trust".to_owned()
        }
        Some(CertificateError::Expired | CertificateError::ExpiredContext { .. }) => {
            "its certificate has expired".to_owned()
        }
        Some(fault) => format!("its certificate is refused: {fault}"),
        None => causes(&error).last().map(ToString::to_string).unwrap_or_default(),
    }
}
