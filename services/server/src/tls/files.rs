//! Reading a certificate and its key.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flotilla_control::{Issuer, read_chain, read_text};
use flotilla_store::CertificateInUse;
use flotilla_workflows::{Problem, Result};
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::server::ParsedCertificate;
use rustls::sign::CertifiedKey;
use zeroize::Zeroizing;

const MAX_BYTES: u64 = 1 << 20;

#[derive(Debug, Clone)]
pub struct CertificateFiles {
    /// In PEM: the server's own certificate, and then its chain.
    pub chain: PathBuf,
    pub key: PathBuf,
}

#[derive(PartialEq, Eq)]
pub(super) struct Texts {
    chain: String,
    key: Zeroizing<String>,
}

#[derive(Debug)]
pub(super) struct Loaded {
    pub(super) key: Arc<CertifiedKey>,
    pub(super) facts: CertificateInUse,
    pub(super) issuer: Issuer,
}

fn bad(file: &Path, why: &str, hint: &str) -> Problem {
    Problem::input("bad_certificate", format!("{} {why}", file.display())).hint(hint)
}

fn read_pem(file: &Path) -> Result<String> {
    read_text(file, MAX_BYTES).map_err(|unread| match file.is_file() && File::open(file).is_ok() {
        true => bad(file, "is not in PEM", "convert it from DER or PKCS #12, as openssl can"),
        false => unread,
    })
}

impl CertificateFiles {
    pub(super) fn read(&self) -> Result<Texts> {
        Ok(Texts { chain: read_pem(&self.chain)?, key: read_pem(&self.key)?.into() })
    }

    pub(super) fn load(&self, texts: &Texts) -> Result<Loaded> {
        let no_chain = || {
            let hint = "give the certificate and its chain in PEM, as in fullchain.pem";
            bad(&self.chain, "holds no whole certificate", hint)
        };
        let chain: Vec<_> = CertificateDer::pem_slice_iter(texts.chain.as_bytes())
            .collect::<Result<_, _>>()
            .map_err(|_| no_chain())?;
        let read = read_chain(&chain).ok_or_else(no_chain)?;
        let key = PrivateKeyDer::from_pem_slice(texts.key.as_bytes()).map_err(|_| {
            bad(&self.key, "holds no unencrypted private key", "give the key in PEM, with no passphrase")
        })?;
        let key = CertifiedKey::from_der(chain, key, &aws_lc_rs::default_provider()).map_err(|cause| {
            match cause {
                rustls::Error::InconsistentKeys(_) => {
                    let why = format!("is not the key of the first certificate in {}", self.chain.display());
                    bad(
                        &self.key,
                        &why,
                        "give that certificate's key, and put the server's own certificate before its chain",
                    )
                }
                rustls::Error::InvalidCertificate(fault) => bad(
                    &self.chain,
                    &format!("cannot be used: {fault}"),
                    "get an X.509 certificate of version 3",
                ),
                _ => bad(
                    &self.key,
                    "is no key that TLS can use",
                    "use RSA of 2048 bits or more, P-256, P-384 or Ed25519",
                ),
            }
        })?;
        if read.facts.names.is_empty() {
            let hint = "get one with the host among its subject alternative names";
            return Err(bad(&self.chain, "names no host, so no client would accept it", hint));
        }
        if !read.is_for_servers {
            let hint = "get one with serverAuth among its extended key usages";
            return Err(bad(&self.chain, "is not for servers, so no client would accept it", hint));
        }
        Ok(Loaded { key: Arc::new(key), facts: read.facts, issuer: read.issuer })
    }
}

impl Loaded {
    pub(super) fn is_for(&self, host: &str) -> bool {
        let own = self.key.end_entity_cert().and_then(ParsedCertificate::try_from);
        let both = own.ok().zip(ServerName::try_from(host).ok());
        both.is_some_and(|(own, host)| rustls::client::verify_server_name(&own, &host).is_ok())
    }
}
