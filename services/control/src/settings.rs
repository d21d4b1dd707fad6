//! `flotilla.toml`: the config that the ledger records, and the places that only this machine needs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use flotilla_compat::{ChannelName, Name};
use flotilla_signing::PublicKey;
use flotilla_store::{Address, Credentials, Store};
use flotilla_workflows::{BaseUrl, Component, Config, Problem, Result};
use serde::Deserialize;

use crate::keyring::Keyring;
use crate::publish::{Publisher, Purge};
use crate::text::read_toml;
use crate::webhook::WebhookSettings;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AsWritten {
    product: String,
    base_url: BaseUrl,
    store: Option<String>,
    site: Option<String>,
    purge: Option<String>,
    #[serde(default)]
    instance_credentials: bool,
    ledger_key: Option<PublicKey>,
    channels: Vec<ChannelName>,
    #[serde(default)]
    components: BTreeMap<Name, Component>,
    #[serde(default)]
    capabilities: std::collections::BTreeSet<Name>,
    #[serde(default)]
    policy: BTreeMap<ChannelName, flotilla_workflows::Policy>,
    #[serde(default)]
    trust: Vec<flotilla_workflows::Trust>,
    #[serde(default)]
    trusted_proxies: Vec<flotilla_workflows::Network>,
    #[serde(default)]
    cohort_by_address: bool,
    #[serde(default)]
    webhooks: BTreeMap<Name, WebhookSettings>,
    max_upload_mib: Option<u32>,
    #[serde(default)]
    tuf: flotilla_workflows::Lifetimes,
}

impl AsWritten {
    /// The plain keys alone, among which are the places of the store and the site.
    fn without_sections(path: &Path) -> Option<Self> {
        let mut table: toml::Table = read_toml(path, "bad_config").ok()?;
        table.retain(|key, _| !["components", "policy", "trust", "tuf", "webhooks"].contains(&key));
        table.try_into().ok()
    }
}

const DEFAULT_UPLOAD_MIB: u32 = 16 * 1024;

#[derive(Clone)]
pub struct Settings {
    /// Its mistake stops only what needs it, since the rest goes by the ledger: a halt must not wait for a typo.
    config: Result<Config>,
    /// The most that one staging may send to the admin plane.
    pub max_upload_bytes: u64,
    pub(crate) webhooks: BTreeMap<Name, WebhookSettings>,
    /// The folder of the file. Relative paths in it start here.
    folder: PathBuf,
    pub(crate) store: Address,
    pub(crate) site: Option<Address>,
    purge: Option<String>,
    pub(crate) credentials: Credentials,
    ledger_key: Option<PublicKey>,
}

impl Settings {
    pub fn load(path: &Path) -> Result<Self> {
        if !path.exists() {
            let problem = Problem::input("not_initialized", format!("there is no {} here", path.display()));
            return Err(problem.hint("run: flotilla init; or name one with --config"));
        }
        let (written, mistake) = match read_toml(path, "bad_config") {
            Ok(written) => (written, Ok(())),
            Err(mistake) => (AsWritten::without_sections(path).ok_or(mistake.clone())?, Err(mistake)),
        };
        let AsWritten {
            store, site, purge, instance_credentials, ledger_key, webhooks, max_upload_mib, ..
        } = written;
        let mut config = Config::new(written.product, written.base_url, written.channels);
        (config.components, config.capabilities) = (written.components, written.capabilities);
        (config.policy, config.trust, config.tuf) = (written.policy, written.trust, written.tuf);
        (config.trusted_proxies, config.cohort_by_address) =
            (written.trusted_proxies, written.cohort_by_address);
        let is_valid =
            mistake.and_then(|()| config.validate().map_err(|problem| problem.about(path.display())));
        let config = is_valid.map(|()| config);
        let folder = path.parent().unwrap_or(Path::new("")).to_owned();
        let address =
            |text: &str| Address::parse(text, &folder).map_err(|problem| problem.about(path.display()));
        let (store, site) = (
            address(store.as_deref().unwrap_or(".flotilla/store"))?,
            site.as_deref().map(address).transpose()?,
        );
        let keys = address(".flotilla/keys")?;
        if site.as_ref().is_some_and(|site| site.contains(&store) || site.contains(&keys))
            || store.contains(&keys)
        {
            let problem = Problem::input(
                "bad_config",
                "the site may not hold the store, and neither may hold .flotilla/keys",
            );
            return Err(problem.about(path.display()).hint("give each a folder or a prefix of its own"));
        }
        if purge.is_some() && site.is_none() {
            return Err(Problem::input("bad_config", "purge runs after publishing, but there is no site")
                .about(path.display()));
        }
        let credentials = if instance_credentials { Credentials::Instance } else { Credentials::Given };
        let max_upload_bytes = u64::from(max_upload_mib.unwrap_or(DEFAULT_UPLOAD_MIB)) << 20;
        Ok(Self { config, max_upload_bytes, webhooks, folder, store, site, purge, credentials, ledger_key })
    }

    /// The config as the file has it, which may not have been recorded.
    pub fn config(&self) -> Result<&Config> {
        self.config.as_ref().map_err(Problem::clone)
    }

    pub fn store(&self) -> Result<Store> {
        self.store.open(self.credentials)
    }

    pub(crate) fn publisher(&self) -> Result<Option<Publisher>> {
        let purge = self.purge.clone().map(|command| Purge { command, folder: self.folder.clone() });
        self.site.as_ref().map(|site| Ok(Publisher { site: site.open(self.credentials)?, purge })).transpose()
    }

    pub(crate) fn keyring(&self) -> Keyring {
        Keyring::new(self.folder.join(".flotilla").join("keys"))
    }

    /// The key that the ledger must be signed with: the one written down, or else the public half
    /// of the private key on this machine.
    pub fn trusted_key(&self) -> Result<Option<PublicKey>> {
        match &self.ledger_key {
            Some(key) => Ok(Some(key.clone())),
            None => Ok(self.keyring().ledger().held()?.map(|key| key.public())),
        }
    }
}
