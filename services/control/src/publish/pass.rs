//! One try at making the site match one state.
//!
//! The order matters: read each tag, see that the state is still the newest, then write on that
//! tag. A publisher of any later state writes in between or afterwards, and wins either way.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_feeds::{Artifact, StaticFeed, named_files};
use flotilla_signing::{Digest, Progress};
use flotilla_store::{Blobs, Ledger, Replaced, Store, Written};
use flotilla_workflows::Problem;

use super::owner::{Found, Owner};
use super::record::Last;
use super::wanted::Wanted;
use super::work::{Seen, Work};
use super::write::Write;
use super::{Depth, Published, key};

/// Copying this much takes noticeably longer than any other request.
const SLOW_FROM_BYTES: u64 = 1 << 20;

pub(super) struct Pass<'a> {
    pub(super) site: &'a Store,
    pub(super) ledger: &'a mut Ledger,
    pub(super) wanted: &'a Wanted,
    pub(super) last: &'a Last,
    pub(super) depth: Depth,
    pub(super) progress: &'a dyn Progress,
    pub(super) done: &'a mut Published,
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

/// A path's folder, and its last part.
fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or_default()
}

/// A pass under way.
struct Run<'a> {
    pass: Pass<'a>,
    seen: Seen,
    /// The paths of the files that the site has not been given before.
    new: BTreeSet<&'a String>,
    /// The writes that go out together next.
    batch: Vec<Write<'a>>,
    /// The files that could not be put in place, which nothing may name.
    lacking: Vec<&'a Artifact>,
    /// The leftovers that were deleted.
    removed: Vec<&'a str>,
    /// The contents of which a copy has been kept.
    kept: BTreeSet<Digest>,
    skipped: Skipped,
    /// Whether the ledger has been looked at since the tags were read, and since the last long upload.
    is_newest: bool,
}

impl<'a> Pass<'a> {
    pub(super) fn run(self, work: &'a Work, seen: Seen) -> Result<Skipped, Stop> {
        let new = self.wanted.files_since(self.last.finished_entry());
        let skipped =
            Skipped { strangers: Vec::new(), obstacles: seen.obstacles.values().cloned().collect() };
        let mut run = Run {
            pass: self,
            seen,
            new,
            batch: Vec::new(),
            lacking: Vec::new(),
            removed: Vec::new(),
            kept: BTreeSet::new(),
            skipped,
            is_newest: false,
        };
        let aliases = run.write_feeds(work)?;
        run.write_the_rest(work, &aliases)?;
        // What seems to be in the way may be the work of a later publisher.
        if !run.skipped.strangers.is_empty() {
            run.check_newest()?;
        }
        Ok(run.skipped)
    }
}

impl<'a> Run<'a> {
    /// Each turn of feeds waits only for the files that it names, so no upload delays a halt.
    /// Returns the aliases that no feed names.
    fn write_feeds(&mut self, work: &'a Work) -> Result<Vec<(&'a String, &'a Artifact)>, Stop> {
        work.leftovers.iter().for_each(|path| self.remove_leftover(path));
        self.send()?;
        let mut unplaced = work.files.clone();
        // A second path can only be a link once the first is there.
        unplaced.sort_by_key(|file| file.copy_of.is_some());
        let mut aliases = work.aliases.clone();
        for turn in work.feeds.chunk_by(|a, b| a.turn == b.turn) {
            let named = BTreeSet::from_iter(named_files(&unplaced, turn).into_iter().map(|file| &file.path));
            for artifact in unplaced.extract_if(.., |file| named.contains(&file.path)) {
                self.place_file(artifact)?;
            }
            let mut by_folder = BTreeMap::<_, Vec<_>>::new();
            turn.iter().for_each(|feed| by_folder.entry(split(&feed.path).0).or_default().push(feed));
            let is_named = |path: &str| {
                let (folder, name) = split(path);
                by_folder.get(folder).is_some_and(|feeds| feeds.iter().any(|feed| feed.names_beside(name)))
            };
            for (path, artifact) in aliases.extract_if(.., |(path, _)| is_named(path)) {
                self.place_alias(path, artifact)?;
            }
            self.send()?;
            for feed in turn {
                if self.lacking.is_empty() || named_files(&self.lacking, &[feed]).is_empty() {
                    self.place_feed(feed)?;
                }
            }
            self.send()?;
        }
        unplaced.into_iter().try_for_each(|artifact| self.place_file(artifact))?;
        Ok(aliases)
    }

