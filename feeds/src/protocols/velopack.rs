//! Velopack: `releases.NAME.json`, which lists a full package and the deltas that lead to it.
//!
//! Packages go by their bare names and lie beside the feed, since the updater saves each under the
//! very text that the feed gives.

use std::collections::BTreeMap;

use flotilla_compat::{Name, Platform, Version};
use flotilla_workflows::{Catalogue, File, Listing, Offered, Release, Role, Status, VelopackPackage};
use serde_json::{Value, json};

use super::asked::Asked;
use super::feed::{self, Feed, JSON, Reply};
use crate::notes::{for_any_view, safe_notes};

/// The updater takes no longer chain, unless its app says so.
const MOST_DELTAS: usize = 10;
/// How many of the newest releases have their full package beside the feed. One that is rolling
/// out, or held, leaves some clients on an earlier one.
const MOST_FULL: usize = 3;

pub(super) fn feeds(catalogue: &Catalogue, name: &Name, listing: &Listing) -> Vec<Feed> {
    // Of two platforms that share a name, the later one is x64, whose programs run on both.
    let mut platforms = BTreeMap::new();
    for &platform in &listing.platforms {
        let system = VelopackPackage::default_feed_name(platform.os());
        platforms.insert(system.to_owned(), platform);
        platforms.insert(format!("{system}-{}", if platform.is_arm() { "arm64" } else { "x64" }), platform);
    }
    for file in
        listing.versions().filter_map(|version| listing.release(version)).flat_map(|release| &release.files)
    {
        let platform = listing.platforms.iter().rfind(|platform| file.platform.serves(**platform));
        if let Some((package, platform)) = file.details.velopack.as_ref().zip(platform) {
            platforms.insert(package.feed_name.clone(), *platform);
        }
    }
    let feed = |(feed_name, platform): (String, Platform)| Feed {
        platform: Some(platform),
        beside,
        ..Feed::new(catalogue, name, &format!("{name}/releases.{feed_name}.json"), JSON, render)
    };
    platforms.into_iter().map(feed).collect()
}

fn is_delta(file: &File) -> bool {
    file.role == Role::Delta && file.details.velopack.is_some()
}

fn beside<'a>(feed: &Feed, listing: &'a Listing) -> Vec<(&'a Release, &'a File)> {
    let offerings = feed
        .platform
        .and_then(|platform| listing.track(platform))
        .into_iter()
        .flat_map(|track| track.offerings());
    let live = offerings.rev().filter(|offering| offering.status() == Status::Live);
    let mut files = Vec::new();
    for (age, offering) in live.take(MOST_DELTAS + MOST_FULL).enumerate() {
        let Some(release) = listing.release(&offering.version) else { continue };
        let is_full = |file: &File| Some(file) == release.payload_in(offering);
        // A stepping stone is what some install takes next, however old it is.
        let keeps_full = age < MOST_FULL
            || files.iter().any(|(newer, _): &(&Release, _)| newer.contract.upgrade_from.is_some());
        let named = release.files_in(offering).filter(|file| is_delta(file) || (keeps_full && is_full(file)));
        files.extend(Vec::from_iter(named.map(|file| (release, file))));
    }
    files
}

fn asset(asked: &Asked, offered: Offered, file: &File, is_beside: bool) -> Option<Value> {
    let package = file.details.velopack.as_ref()?;
    // A static site has no copy of a file that is elsewhere, and cannot redirect.
    let is_named =
        is_beside && (file.elsewhere().is_none() || asked.poll.is_personal() || is_at_own_place(asked, file));
    let mut asset = json!({
        "PackageId": package.app_id,
        "Version": offered.release.id.version,
        "Type": if file.role == Role::Update { "Full" } else { "Delta" },
        "FileName": if is_named { file.name.to_string() } else { asked.url(offered, file) },
        "SHA1": package.sha1,
        "Size": file.size,
    });
    if let Some(digest) = file.known_sha256() {
        asset["SHA256"] = json!(digest.to_string().to_uppercase());
    }
    if let Some(notes) = &offered.release.notes {
        asset["NotesMarkdown"] = json!(for_any_view(notes));
        asset["NotesHTML"] = json!(safe_notes(notes).html);
    }
    Some(asset)
}

fn is_at_own_place(asked: &Asked, file: &File) -> bool {
    let folder = asked.feed.path.rsplit_once('/').map_or("", |(folder, _)| folder);
    let path = file.elsewhere().and_then(|url| asked.catalogue.base_url.path_of(url));
    path.is_some_and(|path| path == format!("{folder}/{}", file.name))
}

/// The updater applies every delta above its own version in turn, so it is given only an unbroken chain.
fn chain<'a>(offers: &[Offered<'a>], installed: Option<&Version>) -> Vec<(Offered<'a>, &'a File)> {
    let mut chain = Vec::new();
    let mut next = offers.first();
    while let Some(&offered) = next.filter(|_| chain.len() < MOST_DELTAS) {
        let Some(delta) = offered.release.files_in(offered.offering).find(|file| is_delta(file)) else {
            break;
        };
        let base = delta.details.delta_from.as_ref().and_then(|base| base.parse::<Version>().ok());
        chain.push((offered, delta));
        if base.as_ref() == installed {
            return chain;
        }
        next = offers.iter().find(|one| {
            Some(&one.release.id.version) == base.as_ref()
                && base.as_ref() < Some(&offered.release.id.version)
        });
    }
    if installed.is_some() { Vec::new() } else { chain }
}

/// An app that allows downgrades takes whatever is listed, and must not be sent down by a mere halt.
fn must_stay(asked: &Asked, platform: Platform, installed: &Version, offer: &Version) -> bool {
    let own = asked.listing.track(platform).and_then(|track| track.offering(installed));
    installed > offer && own.is_some_and(|offering| !offering.is_recalled())
}

fn render(asked: &Asked) -> Option<Reply> {
    let (name, platform) = (&asked.feed.component, asked.feed.platform?);
    let installed = asked.poll.endpoint.current_version.as_ref();
    let mut client = asked.poll.client.on(platform);
    // A static file answers every install, so it must not let the oldest skip a stepping stone.
    let oldest = asked.listing.track(platform).and_then(|track| track.field().first());
    client.have.extend(installed.or(oldest).map(|version| (name.clone(), version.clone())));
    // The other processor reads this feed too, where one package serves both.
    let is_for_all_readers = |one: &Offered| {
        let mut readers = one
            .payload
            .platform
            .platforms()
            .filter(|other| other.os() == platform.os() && asked.listing.ships_for(*other));
        readers.all(|other| {
            flotilla_workflows::offered(asked.catalogue, name, &client.on(other))
                .any(|theirs| theirs.release.id == one.release.id)
        })
    };
    let offers = asked.offered_of(asked.catalogue, name, &client, installed).filter(is_for_all_readers);
    let offers = Vec::from_iter(offers.take(MOST_DELTAS));

    let mut files = Vec::new();
    let stays = |top: &&Offered| {
        installed.is_some_and(|own| must_stay(asked, platform, own, &top.release.id.version))
    };
    if let Some(top) = offers.first().filter(|top| !stays(top)) {
        files.push((*top, top.payload));
        files.extend(chain(&offers, installed));
    }
    let near = beside(asked.feed, asked.listing);
    let is_beside = |file: &File| near.iter().any(|(_, known)| *known == file);
    let assets = files.into_iter().filter_map(|(offered, file)| asset(asked, offered, file, is_beside(file)));
    Some(feed::json(&json!({ "Assets": Vec::from_iter(assets) })))
}
