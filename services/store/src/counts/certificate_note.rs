//! Which TLS certificates the servers have in use, so that `status` can list them wherever it runs.

use flotilla_workflows::Result;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::note::{self, CERTIFICATES, FORMAT};
use crate::backend::{Store, Written};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CertificateInUse {
    /// The hosts that it is for.
    pub names: String,
    pub starts: Timestamp,
    pub expires: Timestamp,
    /// Why the server does not use what its files now hold.
    pub refusal: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CertificateNote {
    format: u32,
    /// Each with the time at which a server last said so.
    seen: Vec<(CertificateInUse, Timestamp)>,
}

impl CertificateNote {
    /// How often a server says it again. After three times as long, that server is taken to be gone.
    pub const PACE: SignedDuration = SignedDuration::from_mins(5);

    fn recent(note: Option<Self>, now: Timestamp) -> Vec<(CertificateInUse, Timestamp)> {
        let mut seen = note.map(|note| note.seen).unwrap_or_default();
        seen.retain(|(_, at)| now.duration_since(*at) < Self::PACE * 3);
        seen
    }

    pub fn read(store: &Store, now: Timestamp) -> Result<Vec<CertificateInUse>> {
        let seen = Self::recent(note::read(store, CERTIFICATES)?, now);
        Ok(seen.into_iter().map(|(certificate, _)| certificate).collect())
    }

    /// If `is_news`, it takes the place of all others for the same hosts. A server that still has one
    /// of those soon says so again.
    pub fn add(
        store: &Store,
        certificate: &CertificateInUse,
        is_news: bool,
        now: Timestamp,
    ) -> Result<Written> {
        note::update(store, CERTIFICATES, |note| {
            let mut seen = Self::recent(note, now);
            seen.retain(|(other, _)| other != certificate && !(is_news && other.names == certificate.names));
            seen.push((certificate.clone(), now));
            Self { format: FORMAT, seen }
        })
    }
}
