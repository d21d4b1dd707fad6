//! The static site: feeds and promoted files at their URL paths, for a CDN with no server behind it.
//!
//! Other people's files may share the site. Flotilla deletes only what it can show that it wrote,
//! and keeps a copy of anything else that it replaces.

mod check;
mod garbage;
mod limited_process;
pub(crate) mod live;
mod owner;
mod pass;
mod purge;
mod record;
mod survey;
mod wanted;
mod work;
mod write;

use std::collections::{BTreeMap, BTreeSet};

use flotilla_signing::{Digest, Progress};
use flotilla_store::{Checkpoint, Ledger, Store, Written, pauses};
use flotilla_workflows::{Code, Event, Outline, Problem, Result, State};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::keys::tuf::Expiry;
use pass::{Pass, Stop};
pub(crate) use purge::Purge;
use record::{Last, Record};
pub(crate) use survey::Strangers;
use wanted::Wanted;
use work::Work;

const MAX_FEED_BYTES: u64 = 64 << 20;
/// Each further pass follows someone else's commit, and they publish too.
const MAX_PASSES: usize = 30;
/// How far a site that has lost its record may lag, and its files still be known for ours.
const STATES_RECALLED: usize = 16;

#[derive(Clone)]
pub(crate) struct Publisher {
    pub(crate) site: Store,
    /// As the config file spells it.
    pub(crate) address: String,
    pub(crate) purge: Option<Purge>,
}

/// How much of the site to doubt.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// Check every feed and alias, every new file, and that every other file is there. After a
    /// change to a site that was up to date, check only what the change touched.
    Feeds,
    /// Also check that every file is the right one.
    Files,
    /// Also replace other people's files, and a site that has seen entries which the ledger does not hold.
    Overwrite,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Published {
    /// The entry that the site shows.
    pub entry: u64,
    /// The paths written or deleted.
    pub paths: BTreeSet<String>,
    /// Files that Flotilla did not write and has taken over, each with the place of its copy.
    #[serde(default)]
    pub kept: BTreeMap<String, String>,
    /// Files that Flotilla did not write, at paths where it has nothing to offer, or knows less.
    #[serde(default)]
    pub left_alone: BTreeSet<String>,
    /// For `publish`, the entry that renewed the signed metadata, and when that expires.
    pub renewed: Option<u64>,
    pub expiries: Vec<Expiry>,
    /// For `publish`, the lost or damaged blobs of TUF metadata that were made again.
    #[serde(default)]
    pub repaired: Vec<Digest>,
    /// What could not be checked first, and what was done about lost entries.
    #[serde(default)]
    pub notes: Vec<String>,
}

/// Fails if the site has seen an entry that the ledger lacks, unless that loss has been made up for.
fn confirm(ledger: &Ledger, seen: &Checkpoint) -> Result<()> {
    if ledger.state().has_recovered_from(seen.digest) { Ok(()) } else { ledger.confirm(seen, "the site") }
}

fn key(path: &str) -> &str {
    path.trim_start_matches('/')
}

/// Which of `paths` the site has. Each top folder is listed once, which is cheaper than asking for each.
fn present<'a>(site: &Store, paths: impl IntoIterator<Item = &'a String>) -> Result<BTreeSet<String>> {
    let mut found = BTreeSet::new();
    let mut folders = BTreeSet::new();
    for key in paths.into_iter().map(|path| key(path)) {
        match key.split_once('/') {
            Some((folder, _)) if folders.insert(folder) => found.extend(site.list(folder, "")?),
            Some(_) => {}
            None => found.extend(site.stat(key)?.map(|_| key.to_owned())),
        }
    }
    Ok(found)
}

/// The paths that once held a feed or an alias, that the state no longer has, and that hold something.
fn leftovers(site: &Store, record: &Record, wanted: &Wanted) -> Result<Vec<String>> {
    let mut paths = record.known_paths();
    paths.retain(|path| !wanted.mutable.contains_key(*path) && !wanted.artifacts.contains_key(*path));
    let present = present(site, paths.iter().copied())?;
    Ok(paths.into_iter().filter(|path| present.contains(key(path))).cloned().collect())
}

/// The states that the last few promotions and retreats began from, oldest first. It replays the ledger.
fn recent_states(ledger: &Ledger) -> Result<Vec<State>> {
    let mut replay = Ledger::first(ledger.store().clone())?;
    let mut states = Vec::new();
    while replay.state().seq() < ledger.state().seq() {
        let before = replay.state().clone();
        let Some(entry) = replay.advance()? else { break };
        if entry.events.iter().any(|event| matches!(event, Event::Moved { .. })) {
            states.push(before);
            states.drain(..states.len().saturating_sub(STATES_RECALLED));
        }
    }
    Ok(states)
}

/// The record as a publisher has tried to leave it, before it writes anything else.
struct Claim {
    checkpoint: Checkpoint,
    record: Record,
}

impl Claim {
    /// The record as it now is. `None` if another publisher got in between.
    fn read_back(&self, site: &Store, earlier: Last) -> Result<Option<Last>> {
        let holds = |last: &Last| last.checkpoint == Some(self.checkpoint) && last.record == self.record;
        if holds(&earlier) { Ok(Some(earlier)) } else { Ok(Some(Last::read(site)?).filter(holds)) }
    }
}

