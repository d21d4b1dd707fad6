//! `flotilla.toml`: the config that the ledger records, and the places that only this machine needs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use flotilla_compat::{ChannelName, Name};
use flotilla_signing::PublicKey;
use flotilla_store::{Address, Credentials, Store, typed_path};
use flotilla_workflows::{BaseUrl, Component, Config, Problem, Result};
use serde::Deserialize;

use super::git;
use super::webhook::WebhookSettings;
use crate::keys::hsm::device::Hsm;
use crate::keys::hsm::settings::HsmSettings;
use crate::keys::keyring::Keyring;
use crate::publish::{Publisher, Purge};
use crate::text::read_toml;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AsWritten {
    product: String,
    base_url: BaseUrl,
    store: Option<String>,
    keys: Option<String>,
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
    sign_on: Option<Box<flotilla_workflows::SignOn>>,
    hsm: Option<HsmSettings>,
    #[serde(default)]
    cohort_by_address: bool,
    #[serde(default)]
    webhooks: BTreeMap<Name, WebhookSettings>,
    max_upload_mib: Option<u32>,
    #[serde(default)]
    tuf: flotilla_workflows::Lifetimes,
    #[serde(default)]
    renamed: flotilla_workflows::Renamed,
    download_pages: Option<Vec<ChannelName>>,
}

