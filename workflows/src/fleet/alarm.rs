//! Deciding that a release must be halted, and where.

use std::collections::BTreeMap;

use flotilla_compat::{ChannelName, Platform, ReleaseId};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::evidence::{Evidence, Weighed};
use super::failures::Failures;
use super::odds::Finding;
use super::symptom::{Rate, Symptom};
use super::tally::Tally;
use crate::channel::{Catalogue, Judgement, Status};
use crate::config::{Percent, Policy};

/// The evidence for an automatic halt.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Alarm {
    pub channel: ChannelName,
    pub release: ReleaseId,
    /// The entry since which the evidence was gathered.
    pub since: u64,
    pub symptom: Symptom,
    pub limit: Percent,
    /// Where it is halted. Empty for everywhere.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub platforms: Vec<Platform>,
}

impl Evidence<'_> {
    /// The signs that need no reports, once the policy's patience has passed.
    pub(super) fn signs(&self, policy: &Policy, now: Timestamp) -> impl Iterator<Item = Weighed> + use<> {
        self.stuck(policy).into_iter().chain(self.silent(policy.patience().before(now)))
    }
}

/// For each platform, a sign that leaves no doubt. All platforms together must have enough installs that could show it.
fn illnesses(evidence: &[Evidence], policy: &Policy, now: Timestamp) -> BTreeMap<Option<Platform>, Symptom> {
    let signs = Vec::from_iter(evidence.iter().flat_map(|one| one.signs(policy, now)));
    let is_ill = |sign: &&Weighed| {
        let alike = signs.iter().map(|other| other.symptom).filter(|other| other.sign == sign.symptom.sign);
        alike.map(|other| other.rate).fold(Rate::default(), Rate::plus).is_enough(policy)
            && sign.finding(policy) == Finding::Ill
    };
    signs.iter().filter(is_ill).map(|sign| (sign.symptom.platform, sign.symptom)).collect()
}

/// The releases that the counts can halt, each with its platforms. Only the highest ever offered is
/// judged, so that no flood of reports can walk a channel back through its history.
fn judged(catalogue: &Catalogue, policy: &Policy) -> BTreeMap<ReleaseId, Vec<Platform>> {
    let mut judged = BTreeMap::<_, Vec<_>>::new();
    for &platform in Platform::ALL {
        for (release, top) in catalogue.each(platform, |_, track| track.offerings().last()) {
            let is_skipped = top.judgement == Some(Judgement::Skipped);
            if top.status() == Status::Live && policy.halts(top.is_partial()) && !is_skipped {
                judged.entry(release.id.clone()).or_default().push(platform);
            }
        }
    }
    judged
}

impl Catalogue {
    /// Whether the counts could halt something on this channel as it stands.
    pub fn is_judged(&self, policy: &Policy) -> bool {
        !judged(self, policy).is_empty()
    }

    /// The latest round that a release is in on these platforms. Empty stands for all.
    pub(crate) fn round(&self, id: &ReleaseId, platforms: &[Platform]) -> Option<u64> {
        let platforms = if platforms.is_empty() { Platform::ALL } else { platforms };
        platforms
            .iter()
            .filter_map(|platform| self.offering(id, *platform))
            .map(|offering| offering.round)
            .max()
    }
}

impl Tally {
    /// The releases that the channel's policy says to halt.
    pub fn alarms(&self, catalogue: &Catalogue, policy: &Policy, now: Timestamp) -> Vec<Alarm> {
        let mut alarms: Vec<Alarm> = Vec::new();
        for (release, platforms) in judged(catalogue, policy) {
            let evidence = self.evidence(catalogue, &release);
            let failures = Failures::of(&evidence);
            let illnesses = illnesses(&evidence, policy, now);
            for platform in platforms {
                let illness = illnesses.get(&Some(platform)).or(illnesses.get(&None)).copied();
                let symptom = failures.against(platform, policy).or(illness);
                let Some((symptom, since)) = symptom.zip(catalogue.round(&release, &[platform])) else {
                    continue;
                };
                match alarms.iter_mut().find(|known| known.release == release && known.symptom == symptom) {
                    Some(known) => {
                        known.platforms.push(platform);
                        known.since = known.since.max(since);
                    }
                    None => alarms.push(Alarm {
                        channel: catalogue.channel.clone(),
                        release: release.clone(),
                        since,
                        symptom,
                        limit: policy.failure_limit(),
                        platforms: vec![platform],
                    }),
                }
            }
        }
        alarms
    }
}
