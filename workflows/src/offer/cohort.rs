//! Which clients are inside a rollout.

use flotilla_signing::Digest;
use serde::{Deserialize, Serialize};

use super::Withheld;
use crate::channel::{Catalogue, Offering};
use crate::config::Percent;

/// Sparkle sorts its installs into this many groups, and tells nobody which.
pub const OWN_GROUPS: u8 = 7;

/// Stands for an install's id, which cannot be read back from it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct InstallKey(pub(crate) u64);

impl InstallKey {
    pub(crate) const HIGHEST: Self = Self(u64::MAX);

    /// Letter case and surrounding space do not count. `None` for a blank id.
    pub fn of(id: &str) -> Option<Self> {
        let id = Some(id.trim()).filter(|id| !id.is_empty())?;
        let is_lower =
            id.bytes().fold(true, |so_far, byte| so_far & byte.is_ascii() & !byte.is_ascii_uppercase());
        Some(Self(if is_lower { Digest::of(id) } else { Digest::of(id.to_lowercase()) }.leading_u64()))
    }

    /// The install's place in the queue of one rollout. It is inside once the percentage passes that.
    ///
    /// Replicas and installers of every version must agree on this, so it can never change.
    pub(crate) fn place(self, cohort: u64) -> Percent {
        let mixed = Digest::of([self.0.to_be_bytes(), cohort.to_be_bytes()].as_flattened()).leading_u64();
        Percent((mixed % u64::from(Percent::ALL.0)) as u16)
    }
}

/// What places a client in or out of a rollout. There is never a draw per poll: polling again and
/// again would then reach everyone.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Cohort {
    #[default]
    Unknown,
    Key(InstallKey),
    /// The client does it itself, if it is told how many of its groups are open.
    OwnGroups,
    /// Inside every rollout, and held from nothing. For rendering ahead of time what such a client will be sent.
    First,
}

impl Cohort {
    /// The client is inside a release's rollout once the percentage is above this.
    pub fn place(self, offering: &Offering) -> Option<Percent> {
        if let Self::Key(key) = self { Some(key.place(offering.cohort)) } else { None }
    }

    /// How many of its own groups a client may open, if that is how it takes part.
    pub(crate) fn open_groups(self, offering: &Offering) -> Option<u8> {
        (self == Self::OwnGroups && offering.is_partial()).then(|| offering.share.percent.of(OWN_GROUPS))
    }

    /// Why the client is outside a release's share, if it is.
    pub(crate) fn objection(self, offering: &Offering) -> Option<Withheld> {
        let percent =
            Some(offering.share.percent).filter(|_| offering.is_partial() && self != Self::First)?;
        match (self.place(offering), self.open_groups(offering)) {
            (Some(place), _) => (place >= percent).then_some(Withheld::OutsideCohort { percent, place }),
            (_, Some(groups)) => (groups == 0).then_some(Withheld::NoOpenGroup(percent)),
            _ => Some(Withheld::NoCohortKey(percent)),
        }
    }
}

/// The rollouts under way. An install's key matters to an answer only by which of them it is inside.
#[derive(Debug, Clone, Default)]
pub struct Rollouts(Vec<(u64, Percent)>);

impl Rollouts {
    pub fn of<'a>(catalogues: impl IntoIterator<Item = &'a Catalogue>) -> Self {
        let tracks = catalogues
            .into_iter()
            .flat_map(|catalogue| catalogue.components.values())
            .flat_map(|listing| listing.tracks());
        let all = std::collections::BTreeSet::from_iter(
            tracks.filter_map(|track| track.rolling()).map(|one| (one.cohort, one.share.percent)),
        );
        Self(all.into_iter().collect())
    }

    /// Whether an install is inside each.
    pub fn inside(&self, key: InstallKey) -> impl Iterator<Item = bool> {
        self.0.iter().map(move |(cohort, percent)| key.place(*cohort) < *percent)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_keeps_its_place_in_every_version_of_flotilla() {
        assert_eq!(InstallKey::of(" Install-1 ").map(|key| key.place(7)), Some(Percent(8944)));
    }
}
