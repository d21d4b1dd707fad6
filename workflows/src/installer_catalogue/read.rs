//! From the published form back to a channel that `offer` and `resolve` can judge.

use std::sync::Arc;

use flotilla_compat::{BadPair, Contract};

use super::format;
use crate::channel::{Catalogue, Listing, Offering, Recall, Share, Status, Track};
use crate::config::Kind;
use crate::release::{Amendment, Details, File, FileRef, Release, Role};

pub(super) fn catalogue(published: format::Catalogue) -> Catalogue {
    let bad_pairs = |pairs: Vec<format::BadPair>| {
        pairs.into_iter().map(|pair| BadPair { with: pair.with, why: pair.why }).collect()
    };
    Catalogue {
        product: published.product,
        base_url: published.base_url,
        earlier_urls: published.moved_from,
        source: published.channel.clone(),
        channel: published.channel,
        default_channel: published.default_channel,
        components: published.components.into_iter().map(|(name, own)| (name, listing(own))).collect(),
        holds: Default::default(),
        bad: published.bad.into_iter().map(|(id, pairs)| (id, bad_pairs(pairs))).collect(),
    }
}

fn listing(published: format::Listing) -> Listing {
    let releases = published.releases.into_iter().map(|(version, own)| {
        let mut own = release(own);
        for file in &mut own.files {
            file.hosted_at = published.hosted.get(&format::hosted_key(&version, file.sha256)).cloned();
        }
        own.amendment.critical = Some(published.critical.contains(&version));
        own.amendment.excluded = published.excluded.get(&version).cloned().unwrap_or_default();
        (version, Arc::new(own))
    });
    let tracks = published.tracks.into_iter().map(|(platform, own)| (platform, Arc::new(track(own))));
    Listing {
        kind: kind(published.kind),
        platforms: published.platforms,
        key: None,
        earlier_keys: Vec::new(),
        given_id: None,
        pinned: None,
        releases: Arc::new(releases.collect()),
        capabilities: published.capabilities,
        tracks: tracks.collect(),
    }
}

fn kind(published: format::Kind) -> Kind {
    match published {
        format::Kind::App => Kind::App,
        format::Kind::Crx => Kind::Crx,
        format::Kind::Bundle => Kind::Bundle,
        format::Kind::Cli => Kind::Cli,
        format::Kind::Electron => Kind::Electron,
        format::Kind::Tauri => Kind::Tauri,
        format::Kind::Resource => Kind::Resource,
    }
}

fn release(published: format::Release) -> Release {
    let format::Contract { requires, conflicts, provides, bundles, upgrade_from } = published.contract;
    Release {
        id: published.id,
        kind: kind(published.kind),
        contract: Contract { requires, conflicts, provides, bundles, upgrade_from },
        notes: None,
        files: published.files.into_iter().map(file).collect(),
        staged_at: published.staged_at,
        expired: published.expired,
        taken_down: None,
        deltas_taken_down: Vec::new(),
        restores: published.restores,
        amendment: Amendment::default(),
    }
}

fn file(published: format::File) -> File {
    let role = match published.role {
        format::Role::Update => Role::Update,
        format::Role::Download => Role::Download,
        format::Role::Delta => Role::Delta,
    };
    let format::Details { min_chromium, executable, health_check, delta_base: _ } = published.details;
    File {
        path: published.path,
        details: Details { min_chromium, executable, health_check, ..Details::default() },
        ..File::new(published.platform, role, published.name, published.sha256, published.size)
    }
}

fn track(published: format::Track) -> Track {
    Track::of(published.offerings.into_iter().map(offering).collect())
}

fn offering(published: format::Offering) -> Offering {
    let [(since, status, percent)] = published.history;
    let status = match status {
        format::Status::Live => Status::Live,
        format::Status::Halted => Status::Halted,
        format::Status::Withdrawn => Status::Withdrawn,
    };
    let file = |format::FileRef { platform, name, sha256 }| FileRef { platform, name, sha256 };
    Offering {
        version: published.version,
        files: published.files.into_iter().map(file).collect(),
        promoted: published.promoted,
        at: published.at,
        live_at: published.live_at,
        share: Share::fixed(published.share.percent),
        shared_at: published.shared_at,
        cohort: published.cohort,
        round: published.round,
        recall: published.recall.map(|format::Recall { entry, rebuild_as }| Recall { entry, rebuild_as }),
        may_be_held: false,
        judgement: None,
        history: vec![(since, status, percent)],
    }
}
