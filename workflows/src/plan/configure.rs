//! Recording an edit of the config, and a component's key.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_compat::{Name, Platform, ReleaseId, listed};
use flotilla_signing::PublicKey;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ByPlatform, Pass, Plan, located};
use crate::{Config, Event, File, Kind, Problem, Result, State, Transit};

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
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MoveSite {
    /// `None` to do without one.
    pub to: Option<String>,
}

impl Apply {
    pub fn new(config: Config) -> Self {
        Self { config, keys: BTreeMap::new(), site: None, allow_removal: false }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SetKey {
    pub component: Name,
    pub key: PublicKey,
}

/// Plans the first entry of a ledger.
pub fn initialize(ledger_key: PublicKey, request: &Apply) -> Result<Plan> {
    request.config.validate()?;
    let mut plan = Plan::new("init", format!("start the ledger of {}", request.config.product));
    plan.events.push(Event::Initialized { ledger_key, config: request.config.clone() });
    let key_set =
        |(name, key): (&Name, &PublicKey)| Event::KeySet { component: name.clone(), key: key.clone() };
    plan.events.extend(request.keys.iter().map(key_set));
    plan.events.extend(request.site.clone().map(|site| Event::SiteSet { site: site.to }));
    check_extension_ids(&mut plan, &request.config, |name| request.keys.get(name));
    Ok(plan)
}

pub(super) fn note_site(state: &State, site: &str) -> Plan {
    let mut plan = Plan::new("apply", "record the site".to_owned());
    plan.events.extend(state.site().is_none().then(|| Event::SiteSet { site: Some(site.to_owned()) }));
    plan
}

/// A site that is no longer written goes on offering what it offered, halted or not.
fn move_site(plan: &mut Plan, state: &State, request: &Apply) {
    let Some(MoveSite { to }) = request.site.as_ref().filter(|site| site.to.as_deref() != state.site())
    else {
        return;
    };
    plan.events.push(Event::SiteSet { site: to.clone() });
    let Some(old) = state.site().filter(|_| !state.channels.is_empty()) else { return };
    let message = format!("no change would reach the site at {old} any more, not even a halt");
    match to {
        Some(_) => plan.notes.push(format!("{message}; point base_url away from it")),
        None => {
            let hint = "put site back in the config; or if it is meant, add --allow-removal";
            plan.block(
                Problem::refused("strands_clients", message).hint(hint),
                Pass::flag(request.allow_removal),
            );
        }
    }
}

fn check_extension_ids<'a>(
    plan: &mut Plan,
    config: &Config,
    key_of: impl Fn(&Name) -> Option<&'a PublicKey>,
) {
    let mut owners = BTreeMap::new();
    for (name, _) in config.components.iter().filter(|(_, component)| component.kind == Kind::Crx) {
        if let Some(twin) = key_of(name).and_then(|key| owners.insert(key.extension_id(), name)) {
            let message = format!("{twin} and {name} would have one key, and so one extension id");
            plan.blockers
                .push(Problem::refused("key_in_use", message).hint("give each extension its own key"));
        }
    }
}

pub(super) fn apply(state: &State, request: &Apply) -> Result<Plan> {
    let (old, new) = (state.config(), &request.config);
    new.validate()?;
    let mut plan = Plan::new("apply", format!("apply config: {}", describe(state, request)));
    move_site(&mut plan, state, request);
    if old != new {
        plan.events.push(Event::Configured { config: new.clone() });
        plan.notes.extend(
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
            plan.blockers
                .push(Problem::refused("immutable", message).hint("add a component with another name"));
        } else if let Some(key) = request.keys.get(name) {
            replace_key(&mut plan, state, name, component.kind, key);
        }
        let present = state.given_extension_id(name).or(state.key(name).map(PublicKey::extension_id));
        if component.extension_id.is_some_and(|id| Some(id) != present)
            && state.releases(name).next().is_some()
        {
            plan.blockers.push(Problem::refused(
                "immutable",
                format!("{name} has releases under another extension id"),
            ));
        }
        if state.providers.contains_key(name) {
            return Err(Problem::input(
                "bad_config",
                format!("{name} is a capability that releases provide, so it cannot name a component"),
            ));
        }
    }
    check_extension_ids(&mut plan, new, |name| request.keys.get(name).or(state.key(name)));
    check_removals(&mut plan, state, request);
    note_returns(&mut plan, state, new);

    let moves_update_url = old.base_url != new.base_url || old.default_channel() != new.default_channel();
    let staged_extension = |(name, component): (&Name, &crate::Component)| {
        component.kind == Kind::Crx && state.releases(name).next().is_some()
    };
    if moves_update_url && old.components.iter().any(staged_extension) {
        let note = "extensions staged so far have the old update URL inside them, and keep polling it; one whose address is no longer served cannot be promoted";
        plan.notes.push(note.to_owned());
    }
    if old.base_url != new.base_url && !state.channels.is_empty() {
        plan.notes.push(format!("installed clients keep polling {}; keep it answering", old.base_url));
    }
    Ok(plan)
}

fn check_removals(plan: &mut Plan, state: &State, request: &Apply) {
    let (old, new) = (state.config(), &request.config);
    let mut strand = |message: String| {
        let problem =
            Problem::refused("strands_clients", message).hint("if that is meant, add --allow-removal");
        plan.block(problem, Pass::flag(request.allow_removal));
    };
    for (name, component) in &old.components {
        let (now, was_offered) = (new.components.get(name), state.tracks(name).next().is_some());
        let is_listed = (component.kind == Kind::Crx && was_offered)
            || (component.extension_id.is_some() && !state.channels.is_empty());
        if is_listed && now.is_none_or(|now| !was_offered && now.extension_id != component.extension_id) {
            strand(format!("extensions.json would drop {name}, and older browsers then uninstall it"));
        }
        let dropped = listed(
            component
                .paths
                .keys()
                .filter(|path| new.components.values().all(|other| !other.paths.contains_key(*path))),
        );
        if was_offered && !dropped.is_empty() {
            strand(format!("clients of {name} would get no answer at {dropped}"));
        }
        for id in cut_off_by_address(state, name, new) {
            strand(format!(
                "{id} is on offer and polls an address that would no longer be served, so its installs would never update"
            ));
        }
        if was_offered && component.signed_feed && now.is_some_and(|now| !now.signed_feed) {
            strand(format!("apps that require a signed feed would refuse those of {name}"));
        }
    }
    for channel in &old.channels {
        for (name, component) in &old.components {
            let stranded = listed(component.platforms.iter().filter(|platform| {
                let kept = new.channels.contains(channel)
                    && new
                        .components
                        .get(name)
                        .is_some_and(|component| component.platforms.contains(platform));
                !kept && state.track(channel, name, **platform).is_some_and(|track| track.top().is_some())
            }));
            if !stranded.is_empty() {
                strand(format!("{channel} would stop serving {name} to installed clients on {stranded}"));
            }
        }
    }
}

/// The extensions on offer that poll this machine, where no old host can be kept answering for them.
fn cut_off_by_address<'a>(state: &'a State, name: &Name, new: &Config) -> BTreeSet<&'a ReleaseId> {
    let old = state.config();
    if old.base_url.transit() != Transit::Loopback || new.base_url.transit() == Transit::Loopback {
        return BTreeSet::new();
    }
    let tops =
        state.tracks(name).filter_map(|track| state.find(&ReleaseId::new(name, &track.top()?.version)));
    let polls_old = |file: &File| {
        file.details.update_url.as_ref().is_some_and(|url| old.channel_polled_at(url).is_some())
    };
    tops.filter(|release| release.files.iter().any(polls_old)).map(|release| &release.id).collect()
}

