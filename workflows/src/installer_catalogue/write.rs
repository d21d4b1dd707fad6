//! From a channel to its published form. What is not named here stays private.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_compat::{BadPairs, Contract, ReleaseId, Version};
use jiff::Timestamp;

use super::abridge::{Detail, Picked, offered_files};
use super::{deltas, format, stops};
use crate::channel::{Catalogue, Listing, Offering, PUBLIC_REASON, Status, Track};
use crate::config::Kind;
use crate::release::{File, FileRef, Release, Role};

pub(super) fn catalogue(catalogue: &Catalogue) -> format::Catalogue {
    let offered = Picked::ever_offered(catalogue);
    let listed = Picked::notable(catalogue);
    let components =
        catalogue.components.iter().map(|(name, own)| (name.clone(), listing(own, &offered, &listed)));
    format::Catalogue {
        product: catalogue.product.clone(),
        base_url: catalogue.base_url.clone(),
        moved_from: catalogue.earlier_urls.clone(),
        channel: catalogue.channel.clone(),
        default_channel: catalogue.default_channel.clone(),
        components: components.collect(),
        bad: bad_pairs(&catalogue.bad, &offered, &listed),
    }
}

/// One side of a pair may be an old release that is still installed, so it is enough that the other is listed.
fn bad_pairs(bad: &BadPairs, offered: &Picked, listed: &Picked) -> BTreeMap<ReleaseId, Vec<format::BadPair>> {
    let mut published = BTreeMap::<_, Vec<_>>::new();
    for (id, pairs) in bad.iter().filter(|(id, _)| offered.has(id)) {
        let matters = |other: &ReleaseId| offered.has(other) && (listed.has(id) || listed.has(other));
        for pair in pairs.iter().filter(|pair| matters(&pair.with)) {
            let pair = format::BadPair { with: pair.with.clone(), why: PUBLIC_REASON.to_owned() };
            published.entry(id.clone()).or_default().push(pair);
        }
    }
    published
}

pub(super) fn listing(listing: &Listing, offered: &Picked, listed: &Picked) -> format::Listing {
    let mut capabilities = BTreeSet::new();
    for release in listing.releases.values().filter(|release| offered.has(&release.id)) {
        capabilities.extend(release.contract.provides.keys().cloned());
    }
    let mut releases = BTreeMap::new();
    let mut on_tracks = BTreeSet::new();
    let mut hosted = BTreeMap::new();
    for own in listing.releases.values() {
        let Some(detail) = listed.detail(&own.id) else { continue };
        let is_listed = |file: &&File| detail >= Detail::Offer && own.installer_copy(file).is_none();
        let files = Vec::from_iter(offered_files(listing, own).filter(is_listed));
        for (file, url) in files.iter().filter_map(|file| Some((file, file.hosted_at.clone()?))) {
            hosted.insert(format::hosted_key(&own.id.version, file.sha256), url);
        }
        let files = files.into_iter().filter_map(file).collect();
        releases.insert(own.id.version.clone(), release(own, files));
        if detail >= Detail::Offer {
            on_tracks.insert(&own.id.version);
        }
    }
    let on_track = |version: &Version| releases.get(version).filter(|_| on_tracks.contains(version));
    let tracks =
        listing.tracks.iter().map(|(platform, own)| (*platform, track(listing, own, on_track))).collect();
    let is_live = |version: &Version| {
        listing.tracks().filter_map(|track| track.offering(version)).any(|one| one.status() == Status::Live)
    };
    let critical = listing.releases.iter().filter(|(version, own)| own.is_critical() && is_live(version));
    let excluded = on_tracks.iter().filter_map(|version| {
        let excluded = &listing.release(version)?.amendment.excluded;
        (!excluded.is_empty()).then(|| ((*version).clone(), excluded.clone()))
    });
    format::Listing {
        critical: critical.map(|(version, _)| version.clone()).collect(),
        excluded: excluded.collect(),
        kind: kind(listing.kind),
        platforms: listing.platforms.clone(),
        releases,
        capabilities,
        tracks,
        stopped: stops::write(listing, |version| on_tracks.contains(version)),
        hosted,
        deltas: deltas::write(listing, |version| on_tracks.contains(version)),
    }
}

