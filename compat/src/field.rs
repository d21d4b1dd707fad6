//! Skew: the bad mixtures that clients can reach by updating their parts in any order.

use std::collections::{BTreeMap, BTreeSet};

use crate::contract::Constraint;
use crate::name::{Name, ReleaseId};
use crate::set::{BadPairs, CHROMIUM, Part, Rule};
use crate::version::Version;

/// Every release that some client on one platform may be running.
#[derive(Debug, Clone, Default)]
pub struct Field<'a>(BTreeMap<&'a Name, BTreeMap<&'a Version, Member<'a>>>);

#[derive(Debug, Clone)]
struct Member<'a> {
    part: Part<'a>,
    /// What a client runs at least, however this release reached it. Versions never go down.
    floor: BTreeMap<&'a Name, &'a Version>,
}

impl Member<'_> {
    fn can_meet(&self, other: &Self) -> bool {
        let lifts =
            |a: &Self, b: &Self| a.floor.get(b.part.name).is_some_and(|floor| *floor > b.part.version);
        !lifts(self, other) && !lifts(other, self)
    }
}

/// Two releases that can meet on a client, though the first has a rule against the second.
#[derive(Debug, Clone)]
pub struct Skew<'a> {
    pub holder: Part<'a>,
    pub rule: Rule,
    /// Releases of one component, lowest first. Empty when nothing at all gives what is required.
    pub offenders: Vec<Part<'a>>,
}

impl<'a> Field<'a> {
    /// Adds a release that clients are offered, and those that it bundles. Returns the releases
    /// that can now meet something that they could not before.
    pub fn arrive(
        &mut self,
        carrier: Part<'a>,
        find: impl Fn(&Name, &Version) -> Option<Part<'a>>,
    ) -> Vec<ReleaseId> {
        let bundles = &carrier.contract.bundles;
        let mut changed = Vec::new();
        for part in bundles.iter().filter_map(|(name, version)| find(name, version)).chain([carrier]) {
            let brought = bundles.iter().chain([(carrier.name, carrier.version)]);
            let mut floor: BTreeMap<_, _> = brought.filter(|(name, _)| *name != part.name).collect();
            let releases = self.0.entry(part.name).or_default();
            if let Some(known) = releases.get(part.version) {
                floor = floor
                    .into_iter()
                    .filter_map(|(name, v)| Some((name, v.min(known.floor.get(name)?))))
                    .collect();
                if floor == known.floor {
                    continue;
                }
            }
            releases.insert(part.version, Member { part, floor });
            changed.push(part.id());
        }
        changed
    }

    /// Drops the releases that no client runs any more.
    pub fn retain(&mut self, is_running: impl Fn(Part) -> bool) {
        self.0.values_mut().for_each(|releases| releases.retain(|_, member| is_running(member.part)));
    }

    /// The releases of one component, lowest first.
    pub fn releases(&self, component: &Name) -> impl Iterator<Item = Part<'a>> + use<'a, '_> {
        self.0.get(component).into_iter().flat_map(|releases| releases.values().map(|member| member.part))
    }

    fn members(&self) -> impl Iterator<Item = &Member<'a>> {
        self.0.values().flat_map(BTreeMap::values)
    }

    fn member(&self, id: &ReleaseId) -> Option<&Member<'a>> {
        self.0.get(&id.component)?.get(&id.version)
    }

    /// Every bad meeting in which one of the `new` releases takes part.
    pub fn skew(&self, new: &BTreeSet<ReleaseId>, bad: &BadPairs) -> Vec<Skew<'a>> {
        let mut suppliers: BTreeMap<&Name, BTreeSet<&Name>> =
            self.0.keys().map(|name| (*name, [*name].into())).collect();
        for Member { part, .. } in self.members() {
            for capability in part.contract.provides.keys() {
                suppliers.entry(capability).or_default().insert(part.name);
            }
        }
        let mut newcomers = Field::default();
        for member in new.iter().filter_map(|id| self.member(id)) {
            newcomers.0.entry(member.part.name).or_default().insert(member.part.version, member.clone());
        }

        let (mut found, mut unsupplied) = (Vec::new(), Vec::new());
        for holder in self.members() {
            let is_new =
                newcomers.0.get(holder.part.name).is_some_and(|own| own.contains_key(holder.part.version));
            // Meetings of two old releases were judged when the later of them came.
            let others = if is_new { self } else { &newcomers };
            let supplying =
                |name| suppliers.get(name).into_iter().flatten().copied().filter(|c| *c != holder.part.name);
            let mut report = |rule: &dyn Fn() -> Rule, offenders: Vec<Part<'a>>| {
                found.extend((!offenders.is_empty()).then(|| Skew {
                    holder: holder.part,
                    rule: rule(),
                    offenders,
                }));
            };
            for required in &holder.part.contract.requires {
                if is_new && !suppliers.contains_key(&required.name) && required.name.as_str() != CHROMIUM {
                    unsupplied.push(Skew {
                        holder: holder.part,
                        rule: Rule::Requires(required.clone()),
                        offenders: Vec::new(),
                    });
                }
                let fails = |part: Part| fails(part, required);
                for component in supplying(&required.name) {
                    let offenders: Vec<Part> = others.met(holder, component, fails).collect();
                    // One supplier whose every release will do is enough, whatever the others do.
                    let will_do = |other| {
                        other != component
                            && self.met(holder, other, |p| !p.satisfies(required)).next().is_none()
                    };
                    if !offenders.is_empty() && !supplying(&required.name).any(will_do) {
                        report(&|| Rule::Requires(required.clone()), offenders);
                    }
                }
            }
            for conflict in &holder.part.contract.conflicts {
                for component in supplying(&conflict.name) {
                    let offenders = others.met(holder, component, |part| part.falls_under(conflict));
                    report(&|| Rule::Conflicts(conflict.clone()), offenders.collect());
                }
            }
            for pair in is_new.then(|| bad.get(&holder.part.id())).flatten().into_iter().flatten() {
                let is_said_by_other = new.contains(&pair.with) && pair.with.component < *holder.part.name;
                let other =
                    self.member(&pair.with).filter(|other| other.can_meet(holder) && !is_said_by_other);
                report(&|| Rule::KnownBad(pair.clone()), other.map(|other| other.part).into_iter().collect());
            }
        }
        found.extend(unsupplied);
        found
    }

    /// The releases of `component` that `holder` can meet, and that pass `test`.
    fn met(
        &self,
        holder: &Member<'a>,
        component: &Name,
        test: impl Fn(Part) -> bool,
    ) -> impl Iterator<Item = Part<'a>> {
        let releases = self.0.get(component).into_iter().flat_map(BTreeMap::values);
        releases.filter(move |other| test(other.part) && other.can_meet(holder)).map(|other| other.part)
    }
}

/// A browser that does not say which Chromium it is cannot be held to a requirement on it.
fn fails(part: Part, required: &Constraint) -> bool {
    !part.satisfies(required)
        && (required.name.as_str() != CHROMIUM || part.supplies(&required.name).is_some())
}