impl Publisher {
    /// Makes the site match the newest state. It looks at the ledger again after writing, and starts
    /// over until nothing is new, so a slow publisher cannot undo a halt.
    ///
    /// `before` is the state that the last change began from. A site that has lost its record is
    /// recognised by that, or without it, more slowly, by the ledger's history.
    pub(crate) fn publish(
        &self,
        ledger: &mut Ledger,
        before: Option<&State>,
        depth: Depth,
        progress: &dyn Progress,
    ) -> Result<Published> {
        let mut done = Published::default();
        for (number, pause) in pauses().take(MAX_PASSES).enumerate() {
            if number > 0 {
                std::thread::sleep(pause);
            }
            let site = &self.site;
            let (caught_up, last) = site.both(|| ledger.catch_up(), || Last::read(site));
            let last = last?;
            caught_up?;
            let wanted = Wanted::of(ledger.state())?;
            // After a pass that was overtaken, anything that it wrote may be wrong.
            let shown = before.filter(|_| number == 0).map(Wanted::of).transpose()?;
            let shown = shown.filter(|shown| last.shows(shown));
            if let Some(seen) = last.checkpoint.filter(|_| depth != Depth::Overwrite && shown.is_none()) {
                confirm(ledger, &seen)?;
            }
            let claim = self.claim(ledger, &last, before, &wanted)?;
            let work = match &shown {
                Some(shown) => Work::since(shown, &wanted, &last),
                None => Work::all(site, &wanted, &last, &claim.record, depth)?,
            };
            let (seen, last) = site.both(|| work.look(site), || claim.read_back(site, last));
            let Some(last) = last? else { continue };
            done.entry = ledger.state().seq();
            done.left_alone = work.left_alone.clone();
            let pass = Pass { site, ledger, wanted: &wanted, last: &last, depth, progress, done: &mut done };
            let skipped = match pass.run(&work, seen?) {
                Ok(skipped) => skipped,
                Err(Stop::Overtaken) => continue,
                Err(Stop::Failed(cause)) => return Err(cause),
            };

            let record = self.finished(&last.record, &wanted, &done);
            if let Some(purge) = &self.purge {
                purge.run(ledger, &unpurged(&last.record, &record, &done))?;
            }
            if !skipped.strangers.is_empty() {
                return Err(owner::in_the_way(&self.site, &skipped.strangers));
            }
            skipped.obstacles.into_iter().try_for_each(Err)?;
            if last.replace(&self.site, ledger.checkpoint(), &record)? == Written::Yes
                && ledger.advance()?.is_none()
            {
                return Ok(done);
            }
        }
        Err(Problem::environment(
            "contended",
            format!("the ledger or the site changed under {MAX_PASSES} tries to publish"),
        ))
    }

    /// Notes on the site what is about to be written there.
    fn claim(&self, ledger: &Ledger, last: &Last, before: Option<&State>, wanted: &Wanted) -> Result<Claim> {
        let mut record = last.record.clone();
        // A replay is slow, and an empty folder holds nothing to recognise.
        if last.checkpoint.is_none() && (self.site.is_remote() || !self.site.list("", "")?.is_empty()) {
            let earlier = before.map_or_else(|| recent_states(ledger), |state| Ok(vec![state.clone()]))?;
            for state in earlier {
                record.claim(&Wanted::of(&state)?.mutable, state.seq());
            }
        }
        record.claim(&wanted.mutable, wanted.state.seq());
        let checkpoint = last.checkpoint.unwrap_or(ledger.checkpoint());
        // Either way, reading it back shows whose write came last.
        let _written = last.replace(&self.site, checkpoint, &record)?;
        Ok(Claim { checkpoint, record })
    }

    /// The record of a publication that has run to its end.
    fn finished(&self, old: &Record, wanted: &Wanted, done: &Published) -> Record {
        let mut record = old.clone();
        record.drop_old_claims(&wanted.mutable, done.entry);
        record.paths = wanted.mutable.clone();
        record.paths.retain(|path, _| !done.left_alone.contains(path));
        record.taken_down = wanted.taken_down.keys().cloned().collect();
        if wanted.state.site().is_none_or(|recorded| recorded == self.address) {
            record.known_as = Some(Digest::of(&self.address));
        }
        record
    }

    /// Whether this is the site that the ledger records as `address`.
    pub(crate) fn is_known_as(&self, address: &str) -> Result<bool> {
        Ok(self.address == address || Last::read(&self.site)?.record.known_as == Some(Digest::of(address)))
    }

    /// Whether it has nothing of what a publication leaves: a record, an outline, or signed metadata.
    pub(crate) fn is_blank(&self) -> Result<bool> {
        Ok(!self.is_in_use()?
            && self.site.stat(key(Outline::PATH))?.is_none()
            && self.site.list("tuf", "")?.is_empty())
    }

    pub(crate) fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        self.site.read(key(path), MAX_FEED_BYTES)
    }

    /// The digest of the entry that its record names, if the ledger has lost that.
    pub(crate) fn lost_entry(&self, ledger: &Ledger) -> Result<Option<Digest>> {
        let seen = match Last::read(&self.site) {
            Err(fault) if fault.is(Code::SiteDamaged) => None,
            read => read?.checkpoint,
        };
        match seen.map(|seen| confirm(ledger, &seen)) {
            Some(Err(fault)) if fault.is(Code::LedgerTailLost) => Ok(seen.map(|seen| seen.digest)),
            confirmed => confirmed.transpose().map(|_| None),
        }
    }

    /// Whether any product has ever been published here.
    pub(crate) fn is_in_use(&self) -> Result<bool> {
        Ok(self.site.stat(record::KEY)?.is_some())
    }
}

/// What differs from the old record was never purged, even if an earlier run wrote it.
fn unpurged<'a>(old: &'a Record, new: &'a Record, done: &'a Published) -> BTreeSet<&'a String> {
    let all = old.paths.keys().chain(new.paths.keys());
    let differing = all.filter(|path| old.paths.get(*path) != new.paths.get(*path));
    differing.chain(new.taken_down.difference(&old.taken_down)).chain(&done.paths).collect()
}
