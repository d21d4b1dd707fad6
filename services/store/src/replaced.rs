//! Copies of other people's files that Flotilla has taken the place of on the site.

use flotilla_signing::{Checked, Digest};
use flotilla_workflows::{Code, Problem, Result};

use crate::backend::{Headers, Store, Upload};

pub(crate) const FOLDER: &str = "replaced";

/// They are kept in the private store, and `gc` never deletes one.
#[derive(Clone)]
pub struct Replaced(Store);

impl Replaced {
    pub fn new(store: Store) -> Self {
        Self(store)
    }

    /// Where the copy of the site's object `key`, with these contents, lies in the store.
    fn key(key: &str, digest: Digest) -> String {
        format!("{FOLDER}/{digest}/{key}")
    }

    pub fn holds(&self, key: &str, digest: Digest) -> Result<bool> {
        Ok(self.0.stat(&Self::key(key, digest))?.is_some())
    }

    /// Copies the site's object, unless it no longer has this digest, and returns the place of the copy.
    pub fn keep(&self, site: &Store, key: &str, digest: Digest) -> Result<String> {
        let copy = Self::key(key, digest);
        if !self.holds(key, digest)? {
            transfer(site, key, &self.0, &copy, digest)?;
        }
        Ok(format!("{}/{copy}", self.0))
    }

    /// Copies what another store lacks of them.
    pub(crate) fn copy_to(&self, to: &Store) -> Result<()> {
        let held = to.list(FOLDER, "")?;
        for key in self.0.list(FOLDER, "")? {
            let digest = key.split('/').nth(1).and_then(|digest| digest.parse().ok());
            if let Some(digest) = digest.filter(|_| held.binary_search(&key).is_err()) {
                transfer(&self.0, &key, to, &key, digest)?;
            }
        }
        Ok(())
    }
}

fn transfer(from: &Store, from_key: &str, to: &Store, to_key: &str, sha256: Digest) -> Result<()> {
    let gone =
        || Problem::environment(Code::Io, format!("{from_key} in {from} went away while it was copied"));
    let size = from.stat(from_key)?.ok_or_else(gone)?.size;
    let stream = from.open(from_key, None)?.ok_or_else(gone)?;
    to.put(
        to_key,
        Upload { from: &mut Checked::new(stream, sha256), size, sha256, headers: Headers::PRIVATE },
    )
}
