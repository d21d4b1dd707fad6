//! One module for each family of clients. Each turns what `offer` decided into bytes.

mod app;
pub(crate) mod appcast;
pub(crate) mod asked;
mod bundle;
pub(crate) mod chromium;
pub(crate) mod cli;
mod electron;
pub(crate) mod feed;
mod pins;
pub(crate) mod resolution;
mod tauri;
mod velopack;

use flotilla_compat::Name;
use flotilla_workflows::{Catalogue, Kind, Listing};

use self::feed::{Feed, Holds};

/// A stock updater trusts one key, so each later key has a set of its
/// own, under `key-2/` and so on, and the first set stays for the clients that have yet to cross.
pub(crate) fn standard_feeds(catalogue: &Catalogue, name: &Name, listing: &Listing) -> Vec<Feed> {
    let feeds = feeds_of_kind(catalogue, name, listing);
    if listing.earlier_keys.is_empty() {
        return feeds;
    }
    let keyed = |key: usize, feed: &Feed| {
        let (folder, file) = feed.path.rsplit_once('/').unwrap_or_default();
        let path = if key == 0 { feed.path.clone() } else { format!("{folder}/key-{}/{file}", key + 1) };
        // Whoever reads the others checks no signature, and needs no bridge.
        let is_checked =
            listing.kind.has_key_built_in() && matches!(feed.holds, Holds::Offers | Holds::Record);
        Feed { path, key: is_checked.then_some(key), ..feed.clone() }
    };
    (0..=listing.earlier_keys.len()).flat_map(|key| feeds.iter().map(move |feed| keyed(key, feed))).collect()
}

/// The feeds of one component on one channel. Components may share a path.
fn feeds_of_kind(catalogue: &Catalogue, name: &Name, listing: &Listing) -> Vec<Feed> {
    match listing.kind {
        Kind::App => app::feeds(catalogue, name, listing),
        Kind::Crx => chromium::feeds(catalogue, name),
        Kind::Bundle => bundle::feeds(catalogue, name),
        Kind::Cli => cli::feeds(catalogue, name),
        Kind::Electron => electron::feeds(catalogue, name, listing),
        Kind::Tauri => tauri::feeds(catalogue, name),
        Kind::Velopack => velopack::feeds(catalogue, name, listing),
        Kind::Resource => Vec::new(),
    }
}
