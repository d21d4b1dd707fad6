//! One try at making the site match one state.

use std::collections::BTreeSet;

use flotilla_feeds::{Artifact, FEED_CACHE, FILE_CACHE, StaticFeed};
use flotilla_signing::{Checked, Counted, Digest, Progress};
use flotilla_store::{Blobs, Headers, Ledger, Replaced, Store, Upload, Written};
use flotilla_workflows::{Code, Problem, Result};

use super::owner::{Found, Owner};
use super::record::Last;
use super::wanted::Wanted;
use super::{Depth, Published, key, present};

pub(super) struct Pass<'a> {
    pub(super) site: &'a Store,
    pub(super) ledger: &'a mut Ledger,
    pub(super) wanted: &'a Wanted,
    pub(super) last: &'a Last,
    pub(super) depth: Depth,
    pub(super) progress: &'a dyn Progress,
    pub(super) done: &'a mut Published,
    pub(super) skipped: Skipped,
}

/// What a pass had to leave unwritten. It goes on with the rest, so that nothing holds up a halt.
#[derive(Default)]
pub(super) struct Skipped {
    /// Paths that hold other people's files.
    pub(super) strangers: Vec<String>,
    /// Obstacles that cannot be taken over, such as a folder.
    pub(super) obstacles: Vec<Problem>,
}

/// Why a pass ended early.
pub(super) enum Stop {
    /// The state stopped being the newest, or another publisher got in between.
    Overtaken,
    Failed(Problem),
}

impl From<Problem> for Stop {
    fn from(problem: Problem) -> Self {
        Self::Failed(problem)
    }
}

