//! Recording an edit of the config.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_compat::{Name, ReleaseId, Version, listed};
use flotilla_signing::PublicKey;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::cascade::{self, Kin};
use super::draft::Draft;
use super::intent::Intent;
use super::scope::Scope;
use super::sign_on_notes;
use crate::channel::Step;
use crate::config::Config;
use crate::ledger::{Event, State};
use crate::plan::review::stops::stopped_elsewhere_since;
use crate::plan::world::World;
use crate::problem::{Problem, Result};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Apply {
    pub config: Config,
    /// The keys of components that are new, or whose kind changes. Whoever holds the keys fills it in.
    #[schemars(skip)]
    #[serde(default)]
    pub keys: BTreeMap<Name, PublicKey>,
    /// Set if the site is not the recorded one. Whoever publishes fills it in.
    #[schemars(skip)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub site: Option<MoveSite>,
    /// Remove feeds that still offer something.
    #[serde(default)]
    pub allow_removal: bool,
    /// Why it may leave a channel offering a set that does not work.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub accept_broken: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MoveSite {
    /// `None` to do without one.
    pub to: Option<String>,
}

impl Apply {
    pub fn new(config: Config) -> Self {
        Self { config, keys: BTreeMap::new(), site: None, allow_removal: false, accept_broken: None }
    }
}

/// The first entry of a ledger.
pub(crate) fn first_entry(ledger_key: PublicKey, request: &Apply) -> Result<Intent> {
    request.config.validate()?;
    let mut intent = Intent::new("init", format!("start the ledger of {}", request.config.product));
    intent.events.push(Event::Initialized { ledger_key, config: request.config.clone() });
    let key_set =
        |(name, key): (&Name, &PublicKey)| Event::KeySet { component: name.clone(), key: key.clone() };
    intent.events.extend(request.keys.iter().map(key_set));
    intent.events.push(Event::DownloadPageByDefault);
    intent.events.extend(request.site.clone().map(|site| Event::SiteSet { site: site.to }));
    check_extension_ids(&mut intent, &request.config, |name| request.keys.get(name));
    Ok(intent)
}

pub(super) fn note_site(state: &State, site: &str) -> Intent {
    let mut intent = Intent::new("apply", "record the site".to_owned());
    intent.events.extend(state.site().is_none().then(|| Event::SiteSet { site: Some(site.to_owned()) }));
    intent
}

/// A site that is no longer written goes on offering what it offered, halted or not.
fn move_site(intent: &mut Intent, state: &State, request: &Apply) {
    let Some(MoveSite { to }) = request.site.as_ref().filter(|site| site.to.as_deref() != state.site())
    else {
        return;
    };
    intent.events.push(Event::SiteSet { site: to.clone() });
    if let Some(old) = state.site().filter(|_| to.is_some() && !state.channels.is_empty()) {
        intent.notes.push(format!(
            "no change will reach the site at {old} any more, not even a halt; point base_url away from it"
        ));
    }
}

pub(super) fn check_extension_ids<'a>(
    intent: &mut Intent,
    config: &Config,
    key_of: impl Fn(&Name) -> Option<&'a PublicKey>,
) {
    let mut owners = BTreeMap::new();
    for (name, _) in config.components.iter().filter(|(_, component)| component.kind.is_extension()) {
        if let Some(twin) = key_of(name).and_then(|key| owners.insert(key.extension_id(), name)) {
            let message = format!("{twin} and {name} would have one key, and so one extension id");
            intent.refuse(Problem::refused("key_in_use", message).hint("give each extension its own key"));
        }
    }
}

