//! One module for each family of clients. Each turns what `offer` decided into bytes.

mod app;
pub(crate) mod appcast;
pub(crate) mod asked;
mod bundle;
pub(crate) mod chromium;
mod cli;
mod electron;
pub(crate) mod feed;
pub(crate) mod resolution;
mod tauri;

use flotilla_compat::{Name, Platform};
use flotilla_workflows::{Abilities, Catalogue, Kind, Listing, PlacedBy, Sharing};

use self::feed::Feed;

/// How one kind of component reaches its clients.
pub(crate) struct Protocol {
    pub(crate) abilities: fn(Platform) -> Abilities,
    /// The feeds of one component on one channel. Components may share a path.
    pub(crate) feeds: fn(&Catalogue, &Name, &Listing) -> Vec<Feed>,
}

/// A stock updater trusts one key, so each later key has a set of its
/// own, under `key-2/` and so on, and the first set stays for the clients that have yet to cross.
pub(crate) fn standard_feeds(catalogue: &Catalogue, name: &Name, listing: &Listing) -> Vec<Feed> {
    let feeds = (protocol(listing.kind).feeds)(catalogue, name, listing);
    if listing.earlier_keys.is_empty() {
        return feeds;
    }
    let keyed = |key: usize, feed: &Feed| {
        let (folder, file) = feed.path.rsplit_once('/').unwrap_or_default();
        let path = if key == 0 { feed.path.clone() } else { format!("{folder}/key-{}/{file}", key + 1) };
        Feed { path, key: Some(key), ..feed.clone() }
    };
    (0..=listing.earlier_keys.len()).flat_map(|key| feeds.iter().map(move |feed| keyed(key, feed))).collect()
}

fn protocol(kind: Kind) -> Protocol {
    match kind {
        Kind::App => app::PROTOCOL,
        Kind::Crx => chromium::PROTOCOL,
        Kind::Bundle => bundle::PROTOCOL,
        Kind::Cli => cli::PROTOCOL,
        Kind::Electron => electron::PROTOCOL,
        Kind::Tauri => tauri::PROTOCOL,
        // A resource has no feed.
        _ => Protocol {
            abilities: |_| Abilities { client: "a build", ..NO_UPDATER },
            feeds: |_, _, _| Vec::new(),
        },
    }
}

/// What protocols start from.
pub(crate) const NO_UPDATER: Abilities = Abilities {
    client: "a person downloading it",
    comparator: None,
    reports_version: false,
    reports: &[],
    sharing: Sharing::Apart,
    placed_by: PlacedBy::Never,
    can_be_repacked: false,
};

/// What the clients of a kind of component can report and obey on a platform.
pub fn abilities(kind: Kind, platform: Platform) -> Abilities {
    (protocol(kind).abilities)(platform)
}