impl AsWritten {
    /// The plain keys alone, among which are the places of the store and the site.
    fn without_sections(path: &Path) -> Option<Self> {
        let mut table: toml::Table = read_toml(path, "bad_config").ok()?;
        table.retain(|key, _| {
            !["components", "policy", "trust", "sign_on", "tuf", "renamed", "webhooks"].contains(&key)
        });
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
    pub(crate) folder: PathBuf,
    pub(crate) file: PathBuf,
    pub(crate) store: Address,
    /// Whether each checkout has a copy of the store, which may be old.
    pub store_is_in_git: bool,
    /// The folder of the private keys.
    pub keys: PathBuf,
    pub(crate) hsm: Option<Hsm>,
    /// Whether the file says where the store is, and where the keys are.
    pub(crate) names_store: bool,
    pub(crate) names_keys: bool,
    /// With its address as the file spells it.
    pub(crate) site: Option<(Address, String)>,
    purge: Option<String>,
    pub(crate) credentials: Credentials,
    pub(crate) ledger_key: Option<PublicKey>,
}

/// The site is public, and a store is copied about, so neither may hold what is more private than itself.
fn check_apart(store: &Address, keys: &Path, site: Option<&Address>, file: &Path) -> Result<()> {
    let [keys, config] = [keys, file].map(|path| Address::Folder(path.to_owned()));
    let is_exposed =
        site.is_some_and(|site| [store, &keys, &config].iter().any(|inner| site.contains(inner)));
    if is_exposed || store.contains(&keys) {
        let message = "the site may not hold the store or this file, and neither may hold the keys";
        let problem = Problem::input("bad_config", message).about(file.display());
        return Err(problem.hint("give each a folder or a prefix of its own"));
    }
    Ok(())
}

/// Nothing is asked of the device until a key in it is needed.
fn open_hsm(mut hsm: HsmSettings, folder: &Path) -> Result<Hsm> {
    let locate = |typed: &Path| typed_path(&typed.to_string_lossy(), folder);
    // The system looks for a bare name among its libraries.
    if hsm.module.components().count() > 1 {
        hsm.module = locate(&hsm.module)?;
    }
    hsm.pin_file = hsm.pin_file.as_deref().map(locate).transpose()?;
    Ok(Hsm::new(hsm))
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
            store,
            keys,
            site,
            purge,
            instance_credentials,
            ledger_key,
            webhooks,
            max_upload_mib,
            hsm,
            ..
        } = written;
        let mut config = Config::new(written.product, written.base_url, written.channels);
        config.components = written.components;
        config.capabilities = written.capabilities;
        config.policy = written.policy;
        config.trust = written.trust;
        config.sign_on = written.sign_on;
        config.tuf = written.tuf;
        config.renamed = written.renamed;
        config.download_pages = written.download_pages;
        config.trusted_proxies = written.trusted_proxies;
        config.cohort_by_address = written.cohort_by_address;
        let check = || {
            config.validate().and_then(|()| webhooks.iter().try_for_each(|(name, hook)| hook.validate(name)))
        };
        let is_valid = mistake.and_then(|()| check().map_err(|problem| problem.about(path.display())));
        let config = is_valid.map(|()| config);
        let folder = path.parent().unwrap_or(Path::new("")).to_owned();
        let names_store = store.is_some();
        let names_keys = keys.is_some();
        let address =
            |text: &str| Address::parse(text, &folder).map_err(|problem| problem.about(path.display()));
        let is_relative = store.as_deref().is_some_and(|text| !text.starts_with(['/', '~', '$', '%']));
        let store = address(store.as_deref().unwrap_or(".flotilla/store"))?;
        let store_is_in_git =
            is_relative && matches!(&store, Address::Folder(own) if git::is_kept_with(own, &folder));
        let site = site.map(|text| address(&text).map(|site| (site, text))).transpose()?;
        let Address::Folder(keys) = address(keys.as_deref().unwrap_or(".flotilla/keys"))? else {
            return Err(Problem::input("bad_config", "keys must be a folder").about(path.display()));
        };
        check_apart(&store, &keys, site.as_ref().map(|(site, _)| site), path)?;
        if purge.is_some() && site.is_none() {
            return Err(Problem::input("bad_config", "purge runs after publishing, but there is no site")
                .about(path.display()));
        }
        let hsm = hsm.map(|hsm| open_hsm(hsm, &folder).map_err(|problem| problem.about(path.display())));
        let hsm = hsm.transpose()?;
        let credentials = if instance_credentials { Credentials::Instance } else { Credentials::Given };
        let max_upload_bytes = u64::from(max_upload_mib.unwrap_or(DEFAULT_UPLOAD_MIB)) << 20;
        Ok(Self {
            config,
            max_upload_bytes,
            webhooks,
            folder,
            file: path.to_owned(),
            store,
            store_is_in_git,
            keys,
            hsm,
            names_store,
            names_keys,
            site,
            purge,
            credentials,
            ledger_key,
        })
    }

    /// The config as the file has it, which may not have been recorded.
    pub fn config(&self) -> Result<&Config> {
        self.config.as_ref().map_err(Problem::clone)
    }

    pub fn store(&self) -> Result<Store> {
        self.store.open(self.credentials)
    }

    pub(crate) fn publisher(&self) -> Result<Option<Publisher>> {
        let purge = self.purge.clone().map(|command| Purge::new(command, self.folder.clone()));
        let Some((site, address)) = &self.site else { return Ok(None) };
        Ok(Some(Publisher { site: site.open(self.credentials)?, address: address.clone(), purge }))
    }

    /// Fails if a file there would be published, or copied about with the store.
    pub(crate) fn check_is_private(&self, path: &Path) -> Result<()> {
        let file = Address::Folder(path.to_owned());
        if self.site.iter().map(|(site, _)| site).chain([&self.store]).any(|place| place.contains(&file)) {
            let message = format!("{} is inside the site or the store", path.display());
            return Err(Problem::input("bad_input", message).hint("name a file outside them"));
        }
        Ok(())
    }

    pub(crate) fn check_is_outside_keys(&self, path: &Path) -> Result<()> {
        if Address::Folder(self.keys.clone()).contains(&Address::Folder(path.to_owned())) {
            let message = format!("{} is inside the key folder", path.display());
            return Err(Problem::input("bad_input", message).hint("name a folder on another disk"));
        }
        Ok(())
    }

    pub(crate) fn keyring(&self) -> Keyring {
        Keyring::new(self.keys.clone(), self.hsm.clone())
    }

    /// Whether this machine is meant to write. Its key may yet turn out not to be the ledger's.
    pub fn holds_a_ledger_key(&self) -> bool {
        self.keyring().ledger().held().is_ok_and(|key| key.is_some())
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
