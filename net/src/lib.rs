//! Why an HTTP request failed, in words, for `flotilla` and the installer alike. It sends nothing itself.

use std::error::Error;
use std::fs::File;
use std::io;

use flotilla_workflows::{Code, Problem};
use rustls::CertificateError;

type Cause = dyn Error + 'static;

/// On Linux, it names a file of authorities to trust in the place of the system's.
const AUTHORITIES_VARIABLE: &str = "SSL_CERT_FILE";

fn causes(error: &Cause) -> impl Iterator<Item = &Cause> {
    // An I/O error skips what it wraps when it is asked for its source.
    std::iter::successors(Some(error), |error| {
        match error.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
            Some(wrapped) => Some(wrapped),
            None => (*error).source(),
        }
    })
}

/// Why the other side's certificate was refused.
enum Refusal<'a> {
    Untrusted,
    Expired,
    NotValidYet,
    Other(&'a CertificateError),
}

fn refusal(error: &Cause) -> Option<Refusal<'_>> {
    let fault = causes(error).find_map(|cause| match cause.downcast_ref() {
        Some(rustls::Error::InvalidCertificate(fault)) => Some(fault),
        _ => None,
    })?;
    Some(match fault {
        // The second is from an authority that has the name of a trusted one, and another key.
        CertificateError::UnknownIssuer | CertificateError::BadSignature => Refusal::Untrusted,
        CertificateError::Expired | CertificateError::ExpiredContext { .. } => Refusal::Expired,
        CertificateError::NotValidYet | CertificateError::NotValidYetContext { .. } => Refusal::NotValidYet,
        other => Refusal::Other(other),
    })
}

/// The innermost cause, which is the one that says what happened.
pub fn innermost_cause(error: &Cause) -> String {
    match refusal(error) {
        Some(Refusal::Untrusted) => {
            "its certificate is from an authority that this machine does not trust".to_owned()
        }
        Some(Refusal::Expired) => "its certificate has expired".to_owned(),
        Some(Refusal::NotValidYet) => "its certificate is not valid yet".to_owned(),
        Some(Refusal::Other(fault)) => format!("its certificate is refused: {fault}"),
        None => causes(error).last().map(ToString::to_string).unwrap_or_default(),
    }
}

/// The innermost cause of a failed request. The URL may hold a secret, and is left out.
pub fn reason(error: reqwest::Error) -> String {
    innermost_cause(&error.without_url())
}

/// Whether the same request may succeed when it is sent again.
pub fn may_pass(error: &reqwest::Error) -> bool {
    match error.status() {
        Some(status) => status.is_server_error() || status.as_u16() == 429,
        None => refusal(error).is_none(),
    }
}

fn unreadable_authorities() -> Option<String> {
    let file = std::env::var_os(AUTHORITIES_VARIABLE)?;
    let cause = File::open(&file).err()?;
    Some(format!("correct {AUTHORITIES_VARIABLE}, since {} cannot be read: {cause}", file.display()))
}

/// What to do about a certificate that was refused. `None` if the request failed for another reason.
pub fn certificate_hint(error: &Cause) -> Option<String> {
    Some(match refusal(error)? {
        Refusal::Untrusted => unreadable_authorities().unwrap_or_else(|| {
            format!(
                "the server must send its whole chain; to trust your company's own authority, add it to this machine's, or name its file in {AUTHORITIES_VARIABLE}"
            )
        }),
        Refusal::Expired | Refusal::NotValidYet => {
            "check this machine's clock; if that is right, the server needs a current certificate".to_owned()
        }
        Refusal::Other(_) => "check the address; if that is right, the server needs another certificate".to_owned(),
    })
}

/// For `map_err`, where a client is built. That fails when the machine trusts no authority at all.
pub fn no_client(error: reqwest::Error) -> Problem {
    let hint = unreadable_authorities().unwrap_or_else(|| {
        format!("install the system's package ca-certificates, or name a PEM file of authorities in {AUTHORITIES_VARIABLE}")
    });
    Problem::environment(Code::Io, format!("cannot make an HTTP client: {}", reason(error))).hint(hint)
}
