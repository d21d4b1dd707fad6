//! Finding skew that no feed can prevent, and saying it once per release and component.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_compat::{Field, Name, Part, ReleaseId, Rule, Skew, Version};

use super::issue::{Cause, Hazard};
use super::place::Place;
use crate::channel::{Step, feed_spares};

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
    // A release that is held is in the field already, and meets all the rest of it once something bundles it.
    let bundled = parts
        .iter()
        .flat_map(|part| &part.contract.bundles)
        .map(|(name, version)| ReleaseId::new(name, version));
    arriving.extend(
        bundled.filter(|id| after.offering(id, platform).is_some_and(|offering| offering.may_be_held)),
    );
    arriving.extend(parts.into_iter().flat_map(|part| field.arrive(part, find)));
    (field, arriving)
}

/// The hazards in which one of `new` takes part.
pub(super) fn hazards(place: &Place, field: &Field, new: &BTreeSet<ReleaseId>) -> Vec<Hazard> {
    let arrivals =
        Vec::from_iter(new.iter().filter_map(|id| place.state_after.part(&id.component, &id.version)));
    let is_carried = |part: Part| {
        arrivals.iter().any(|carrier| carrier.contract.bundles.get(part.name) == Some(part.version))
    };
    let mut found = Gathered::default();
    let mut unsupplied = Vec::new();
    // Last first, so that a hazard keeps the rule of the highest version that has one.
    for Skew { holder, rule, mut offenders } in field.skew(new, &place.after.bad).into_iter().rev() {
        let id = holder.id();
        if !place.after.judges(&id, place.platform) {
            continue;
        }
        if let Rule::Requires(required) = &rule {
            if offenders.is_empty() {
                let component = required.name.clone();
                unsupplied.push(Hazard {
                    release: id,
                    component,
                    versions: BTreeSet::new(),
                    cause: Cause::Own(rule),
                });
                continue;
            }
            // A feed can hold a release back from a browser that is too old. It cannot stop the browser
            // from updating past the release, and it cannot help one that arrives inside a bundle.
            if let Some(client) = place.abilities(holder.name).filter(|_| !is_carried(holder)) {
                offenders.retain(|other| !feed_spares(client, required, *other));
            }
        }
        if new.contains(&id) {
            found.add_own(holder, &offenders, Cause::Own(rule));
        } else {
            offenders.iter().for_each(|other| found.add_theirs(*other, holder, &rule));
        }
    }
    for &part in &arrivals {
        let Some(range) = &part.contract.upgrade_from else { continue };
        let is_too_old = |old: &Part| old.version < part.version && !range.covers(old.seen_as);
        let mut too_old = Vec::from_iter(field.releases(part.name).filter(is_too_old));
        let feed_knows =
            place.abilities(part.name).is_some_and(|client| client.reports_version) && !is_carried(part);
        if !feed_knows {
            found.add_own(part, &too_old, Cause::Jump(range.clone()));
        } else if let Some(own) = place.after.components.get(part.name) {
            too_old.retain(|old| own.path(place.platform, old.version).all(|next| next < part.version));
            found.add_own(part, &too_old, Cause::Stranded(range.clone()));
        }
    }
    let is_exposed = |hazard: &Hazard| {
        let part = place.state_after.part(&hazard.release.component, &hazard.release.version);
        part.is_some_and(is_carried) || !is_held_from(place, hazard)
    };
    let all = found.finish().filter(is_exposed).chain(unsupplied.into_iter().rev());
    all.filter(|hazard| !is_accepted_on_parent(place, hazard)).collect()
}

/// Whether a ring's parent offers the release to everyone, beside the same versions.
fn is_accepted_on_parent(place: &Place, hazard: &Hazard) -> bool {
    let (state, id) = (place.state_after, &hazard.release);
    let parent = state.side(place.channel()).map(|side| &side.parent);
    let there =
        parent.and_then(|parent| state.track(parent, &id.component, place.platform)?.offering(&id.version));
    there.is_some_and(|there| there.stop().is_none() && !there.is_partial() && !there.may_be_held)
        && state.shares_field_with_parent(
            place.channel(),
            &hazard.component,
            &hazard.versions,
            place.platform,
        )
}

/// Whether a hold keeps the release from the hazard's versions. It counts only against versions that
/// clients can leave, or two releases could each be held until the other had come.
fn is_held_from(place: &Place, hazard: &Hazard) -> bool {
    let holds = place.after.holds(&hazard.release, place.platform);
    let is_held_by = |version: &Version| {
        holds.iter().any(|hold| hold.component == hazard.component && hold.versions.contains(version))
    };
    let is_promoted_now = place.promoted.iter().any(|id| id.component == hazard.component);
    let channel = if is_promoted_now { place.before } else { place.after };
    let mut heads = channel.heads(place.platform).map(|(release, _)| &release.id);
    hazard.versions.iter().all(is_held_by)
        && !heads.any(|head| head.component == hazard.component && hazard.versions.contains(&head.version))
}

/// Which release's rule a meeting breaks.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Holder {
    Newcomer,
    Other,
}

/// A new release, the component that it must not meet, and whose rule says so.
type Meeting<'a> = (&'a Name, &'a Version, &'a Name, Holder);

/// One hazard for each kind of meeting, however many versions take part.
#[derive(Default)]
struct Gathered<'a>(BTreeMap<Meeting<'a>, (Cause, Vec<&'a Version>)>);

impl<'a> Gathered<'a> {
    /// `others` are releases of one component.
    fn add_own(&mut self, newcomer: Part<'a>, others: &[Part<'a>], cause: Cause) {
        let Some(first) = others.first() else { return };
        let meeting = (newcomer.name, newcomer.version, first.name, Holder::Newcomer);
        let (_, versions) = self.0.entry(meeting).or_insert((cause, Vec::new()));
        versions.extend(others.iter().map(|other| other.version));
    }

    fn add_theirs(&mut self, newcomer: Part<'a>, holder: Part<'a>, rule: &Rule) {
        let meeting = (newcomer.name, newcomer.version, holder.name, Holder::Other);
        let (_, versions) =
            self.0.entry(meeting).or_insert_with(|| (Cause::Theirs(rule.clone()), Vec::new()));
        versions.push(holder.version);
    }

    fn finish(self) -> impl Iterator<Item = Hazard> {
        self.0.into_iter().map(|((name, version, component, _), (cause, versions))| Hazard {
            release: ReleaseId::new(name, version),
            component: component.clone(),
            versions: versions.into_iter().cloned().collect(),
            cause,
        })
    }
}
