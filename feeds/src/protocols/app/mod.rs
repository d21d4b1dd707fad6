//! Apps: an appcast per channel and platform, for Sparkle and WinSparkle.
//!
//! WinSparkle ignores `sparkle:channel`, and to Sparkle `stable` is an opt-in name like any other,
//! so channels are separate feeds. Only an imported item ever has that element.

mod amended;
mod item;
mod release_json;
mod shared;

use std::cmp::{Ordering, Reverse};

use flotilla_compat::{Comparator, Name, Platform};
use flotilla_workflows::{Catalogue, Client, Cohort, Element, File, Listing, Offered, PlacedBy};

use super::asked::Asked;
use super::feed::{Feed, Reply, Window, XML};
use crate::protocols::appcast;

pub(super) fn feeds(catalogue: &Catalogue, name: &Name, listing: &Listing) -> Vec<Feed> {
    // An own path may answer, with no items, for a platform that is not shipped.
    let feed = |platform: &Platform| Feed {
        platform: Some(*platform),
        is_optional: !listing.platforms.contains(platform),
        ..Feed::new(catalogue, name, &format!("{name}/{platform}/appcast.xml"), XML, render)
    };
    let others = release_json::feeds(catalogue, name, listing)
        .into_iter()
        .chain([shared::feed(catalogue, name, listing)]);
    Platform::ALL.iter().map(feed).chain(others).collect()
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
    let mut xml = appcast::begin(asked);
    items(asked, asked.feed.platform?, |_| true).iter().for_each(|listed| xml.element(&listed.item));
    Some(xml.finish().into())
}

struct Listed<'a> {
    item: Element,
    file: &'a File,
}

/// The items of one platform's appcast, of the releases that `is_kept` accepts.
fn items<'a>(asked: &Asked<'a>, platform: Platform, is_kept: impl Fn(&Offered) -> bool) -> Vec<Listed<'a>> {
    let client = client_on(asked, platform);
    let mut own = Vec::<Offered>::new();
    let mut imported = Vec::new();
    let listed = |item: Element, offered: Offered<'a>| {
        let copies = amended::for_systems(item, offered.release, platform.os()).into_iter();
        copies.map(move |item| Listed { item, file: offered.payload })
    };
    for offered in asked.offered(&client).filter(is_kept) {
        let file = offered.payload;
        if let Some(outside) = file.outside.as_ref().filter(|outside| !outside.item.is_empty()) {
            let order = (Reverse(offered.release.staged_at), outside.position);
            imported.extend(listed(item::imported(asked, offered, outside), offered).map(|one| (order, one)));
            continue;
        }
        // However old it is, the last release that some client can install stays listed.
        let is_covered = |newer: &Offered| {
            newer.open_groups.is_none()
                && newer.release.amendment.exclusions(platform.os()).next().is_none()
                && covers(newer.payload, file, platform)
        };
        if own.len() < appcast::RECENT || !own.iter().any(is_covered) {
            own.push(offered);
        }
    }

    if matches!(asked.feed.window, Window::All | Window::UpTo(_)) && asked.feed.key.unwrap_or(0) == 0 {
        for (release, file) in asked.listing.opt_ins(platform) {
            let Some(outside) = &file.outside else { continue };
            imported.push((
                (Reverse(release.staged_at), outside.position),
                Listed { item: item::opt_in(outside), file },
            ));
        }
    }
    // Every imported item stays, in its old order, so that clients pick what they picked before.
    imported.sort_by_key(|(order, _)| *order);
    let own = own.into_iter().flat_map(|offered| listed(item::own(asked, offered, platform), offered));
    own.chain(imported.into_iter().map(|(_, listed)| listed)).collect()
}

fn client_on(asked: &Asked, platform: Platform) -> Client {
    let mut client = asked.poll.client.on(platform);
    if client.cohort == Cohort::Unknown
        && asked.listing.kind.abilities(platform).placed_by == PlacedBy::OwnGroups
    {
        client.cohort = Cohort::OwnGroups;
    }
    client
}
