//! `flotilla.toml`: the config that the ledger records, and the places that only this machine needs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flotilla_compat::{ChannelName, Name};
use flotilla_signing::PublicKey;
use flotilla_store::{Directory, Store};
use flotilla_workflows::{BaseUrl, Component, Config, Problem, Result};
use serde::Deserialize;

use crate::keyring::Keyring;
use crate::text::read_toml;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AsWritten {
    product: String,
    base_url: BaseUrl,
    store: Option<String>,
    ledger_key: Option<PublicKey>,
    channels: Vec<ChannelName>,
    #[serde(default)]
    components: BTreeMap<Name, Component>,
    #[serde(default)]
    capabilities: std::collections::BTreeSet<Name>,
    #[serde(default)]
    policy: BTreeMap<ChannelName, flotilla_workflows::Policy>,
}

#[derive(Debug, Clone)]
pub struct Settings {
    pub config: Config,
    /// The folder of the file. Relative paths in it start here.
    folder: PathBuf,
    store: String,
    ledger_key: Option<PublicKey>,
}

impl Settings {
    pub fn load(path: &Path) -> Result<Self> {
        if !path.exists() {
            let problem = Problem::input("not_initialized", format!("there is no {} here", path.display()));
            return Err(problem.hint("run: flotilla init; or name one with --config"));
        }
        let AsWritten { product, base_url, store, ledger_key, channels, components, capabilities, policy } =
            read_toml(path, "bad_config")?;
        let config = Config { product, base_url, channels, components, capabilities, policy };
        config.validate().map_err(|problem| problem.about(path.display()))?;
        let folder = path.parent().unwrap_or(Path::new("")).to_owned();
        Ok(Self { config, folder, store: store.unwrap_or_else(|| ".flotilla/store".into()), ledger_key })
    }

    pub fn store(&self) -> Result<Store> {
        if self.store.contains("://") || self.store.trim().is_empty() {
            return Err(Problem::input(
                "bad_config",
                format!("store must be a folder, not {:?}", self.store),
            ));
        }
        Ok(Arc::new(Directory::new(self.folder.join(&self.store))))
    }

    pub(crate) fn keyring(&self) -> Keyring {
        Keyring::new(self.folder.join(".flotilla").join("keys"))
    }

    /// The key that the ledger must be signed with: the one written down, or else the public half
    /// of the private key on this machine.
    pub fn trusted_key(&self) -> Result<Option<PublicKey>> {
        match &self.ledger_key {
            Some(key) => Ok(Some(key.clone())),
            None => Ok(self.keyring().ledger()?.map(|key| key.public())),
        }
    }
}