pub(super) fn apply(world: World, request: &Apply) -> Result<Intent> {
    let state = world.state;
    let (old, new) = (state.config(), &request.config);
    new.validate()?;
    let mut intent = Intent::new("apply", format!("apply config: {}", describe(state, request)));
    move_site(&mut intent, state, request);
    if old != new {
        intent.events.push(Event::Configured { config: new.clone() });
        intent.notes.extend(
            new.channels
                .iter()
                .chain(&old.channels)
                .collect::<BTreeSet<_>>()
                .into_iter()
                .flat_map(|channel| old.policy(channel).edits(&new.policy(channel), channel)),
        );
    }
    for (name, component) in &new.components {
        if let Some(was) =
            state.releases(name).next().map(|release| release.kind).filter(|was| *was != component.kind)
        {
            let message =
                format!("{name} has releases staged as {was}, so it cannot become {}", component.kind);
            intent.refuse(Problem::refused("immutable", message).hint("add a component with another name"));
        } else if let Some(key) = request.keys.get(name) {
            intent.events.extend(
                (state.key(name) != Some(key))
                    .then(|| Event::KeySet { component: name.clone(), key: key.clone() }),
            );
        }
        let present = state.given_extension_id(name).or(state.key(name).map(PublicKey::extension_id));
        if component.extension_id.is_some_and(|id| Some(id) != present)
            && state.releases(name).next().is_some()
        {
            intent.refuse(Problem::refused(
                "immutable",
                format!("{name} has releases under another extension id"),
            ));
        }
        let is_new =
            |pin: &&Version| old.components.get(name).is_none_or(|was| was.pin.as_ref() != Some(*pin));
        if let Some(id) = component.pin.as_ref().filter(is_new).map(|pin| ReleaseId::new(name, pin))
            && !state.find(&id).is_some_and(|release| release.is_available() && state.was_shown(&id))
        {
            let message = format!("{id} cannot be pinned, since its file is not public");
            intent.refuse(
                Problem::refused("not_offered", message).hint("pin a version that was promoted or imported"),
            );
        }
        if state.providers.contains_key(name) {
            return Err(Problem::input(
                "bad_config",
                format!("{name} is a capability that releases provide, so it cannot name a component"),
            ));
        }
    }
    check_extension_ids(&mut intent, new, |name| request.keys.get(name).or(state.key(name)));
    if old != new {
        let configured = state.with(&intent.events, world.now)?;
        for channel in &configured.main_channels() {
            intent.absorb(keep_stopped(World { state: &configured, ..world }, old, &Scope::whole(channel))?);
        }
    }

    let moves_update_url = old.base_url != new.base_url || old.default_channel() != new.default_channel();
    let staged_extension = |(name, component): (&Name, &crate::config::Component)| {
        component.kind.is_extension() && state.releases(name).next().is_some()
    };
    if moves_update_url && old.components.iter().any(staged_extension) {
        let note = "extensions staged so far have the old update URL inside them, and keep polling it; one whose address is no longer served cannot be promoted";
        intent.notes.push(note.to_owned());
    }
    intent.notes.extend(sign_on_notes::of_edit(state, new));
    if old.base_url != new.base_url && !state.channels.is_empty() {
        intent.notes.push(format!("installed clients keep polling {}; keep it answering. flotilla-install moves once it has read this change there", old.base_url));
    }
    Ok(intent)
}

/// What was removed from the config comes back as it stood, but no halt could reach it meanwhile.
/// So a release that has been stopped elsewhere since comes back halted.
fn keep_stopped(world: World, old: &Config, scope: &Scope) -> Result<Intent> {
    let mut draft = Draft::new(world, "apply", scope)?;
    for (name, platform, track) in draft.tracks(None)? {
        let was_shipped = old.components.get(name).is_some_and(|was| was.platforms.contains(&platform));
        let was_served = old.channels.contains(&scope.channel) || world.state.side(&scope.channel).is_some();
        if was_shipped && was_served {
            continue;
        }
        for offering in track.live() {
            let id = ReleaseId::new(name, &offering.version);
            if let Some(stop) = stopped_elsewhere_since(world.state, &id, offering) {
                let way = format!("to offer it, run: flotilla resume {} {id}", scope.channel);
                draft.note_once(&format!(
                    "{id} comes back halted, since entry {} stopped it elsewhere; {way}",
                    stop.entry
                ));
                draft.push(&id, platform, Step::Halt);
            }
        }
    }
    if !draft.moves.is_empty() {
        cascade::settle(&mut draft, &Step::Halt, Kin::GoToo)?;
    }
    Ok(draft.finish(String::new()))
}

fn describe(state: &State, request: &Apply) -> String {
    let (old, new) = (state.config(), &request.config);
    let mut edits = Vec::new();
    for (changed, what) in [
        (old.product != new.product, "product"),
        (old.base_url != new.base_url, "base_url"),
        (request.site.as_ref().is_some_and(|site| site.to.as_deref() != state.site()), "site"),
        (old.channels != new.channels, "channels"),
        (old.capabilities != new.capabilities, "capabilities"),
        (old.policy != new.policy, "policy"),
        (old.trust != new.trust, "trust"),
        (old.sign_on != new.sign_on, "sign_on"),
        (old.tuf != new.tuf, "tuf"),
        (old.renamed != new.renamed, "renamed"),
        (old.download_pages != new.download_pages, "download_pages"),
        (old.trusted_proxies != new.trusted_proxies, "trusted_proxies"),
        (old.cohort_by_address != new.cohort_by_address, "cohort_by_address"),
    ] {
        edits.extend(changed.then(|| format!("change {what}")));
    }
    for (name, component) in &new.components {
        match old.components.get(name) {
            None => edits.push(format!("add {name}")),
            Some(was) if was != component => edits.push(format!("change {name}")),
            Some(_) => {}
        }
    }
    edits.extend(
        old.components
            .keys()
            .filter(|name| !new.components.contains_key(*name))
            .map(|name| format!("remove {name}")),
    );
    if edits.is_empty() { "no edits".to_owned() } else { listed(edits) }
}
