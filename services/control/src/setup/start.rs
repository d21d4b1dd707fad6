//! `init`: starting a product once, and never a second time.

use std::path::Path;

use flotilla_feeds::Site;
use flotilla_signing::Silent;
use flotilla_store::{Address, Blobs, Ledger, Store};
use flotilla_workflows::plan::{Apply, MoveSite, initialize};
use flotilla_workflows::{Author, Code, Problem, Result, State};

use super::{config_file, places};
use crate::clock::{CheckedClock, Clock};
use crate::commit::site::{check_site_is_reached, publish_after, publish_first};
use crate::config::git;
use crate::config::settings::Settings;
use crate::control::Control;
use crate::keys::fresh::{fill_in_keys, save};
use crate::keys::new_keys::NewKeys;
use crate::keys::signed_feeds;
use crate::keys::source::hide_from_git;
use crate::keys::tuf::{Renewal, Signing, first_root};
use crate::publish::{Published, Strangers};

pub struct Started {
    pub control: Control,
    /// False if the ledger was there already.
    pub is_new: bool,
    pub new_keys: Option<NewKeys>,
    /// The lines that were added to the config file.
    pub added: Vec<String>,
    pub published: Option<Published>,
    pub warnings: Vec<String>,
}

/// Makes the keys and the first entry of a new product, or opens the one that is there. Either
/// way the config file comes to pin the ledger's key. A recorded config is never changed.
pub fn init(config_file: &Path, author: &Author, clock: Clock) -> Result<Started> {
    let mut settings = Settings::load(config_file)?;
    settings.config()?;
    let mut added = places::outside_work_tree(&settings)?;
    if !added.is_empty() {
        config_file::set(config_file, &added)?;
        settings = Settings::load(config_file)?;
    }

    let store = settings.store()?;
    let is_new = !Ledger::exists(&store)?;
    let held_before = key_files(&settings);
    let made =
        || NewKeys::of(key_files(&settings).into_iter().filter(|file| is_new && !held_before.contains(file)));
    let opened =
        if is_new { start(&settings, store, author, clock) } else { Control::open(&settings, clock) };
    let mut control = opened.map_err(|problem| NewKeys::added_to(made(), problem))?;
    let ledger_key = control.state().ledger_key().clone();
    if control.keyring.ledger().spare(&ledger_key).exists() {
        control.keyring.ledger().adopt(std::slice::from_ref(&ledger_key))?;
    }

    let mut warnings = Vec::new();
    if settings.ledger_key.is_none() {
        let pin = ("ledger_key", ledger_key.to_string());
        match config_file::set(config_file, std::slice::from_ref(&pin)) {
            Ok(()) => added.push(pin),
            Err(cause) => warnings.push(format!("{cause}; add it yourself")),
        }
    }
    warnings.extend(places::warnings(&settings));
    let is_stray_config = !is_new && check_site_is_reached(&control).is_err();
    let published = match is_new {
        true => publish_first(&mut control),
        false if is_stray_config => Ok(None),
        false => publish_after(&mut control, None, None, &Silent),
    };
    let published = published.map_err(|problem| NewKeys::added_to(made(), problem))?;
    let added = added.iter().map(config_file::line).collect();
    Ok(Started { control, is_new, new_keys: made(), added, published, warnings })
}

fn key_files(settings: &Settings) -> std::collections::BTreeSet<std::path::PathBuf> {
    let entries = std::fs::read_dir(&settings.keys).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_name() != ".gitignore").map(|entry| entry.path()).collect()
}

/// Refuses if anything shows that the product has had a ledger, whose keys its clients trust.
fn check_is_new(settings: &Settings, store: &Store) -> Result<()> {
    let key_file = settings.keyring().ledger().source.file;
    let (sign, to_start_anew) = if settings.ledger_key.is_some() {
        (format!("{} pins its key", settings.file.display()), "remove ledger_key from the config".to_owned())
    } else if key_file.exists() {
        (format!("its key is in {}", key_file.display()), "move that file away".to_owned())
    } else if let Some(publisher) = settings.publisher()?
        && publisher.is_in_use()?
    {
        (format!("it was published to {}", publisher.site), "name another site".to_owned())
    } else {
        return Ok(());
    };
    let message = format!("there is no ledger in {store}, but this product has had one: {sign}");
    Err(Problem::refused("already_started", message).hint(format!(
        "check the store's address, or restore it with: flotilla restore BACKUP; only for a new product, which no installed client will trust, {to_start_anew}"
    )))
}

fn start(settings: &Settings, store: Store, author: &Author, clock: Clock) -> Result<Control> {
    check_is_new(settings, &store)?;
    let config = settings.config()?;
    let keyring = settings.keyring();
    let now = clock.now();
    let publisher = settings.publisher()?;
    let mut apply = Apply::new(config.clone());
    apply.site = publisher.as_ref().map(|publisher| MoveSite { to: Some(publisher.address.clone()) });
    let fresh = fill_in_keys(&mut apply, None, &keyring)?;
    // The key gets its own file only once the ledger is there, so that a start which failed can be repeated.
    let signer = keyring.ledger().held()?.map_or_else(|| keyring.ledger().make_spare(), Ok)?;
    let mut plan = initialize(signer.public(), &apply)?;
    plan.check()?;
    save(&fresh)?;

    plan.events.extend(first_root(&State::begin(&plan.events, now)?, &keyring, now)?);
    let state = State::begin(&plan.events, now)?;
    let site = Site::new(&state)?;
    let signing = Signing::of(&state, &site, &keyring, Renewal::IfStale, now)?;
    plan.events.extend(signing.iter().map(|signing| signing.event.clone()));
    plan.events.extend(signed_feeds::sign(&state, &site, &keyring)?);

    let whole = State::begin(&plan.events, now)?;
    if let Some(publisher) = publisher
        && let Err(obstacle) = publisher.survey(&store, None, &whole, Strangers::Refuse)
        && obstacle.is(Code::InTheWay)
    {
        return Err(obstacle.hint("move it away, or give site a folder or a prefix of its own"));
    }
    let clock = CheckedClock::new(clock);
    clock.compare_with(&store);
    clock.check()?;
    signing.iter().try_for_each(|signing| signing.store(&Blobs::new(store.clone())))?;
    if let Address::Folder(folder) = &settings.store
        && folder.parent().is_some_and(|parent| parent.ends_with(".flotilla"))
    {
        hide_from_git(folder).map_err(Problem::io("write .flotilla/.gitignore"))?;
    }
    if settings.store_is_in_git {
        git::add_rules(&store)?;
    }
    Control::new(Ledger::create(store, &plan, author, &signer, now)?, settings, clock)
}