/// Installed programs refuse a kind that they do not know, so a new one must go out as `Resource`.
fn kind(kind: Kind) -> format::Kind {
    match kind {
        Kind::App => format::Kind::App,
        Kind::Crx => format::Kind::Crx,
        Kind::Bundle => format::Kind::Bundle,
        Kind::Cli => format::Kind::Cli,
        Kind::Electron => format::Kind::Electron,
        Kind::Tauri => format::Kind::Tauri,
        Kind::Resource | Kind::Velopack => format::Kind::Resource,
    }
}

fn release(release: &Release, files: Vec<format::File>) -> format::Release {
    // Naming every term makes a new one a compile error here: an installer that missed it would break it.
    let Contract { requires, conflicts, provides, bundles, upgrade_from } = release.contract.clone();
    format::Release {
        id: release.id.clone(),
        kind: kind(release.kind),
        contract: format::Contract { requires, conflicts, provides, bundles, upgrade_from },
        notes: (),
        files,
        staged_at: Timestamp::UNIX_EPOCH,
        expired: !release.is_available(),
        restores: release.restores.clone(),
    }
}

/// `None` for a file that is not listed.
fn file(file: &File) -> Option<format::File> {
    // It cannot be vouched for, so its release is offered to no installer.
    if file.is_unread() {
        return None;
    }
    let details = &file.details;
    let role = match file.role {
        Role::Update | Role::InstallerCopy => format::Role::Update,
        Role::Download => format::Role::Download,
        Role::Delta | Role::Blockmap => return None,
    };
    Some(format::File {
        platform: file.platform,
        role,
        name: file.name.clone(),
        sha256: file.sha256,
        size: file.size,
        path: file.path.clone(),
        details: format::Details {
            min_chromium: details.min_chromium.clone(),
            executable: details.executable.clone(),
            health_check: details.health_check.clone(),
            delta_base: None,
        },
    })
}

fn track<'a>(
    listing: &Listing,
    track: &Track,
    listed: impl Fn(&Version) -> Option<&'a format::Release>,
) -> format::Track {
    let offerings = track.offerings().iter().filter_map(|own| {
        Some(offering(own, listed_files(own, listing.release(&own.version)?, listed(&own.version)?)))
    });
    format::Track { offerings: offerings.collect(), field: [] }
}

fn offering(offering: &Offering, files: Vec<format::FileRef>) -> format::Offering {
    let status = match offering.status() {
        Status::Live => format::Status::Live,
        Status::Halted => format::Status::Halted,
        Status::Withdrawn => format::Status::Withdrawn,
    };
    let recall = offering.recall.as_ref();
    format::Offering {
        version: offering.version.clone(),
        files,
        promoted: offering.promoted,
        at: offering.at,
        live_at: offering.live_at,
        share: format::Share { percent: offering.share.percent },
        shared_at: offering.shared_at,
        cohort: offering.cohort,
        round: offering.round,
        recall: recall
            .map(|recall| format::Recall { entry: recall.entry, rebuild_as: recall.rebuild_as.clone() }),
        history: [(offering.since(), status, offering.share.percent)],
    }
}

fn listed_files(offering: &Offering, own: &Release, release: &format::Release) -> Vec<format::FileRef> {
    let mut files = offering.files.clone();
    if let Some(copy) = own.payload_in(offering).and_then(|payload| own.installer_copy(payload)) {
        // A stable sort brings the copy to the front, and keeps the rest as it is.
        files.sort_by_key(|file| *file != copy.reference());
    }
    let is_listed = |wanted: &FileRef| {
        release.files.iter().any(|file| file.platform == wanted.platform && file.name == wanted.name)
    };
    // The first file is taken for the update payload, so no other may move up to its place.
    if !files.first().is_some_and(is_listed) {
        return Vec::new();
    }
    let listed = files.iter().filter(|file| is_listed(file));
    listed
        .map(|file| format::FileRef { platform: file.platform, name: file.name.clone(), sha256: file.sha256 })
        .collect()
}