    /// The timestamp leads to all the other TUF files, and so comes last.
    fn write_the_rest(&mut self, work: &'a Work, aliases: &[(&'a String, &'a Artifact)]) -> Result<(), Stop> {
        for (path, artifact) in aliases {
            self.place_alias(path, artifact)?;
        }
        for path in std::mem::take(&mut self.removed) {
            self.borrow_alias(path)?;
        }
        // A TUF copy may be a link, which must not outlive its file.
        let (copies, files): (Vec<_>, Vec<_>) =
            work.taken_down.iter().partition(|(path, _)| path.starts_with("/tuf/"));
        for (path, digest) in copies.into_iter().chain(files) {
            self.take_down(path, digest)?;
        }
        if let Some((last, others)) = work.documents.split_last().filter(|_| self.lacking.is_empty()) {
            let mut is_whole = true;
            for document in others {
                is_whole &= self.place_feed(document)?;
            }
            self.send()?;
            if is_whole {
                self.place_feed(last)?;
            }
        }
        self.send()
    }

    fn check_newest(&mut self) -> Result<(), Stop> {
        if self.pass.ledger.advance()?.is_some() {
            return Err(Stop::Overtaken);
        }
        self.is_newest = true;
        Ok(())
    }

    /// Carries out the batch.
    fn send(&mut self) -> Result<(), Stop> {
        let batch = std::mem::take(&mut self.batch);
        if !self.is_newest && batch.iter().any(Write::can_be_outdated) {
            self.check_newest()?;
        }
        let Pass { site, progress, .. } = self.pass;
        let blobs = Blobs::new(self.pass.ledger.store().clone());
        let bytes = batch.iter().map(Write::bytes_to_copy).sum();
        if bytes > 0 {
            progress.begin("publishing", bytes);
        }
        let outcomes = site.each_upload(&batch, |write| write.send(site, &blobs, progress));
        self.pass.done.paths.extend(batch.iter().map(|write| write.path().to_owned()));
        if outcomes.into_iter().collect::<Result<Vec<_>, _>>()?.contains(&Written::Conflict) {
            return Err(Stop::Overtaken);
        }
        // Not every write can be guarded by a tag, so none of them may follow a long wait unchecked.
        self.is_newest &= bytes < SLOW_FROM_BYTES;
        Ok(())
    }

    fn remove_leftover(&mut self, path: &'a str) {
        match self.seen.objects.get(path).map(|found| found.owner(&self.pass.last.record, path, None)) {
            Some(Owner::Flotilla) => {
                self.batch.push(Write::Delete(path));
                self.removed.push(path);
            }
            Some(Owner::Altered) => drop(self.pass.done.left_alone.insert(path.to_owned())),
            Some(Owner::Stranger) | None => {}
        }
    }

    /// A download link that falls back to an imported file gets that from the site, if it was never fetched.
    fn borrow_alias(&mut self, path: &'a str) -> Result<(), Stop> {
        let Some((source, artifact)) = self.pass.wanted.borrowed.get(path) else { return Ok(()) };
        let site = self.pass.site;
        if let Some((stat, sha256)) = site.stat(key(source))?.zip(site.digest(key(source))?) {
            let artifact = Artifact { sha256, size: stat.size, ..artifact.clone() };
            self.batch.push(Write::Borrowed { path, source, artifact });
            self.send()?;
            // The record cannot vouch for it, so this is what lets the next promotion replace it.
            Replaced::new(self.pass.ledger.store().clone()).keep(site, key(path), sha256)?;
        }
        Ok(())
    }

