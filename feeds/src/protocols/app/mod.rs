//! Apps: an appcast per channel and platform, for Sparkle and WinSparkle.
//!
//! WinSparkle ignores `sparkle:channel`, and to Sparkle `stable` is an opt-in name like any other,
//! so channels are separate feeds. Only an imported item ever has that element.

mod item;
mod release_json;

use std::cmp::{Ordering, Reverse};

use flotilla_compat::{Comparator, Name, Platform};
use flotilla_workflows::{Catalogue, Cohort, File, Listing, Offered, PlacedBy};

use super::asked::Asked;
use super::feed::{Feed, Reply, Window, XML};
use crate::protocols::appcast;

pub(super) fn feeds(catalogue: &Catalogue, name: &Name, listing: &Listing) -> Vec<Feed> {
    let feed = |&platform| Feed {
        platform: Some(platform),
        ..Feed::new(catalogue, name, &format!("{name}/{platform}/appcast.xml"), XML, render)
    };
    listing.platforms.iter().map(feed).chain(release_json::feeds(catalogue, name, listing)).collect()
}

/// Whether every client that could install `older` can install `newer` just as freely.
fn covers(newer: &File, older: &File, platform: Platform) -> bool {
    let new = &newer.details.app;
    let old = &older.details.app;
    let is_no_higher = |new: &Option<String>, old: &Option<String>| {
        new.as_ref().is_none_or(|new| {
            old.as_ref().is_some_and(|old| Comparator::Sparkle.compare(new, old) != Some(Ordering::Greater))
        })
    };
    newer.details.min_os_on(platform) <= older.details.min_os_on(platform)
        && (new.max_os.is_none() || (old.max_os.is_some() && new.max_os >= old.max_os))
        && (!new.needs_arm64 || old.needs_arm64 || platform.is_arm())
        && is_no_higher(&new.min_update_build, &old.min_update_build)
        && is_no_higher(&new.min_autoupdate_build, &old.min_autoupdate_build)
}

fn render(asked: &Asked) -> Option<Reply> {
    let platform = asked.feed.platform?;
    let mut xml = appcast::begin(asked);
    let mut client = asked.poll.client.on(platform);
    if client.cohort == Cohort::Unknown
        && asked.listing.kind.abilities(platform).placed_by == PlacedBy::OwnGroups
    {
        client.cohort = Cohort::OwnGroups;
    }
    let mut listed = Vec::<Offered>::new();
    let mut imported = Vec::new();
    for offered in asked.offered(&client) {
        if let Some(outside) = offered.payload.outside.as_ref().filter(|outside| !outside.item.is_empty()) {
            imported.push((
                (Reverse(offered.release.staged_at), outside.position),
                item::imported(asked, offered, outside),
            ));
            continue;
        }
        // However old it is, the last release that some client can install stays listed.
        let is_covered =
            |newer: &Offered| newer.open_groups.is_none() && covers(newer.payload, offered.payload, platform);
        if listed.len() < appcast::RECENT || !listed.iter().any(is_covered) {
            xml.element(&item::own(asked, offered, platform));
            listed.push(offered);
        }
    }

    if matches!(asked.feed.window, Window::All | Window::UpTo(_)) && asked.feed.key.unwrap_or(0) == 0 {
        let opt_ins = asked
            .listing
            .opt_ins(platform)
            .filter_map(|(release, file)| Some((release.staged_at, file.outside.as_ref()?)));
        imported
            .extend(opt_ins.map(|(at, outside)| ((Reverse(at), outside.position), item::opt_in(outside))));
    }
    // Every imported item stays, in its old order, so that clients pick what they picked before.
    imported.sort_by_key(|(order, _)| *order);
    imported.iter().for_each(|(_, item)| xml.element(item));
    Some(xml.finish().into())
}
