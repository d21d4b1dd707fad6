//! One appcast for Macs and Windows, for apps that were all built with one address.
//!
//! Each client takes the items whose `sparkle:os` is its own, and also those that name none.

use flotilla_compat::{Name, Os, Platform};
use flotilla_workflows::{Catalogue, Element, Listing, Offered, offered};

use super::{Listed, client_on, items};
use crate::protocols::appcast;
use crate::protocols::asked::Asked;
use crate::protocols::feed::{Feed, Reply, XML};

pub(super) fn feed(catalogue: &Catalogue, name: &Name, listing: &Listing) -> Feed {
    Feed {
        // As a Mac's feed, it is signed where the component asks for that.
        platform: listing.platforms.iter().copied().rfind(|platform| platform.os() == Os::Macos),
        is_optional: true,
        ..Feed::new(catalogue, name, &format!("{name}/appcast.xml"), XML, render)
    }
}

/// The platforms of a system that the channel has had anything for, ARM first.
fn platforms(asked: &Asked, os: Os) -> Vec<Platform> {
    asked
        .platforms()
        .filter(|platform| platform.os() == os && asked.listing.track(*platform).is_some())
        .collect()
}

/// Sparkle cannot be told of processors. So both get Intel's file, which runs on either, of the releases that both may take.
fn for_macs<'a>(asked: &Asked<'a>) -> Vec<Listed<'a>> {
    let macs = platforms(asked, Os::Macos);
    let Some((last, others)) = macs.split_last() else { return Vec::new() };
    let is_for_all = |one: &Offered| {
        others.iter().all(|other| {
            let client = client_on(asked, *other);
            let mut theirs = offered(asked.catalogue, &asked.feed.component, &client);
            theirs.any(|theirs| theirs.release.id == one.release.id && theirs.open_groups == one.open_groups)
        })
    };
    items(asked, *last, is_for_all)
}

/// Names the system on each enclosure that names none, and on those of deltas, which WinSparkle would take too.
fn mark(element: &mut Element, os: &str) {
    let is_wider = |named: &str| os.starts_with(named);
    if element.name == "enclosure" && element.attribute("sparkle:os").is_none_or(is_wider) {
        element.attributes.insert("sparkle:os".to_owned(), os.to_owned());
    }
    element.children.iter_mut().for_each(|child| mark(child, os));
}

fn render(asked: &Asked) -> Option<Reply> {
    let mut systems = vec![("macos".to_owned(), for_macs(asked))];
    let mut windows = Vec::from_iter(
        platforms(asked, Os::Windows)
            .into_iter()
            .map(|platform| (platform.to_string(), items(asked, platform, |_| true))),
    );
    let is_alike = |a: &Listed, b: &Listed| a.item == b.item;
    windows
        .dedup_by(|(_, a), (_, b)| a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| is_alike(a, b)));
    // Every WinSparkle knows `windows`, and only a later one the names of processors.
    if let [(os, _)] = &mut windows[..] {
        "windows".clone_into(os);
    }
    systems.extend(windows);

    let mut xml = appcast::begin(asked);
    for (index, (os, listed)) in systems.iter().enumerate() {
        for Listed { item, file } in listed {
            let is_everywhere =
                systems.iter().all(|(_, theirs)| theirs.iter().any(|other| other.file == *file));
            let has_file = item.children.iter().any(|one| one.name == "enclosure");
            // Nothing keeps an item with no file from the other system. An imported one was never kept from it.
            if has_file
                || (index == 0
                    && (is_everywhere || file.outside.as_ref().is_some_and(|one| !one.item.is_empty())))
            {
                let mut item = item.clone();
                mark(&mut item, os);
                xml.element(&item);
            }
        }
    }
    Some(xml.finish().into())
}
