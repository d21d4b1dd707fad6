//! Whether the counts let a ramp take its next step.

use std::collections::BTreeMap;

use flotilla_compat::{Platform, ReleaseId};
use jiff::Timestamp;

use super::evidence::{Evidence, Weighed};
use super::failures::Failures;
use super::odds::Finding;
use super::symptom::Symptom;
use super::tally::{Tally, WEEK};
use crate::channel::{Catalogue, Judgement, Status};
use crate::config::Policy;

/// With a fault visible in this much of the installs inside, more waiting adds little.
const MOSTLY_VISIBLE: f64 = 0.5;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Readiness {
    Well,
    /// Too few installs can give evidence, so the step goes by time.
    TooFew,
    /// Too few are on this platform, and those of a larger one have gone further or are shown to be well.
    Follows,
    /// Too few are on this platform, so it waits for those of a larger one.
    WaitsForOthers,
    /// So many installs have been offered it, and they have yet to show how they fare.
    Gathering(u64),
    Doubtful(Symptom),
}

impl Readiness {
    pub(crate) fn lets_go(self) -> bool {
        match self {
            Self::Well | Self::TooFew | Self::Follows => true,
            Self::WaitsForOthers | Self::Gathering(_) | Self::Doubtful(_) => false,
        }
    }
}

impl Evidence<'_> {
    /// `known` is how many installs there were before the rollout, and could be expected in it.
    fn readiness(&self, known: u64, policy: &Policy, now: Timestamp) -> Readiness {
        let seen = self.installs_seen();
        let expected = seen.max(known) as f64 * self.offering.share.percent.fraction();
        let silent = self.silent(now);
        if expected < f64::from(policy.min_installs()) {
            // A few installs cannot show that a release is well, but they can show that it is not.
            let ill = silent.filter(|sign| sign.finding(policy) == Finding::Ill);
            return ill.map_or(Readiness::TooFew, |sign| Readiness::Doubtful(sign.symptom));
        }
        if self.offering.status() != Status::Live {
            return Readiness::Gathering(0);
        }
        let was_well = self.offering.judgement == Some(Judgement::Well);
        // Each step brings installs that have yet to move, which says nothing new about the release.
        let lagging = self.lagging(policy).filter(|_| !was_well);
        let findings =
            Vec::from_iter(silent.iter().chain(&lagging).map(|sign| (sign.finding(policy), sign.symptom)));
        let worst = findings.iter().max_by_key(|(finding, _)| *finding);
        let offered = silent.as_ref().map(|sign| sign.symptom.rate).unwrap_or_default();
        match worst {
            Some((Finding::Doubtful | Finding::Ill, symptom)) => Readiness::Doubtful(*symptom),
            Some((Finding::Well, _)) if offered.is_enough(policy) => Readiness::Well,
            _ if was_well || !self.offering.is_partial() => Readiness::Well,
            _ if self.has_shown_all_it_can(known, silent.as_ref(), policy, now) => Readiness::TooFew,
            _ => Readiness::Gathering(offered.installs),
        }
    }

    fn has_shown_all_it_can(
        &self,
        known: u64,
        silent: Option<&Weighed>,
        policy: &Policy,
        now: Timestamp,
    ) -> bool {
        let seen = self.installs_seen();
        let age = now.as_second() - self.offering.shared_at.as_second();
        let is_ripe = silent.is_none_or(|sign| {
            !sign.symptom.rate.is_enough(policy) || sign.contrast.visible >= MOSTLY_VISIBLE
        });
        let is_complete = age >= 2 * policy.patience().seconds() && 2 * seen >= known && is_ripe;
        is_complete || (age >= WEEK && seen > 0)
    }
}

impl Tally {
    /// For each platform on which the release has been offered.
    pub(crate) fn readiness(
        &self,
        catalogue: &Catalogue,
        id: &ReleaseId,
        policy: &Policy,
        now: Timestamp,
    ) -> BTreeMap<Platform, Readiness> {
        let evidence = self.evidence(catalogue, id);
        let failures = Failures::of(&evidence);
        let is_any_seen = evidence.iter().any(|one| one.installs_seen() > 0);
        let known = |one: &Evidence| {
            // Few of the installs that there were may be able to take a held release. And counts from
            // before platforms were told apart name none, though those installs do.
            let is_unlike = one.offering.may_be_held
                || (one.platform.is_none() && is_any_seen && one.installs_seen() == 0);
            if is_unlike { 0 } else { one.installs_before() }
        };
        let own = Vec::from_iter(evidence.iter().map(|one| (one, one.readiness(known(one), policy, now))));
        let judged = Vec::from_iter(own.iter().filter(|(_, readiness)| *readiness != Readiness::TooFew));
        let unplaced = judged.iter().find(|(one, _)| one.platform.is_none()).map(|(_, readiness)| *readiness);

        let settle = |(one, readiness): &(&Evidence, Readiness)| {
            let platform = one.platform?;
            let leads = |(other, theirs): &&(&Evidence, Readiness)| {
                let [ours, other_percent] = [one, other].map(|side| side.offering.share.percent);
                let is_ahead = other_percent > ours || (other_percent == ours && theirs.lets_go());
                other.offering.status() == Status::Live && is_ahead
            };
            let settled = match (failures.doubt(platform, policy), *readiness, unplaced) {
                (Some(symptom), ..) => Readiness::Doubtful(symptom),
                // Installs that name no platform may be on this one.
                (None, own, Some(theirs))
                    if own == Readiness::TooFew || (own.lets_go() && !theirs.lets_go()) =>
                {
                    theirs
                }
                (None, Readiness::TooFew, _) if judged.iter().any(leads) => Readiness::Follows,
                (None, Readiness::TooFew, _) if !judged.is_empty() => Readiness::WaitsForOthers,
                (None, own, _) => own,
            };
            Some((platform, settled))
        };
        own.iter().filter_map(settle).collect()
    }
}
