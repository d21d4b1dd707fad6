//! Which paths one pass must see to, and what it finds there.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_feeds::{Artifact, StaticFeed, is_page, named_files};
use flotilla_signing::Digest;
use flotilla_store::Store;
use flotilla_workflows::{Code, Problem, Result};

use super::owner::Found;
use super::record::{Last, Record};
use super::wanted::Wanted;
use super::{Depth, key, leftovers, present};

pub(super) struct Work<'a> {
    /// Paths that held a feed or an alias which the state no longer has.
    pub(super) leftovers: Vec<String>,
    pub(super) feeds: Vec<&'a StaticFeed>,
    pub(super) files: Vec<&'a Artifact>,
    pub(super) documents: Vec<&'a StaticFeed>,
    pub(super) aliases: Vec<(&'a String, &'a Artifact)>,
    pub(super) taken_down: Vec<(&'a String, &'a Digest)>,
    /// Paths outside this work that stay left to other people's files.
    pub(super) left_alone: BTreeSet<String>,
}

/// What was at each path of the work. A path with nothing there is in neither map.
#[derive(Default)]
pub(super) struct Seen {
    pub(super) objects: BTreeMap<String, Found>,
    /// What cannot be taken over, such as a folder.
    pub(super) obstacles: BTreeMap<String, Problem>,
}

type Look = fn(&Store, &str) -> Result<Option<Found>>;

impl<'a> Work<'a> {
    /// All that may be wrong on a site whose state is not known. `claimed` is its record from now on.
    pub(super) fn all(
        site: &Store,
        wanted: &'a Wanted,
        last: &Last,
        claimed: &Record,
        depth: Depth,
    ) -> Result<Self> {
        let present = present(site, wanted.artifacts.keys().chain(wanted.taken_down.keys()))?;
        let new = wanted.files_since(last.finished_entry());
        let is_doubted =
            |path: &String| depth >= Depth::Files || new.contains(path) || !present.contains(key(path));
        Ok(Self {
            leftovers: leftovers(site, claimed, wanted)?,
            feeds: wanted.feeds.iter().collect(),
            files: wanted.artifacts.values().filter(|artifact| is_doubted(&artifact.path)).collect(),
            documents: wanted.documents.iter().collect(),
            aliases: wanted.aliases.iter().collect(),
            taken_down: wanted.taken_down.iter().filter(|(path, _)| present.contains(key(path))).collect(),
            left_alone: BTreeSet::new(),
        })
    }

    /// What differs from `shown`, which is how the last publication left the site.
    pub(super) fn since(shown: &Wanted, wanted: &'a Wanted, last: &Last) -> Self {
        let texts = BTreeMap::from_iter(
            shown.feeds.iter().chain(&shown.documents).map(|feed| (&feed.path, &feed.marked)),
        );
        let differs = |feed: &&StaticFeed| texts.get(&feed.path) != Some(&&feed.marked);
        let is_moved = |path: &String| shown.mutable.get(path) != wanted.mutable.get(path);
        let is_gone =
            |path: &&String| !wanted.mutable.contains_key(*path) && !wanted.artifacts.contains_key(*path);
        let feeds = Vec::from_iter(wanted.feeds.iter().filter(differs));
        // A feed may fall back to a file that has been lost since it was published.
        // A page names every component's files, and a halt must not wait for a look at them all.
        let for_updaters = Vec::from_iter(feeds.iter().copied().filter(|feed| !is_page(&feed.path)));
        let named = named_files(&Vec::from_iter(wanted.artifacts.values()), &for_updaters);
        let named = BTreeSet::from_iter(named.into_iter().map(|artifact| &artifact.path));
        let is_due = |artifact: &&Artifact| {
            !shown.artifacts.contains_key(&artifact.path) || named.contains(&artifact.path)
        };
        let untouched = wanted.feeds.iter().filter(|feed| !differs(feed)).map(|feed| &feed.path);
        Self {
            leftovers: shown.mutable.keys().filter(is_gone).cloned().collect(),
            files: wanted.artifacts.values().filter(is_due).collect(),
            documents: wanted.documents.iter().filter(differs).collect(),
            aliases: wanted.aliases.iter().filter(|(path, _)| is_moved(path)).collect(),
            taken_down: wanted
                .taken_down
                .iter()
                .filter(|(path, _)| !shown.taken_down.contains_key(*path))
                .collect(),
            left_alone: untouched.filter(|path| !last.record.paths.contains_key(*path)).cloned().collect(),
            feeds,
        }
    }

    pub(super) fn look(&self, site: &Store) -> Result<Seen> {
        let mut looks: Vec<(&String, Look)> = Vec::new();
        looks.extend(self.leftovers.iter().map(|path| (path, Found::leftover as Look)));
        looks.extend(self.feeds.iter().chain(&self.documents).map(|feed| (&feed.path, Found::feed as Look)));
        let files = self.files.iter().map(|artifact| &artifact.path);
        let aliases = self.aliases.iter().map(|(path, _)| *path);
        let taken_down = self.taken_down.iter().map(|(path, _)| *path);
        looks.extend(files.chain(aliases).chain(taken_down).map(|path| (path, Found::file as Look)));

        let mut seen = Seen::default();
        for ((path, _), found) in looks.iter().zip(site.each(&looks, |(path, look)| look(site, path))) {
            match found {
                Ok(found) => seen.objects.extend(found.map(|found| ((*path).clone(), found))),
                Err(obstacle) if obstacle.is(Code::InTheWay) => {
                    seen.obstacles.insert((*path).clone(), obstacle);
                }
                Err(cause) => return Err(cause),
            }
        }
        Ok(seen)
    }
}
