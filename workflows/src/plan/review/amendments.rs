//! What an amendment means for the channels that offer its release.

use flotilla_compat::{ChannelName, Platform};

use super::issue::{Findings, Issue};
use crate::channel::Status;
use crate::ledger::{Event, State};
use crate::problem::Result;
use crate::release::{Exclusion, Release};

/// One release, before and after.
pub(crate) struct Amended<'a> {
    pub(crate) old: &'a Release,
    pub(crate) new: &'a Release,
    state: &'a State,
}

impl<'a> Amended<'a> {
    pub(crate) fn all(
        before: &'a State,
        after: &'a State,
        events: &'a [Event],
    ) -> impl Iterator<Item = Self> {
        events.iter().filter_map(move |event| {
            let Event::Amended { release, .. } = event else { return None };
            Some(Self { old: before.find(release)?, new: after.find(release)?, state: after })
        })
    }

    /// Whether it only keeps the release from more systems.
    pub(crate) fn only_narrows(&self) -> bool {
        self.old.notes == self.new.notes && self.new.amendment.only_narrows(&self.old.amendment)
    }

    pub(super) fn lifts(&self) -> bool {
        self.new.amendment.lifts_from(&self.old.amendment)
    }

    pub(crate) fn new_exclusions(&self) -> impl Iterator<Item = &'a Exclusion> + use<'a> {
        let old = &self.old.amendment.excluded;
        self.new.amendment.excluded.iter().filter(|exclusion| !old.contains(exclusion))
    }

    /// The channels that offer the release, or would with no further approval: once it was resumed, or its shipment went on.
    pub(crate) fn channels(&self) -> Vec<ChannelName> {
        let id = &self.new.id;
        let mut channels = self.state.channels_for(id);
        channels.retain(|channel| {
            let mut offerings =
                Platform::ALL.iter().filter_map(|on| self.state.own_offering(channel, id, *on));
            offerings.any(|offering| offering.status() != Status::Withdrawn)
        });
        for shipment in self.state.shipments().filter(|shipment| shipment.end.is_none() && shipment.has(id)) {
            if !channels.contains(&shipment.cargo.channel) {
                channels.push(shipment.cargo.channel.clone());
            }
        }
        channels
    }
}

/// The clients of an excluded system are offered the release before, beside the newest of everything else.
pub(super) fn review(amended: &Amended, findings: &mut Findings) -> Result<()> {
    for channel in amended.channels() {
        let catalogue = amended.state.catalogue(&channel)?;
        for exclusion in amended.new_exclusions() {
            for &platform in Platform::ALL.iter().filter(|platform| platform.os() == exclusion.os) {
                let mut there = catalogue.clone();
                there.shun(&amended.new.id, platform);
                let old = catalogue.violations(platform);
                for violation in there.violations(platform).into_iter().filter(|one| !old.contains(one)) {
                    findings.add(
                        Some(&channel),
                        Issue::BrokenOnSystems { exclusion: exclusion.clone(), violation },
                    );
                }
            }
        }
    }
    Ok(())
}
