//! What a TLS certificate says of itself, and when a person must act on it.

use std::net::IpAddr;

use flotilla_compat::listed;
use flotilla_store::CertificateInUse;
use jiff::{SignedDuration, Timestamp};
use x509_cert::certificate::{CertificateInner, Raw, TbsCertificateInner};
use x509_cert::der::Decode;
use x509_cert::der::oid::ObjectIdentifier;
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{AuthorityKeyIdentifier, ExtendedKeyUsage, SubjectAltName, SubjectKeyIdentifier};
use x509_cert::time::Time;

use crate::keys::tuf::Expiry;

/// Automatic renewal comes when a third of a certificate's life is left, so the warning comes at a
/// quarter, and never earlier than this.
const LONGEST_WARNING: SignedDuration = SignedDuration::from_hours(30 * 24);
const SHOWN_NAMES: usize = 5;
const SERVER_AUTH: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.6.1.5.5.7.3.1");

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

/// What a chain holds of the authority that issued its first certificate.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Issuer {
    /// Clients must have that one themselves, and go by their own copy.
    Root,
    Intermediate,
    Absent,
}

#[derive(Debug)]
pub struct Chain {
    /// It expires with an intermediate issuer, if that does first. Its `names` are empty if it names no host.
    pub facts: CertificateInUse,
    pub issuer: Issuer,
    pub is_for_servers: bool,
}

fn timestamp(time: Time) -> Timestamp {
    let seconds = time.to_unix_duration().as_secs().try_into().unwrap_or(i64::MAX);
    Timestamp::from_second(seconds).unwrap_or(Timestamp::MAX)
}

/// An authority may keep its name when it gets a new key, so the ids of the keys count too, where both have one.
fn has_issued(issuer: &TbsCertificateInner<Raw>, issued: &TbsCertificateInner<Raw>) -> bool {
    let has = issuer.get_extension::<SubjectKeyIdentifier>().ok().flatten().map(|(_, id)| id.0);
    let named = issued.get_extension::<AuthorityKeyIdentifier>().ok().flatten();
    let wanted = named.and_then(|(_, id)| id.key_identifier);
    issuer.subject() == issued.issuer() && has.zip(wanted).is_none_or(|(has, wanted)| has == wanted)
}

/// Takes certificates in DER, the server's own first. `None` if that is no certificate.
pub fn read_chain(ders: &[impl AsRef<[u8]>]) -> Option<Chain> {
    let read = |der: &[u8]| CertificateInner::<Raw>::from_der(der).ok();
    let own = read(ders.first()?.as_ref())?;
    let own = own.tbs_certificate();
    let all = Vec::from_iter(ders.iter().filter_map(|der| read(der.as_ref())));
    // Clients may find their own way on from the issuer, so what stands above it need not be valid.
    let issuers = all.iter().map(CertificateInner::tbs_certificate).filter(|one| has_issued(one, own));
    let mut expires = timestamp(own.validity().not_after);
    let issuer = match issuers.max_by_key(|one| timestamp(one.validity().not_after)) {
        None => Issuer::Absent,
        Some(root) if root.subject() == root.issuer() => Issuer::Root,
        Some(intermediate) => {
            expires = expires.min(timestamp(intermediate.validity().not_after));
            Issuer::Intermediate
        }
    };
    let names = own.get_extension::<SubjectAltName>().ok()?.map(|(_, names)| names.0).unwrap_or_default();
    let purposes = own.get_extension::<ExtendedKeyUsage>().ok()?;
    let facts = CertificateInUse {
        names: listed(names.iter().filter_map(host).take(SHOWN_NAMES)),
        starts: timestamp(own.validity().not_before),
        expires,
        refusal: None,
    };
    let is_for_servers = purposes.is_none_or(|(_, purposes)| purposes.0.contains(&SERVER_AUTH));
    Some(Chain { facts, issuer, is_for_servers })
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
            format!("the TLS certificate for {names}, or its issuer's, {verb} at {expires:.0}, and from then clients refuse the server; renew it")
        }),
    };
    Expiry { what: format!("tls:{}", names.replace(' ', "")), at: *expires, warning }
}