/// What was removed comes back as it stood, untouched by the halts and rollbacks since.
fn note_returns(plan: &mut Plan, state: &State, new: &Config) {
    let old = state.config();
    for (channel, (name, component)) in
        new.channels.iter().flat_map(|channel| new.components.iter().map(move |one| (channel, one)))
    {
        let was_served = |platform: &Platform| {
            old.channels.contains(channel)
                && old.components.get(name).is_some_and(|was| was.platforms.contains(platform))
        };
        let returning = component.platforms.iter().copied().filter(|platform| !was_served(platform));
        let tops: ByPlatform<_> = returning
            .filter_map(|platform| Some((&state.track(channel, name, platform)?.top()?.version, platform)))
            .collect();
        plan.notes.extend(tops.0.iter().map(|(version, platforms)| {
            located(
                &format!(
                    "{channel} offers {name}@{version} again, even if it has been stopped elsewhere since"
                ),
                platforms,
            )
        }));
    }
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
        (old.tuf != new.tuf, "tuf"),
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

pub(super) fn set_key(state: &State, request: &SetKey) -> Result<Plan> {
    let name = &request.component;
    let mut plan = Plan::new("keys", format!("set the key of {name}"));
    replace_key(&mut plan, state, name, state.config().component(name)?.kind, &request.key);
    if let Some(id) = state.given_extension_id(name).filter(|id| *id != request.key.extension_id()) {
        let message =
            format!("that is the key of extension {}, but {name} is {id}", request.key.extension_id());
        plan.blockers.push(
            Problem::refused("wrong_key", message).hint("import the key that its packages are signed with"),
        );
    }
    check_extension_ids(&mut plan, state.config(), |other| {
        if other == name { Some(&request.key) } else { state.key(other) }
    });
    Ok(plan)
}

fn replace_key(plan: &mut Plan, state: &State, name: &Name, kind: Kind, key: &PublicKey) {
    if state.key(name) == Some(key) {
        return;
    }
    if state.has_used_key(name) {
        let why = if kind == Kind::Crx {
            "another key would make it another extension"
        } else {
            "its clients trust only that key"
        };
        let message = format!("{name} has releases signed by its present key, and {why}");
        plan.blockers.push(
            Problem::refused("key_in_use", message)
                .hint(format!("see: flotilla keys rotate {name} --dry-run")),
        );
    }

    plan.events.push(Event::KeySet { component: name.clone(), key: key.clone() });
}
