//! The deltas that a catalogue lists, and the cheapest way through them.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_compat::{Name, ReleaseId, Version};
use flotilla_signing::Digest;

use super::abridge::offered_files;
use super::format;
use crate::channel::Listing;
use crate::config::is_usable_path;
use crate::release::{File, Role};

/// The deltas to this many of a channel's newest releases are listed, for installs that are behind.
const RELEASES: usize = 6;

fn short(package: Digest) -> String {
    format!("{package:.16}")
}

pub(super) fn write(listing: &Listing, is_on_offer: impl Fn(&Version) -> bool) -> Vec<format::Delta> {
    let files =
        listing.releases.values().map(|release| (release, Vec::from_iter(offered_files(listing, release))));
    let offered = Vec::from_iter(files.filter(|(_, files)| !files.is_empty()));
    // The name of a delta gives away its base, which only another channel may have had.
    let bases = BTreeSet::from_iter(offered.iter().flat_map(|(_, files)| files).map(|file| file.sha256));

    let mut deltas = Vec::new();
    for (age, (release, files)) in offered.iter().rev().enumerate() {
        if !release.is_available() || (age >= RELEASES && !is_on_offer(&release.id.version)) {
            continue;
        }
        deltas.extend(files.iter().filter_map(|file| {
            Some(format::Delta {
                from: short(file.details.delta_base.filter(|base| bases.contains(base))?),
                to: short(file.details.delta_result?),
                version: release.id.version.clone(),
                platform: file.platform,
                name: file.name.clone(),
                sha256: file.sha256,
                size: file.size,
                path: file.path.clone(),
            })
        }));
    }
    deltas
}

/// The deltas of one catalogue, by component.
#[derive(Debug, Default)]
pub struct Deltas(pub(super) BTreeMap<Name, Vec<format::Delta>>);

/// Deltas to apply one after another, each with the release that it is a file of.
#[derive(Debug, Clone)]
pub struct Chain {
    /// The package whose tree the first applies to.
    pub start: Digest,
    pub links: Vec<(ReleaseId, File)>,
}

impl Chain {
    pub fn bytes(&self) -> u64 {
        self.links.iter().map(|(_, file)| file.size).fold(0, u64::saturating_add)
    }

    fn then(&self, component: &Name, delta: &format::Delta) -> Self {
        let mut file = File::new(delta.platform, Role::Delta, delta.name.clone(), delta.sha256, delta.size);
        file.path = delta.path.clone().filter(|path| is_usable_path(path));
        let mut longer = self.clone();
        longer.links.push((ReleaseId::new(component, &delta.version), file));
        longer
    }
}

impl Deltas {
    /// The fewest bytes that lead from one of the packages in `have` to the one that is `wanted`.
    pub fn cheapest(&self, component: &Name, have: &[Digest], wanted: Digest) -> Option<Chain> {
        // A delta always leads to a higher version, so one pass in this order is enough.
        let mut deltas = Vec::from_iter(self.0.get(component)?);
        deltas.sort_by_key(|delta| &delta.version);
        let mut reached = BTreeMap::<&String, Chain>::new();
        for delta in deltas {
            let at_hand = have.iter().find(|package| short(**package) == delta.from);
            let fresh = at_hand.map(|start| Chain { start: *start, links: Vec::new() });
            let Some(before) = fresh.as_ref().or(reached.get(&delta.from)) else { continue };
            let chain = before.then(component, delta);
            if reached.get(&delta.to).is_none_or(|known| chain.bytes() < known.bytes()) {
                reached.insert(&delta.to, chain);
            }
        }
        reached.remove(&short(wanted))
    }
}
