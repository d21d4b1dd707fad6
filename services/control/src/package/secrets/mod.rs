//! Finding secrets in what is about to be published. What to do about them is the planner's decision.
//!
//! `walk` opens archives, and streams each file through `search`. A finding names a file and the kind
//! of secret, and never holds any of the secret itself.

mod archives;
mod encoded;
mod files;
mod own_keys;
mod search;
mod searched;
mod settings;
mod shapes;
mod walk;

use flotilla_signing::Progress;
use flotilla_workflows::plan::FoundSecret;
use flotilla_workflows::{Result, State};

use super::Package;
use crate::keys::keyring::Keyring;
use own_keys::OwnKeys;
use search::Search;
pub(super) use walk::{Scan, unpacked_limit};

pub(crate) struct SecretFinder(Search);

impl SecretFinder {
    pub(crate) fn new(state: &State, keyring: &Keyring) -> Result<Self> {
        Search::new(OwnKeys::of(state, keyring)?).map(Self)
    }

    pub(super) fn scan(&self, package: &Package) -> Scan<'_> {
        Scan::new(&self.0, package)
    }

    /// An archive that has been opened was searched then.
    pub(crate) fn in_package(&self, package: &Package, progress: &dyn Progress) -> Result<Vec<FoundSecret>> {
        if let Some(found) = &package.secrets {
            return Ok(found.clone());
        }
        progress.begin(&format!("looking for secrets in {}", package.name), package.spool.size);
        self.scan(package).whole(&package.spool, progress).map_err(|problem| problem.about(&package.name))
    }

    /// `name` stands for the text in messages, and in `--allow-secret`.
    pub(crate) fn in_text(&self, name: &str, text: &str) -> Option<FoundSecret> {
        self.0.all_of(text.as_bytes()).at(name, name)
    }
}
