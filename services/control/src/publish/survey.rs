//! Looking for other people's files before a change is committed, and taking them over when asked to.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_feeds::Site;
use flotilla_signing::Digest;
use flotilla_store::{Ledger, Replaced, Store};
use flotilla_workflows::{Code, Problem, Result, State};

use super::owner::{Found, Owner, in_the_way};
use super::record::{self, Last};
use super::wanted::Wanted;
use super::{Publisher, key, present};

/// What becomes of other people's files at the paths that a change moves.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Strangers {
    Refuse,
    TakeOver,
}

impl Publisher {
    /// Fails if publishing `after` would have to replace a file that Flotilla did not write.
    pub(crate) fn survey(
        &self,
        store: &Store,
        before: Option<&State>,
        after: &State,
        strangers: Strangers,
    ) -> Result<()> {
        let replaced = Replaced::new(store.clone());
        let old = before.map(Wanted::of).transpose()?;
        let new = Wanted::of(after)?;
        let is_moved = |path: &String| {
            old.as_ref().is_some_and(|old| {
                old.mutable.get(path) != new.mutable.get(path)
                    || (new.artifacts.contains_key(path) && !old.artifacts.contains_key(path))
            })
        };
        let mut refused = Vec::new();
        for (path, digest) in self.not_ours(old.as_ref(), &new)? {
            if strangers == Strangers::TakeOver && is_moved(&path) && !path.starts_with("/tuf/") {
                replaced.keep(&self.site, key(&path), digest)?;
            } else if !replaced.holds(key(&path), digest)? {
                refused.push(path);
            }
        }
        if refused.is_empty() { Ok(()) } else { Err(in_the_way(&self.site, &refused)) }
    }

    /// Of the paths that the site has yet to be given, those that hold something else than we wrote.
    fn not_ours(&self, old: Option<&Wanted>, new: &Wanted) -> Result<Vec<(String, Digest)>> {
        let mut last = Last::read(&self.site)?;
        if let Some(old) = old {
            last.record.claim(&old.mutable, old.state.seq());
        }
        let record = &last.record;
        let is_pending = |path: &String| match new.mutable.get(path) {
            Some(digest) => record.paths.get(path) != Some(digest),
            None => {
                !record.is_finished()
                    || old.is_none_or(|old| old.documents.iter().all(|known| known.path != *path))
            }
        };

        let feeds =
            Vec::from_iter(new.feeds.iter().chain(&new.documents).filter(|feed| is_pending(&feed.path)));
        let recent = new.files_since(last.finished_entry());
        let is_new =
            |path: &String| recent.contains(path) || old.is_none_or(|old| !old.artifacts.contains_key(path));
        let artifacts = new.artifacts.iter().filter(|(path, _)| is_new(path));
        let files = Vec::from_iter(artifacts.chain(new.aliases.iter().filter(|(path, _)| is_pending(path))));
        let site = &self.site;
        let (at_feeds, at_files) = site.both(
            || site.each(&feeds, |feed| Found::feed(site, &feed.path)),
            || site.each(&files, |(path, _)| Found::file(site, path)),
        );
        let mut found = Vec::new();
        for (feed, there) in feeds.iter().zip(at_feeds) {
            found.push((&feed.path, there?, Digest::of(&feed.body)));
        }
        for ((path, artifact), there) in files.iter().zip(at_files) {
            found.push((*path, there?, artifact.sha256));
        }

        let not_ours = |(path, found, wanted): (&String, Option<Found>, Digest)| {
            let found = found?;
            match found.owner(record, path, Some(wanted)) {
                Owner::Flotilla => None,
                Owner::Stranger if new.is_placeholder(path) => None,
                Owner::Stranger | Owner::Altered if new.yields(path) => None,
                Owner::Stranger | Owner::Altered => Some((path.clone(), found.digest)),
            }
        };
        Ok(found.into_iter().filter_map(not_ours).collect())
    }

    /// Keeps a copy of each named file, which lets any later publication replace it. Returns the copies.
    pub(crate) fn take_over(&self, ledger: &Ledger, typed: &[String]) -> Result<BTreeMap<String, String>> {
        let mut kept = BTreeMap::new();
        for path in typed.iter().map(|typed| format!("/{}", key(typed.trim()))) {
            let is_inside = path.split(['/', '\\', ':']).skip(1).all(|part| !matches!(part, "" | "." | ".."));
            let digest = if is_inside { self.site.digest(key(&path))? } else { None };
            let digest = digest.ok_or_else(|| {
                Problem::input("bad_input", format!("there is no {} in {}", key(&path), self.site))
                    .hint("name it from the top of the site, like feeds/stable/update-manifest.xml")
            })?;
            let copy = Replaced::new(ledger.store().clone()).keep(&self.site, key(&path), digest)?;
            if key(&path) == record::KEY && self.has_damaged_record() {
                self.site.delete(record::KEY)?;
            }
            kept.insert(path, copy);
        }
        Ok(kept)
    }

    fn has_damaged_record(&self) -> bool {
        Last::read(&self.site).is_err_and(|cause| cause.is(Code::SiteDamaged))
    }

    /// Clears the way for a publication that overwrites, and for promoting what is staged.
    pub(crate) fn take_over_all(&self, ledger: &Ledger) -> Result<BTreeMap<String, String>> {
        let mut kept = BTreeMap::new();
        if self.has_damaged_record() {
            kept = self.take_over(ledger, &[record::KEY.to_owned()])?;
        }
        let record = Last::read(&self.site)?.record;
        let mut strangers = Vec::new();
        for (path, wanted) in self.future_paths(ledger.state())? {
            let found = Found::leftover(&self.site, &path)?;
            if found.is_some_and(|found| found.owner(&record, &path, wanted) != Owner::Flotilla) {
                strangers.push(path);
            }
        }
        kept.extend(self.take_over(ledger, &strangers)?);
        Ok(kept)
    }

    /// The paths in use on the site that only a later promotion would write, with the digest where it is known.
    fn future_paths(&self, state: &State) -> Result<BTreeMap<String, Option<Digest>>> {
        let mut paths = BTreeMap::from_iter(Site::new(state)?.feeds().map(|feed| (feed.path.clone(), None)));
        let now = Wanted::of(state)?;
        paths.extend(now.borrowed.keys().map(|path| (path.clone(), None)));
        let staged = state.stored_files().filter(|(release, _)| !state.was_promoted(release));
        paths.extend(staged.map(|(release, file)| (file.public_path(release), Some(file.sha256))));
        let present: BTreeSet<String> = present(&self.site, paths.keys())?;
        paths.retain(|path, _| present.contains(key(path)));

        let config = state.config();
        for channel in &state.main_channels() {
            for name in config.components.keys() {
                let aliases = self.site.list(&format!("download/{channel}/{name}"), "")?;
                paths.extend(aliases.into_iter().map(|key| (format!("/{key}"), None)));
            }
        }
        paths.retain(|path, _| !now.mutable.contains_key(path));
        Ok(paths)
    }
}
