//! TLS, from files that are read again each second. A bad file never takes the place of a good one.

mod files;

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use flotilla_control::{Issuer, certificate_expiry};
use flotilla_store::{CertificateInUse, CertificateNote, Written};
use flotilla_workflows::{BaseUrl, Problem, Result};
use jiff::Timestamp;
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio_rustls::TlsAcceptor;

use crate::replica::Replica;
pub use files::CertificateFiles;
use files::{Loaded, Texts};

const PACE: Duration = Duration::from_secs(1);

#[derive(Debug)]
struct InUse(ArcSwap<Loaded>);

impl ResolvesServerCert for InUse {
    fn resolve(&self, _: ClientHello) -> Option<Arc<CertifiedKey>> {
        Some(Arc::clone(&self.0.load().key))
    }
}

/// What a listener needs in order to speak TLS.
#[derive(Clone)]
pub struct Certificate {
    pub(crate) acceptor: TlsAcceptor,
    in_use: Arc<InUse>,
}

/// Why `new` would shut out clients that `old` serves.
fn objection(old: &Loaded, new: &Loaded, hosts: &[String], now: Timestamp) -> Option<String> {
    let is_valid = |one: &Loaded| (one.facts.starts..one.facts.expires).contains(&now);
    if !is_valid(old) {
        return None;
    }
    let CertificateInUse { names, starts, expires, .. } = &new.facts;
    if !is_valid(new) {
        return Some(format!(
            "the new one, with its issuer's, is valid only from {starts:.0} to {expires:.0}"
        ));
    }
    if old.issuer == Issuer::Intermediate && new.issuer == Issuer::Absent {
        return Some("the new one comes without its issuer's, which must follow it in the file".to_owned());
    }
    let lost = hosts.iter().find(|host| old.is_for(host) && !new.is_for(host))?;
    Some(format!("the new one is for {names}, and not for {lost}"))
}

struct Watch {
    label: &'static str,
    files: CertificateFiles,
    /// What the certificate in use was read from.
    texts: Texts,
    in_use: Arc<InUse>,
    warning: Option<String>,
}

impl Watch {
    /// Fails, in words, if the files hold something new that must not be used.
    fn reload(&mut self, replica: &Replica) -> Result<(), String> {
        let texts = self.files.read().map_err(|problem| problem.message)?;
        if texts == self.texts {
            return Ok(());
        }
        let new = self.files.load(&texts).map_err(|problem| problem.message)?;
        let hosts = &replica.view.load().hosts;
        objection(&self.in_use.0.load(), &new, hosts, replica.clock.now()).map_or(Ok(()), Err)?;
        tracing::info!(names = new.facts.names, expires = %new.facts.expires, "using a new {}", self.label);
        self.in_use.0.store(Arc::new(new));
        self.texts = texts;
        Ok(())
    }

    fn turn(&mut self, replica: &Replica) {
        let refusal = self.reload(replica).err();
        let facts = CertificateInUse { refusal, ..self.in_use.0.load().facts.clone() };
        let warning = certificate_expiry(&facts, replica.clock.now()).warning;
        if let Some(new) = warning.as_ref().filter(|_| warning != self.warning) {
            tracing::error!(code = "bad_certificate", "{new}");
        }
        self.warning = warning;
        replica.certificates().insert(self.label, facts);
    }
}

impl Certificate {
    /// Starts a thread that follows the files for as long as the replica is in use. `label` names it in
    /// the log and the metrics.
    pub fn follow(label: &'static str, files: CertificateFiles, replica: &Arc<Replica>) -> Result<Self> {
        let texts = files.read()?;
        let in_use = Arc::new(InUse(ArcSwap::from_pointee(files.load(&texts)?)));
        let mut config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .map_err(Problem::io("set up TLS"))?
            .with_no_client_auth()
            .with_cert_resolver(in_use.clone());
        config.alpn_protocols = vec![b"http/1.1".to_vec(), b"http/1.0".to_vec()];
        let mut watch = Watch { label, files, texts, in_use: in_use.clone(), warning: None };
        watch.turn(replica);
        replica.background.repeat(label, PACE, replica, move |replica| {
            watch.turn(replica);
            Ok(())
        })?;
        Ok(Self { acceptor: TlsAcceptor::from(Arc::new(config)), in_use })
    }

    /// It is no reason not to start, since a CDN in front may know this server by another name.
    pub fn warn_unless_for(&self, setting: &str, url: &BaseUrl) {
        let loaded = self.in_use.0.load();
        if !loaded.is_for(url.host()) {
            tracing::warn!(
                code = "bad_certificate",
                "the certificate is for {}, and not for {}, the host of {setting}; unless a proxy is in front, clients will refuse it",
                loaded.facts.names,
                url.host()
            );
        }
    }
}

/// Keeps a note of the certificates in the store, for `status`. It has a thread of its own, so that a
/// store which hangs holds up no reload.
pub fn keep_telling_of_certificates(replica: &Arc<Replica>) -> Result<()> {
    let mut told: Vec<(CertificateInUse, Timestamp)> = Vec::new();
    replica.background.repeat("certificate note", PACE, replica, move |replica| {
        let now = replica.clock.now();
        let in_use = Vec::from_iter(replica.certificates().values().cloned());
        told.retain(|(certificate, _)| in_use.contains(certificate));
        for certificate in in_use {
            let last = told.iter().find(|(known, _)| *known == certificate).map(|(_, at)| *at);
            if last.is_none_or(|last| last + CertificateNote::PACE < now)
                && CertificateNote::add(&replica.store, &certificate, last.is_none(), now)? == Written::Yes
            {
                told.retain(|(known, _)| *known != certificate);
                told.push((certificate, now));
            }
        }
        Ok(())
    })
}
