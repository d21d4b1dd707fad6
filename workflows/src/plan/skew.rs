//! Finding skew that no feed can prevent, and saying it once per release and component.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_compat::{Field, Name, Part, Platform, Range, ReleaseId, Rule, Version, listed_briefly};

use super::World;
use crate::{Abilities, Catalogue};

/// A new release, and the versions of one component that must not meet it.
pub(super) struct Hazard {
    pub(super) release: ReleaseId,
    pub(super) component: Name,
    pub(super) versions: BTreeSet<Version>,
    cause: Cause,
}

enum Cause {
    /// A rule of the new release.
    Own(Rule),
    /// A rule of the highest of the other versions.
    Theirs(Rule),
    /// Clients on those versions of the same component would skip a stepping stone.
    Jump(Range),
    /// Or they would be held back, with no stepping stone to take.
    Stranded(Range),
}

impl Hazard {
    pub(super) fn range_to_reach(&self) -> Option<&Range> {
        match &self.cause {
            Cause::Own(Rule::Requires(required)) if required.name == self.component => Some(&required.range),
            Cause::Jump(range) | Cause::Stranded(range) => Some(range),
            _ => None,
        }
    }

    pub(super) fn describe(&self, catalogue: &Catalogue) -> String {
        let Self { release, component, .. } = self;
        let verb = if self.versions.len() == 1 { "is" } else { "are" };
        let present = format!(
            "{component} {} {verb} still in the field on {}",
            listed_briefly(&self.versions),
            catalogue.channel
        );
        match &self.cause {
            Cause::Own(rule) if self.versions.is_empty() => {
                format!("{release} {rule}, but no client on {} has that", catalogue.channel)
            }
            Cause::Own(rule) => format!("{release} {rule}, but {present}"),
            Cause::Theirs(rule) => {
                let highest = self.versions.last().map(Version::to_string).unwrap_or_default();
                format!("{present} and would meet {release}, but {component}@{highest} {rule}")
            }
            Cause::Stranded(range) => format!(
                "{release} upgrades only from {range}, but {present}, with no stepping stone on offer"
            ),
            Cause::Jump(range) => format!(
                "{release} upgrades only from {range}, but {present}, and its clients do not say what they run"
            ),
        }
    }
}

/// The hazards in which one of `new` takes part. `catalogue` must know every release in `field`.
pub(super) fn hazards(
    world: World,
    catalogue: &Catalogue,
    platform: Platform,
    field: &Field,
    new: &BTreeSet<ReleaseId>,
) -> Vec<Hazard> {
    let abilities = |name: &Name| -> Option<Abilities> {
        Some((world.clients)(catalogue.components.get(name)?.kind, platform))
    };
    // A feed can hold a release back from a browser that is too old. It cannot stop the browser
    // from updating past the release, and it cannot help one that arrives inside a bundle.
    let is_carried = |part: Part| {
        new.iter()
            .filter_map(|id| world.state.find(id))
            .any(|r| r.contract.bundles.get(part.name) == Some(part.version))
    };
    let feed_prevents = |holder: Part, rule: &Rule, other: Part| {
        let Rule::Requires(required) = rule else { return false };
        abilities(holder.name).is_some_and(|client| client.reports.contains(&required.name.as_str()))
            && other.supplies(&required.name).is_some_and(|version| required.range.starts_above(version))
            && !is_carried(holder)
    };

    let mut found: BTreeMap<(ReleaseId, Name, bool), Hazard> = BTreeMap::new();
    let mut unsupplied = Vec::new();
    let mut add = |release: ReleaseId, other: Part, cause: &dyn Fn() -> Cause, is_own: bool| {
        let blank = || Hazard {
            release: release.clone(),
            component: other.name.clone(),
            versions: BTreeSet::new(),
            cause: cause(),
        };
        let hazard = found.entry((release.clone(), other.name.clone(), !is_own)).or_insert_with(blank);
        hazard.versions.insert(other.version.clone());
        if !is_own {
            hazard.cause = cause();
        }
    };
    for skew in field.skew(new, &catalogue.bad) {
        let holder = skew.holder.id();
        if !catalogue.judges(&holder, platform) {
            continue;
        }
        if let (Rule::Requires(required), []) = (&skew.rule, &skew.offenders[..]) {
            let (component, cause) = (required.name.clone(), Cause::Own(skew.rule.clone()));
            unsupplied.push(Hazard { release: holder.clone(), component, versions: BTreeSet::new(), cause });
        }
        for &other in skew.offenders.iter().filter(|other| !feed_prevents(skew.holder, &skew.rule, **other)) {
            match new.contains(&holder) {
                true => add(holder.clone(), other, &|| Cause::Own(skew.rule.clone()), true),
                false => add(other.id(), skew.holder, &|| Cause::Theirs(skew.rule.clone()), false),
            }
        }
    }
    for part in new.iter().filter_map(|id| world.state.part(&id.component, &id.version)) {
        let feed_knows =
            abilities(part.name).is_some_and(|client| client.reports_version) && !is_carried(part);
        let Some(range) = &part.contract.upgrade_from else { continue };
        let gets_there = |from| {
            catalogue
                .components
                .get(part.name)
                .is_some_and(|own| own.path(platform, from).any(|next| next >= part.version))
        };
        for old in
            field.releases(part.name).filter(|old| old.version < part.version && !range.covers(old.seen_as))
        {
            if !feed_knows {
                add(part.id(), old, &|| Cause::Jump(range.clone()), true);
            } else if !gets_there(old.version) {
                add(part.id(), old, &|| Cause::Stranded(range.clone()), true);
            }
        }
    }
    found.into_values().chain(unsupplied).collect()
}

/// Adds `releases` to the field, and returns them with all else whose company changes thereby.
pub(super) fn arrive<'a>(
    world: World<'a>,
    field: &mut Field<'a>,
    releases: &BTreeSet<ReleaseId>,
) -> BTreeSet<ReleaseId> {
    let find = |name: &Name, version: &Version| world.state.part(name, version);
    let parts = releases.iter().filter_map(|id| find(&id.component, &id.version));
    parts.flat_map(|part| field.arrive(part, find)).chain(releases.iter().cloned()).collect()
}
