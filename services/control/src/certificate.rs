//! What a TLS certificate says of itself, and when a person must act on it.

use std::net::IpAddr;

use flotilla_compat::listed;
use flotilla_store::CertificateInUse;
use jiff::{SignedDuration, Timestamp};
use x509_cert::certificate::{CertificateInner, Raw};
use x509_cert::der::Decode;
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::time::Time;

use crate::keys::tuf::Expiry;

/// Automatic renewal comes when a third of a certificate's life is left, so the warning comes at a
/// quarter, and never earlier than this.
const LONGEST_WARNING: SignedDuration = SignedDuration::from_hours(30 * 24);
const SHOWN_NAMES: usize = 5;

fn host(name: &GeneralName) -> Option<String> {
    match name {
        GeneralName::DnsName(name) => Some(name.to_string()),
        GeneralName::IpAddress(bytes) => {
            let v4 = <[u8; 4]>::try_from(bytes.as_bytes()).map(IpAddr::from);
            let v6 = <[u8; 16]>::try_from(bytes.as_bytes()).map(IpAddr::from);
            v4.or(v6).ok().map(|address| address.to_string())
        }
        _ => None,
    }
}

/// `None` if the bytes are no certificate. Its `names` are empty if it names no host.
pub fn read_certificate(der: &[u8]) -> Option<CertificateInUse> {
    let certificate = CertificateInner::<Raw>::from_der(der).ok()?;
    let signed = certificate.tbs_certificate();
    let time = |time: Time| {
        let seconds = time.to_unix_duration().as_secs().try_into().unwrap_or(i64::MAX);
        Timestamp::from_second(seconds).unwrap_or(Timestamp::MAX)
    };
    let names = signed.get_extension::<SubjectAltName>().ok()?.map(|(_, names)| names.0).unwrap_or_default();
    Some(CertificateInUse {
        names: listed(names.iter().filter_map(host).take(SHOWN_NAMES)),
        starts: time(signed.validity().not_before),
        expires: time(signed.validity().not_after),
        refusal: None,
    })
}

pub fn certificate_expiry(certificate: &CertificateInUse, now: Timestamp) -> Expiry {
    let CertificateInUse { names, starts, expires, refusal } = certificate;
    let is_due = expires.duration_since(now) < (expires.duration_since(*starts) / 4).min(LONGEST_WARNING);
    let verb = if *expires <= now { "expired" } else { "expires" };
    let warning = match refusal {
        Some(why) => Some(format!(
            "the server keeps its TLS certificate for {names}, since {why}; correct the files, and it takes them with no restart"
        )),
        None => is_due.then(|| {
            format!("the TLS certificate for {names} {verb} at {expires:.0}, and from then clients refuse the server; renew it")
        }),
    };
    Expiry { what: format!("tls:{}", names.replace(' ', "")), at: *expires, warning }
}
