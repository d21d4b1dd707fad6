//! Finding skew that no feed can prevent, and saying it once per release and component.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_compat::{Field, Name, Part, ReleaseId, Rule, Version};

use super::issue::{Cause, Hazard};
use super::place::Place;
use crate::channel::Step;

/// What clients may run after the change, and the releases whose company is thereby new.
pub(super) fn arrivals<'a>(place: &Place<'a>) -> (Field<'a>, BTreeSet<ReleaseId>) {
    let Place { after, platform, .. } = *place;
    let mut arriving = place.gaining.clone();
    // After a retreat, clients that lag behind are offered what the channel falls back to.
    let heads = after.heads(platform).map(|(release, _)| &release.id);
    arriving.extend(heads.filter(|id| place.retreating.contains(&id.component)).cloned());
    let is_stone = |id: &&ReleaseId| {
        after
            .components
            .get(&id.component)
            .is_some_and(|own| own.ahead_of_field(platform).contains(&id.version))
    };
    let entering = place.moves.iter().filter(|one| one.step == Step::Enter).map(|one| &one.release);
    arriving.extend(entering.filter(is_stone).cloned());
    if arriving.is_empty() {
        return (Field::default(), arriving);
    }

    let mut field = place.before.field(platform);
    let find = |name: &Name, version: &Version| after.part(name, version);
    let parts = Vec::from_iter(arriving.iter().filter_map(|id| find(&id.component, &id.version)));
    arriving.extend(parts.into_iter().flat_map(|part| field.arrive(part, find)));
    (field, arriving)
}

/// The hazards in which one of `new` takes part.
pub(super) fn hazards(place: &Place, field: &Field, new: &BTreeSet<ReleaseId>) -> Vec<Hazard> {
    let Place { after: catalogue, state_after: state, platform, .. } = *place;
    let abilities = |name: &Name| place.abilities(name);
    // A feed can hold a release back from a browser that is too old. It cannot stop the browser
    // from updating past the release, and it cannot help one that arrives inside a bundle.
    let is_carried = |part: Part| {
        new.iter()
            .filter_map(|id| state.find(id))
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
    for part in new.iter().filter_map(|id| state.part(&id.component, &id.version)) {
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
