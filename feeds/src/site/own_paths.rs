//! Answering at the paths that a component's installed clients were built to ask.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_compat::{Name, Os, Platform, Target};
use flotilla_workflows::{Catalogue, Config, Event, Listing, Problem, Result, State, Status};

use crate::protocols::feed::{Feed, Window};
use crate::protocols::standard_feeds;

/// How many of the newest versions a path with `{version}` in it answers for.
pub(crate) const VERSIONS: usize = 20;

fn at_own_paths(config: &Config, listing: &Listing, standard: &[Feed]) -> Vec<Feed> {
    let mut feeds = Vec::new();
    for (own, feed) in config
        .own_paths()
        .filter_map(|(own, path)| Some((own, standard.iter().find(|feed| feed.path == *path)?)))
    {
        if !own.contains("{version}") {
            feeds.push(Feed { path: own.clone(), ..feed.clone() });
            continue;
        }
        let live = listing.tracks().flat_map(|track| {
            track.offerings().iter().rev().filter(|one| one.status() == Status::Live).take(VERSIONS)
        });
        for version in BTreeSet::from_iter(live.map(|offering| &offering.version)) {
            feeds.push(Feed {
                path: own.replace("{version}", version.as_str()),
                window: Window::Only(version.clone()),
                ..feed.clone()
            });
        }
    }
    feeds
}

/// The standard feeds of a product that has no release yet.
pub(crate) fn standard_feeds_of(config: &Config) -> Result<Vec<Feed>> {
    let first = Event::Initialized { ledger_key: "A".repeat(44).parse()?, config: config.clone() };
    let empty = State::begin(&[first], jiff::Timestamp::UNIX_EPOCH)?;
    let mut feeds = Vec::new();
    for channel in &config.channels {
        let catalogue = empty.catalogue(channel)?;
        for (name, listing) in &catalogue.components {
            feeds.extend(standard_feeds(&catalogue, name, listing));
        }
    }
    Ok(feeds)
}

/// Each own path that stands for a feed, as that feed with its placeholders left in its path.
pub(crate) fn own_feeds(config: &Config) -> Result<Vec<Feed>> {
    let standard = standard_feeds_of(config)?;
    let own = config.own_paths().filter_map(|(own, path)| {
        let feed = standard.iter().find(|feed| feed.path == *path)?;
        Some((own, Feed { path: own.clone(), ..feed.clone() }))
    });
    Ok(BTreeMap::from_iter(own).into_values().collect())
}

/// Fails unless every own path stands for something, and for one thing only.
pub fn check_paths(config: &Config) -> Result<()> {
    let mut known = BTreeSet::from_iter(standard_feeds_of(config)?.into_iter().map(|feed| feed.path));
    for channel in &config.channels {
        for name in config.components.keys() {
            let targets =
                Platform::ALL.iter().map(|platform| Target::Only(*platform)).chain([Target::MacosUniversal]);
            known.extend(targets.map(|target| format!("/download/{channel}/{name}/{target}")));
        }
    }
    let mut meanings = BTreeMap::new();
    for (own, standard) in config.own_paths() {
        let bad = |why: &str| Err(Problem::input("bad_config", format!("the path {own} {why}")));
        let is_download = standard.starts_with("/download/");
        let stem = standard.split('.').next().filter(|_| is_download).unwrap_or(standard);
        let is_whole = is_download && known.contains(&format!("{standard}/{}", Target::MacosUniversal));
        if !known.contains(stem) && !is_whole {
            let unknown = Problem::unknown(
                "bad_config",
                "feed or download",
                standard,
                known.iter().map(String::as_str),
            );
            return Err(unknown.about(own));
        } else if own.contains("{name}") != is_whole || (own.contains("{version}") && is_download) {
            return bad(
                "may hold {version} only for a feed, and must hold {name} just when it stands for /download/CHANNEL/COMPONENT",
            );
        } else if known.contains(own) || meanings.insert(own, standard).is_some_and(|other| other != standard)
        {
            return bad("stands for two things");
        }
    }
    Ok(())
}

/// The feeds of one component, at their standard paths and at its own.
pub(crate) fn feeds_of(config: &Config, catalogue: &Catalogue, name: &Name, listing: &Listing) -> Vec<Feed> {
    let mut feeds = standard_feeds(catalogue, name, listing);
    let is_signed = config.components.get(name).is_some_and(|component| component.signed_feed);
    for feed in &mut feeds {
        feed.is_signed = is_signed && feed.platform.is_some_and(|platform| platform.os() == Os::Macos);
    }
    let own = at_own_paths(config, listing, &feeds);
    feeds.retain(|feed| !feed.is_optional);
    let at_old_names = |feed: &Feed| {
        let paths = config.renamed.old_paths(&feed.path).into_iter();
        Vec::from_iter(paths.map(|path| Feed { path, ..feed.clone() }))
    };
    feeds.extend(Vec::from_iter(feeds.iter().flat_map(at_old_names)));
    feeds.extend(own);
    feeds
}
