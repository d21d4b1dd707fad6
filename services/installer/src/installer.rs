//! What can be done with a folder.

use std::path::PathBuf;
use std::time::Duration;

use flotilla_compat::{ChannelName, Name, Platform, ReleaseId, Version};
use flotilla_signing::{Progress, Silent};
use flotilla_workflows::{BaseUrl, Catalogue, InstallerCatalogue, Problem, Result, fleet};
use serde::Serialize;

use crate::folder::{Folder, Place, Set};
use crate::host::Host;
use crate::kept::{self, Kept};
use crate::lock::{Change, Lock, Locked};
use crate::memory::{Memory, Origin};
use crate::sweep::Sweeper;
use crate::switch::Switch;
use crate::{choose, disk};

/// More than the stepping stones of any one answer of the resolver.
const MAX_SWITCHES: usize = 64;

/// One folder that holds, or is to hold, an installation. Its methods block, so in async code call
/// them on a thread of their own.
#[derive(Debug, Clone)]
pub struct Installer(Folder);

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Options {
    /// Install exactly this set, instead of the newest. It cannot bring back a stopped release.
    pub lock: Option<Lock>,
    /// Forget which releases failed here.
    pub retry: bool,
    /// Verify and resolve, and change no set.
    pub dry_run: bool,
    /// For each health check.
    pub health_timeout: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self { lock: None, retry: false, dry_run: false, health_timeout: Duration::from_secs(60) }
    }
}

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Outcome {
    /// Whether the folder switched to another set.
    pub changed: bool,
    pub changes: Vec<Change>,
    /// The whole set that it ends on.
    pub components: Vec<Installed>,
    /// An app's files that `current` no longer leads to. They move to `kept` when their set is removed.
    pub left_behind: Vec<Kept>,
    /// An app's files that this run moved out of what it removed. They stay there for good.
    /// An error lists the same in its `causes`.
    pub kept: Vec<Kept>,
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Installed {
    pub name: Name,
    pub version: Version,
    /// `None` for a release that ships only inside another.
    pub path: Option<PathBuf>,
}

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Status {
    pub base_url: BaseUrl,
    pub channel: ChannelName,
    pub platform: Platform,
    pub id: String,
    pub components: Vec<Installed>,
    /// The set that a rollback returns to.
    pub previous: Vec<Installed>,
    /// The releases that updates pass over.
    pub bad: Vec<ReleaseId>,
    /// The folder of each [`Kept`] that any run has set aside.
    #[serde(serialize_with = "kept::paths_as_text")]
    pub kept: Vec<PathBuf>,
}

impl Installer {
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        let folder = folder.into();
        Self(Folder(std::path::absolute(&folder).unwrap_or(folder)))
    }

    /// Installs the newest sound set. In a folder that has one, it updates, and keeps the new origin.
    pub fn install(&self, origin: Origin, options: &Options, progress: &dyn Progress) -> Result<Outcome> {
        let current = self.0.current()?;
        if options.dry_run && self.0.memory()?.is_none() {
            // Verifying needs a place to work in, and this folder is to stay as it is.
            let elsewhere = tempfile::tempdir().map_err(Problem::io("make a temporary folder"))?;
            let mut outcome = Self::new(elsewhere.path()).install_here(None, origin, options, progress)?;
            for path in outcome.components.iter_mut().filter_map(|one| one.path.as_mut()) {
                *path = self.0.0.join(path.strip_prefix(elsewhere.path()).unwrap_or(path));
            }
            return Ok(outcome);
        }
        self.install_here(current, origin, options, progress)
    }

    fn install_here(
        &self,
        current: Option<Set>,
        origin: Origin,
        options: &Options,
        progress: &dyn Progress,
    ) -> Result<Outcome> {
        let _busy = self.0.take()?;
        let mut memory = Memory::new(origin, self.0.memory()?)?;
        if let Some(set) = current.filter(|set| set.lock.platform != memory.platform) {
            let message =
                format!("{} holds {} for {}", self.0.0.display(), set.lock.product, set.lock.platform);
            return Err(Problem::input("foreign_folder", message).hint("choose another folder"));
        }
        // An origin that does not verify is not kept.
        let catalogue = self.refresh(&mut memory)?;
        self.sweeping(|sweeper| self.bring_up_to_date(memory, catalogue, options, sweeper, progress))
    }

    /// Moves to the newest sound set, which after a rescue may hold lower versions.
    pub fn update(&self, options: &Options, progress: &dyn Progress) -> Result<Outcome> {
        self.memory()?;
        let _busy = self.0.take()?;
        let mut memory = self.memory()?;
        let catalogue = self.refresh(&mut memory);
        self.0.remember(&memory)?;
        self.sweeping(|sweeper| self.bring_up_to_date(memory, catalogue?, options, sweeper, progress))
    }

    /// Returns to the set before, and passes over the releases that it leaves. It needs no network.
    pub fn rollback(&self) -> Result<Outcome> {
        self.memory()?;
        let _busy = self.0.take()?;
        self.sweeping(|sweeper| self.go_back(sweeper))
    }

    fn go_back(&self, sweeper: &mut Sweeper) -> Result<Outcome> {
        sweeper.sweep()?;
        let mut memory = self.memory()?;
        let current = self.installed()?;
        let before = self
            .0
            .before(&current)?
            .ok_or_else(|| Problem::refused("no_previous_set", "there is no earlier set to return to"))?;
        if let Some((id, _)) = before.lock.packages().find(|(id, package)| !self.0.has_part(id, package)) {
            return Err(Problem::refused("no_previous_set", format!("the files of {id} have been deleted"))
                .hint("to fetch them again, update with a lock file"));
        }
        // What a rescue went down to must stay on offer, or the rescue would be undone for good.
        let mut left = current.lock.beyond(Some(&before.lock));
        left.retain(|id| {
            before.lock.components.get(&id.component).is_none_or(|earlier| earlier.version < id.version)
        });
        memory.bad.extend(left.iter().cloned());
        self.0.remember(&memory)?;
        self.0.relink(&before)?;
        self.0.switch_to(&before)?;
        Host::new(&self.0, &memory, &Silent)?.report(&left, fleet::Outcome::Failed);
        Ok(Outcome {
            changed: true,
            changes: before.lock.changes_from(Some(&current.lock)),
            components: self.list(&before.lock),
            left_behind: kept::left_behind(&self.0, &current, &before),
            kept: Vec::new(),
            notes: Vec::new(),
        })
    }

    /// It needs no network, and does not wait for a run that is under way.
    pub fn status(&self) -> Result<Status> {
        let Memory { base_url, channel, platform, id, bad, .. } = self.memory()?;
        let current = self.0.current()?;
        let before = current.as_ref().map(|set| self.0.before(set)).transpose()?.flatten();
        let [components, previous] =
            [current, before].map(|set| set.map(|set| self.list(&set.lock)).unwrap_or_default());
        let kept = disk::entries(&self.0.place(Place::Kept)).map(|(_, path)| path).collect();
        Ok(Status {
            base_url,
            channel,
            platform,
            id,
            components,
            previous,
            bad: bad.into_iter().collect(),
            kept,
        })
    }

    /// The installed set, for [`Options::lock`].
    pub fn lock(&self) -> Result<Lock> {
        Ok(self.installed()?.lock)
    }

    fn not_installed(&self) -> Problem {
        Problem::input("not_installed", format!("nothing is installed in {}", self.0.0.display()))
            .hint("check --dir, or run: flotilla-install install")
    }

    fn memory(&self) -> Result<Memory> {
        self.0.memory()?.ok_or_else(|| self.not_installed())
    }

    fn installed(&self) -> Result<Set> {
        self.0.current()?.ok_or_else(|| self.not_installed())
    }

    fn list(&self, set: &Lock) -> Vec<Installed> {
        let describe = |(name, one): (&Name, &Locked)| Installed {
            name: name.clone(),
            version: one.version.clone(),
            path: one
                .package
                .as_ref()
                .map(|package| self.0.part(&ReleaseId::new(name, &one.version), package)),
        };
        set.components.iter().map(describe).collect()
    }

    fn refresh(&self, memory: &mut Memory) -> Result<InstallerCatalogue> {
        memory.trust.refresh(&memory.base_url, &memory.channel, self.0.workspace()?.path())
    }

    /// Gives the catalogue the terms of the sets that are here, and remembers those that it brings.
    fn recall_terms(
        &self,
        memory: &mut Memory,
        published: &mut InstallerCatalogue,
        present: Option<&Set>,
    ) -> Result<()> {
        let before = present.map(|set| self.0.before(set)).transpose()?.flatten();
        let holds = |set: &Set, id: &ReleaseId| {
            set.lock.components.get(&id.component).is_some_and(|one| one.version == id.version)
        };
        memory.terms.retain(|id, _| present.into_iter().chain(&before).any(|set| holds(set, id)));
        published.add_terms(&memory.terms);
        memory.terms = published.terms();
        Ok(())
    }

    /// Says what `work` has kept, whether it succeeds or fails.
    fn sweeping(&self, work: impl FnOnce(&mut Sweeper) -> Result<Outcome>) -> Result<Outcome> {
        let mut sweeper = Sweeper::new(&self.0);
        match work(&mut sweeper) {
            Ok(outcome) => Ok(Outcome { kept: sweeper.kept, ..outcome }),
            Err(mut problem) => {
                problem.causes.extend(sweeper.kept.iter().map(Kept::as_cause));
                Err(problem)
            }
        }
    }

    fn bring_up_to_date(
        &self,
        mut memory: Memory,
        mut published: InstallerCatalogue,
        options: &Options,
        sweeper: &mut Sweeper,
        progress: &dyn Progress,
    ) -> Result<Outcome> {
        if !options.dry_run {
            sweeper.sweep()?;
        }

        if options.retry {
            memory.bad.clear();
        }
        let mut present = self.0.current()?;
        let first = present.as_ref().map(|set| set.lock.clone());
        self.recall_terms(&mut memory, &mut published, present.as_ref())?;
        let stops = published.unlisted_stops(memory.platform);
        let mut catalogue = Catalogue::from(published);
        let mut notes = match &options.lock {
            Some(lock) => choose::check_lock(&catalogue, &stops, &memory, first.as_ref(), lock)?,
            None => Vec::new(),
        };
        for id in memory.bad.iter().filter(|_| options.lock.is_none()) {
            catalogue.shun(id, memory.platform);
            if first
                .as_ref()
                .and_then(|set| set.components.get(&id.component))
                .is_none_or(|one| one.version < id.version)
            {
                notes.push(format!("{id} failed here before, and is passed over; --retry tries it again"));
            }
        }

        let switch = Switch {
            folder: &self.0,
            memory: &memory,
            catalogue: &catalogue,
            patience: options.health_timeout,
            progress,
        };
        for _ in 0..MAX_SWITCHES {
            let here = present.as_ref().map(|set| &set.lock);
            let next = options.lock.clone().map_or_else(|| choose::next(&catalogue, &memory, here), Ok)?;
            if !options.dry_run {
                self.0.remember(&memory)?;
            }
            if here.is_some_and(|here| here.components == next.components) {
                break;
            }
            present = Some(if options.dry_run {
                Set { number: 0, lock: next }
            } else {
                switch.run(present.as_ref(), next)?
            });
        }
        let present = present.ok_or_else(|| self.not_installed())?;
        let last = &present.lock;
        let lacking = memory.components.iter().filter(|name| !last.components.contains_key(*name));
        notes.extend(lacking.map(|name| {
            format!("{name} is not installed, as {} does not offer it here yet", memory.channel)
        }));
        if !options.dry_run {
            notes.extend(switch.repair(&present)?);
            sweeper.sweep()?;
            sweeper.sweep_downloads()?;
        }
        let changed =
            !options.dry_run && first.as_ref().is_none_or(|first| first.components != last.components);
        let left_behind = match self.0.before(&present)? {
            Some(left) if changed => kept::left_behind(&self.0, &left, &present),
            Some(_) | None => Vec::new(),
        };
        Ok(Outcome {
            changed,
            changes: last.changes_from(first.as_ref()),
            components: self.list(last),
            left_behind,
            kept: Vec::new(),
            notes,
        })
    }
}
