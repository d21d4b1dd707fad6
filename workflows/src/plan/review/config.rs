//! Edits of the config that leave installed clients without updates.

use std::collections::BTreeSet;

use flotilla_compat::{Name, ReleaseId};

use super::issue::{Findings, Issue, Stranding};
use crate::config::{Component, Config, Transit};
use crate::ledger::State;
use crate::release::File;

pub(super) fn review(before: &State, after: &State, findings: &mut Findings) {
    if let (Some(address), None, false) = (before.site(), after.site(), before.channels.is_empty()) {
        findings.add(None, Issue::Strands(Stranding::SiteDropped { address: address.to_owned() }));
    }
    let (old, new) = (before.config(), after.config());
    if old == new {
        return;
    }
    for (side, _) in before.sides().filter(|(_, side)| side.is_open()) {
        if new.channels.contains(side) || new.renamed.channels.contains_key(side) {
            findings.add(None, Issue::TakesSideName { side: side.clone() });
        } else if let Some(top) = before.ancestors(side).pop().filter(|top| !new.channels.contains(top)) {
            findings.add(None, Issue::DropsParent { side: side.clone(), parent: top.clone() });
        }
    }
    // A name that is taken back still leads to the same thing.
    let channels = old
        .renamed
        .channels
        .iter()
        .filter(|(name, was)| new.renamed.channel(name) != new.renamed.channel(was));
    let components = old
        .renamed
        .components
        .iter()
        .filter(|(name, was)| new.renamed.component(name) != new.renamed.component(was));
    for name in channels.map(|(name, _)| name.to_string()).chain(components.map(|(name, _)| name.to_string()))
    {
        findings.add(None, Issue::Strands(Stranding::OldNameDropped { name }));
    }
    if old.tuf.enabled && !new.tuf.enabled && !before.channels.is_empty() {
        findings.add(None, Issue::Strands(Stranding::TufDropped));
    }
    for (name, component) in &old.components {
        dropped_paths(before, new, name, component).into_iter().for_each(|issue| findings.add(None, issue));
        for stranding in strandings(before, new, name, component) {
            findings.add(None, Issue::Strands(stranding));
        }
    }
    for channel in &old.channels {
        for (name, component) in &old.components {
            let kept = new.components.get(name).filter(|_| new.channels.contains(channel));
            let mut platforms = component.platforms.clone();
            platforms.retain(|platform| kept.is_none_or(|kept| !kept.platforms.contains(platform)));
            platforms.retain(|platform| {
                before.track(channel, name, *platform).is_some_and(|track| track.top().is_some())
            });
            if !platforms.is_empty() {
                findings.add(
                    Some(channel),
                    Issue::Strands(Stranding::Unserved { component: name.clone(), platforms }),
                );
            }
        }
    }
}

fn was_offered(state: &State, name: &Name) -> bool {
    state.tracks(name).next().is_some()
}

fn strandings(state: &State, new: &Config, name: &Name, old: &Component) -> Vec<Stranding> {
    let (now, was_offered) = (new.components.get(name), was_offered(state, name));
    let mut found = Vec::new();
    let is_listed = (old.kind.is_extension() && was_offered)
        || (old.extension_id.is_some() && !state.channels.is_empty());
    if is_listed && now.is_none_or(|now| !was_offered && now.extension_id != old.extension_id) {
        found.push(Stranding::ExtensionUnlisted { component: name.clone() });
    }
    found.extend(
        polling_loopback(state, new, name)
            .into_iter()
            .map(|id| Stranding::PollsLoopback { release: id.clone() }),
    );
    if was_offered && old.signed_feed && now.is_some_and(|now| !now.signed_feed) {
        found.push(Stranding::FeedUnsigned { component: name.clone() });
    }
    found
}

fn dropped_paths(state: &State, new: &Config, name: &Name, old: &Component) -> Vec<Issue> {
    let mut issues = Vec::new();
    let mut paths = Vec::new();
    for (path, standard) in &old.paths {
        if new.components.values().any(|other| other.paths.contains_key(path)) {
            continue;
        }
        let other = readers(state, standard)
            .into_iter()
            .find(|reader| *reader != name && new.components.contains_key(*reader));
        match other {
            Some(other) if !new.components.contains_key(name) => {
                issues.push(Issue::SharedPathDropped { path: path.clone(), polled_by: other.clone() });
            }
            Some(_) => paths.push(path.clone()),
            None if was_offered(state, name) => paths.push(path.clone()),
            None => {}
        }
    }
    if !paths.is_empty() {
        issues.push(Issue::Strands(Stranding::PathsDropped { component: name.clone(), paths }));
    }
    issues
}

/// The components that have been offered at a standard path. A channel's extensions share their feeds.
fn readers<'a>(state: &'a State, standard: &str) -> Vec<&'a Name> {
    let config = state.config();
    let third = standard.split('/').nth(3).unwrap_or_default();
    let is_own = config.components.contains_key(third);
    let reads = |name: &Name, component: &Component| {
        if is_own { name.as_str() == third } else { component.kind.is_extension() }
    };
    let readers = config
        .components
        .iter()
        .filter(|(name, component)| reads(name, component) && was_offered(state, name));
    readers.map(|(name, _)| name).collect()
}

/// The extensions on offer that poll this machine, where no old host can be kept answering for them.
fn polling_loopback<'a>(state: &'a State, new: &Config, name: &Name) -> BTreeSet<&'a ReleaseId> {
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
