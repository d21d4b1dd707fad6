//! Keeping the keys and the store out of a git work tree, where `git clean` would destroy them.

use std::fs;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use flotilla_signing::Digest;
use flotilla_store::{Address, Credentials, Ledger};
use flotilla_workflows::{Problem, Result, Transit};

use super::config_file::Setting;
use crate::config::git::work_tree_of;
use crate::config::settings::Settings;

/// Whether the folder that holds `file` is under git.
pub fn is_in_git_work_tree(file: &Path) -> bool {
    is_under_git(&Path::new(".").join(file.parent().unwrap_or(file)))
}

fn is_under_git(folder: &Path) -> bool {
    folder.exists() && work_tree_of(folder).is_some()
}

/// Names the keys and the store, where they have been left in a work tree.
pub(crate) fn warnings(settings: &Settings) -> Vec<String> {
    let mut folders = vec![("keys", &settings.keys)];
    if let Address::Folder(store) = &settings.store
        && !settings.store_is_in_git
    {
        folders.push(("store", store));
    }
    folders.retain(|(_, folder)| is_under_git(folder));
    let warning = |(setting, folder): (&str, &PathBuf)| {
        format!(
            "{} is inside a git work tree, where git clean would delete it; move it out, and name its place with {setting} in the config",
            folder.display()
        )
    };
    folders.into_iter().map(warning).collect()
}

fn has_ledger(store: &Path) -> Result<bool> {
    Ledger::exists(&Address::Folder(store.to_owned()).open(Credentials::Given)?)
}

/// The product's folder among the user's data. The config's path picks it, so it is found again
/// when the config has lost the lines that name it.
fn data_folder(settings: &Settings) -> Result<PathBuf> {
    let data =
        etcetera::choose_base_strategy().map_err(Problem::io("find the user's data folder"))?.data_dir();
    let config = settings.file.canonicalize().map_err(crate::text::unreadable(&settings.file))?;
    let plain = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' };
    let product: String = settings.config()?.product.chars().take(40).map(plain).collect();
    let ending = format!("-{:.12}", Digest::of(config.as_os_str().as_encoded_bytes()));
    let all = data.join("flotilla");
    // The product's name may have changed since, or have been lost with the config.
    let mut present = fs::read_dir(&all).into_iter().flatten().flatten().map(|entry| entry.file_name());
    let found = present.find(|name| name.to_string_lossy().ends_with(&ending));
    Ok(all.join(found.unwrap_or_else(|| format!("{product}{ending}").into())))
}

/// The settings that put, or find, in the user's data folder what the config leaves in its work tree.
pub(super) fn outside_work_tree(settings: &Settings) -> Result<Vec<Setting>> {
    let is_all_named = settings.names_store && settings.names_keys;
    if is_all_named
        || !is_in_git_work_tree(&settings.file)
        || settings.keyring().ledger().source.file.exists()
    {
        return Ok(Vec::new());
    }
    let data = data_folder(settings)?;
    let store = data.join("store");
    let keys = data.join("keys");
    let has_own_ledger = Ledger::exists(&settings.store()?)?;
    let is_new = !has_own_ledger && settings.ledger_key.is_none();

    let mut places = Vec::new();
    if !settings.names_store && !has_own_ledger && (is_new || has_ledger(&store)?) {
        check_no_twin(settings, &store)?;
        places.push(("store", store));
    }
    if !settings.names_keys && (is_new || keys.exists()) {
        bring_along(&settings.keys, &keys)
            .map_err(Problem::io(format!("copy keys to {}", keys.display())))?;
        places.push(("keys", keys));
    }
    Ok(places.into_iter().map(|(key, place)| (key, as_typed(&place))).collect())
}

/// Where `init` would put the store or the keys.
pub(crate) fn usual(settings: &Settings, part: &str) -> Result<String> {
    Ok(if is_in_git_work_tree(&settings.file) {
        as_typed(&data_folder(settings)?.join(part))
    } else {
        format!(".flotilla/{part}")
    })
}

/// The config may be public, and read on other machines.
fn as_typed(place: &Path) -> String {
    let inside = std::env::home_dir().and_then(|home| place.strip_prefix(home).ok());
    inside.map_or_else(|| place.display().to_string(), |inside| format!("~/{}", inside.display()))
}

/// Copies the keys that someone has put in place for `init` to adopt.
fn bring_along(from: &Path, to: &Path) -> std::io::Result<()> {
    if !from.is_dir() || to.exists() {
        return Ok(());
    }
    fs::create_dir_all(to)?;
    fs::set_permissions(to, fs::metadata(from)?.permissions())?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        if entry.path().is_file() {
            fs::copy(entry.path(), to.join(entry.file_name()))?;
        }
    }
    Ok(())
}

/// Refuses to start anew a product that a checkout at another path has started.
fn check_no_twin(settings: &Settings, store: &Path) -> Result<()> {
    let config = settings.config()?;
    // Every product that is only being tried out has the starter's address.
    if config.base_url.transit() == Transit::Loopback || has_ledger(store)? {
        return Ok(());
    }
    let all = store.ancestors().nth(2).and_then(|folder| fs::read_dir(folder).ok());
    for other in all.into_iter().flatten().flatten().map(|entry| entry.path()) {
        let opened = Address::Folder(other.join("store")).open(Credentials::Given);
        let Ok(ledger) = opened.and_then(|store| Ledger::open(store, None)) else { continue };
        let theirs = ledger.state().config();
        if theirs.product == config.product && theirs.base_url == config.base_url {
            let message = format!("{} already has a ledger and keys, in {}", config.product, other.display());
            let hint = format!(
                "to go on with them, put store = {:?} and keys = {:?} in the config",
                other.join("store"),
                other.join("keys")
            );
            return Err(Problem::refused("already_started", message).hint(hint));
        }
    }
    Ok(())
}
