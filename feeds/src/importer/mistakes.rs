//! Mistakes of publishers that leave a feed well formed, and its clients stranded.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use flotilla_compat::{Comparator, Os, Platform, Version};
use flotilla_signing::Signature;

use super::Oddities;
use super::check::Pick;
use super::item::{Item, SHORT_VERSION};
use super::manifest::Check;

/// The names that people give the channel which they mean for everyone.
const USUAL_CHANNELS: [&str; 6] = ["stable", "release", "production", "prod", "default", "main"];

const SAME_URL: &str = "one URL stands for several versions, and the file there can be only one of them";

pub(super) fn in_items(items: &[Item], odd: &mut Oddities) {
    let mut builds_by_url = BTreeMap::<_, BTreeSet<_>>::new();
    for item in items {
        for url in item.enclosures().filter_map(|one| one.attribute("url")) {
            builds_by_url.entry(url).or_default().extend(item.build());
            if url.contains(' ') || !url.is_ascii() {
                odd.add("a URL has a space or an accent that is not percent-encoded", item.label());
            }
        }
        if item.channel().is_some_and(|name| USUAL_CHANNELS.contains(&name.to_ascii_lowercase().as_str())) {
            odd.add(
                "a channel has a name like stable, but Sparkle shows it only to apps that opt into it",
                item.label(),
            );
        }
        if item.all("description").any(|notes| notes.text.to_ascii_lowercase().contains("<script")) {
            odd.add("the notes hold a script", item.label());
        }
    }
    for (url, _) in builds_by_url.into_iter().filter(|(_, builds)| builds.len() > 1) {
        odd.add(SAME_URL, format!("{url:.200}"));
    }
    if !items.is_empty() && items.iter().all(|item| item.channel().is_some()) {
        odd.add("every item has a channel, so an app that opts into none is never offered anything", "");
    }
}

/// An old item's signature no longer matters, but that of the one which clients take does.
pub(super) fn in_picks(items: &[Item], picks: &[Pick], faults: &mut Oddities) {
    let taken = BTreeSet::from_iter(
        picks.iter().filter_map(|pick| Some((pick.version.as_deref()?, pick.url.as_deref()?))),
    );
    for item in items {
        for enclosure in item.enclosures() {
            let is_taken =
                item.build().zip(enclosure.attribute("url")).is_some_and(|own| taken.contains(&own));
            let signature = enclosure.attribute("sparkle:edSignature");
            if is_taken && signature.is_some_and(|text| text.parse::<Signature>().is_err()) {
                faults.add("clients take a file whose edSignature cannot verify, as it is not just base64 of 64 bytes", item.label());
            }
        }
    }
}

/// Clients compare builds. People mean the order of the versions that they are shown.
pub(super) fn in_order(items: &[Item], platforms: &[Platform], odd: &mut Oddities, faults: &mut Oddities) {
    for &platform in platforms {
        let comparator =
            if platform.os() == Os::Macos { Comparator::Sparkle } else { Comparator::WinSparkle };
        let is_seen = |item: &&Item| {
            item.enclosure_for(platform).is_some() && item.likely_os.is_none_or(|os| os == platform.os())
        };
        let mut released = Vec::from_iter(items.iter().filter(is_seen).filter_map(Released::of));
        released.sort_by(|a, b| a.version.cmp(&b.version));
        for pair in released.windows(2) {
            if pair[1].version.numbers()[0] > pair[0].version.numbers()[0].saturating_add(1) {
                let jump = format!("{} to {}", pair[0].version, pair[1].version);
                odd.add(
                    "the version jumps, and if that is a typo, no client will ever take a lower one",
                    jump,
                );
            }
        }
        // An item of another channel may well be ahead in its version, and behind in its build.
        let Some(newest) = released.iter().rfind(|one| one.item.channel().is_none()) else { continue };
        let is_older = |other: &&Released| {
            other.version < newest.version
                && other.item.channel().is_none()
                && other.item.date().zip(newest.item.date()).is_none_or(|(theirs, ours)| theirs <= ours)
        };
        let outranks =
            |other: &&Released| comparator.compare(newest.build, other.build) != Some(Ordering::Greater);
        if let Some(rival) = released.iter().filter(is_older).rfind(outranks) {
            let what = format!(
                "installs of {} never take {}, as its build {:.60} does not rank above {:.60}: {}",
                rival.version,
                newest.version,
                newest.build,
                rival.build,
                comparator.rule()
            );
            faults.add(what, "");
        }
        if !newest.build.starts_with(|c: char| c.is_ascii_digit()) {
            odd.add(
                "a build does not start with a digit, so it ranks below every one that does",
                newest.item.label(),
            );
        }
    }
}

struct Released<'a> {
    item: &'a Item,
    version: Version,
    build: &'a str,
}

impl<'a> Released<'a> {
    fn of(item: &'a Item) -> Option<Self> {
        let build = item.build()?;
        let version = item.stated(SHORT_VERSION).unwrap_or(build).parse().ok()?;
        // A bare count of builds is no version that people read.
        let is_shown = item.stated(SHORT_VERSION).is_some() || build.contains('.');
        is_shown.then_some(Self { item, version, build })
    }
}

pub(super) fn in_manifest(checks: &[Check], odd: &mut Oddities) {
    let mut by_url = BTreeMap::new();
    let mut open_to_all = BTreeMap::<_, &Version>::new();
    for check in checks {
        let url = check.file.elsewhere().unwrap_or_default();
        if by_url.insert(url, &check.version).is_some_and(|other| *other != check.version) {
            odd.add(SAME_URL, format!("{url:.200}"));
        }
        if open_to_all.get(&check.id).is_some_and(|earlier| **earlier < check.version) {
            odd.add(
                "Chromium takes the first entry that fits, and this one comes after a lower version",
                &check.version,
            );
        }
        if check.file.details.min_chromium.is_none() {
            open_to_all.entry(check.id).or_insert(&check.version);
        }
    }
}
