//! Reading every own path of an old host as one import.

use std::collections::BTreeSet;

use flotilla_compat::{ReleaseId, Version};
use flotilla_workflows::plan::{Import, ImportAll, OldFeed, Scope};
use flotilla_workflows::{Config, Problem, Result, State};

use super::check::{Reader, check};
use super::document::Document;
use super::item::{Item, SHORT_VERSION};
use super::{Oddities, read_at, release_json};
use crate::protocols::feed::{Feed, Holds};
use crate::site::own_paths::{VERSIONS, own_feeds};

fn is_source(feed: &Feed) -> bool {
    matches!(feed.holds, Holds::Offers | Holds::Pins) && !feed.path.contains("{version}")
}

/// The newest versions that a document names, as people write them.
pub(super) fn versions_in(text: &str) -> Vec<Version> {
    let versions: BTreeSet<Version> = match Document::parse(text, None, &mut Oddities::default()) {
        Ok(Document::Appcast { items, .. }) => {
            let shown = |item: &Item| item.stated(SHORT_VERSION).or(item.build())?.parse().ok();
            items.iter().filter_map(shown).collect()
        }
        _ => {
            let picks = check(text, None, &Reader::default()).into_iter().flat_map(|checked| checked.picks);
            picks.filter_map(|pick| pick.version?.parse().ok()).collect()
        }
    };
    versions.into_iter().rev().take(VERSIONS).collect()
}

/// Each path with `{version}` in it, for each version that the feeds of its component and channel have named.
pub(super) fn by_version<'a>(feeds: &'a [Feed], read: &[OldFeed]) -> Vec<(String, &'a Feed, Version)> {
    let mut paths = Vec::new();
    for feed in feeds.iter().filter(|feed| feed.path.contains("{version}")) {
        let is_kin = |other: &&Feed| {
            is_source(other) && (&other.component, &other.channel) == (&feed.component, &feed.channel)
        };
        let kin =
            feeds.iter().filter(is_kin).filter_map(|other| read.iter().find(|old| old.path == other.path));
        for version in BTreeSet::from_iter(kin.flat_map(|old| versions_in(&old.document))) {
            paths.push((feed.path.replace("{version}", version.as_str()), feed, version));
        }
    }
    paths
}

/// The own paths that an import needs, given what has been read so far. The rest are made from these.
pub fn paths_to_import(config: &Config, read: &[OldFeed]) -> Result<Vec<String>> {
    let feeds = own_feeds(config)?;
    let records = by_version(&feeds, read).into_iter().filter(|(_, feed, _)| feed.holds == Holds::Record);
    let sources = feeds.iter().filter(|feed| is_source(feed)).map(|feed| feed.path.clone());
    Ok(sources.chain(records.map(|(path, ..)| path)).collect())
}

/// Names the path of the old host that a problem is about, and a way on if it has none.
pub fn at_own_path(mut problem: Problem, path: &str) -> Problem {
    let skip = shlex::try_join(["--skip", path]).unwrap_or_default();
    problem
        .hint
        .get_or_insert(format!("run the command again once that is mended; or to leave it out, add: {skip}"));
    problem.about(path)
}

/// Turns the request's feeds into one import for each channel.
pub fn read_import_all(state: &State, request: &mut ImportAll) -> Result<()> {
    let config = state.config();
    let feeds = own_feeds(config)?;
    let known = paths_to_import(config, &request.feeds)?;
    if let Some(old) = request.feeds.iter().find(|old| !known.contains(&old.path)) {
        return Err(Problem::unknown(
            "unknown_feed",
            "own path",
            &old.path,
            known.iter().map(String::as_str),
        ));
    }
    let read = |path: &str| request.feeds.iter().find(|old| old.path == path);
    let mut imports = Vec::new();
    for channel in &config.channels {
        let scope = Scope { channel: channel.clone(), platforms: Vec::new() };
        let mut all = Import::new(scope.clone(), None, String::new());
        for feed in feeds.iter().filter(|feed| feed.channel == *channel && is_source(feed)) {
            let Some(old) = read(&feed.path) else { continue };
            // Extensions share their feeds, whose ids name them.
            let component = Some(feed.component.clone())
                .filter(|name| config.component(name).is_ok_and(|own| !own.kind.is_extension()));
            let mut one = Import {
                url: Some(old.url.clone()),
                ..Import::new(scope.clone(), component, old.document.clone())
            };
            read_at(state, &mut one, Some(&old.path)).map_err(|problem| at_own_path(problem, &old.path))?;
            all.files.extend(one.files);
            all.oddities.extend(one.oddities.iter().map(|oddity| format!("{}: {oddity}", old.path)));
        }
        for (path, feed, version) in by_version(&feeds, &request.feeds) {
            let Some((old, platform)) = read(&path).zip(feed.platform).filter(|_| feed.channel == *channel)
            else {
                continue;
            };
            let release = ReleaseId::new(&feed.component, &version);
            release_json::add(
                &old.document,
                &release,
                config.component(&feed.component)?,
                platform.os(),
                &mut all.files,
            )
            .map_err(|problem| at_own_path(problem, &path))?;
        }
        imports.push(all);
    }
    request.imports = imports;
    request.feeds.iter_mut().for_each(|old| old.document.clear());
    Ok(())
}