    /// An altered copy may still hold what had to go, so the takedown is not done while it is there.
    fn take_down(&mut self, path: &'a str, &digest: &Digest) -> Result<(), Stop> {
        let Some(found) = self.seen.objects.get(path) else { return Ok(()) };
        let is_due =
            self.pass.wanted.once_public.contains(path) && !self.pass.last.record.taken_down.contains(path);
        if found.digest == digest || (is_due && self.make_way(path, |_| Owner::Altered)?) {
            self.batch.push(Write::Delete(path));
        }
        Ok(())
    }

    /// Whether the path may be written. Unless what is there is ours, a copy is kept first.
    fn make_way(&mut self, path: &str, owner: impl Fn(&Found) -> Owner) -> Result<bool, Stop> {
        let Some(found) = self.seen.objects.get(path) else {
            return Ok(!self.seen.obstacles.contains_key(path));
        };
        let digest = found.digest;
        let replaced = Replaced::new(self.pass.ledger.store().clone());
        let is_asked_for = self.pass.depth == Depth::Overwrite;
        match owner(found) {
            Owner::Flotilla => return Ok(true),
            Owner::Stranger | Owner::Altered
                if self.pass.wanted.yields(path) && !replaced.holds(key(path), digest)? =>
            {
                self.pass.done.left_alone.insert(path.to_owned());
                return Ok(false);
            }
            Owner::Stranger if !is_asked_for && self.pass.wanted.is_placeholder(path) => {
                self.pass.done.left_alone.insert(path.to_owned());
                return Ok(false);
            }
            Owner::Stranger if !is_asked_for && !replaced.holds(key(path), digest)? => {
                self.skipped.strangers.push(path.to_owned());
                return Ok(false);
            }
            Owner::Stranger | Owner::Altered => {}
        }
        // A link to an altered file has changed with it, and that file has been kept.
        if self.kept.contains(&digest) && self.pass.site.digest(key(path))? != Some(digest) {
            return Ok(true);
        }
        // A later publisher's file is no alteration.
        self.check_newest()?;
        let copy = replaced.keep(self.pass.site, key(path), digest)?;
        self.pass.done.kept.insert(path.to_owned(), copy);
        self.kept.insert(digest);
        Ok(true)
    }

    fn holds(&self, path: &str, digest: Digest) -> bool {
        self.seen.objects.get(path).is_some_and(|found| found.digest == digest)
    }

    /// Returns whether the feed is there once the batch has been sent.
    fn place_feed(&mut self, feed: &'a StaticFeed) -> Result<bool, Stop> {
        if self.holds(&feed.path, Digest::of(&feed.marked)) {
            return Ok(true);
        }
        let record = &self.pass.last.record;
        if !self.make_way(&feed.path, |old| old.owner(record, &feed.path, Some(Digest::of(&feed.body))))? {
            return Ok(false);
        }
        let tag = self.seen.objects.get(&feed.path).and_then(|old| old.tag.clone());
        self.batch.push(Write::Feed(feed, tag));
        Ok(true)
    }

    fn place_file(&mut self, artifact: &'a Artifact) -> Result<(), Stop> {
        if self.holds(&artifact.path, artifact.sha256) {
            return Ok(());
        }
        // At a path that is not new, the right file has been before.
        let owner = if self.new.contains(&artifact.path) { Owner::Stranger } else { Owner::Altered };
        if self.make_way(&artifact.path, |_| owner)? {
            self.batch.push(Write::File(artifact));
        } else {
            self.lacking.push(artifact);
        }
        Ok(())
    }

    fn place_alias(&mut self, path: &'a str, artifact: &'a Artifact) -> Result<(), Stop> {
        let record = &self.pass.last.record;
        if !self.holds(path, artifact.sha256) && self.make_way(path, |old| old.owner(record, path, None))? {
            self.batch.push(Write::Alias(path, artifact));
        }
        Ok(())
    }
}