impl Pass<'_> {
    pub(super) fn run(&mut self) -> Result<(), Stop> {
        let wanted = self.wanted;
        let present = present(self.site, wanted.artifacts.keys().chain(wanted.taken_down.keys()))?;
        let new = wanted.files_since(self.last.finished_entry());
        let is_doubted =
            |path: &String| self.depth >= Depth::Files || new.contains(path) || !present.contains(key(path));
        let mut unsure =
            Vec::from_iter(wanted.artifacts.values().filter(|artifact| is_doubted(&artifact.path)));
        let mut lacking: Vec<&Artifact> = Vec::new();

        self.remove_leftovers()?;
        // Each feed waits only for the files that it names, so no upload delays a halt.
        for feed in &wanted.feeds {
            for artifact in Vec::from_iter(unsure.extract_if(.., |artifact| artifact.is_named_in(&feed.body)))
            {
                if !self.place_file(artifact, &new)? {
                    lacking.push(artifact);
                }
            }
            if !lacking.iter().any(|artifact| artifact.is_named_in(&feed.body)) {
                self.place_feed(feed)?;
            }
        }
        for artifact in unsure {
            if !self.place_file(artifact, &new)? {
                lacking.push(artifact);
            }
        }
        for document in wanted.tuf.iter().filter(|_| lacking.is_empty()) {
            if !self.place_feed(document)? {
                break;
            }
        }
        for (path, artifact) in &wanted.aliases {
            self.place_alias(path, artifact)?;
        }
        for (path, digest) in wanted.taken_down.iter().filter(|(path, _)| present.contains(key(path))) {
            self.take_down(path, *digest)?;
        }
        self.check_newest()
    }

    fn check_newest(&mut self) -> Result<(), Stop> {
        match self.ledger.advance()? {
            Some(_) => Err(Stop::Overtaken),
            None => Ok(()),
        }
    }

    /// Deletes the feeds and aliases that are ours, and that the state no longer has.
    fn remove_leftovers(&mut self) -> Result<(), Stop> {
        let record = &self.last.record;
        for path in super::leftovers(self.site, record, self.wanted)? {
            let Some(found) = Found::leftover(self.site, &path)? else { continue };
            match found.owner(record, &path, None) {
                Owner::Flotilla => {
                    self.check_newest()?;
                    self.delete(&path)?;
                }
                Owner::Altered => drop(self.done.left_alone.insert(path)),
                Owner::Stranger => {}
            }
        }
        Ok(())
    }

    /// An altered copy may still hold what had to go, so the takedown is not done while it is there.
    fn take_down(&mut self, path: &str, digest: Digest) -> Result<()> {
        let Some(found) = Found::file(self.site, path)? else { return Ok(()) };
        let is_due = self.wanted.once_public.contains(path) && !self.last.record.taken_down.contains(path);
        if found.digest == digest || (is_due && self.make_way(path, &found, Owner::Altered)?) {
            self.delete(path)?;
        }
        Ok(())
    }

    fn delete(&mut self, path: &str) -> Result<()> {
        self.site.delete(key(path))?;
        self.done.paths.insert(path.to_owned());
        Ok(())
    }

    /// The outer `None` means that something which is no file is in the way.
    fn note_obstacle(&mut self, looked: Result<Option<Found>>) -> Result<Option<Option<Found>>> {
        match looked {
            Err(obstacle) if obstacle.is(Code::InTheWay) => {
                self.skipped.obstacles.push(obstacle);
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    /// Whether what was found may be replaced. Unless it is ours, a copy is kept first.
    fn make_way(&mut self, path: &str, found: &Found, owner: Owner) -> Result<bool> {
        let replaced = Replaced::new(self.ledger.store().clone());
        let is_asked_for = self.depth == Depth::Overwrite;
        match owner {
            Owner::Flotilla => return Ok(true),
            Owner::Stranger if !is_asked_for && self.wanted.is_placeholder(path) => {
                self.done.left_alone.insert(path.to_owned());
                return Ok(false);
            }
            Owner::Stranger if !is_asked_for && !replaced.holds(key(path), found.digest)? => {
                self.skipped.strangers.push(path.to_owned());
                return Ok(false);
            }
            Owner::Stranger | Owner::Altered => {}
        }
        let copy = replaced.keep(self.site, key(path), found.digest)?;
        self.done.kept.insert(path.to_owned(), copy);
        Ok(true)
    }

    /// Returns whether the feed is there afterwards.
    ///
    /// The order matters: read the tag, see that the state is still the newest, then write on that
    /// tag. A publisher of any later state writes in between or afterwards, and wins either way.
    fn place_feed(&mut self, feed: &StaticFeed) -> Result<bool, Stop> {
        let Some(old) = self.note_obstacle(Found::feed(self.site, &feed.path))? else { return Ok(false) };
        if old.as_ref().is_some_and(|old| old.digest == Digest::of(&feed.marked)) {
            return Ok(true);
        }
        self.check_newest()?;
        if let Some(old) = &old {
            let owner = old.owner(&self.last.record, &feed.path, Some(Digest::of(&feed.body)));
            if !self.make_way(&feed.path, old, owner)? {
                return Ok(false);
            }
        }
        let headers =
            Headers { content_type: feed.content_type, cache_control: FEED_CACHE, download_as: None };
        let tag = old.and_then(|old| old.tag);
        self.done.paths.insert(feed.path.clone());
        match self.site.write_if(key(&feed.path), tag.as_ref(), feed.marked.as_bytes(), headers)? {
            Written::Yes => Ok(true),
            Written::Conflict => Err(Stop::Overtaken),
        }
    }

    /// Returns whether the file is there afterwards. At a path that is not `new`, it has been before.
    fn place_file(&mut self, artifact: &Artifact, new: &BTreeSet<&String>) -> Result<bool> {
        let path = &artifact.path;
        let Some(old) = self.note_obstacle(Found::file(self.site, path))? else { return Ok(false) };
        if let Some(old) = old {
            if old.digest == artifact.sha256 {
                return Ok(true);
            }
            let owner = if new.contains(path) { Owner::Stranger } else { Owner::Altered };
            if !self.make_way(path, &old, owner)? {
                return Ok(false);
            }
        }
        self.copy(path, artifact).map(|()| true)
    }

    fn place_alias(&mut self, path: &str, artifact: &Artifact) -> Result<(), Stop> {
        let Some(old) = self.note_obstacle(Found::file(self.site, path))? else { return Ok(()) };
        if old.as_ref().is_some_and(|old| old.digest == artifact.sha256) {
            return Ok(());
        }
        self.check_newest()?;
        if let Some(old) = &old
            && !self.make_way(path, old, old.owner(&self.last.record, path, None))?
        {
            return Ok(());
        }
        Ok(self.copy(path, artifact)?)
    }

    /// Copies a blob to its own path, or to an alias. A damaged one is never published.
    fn copy(&mut self, path: &str, artifact: &Artifact) -> Result<()> {
        let Artifact { sha256, size, content_type, .. } = *artifact;
        let download_as = artifact.path.rsplit('/').next().filter(|_| path != artifact.path);
        let headers = Headers {
            content_type,
            cache_control: if download_as.is_some() { FEED_CACHE } else { FILE_CACHE },
            download_as,
        };
        self.progress.begin(&format!("publishing {path}"), size);
        let blob = Blobs::new(self.ledger.store().clone()).open(sha256, None)?;
        let from = &mut Checked::new(Counted(blob, self.progress), sha256);
        self.site.put(key(path), Upload { from, size, sha256, headers })?;
        self.done.paths.insert(path.to_owned());
        Ok(())
    }
}
