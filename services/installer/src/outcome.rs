//! What the commands return.

use std::path::PathBuf;

use flotilla_compat::{ChannelName, Name, Platform, ReleaseId, Version};
use flotilla_workflows::{BaseUrl, Problem, Result};
use serde::Serialize;

use crate::disk;
use crate::folder::kept::{self, Kept};
use crate::folder::sweep::Sweeper;
use crate::folder::{Folder, Place, Set};
use crate::lock::{Change, Lock, Locked};

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Outcome {
    /// Whether the folder switched to another set.
    pub changed: bool,
    /// Whether the changes are downloaded, and wait for the next start.
    pub waiting: bool,
    pub changes: Vec<Change>,
    /// Whether one of the changes is critical.
    pub critical: bool,
    /// The whole set that it ends on, or would.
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
    /// Whether that set has run well. If not, it is on trial.
    pub confirmed: bool,
    /// The set that a rollback returns to.
    pub previous: Vec<Installed>,
    /// The set that is downloaded, and waits for the next start.
    pub waiting: Vec<Installed>,
    /// The releases that updates pass over.
    pub bad: Vec<ReleaseId>,
    /// The folder of each [`Kept`] that any run has set aside.
    #[serde(serialize_with = "kept::paths_as_text")]
    pub kept: Vec<PathBuf>,
}

pub(crate) fn list(folder: &Folder, set: &Lock) -> Vec<Installed> {
    let describe = |(name, locked): (&Name, &Locked)| Installed {
        name: name.clone(),
        version: locked.version.clone(),
        path: locked
            .package
            .as_ref()
            .map(|package| folder.part(&ReleaseId::new(name, &locked.version), package)),
    };
    set.components.iter().map(describe).collect()
}

impl Outcome {
    /// For a move that has not been made.
    pub(crate) fn planned(folder: &Folder, from: Option<&Set>, to: &Lock) -> Self {
        Self {
            changed: false,
            waiting: false,
            critical: false,
            changes: to.changes_from(from.map(|from| &from.lock)),
            components: list(folder, to),
            left_behind: Vec::new(),
            kept: Vec::new(),
            notes: Vec::new(),
        }
    }

    pub(crate) fn moved(folder: &Folder, from: Option<&Set>, to: &Set) -> Self {
        let changed = from.is_none_or(|from| from.lock.components != to.lock.components);
        let left = from.filter(|_| changed);
        Self {
            changed,
            left_behind: left.map(|left| kept::left_behind(folder, left, to)).unwrap_or_default(),
            ..Self::planned(folder, from, &to.lock)
        }
    }

    pub(crate) fn mark_critical(&mut self, critical: &[ReleaseId]) {
        for change in &mut self.changes {
            let is_taken = |id: &ReleaseId| {
                let version = Some(&id.version);
                // A first install passes nothing.
                let is_ahead =
                    change.from.as_ref().map_or(version == change.to.as_ref(), |from| *from < id.version);
                id.component == change.name && is_ahead && version <= change.to.as_ref()
            };
            change.critical = critical.iter().any(is_taken);
        }
        self.critical = self.changes.iter().any(|change| change.critical);
    }

    /// Says what `work` has kept, whether it succeeds or fails.
    pub(crate) fn of_sweeping(
        folder: &Folder,
        work: impl FnOnce(&mut Sweeper) -> Result<Self>,
    ) -> Result<Self> {
        let mut sweeper = Sweeper::new(folder);
        match work(&mut sweeper) {
            Ok(outcome) => Ok(Self { kept: sweeper.kept, ..outcome }),
            Err(problem) => {
                let causes = problem.causes.iter().cloned().chain(sweeper.kept.iter().map(Kept::as_cause));
                Err(Problem { causes: causes.collect(), ..problem })
            }
        }
    }
}

impl Status {
    pub(crate) fn of(folder: &Folder) -> Result<Self> {
        let memory = folder.memory()?.ok_or_else(|| folder.not_installed())?;
        let shelf = folder.shelf()?;
        let shelf = shelf.as_ref();
        let listed = |set: Option<&Lock>| set.map(|set| list(folder, set)).unwrap_or_default();
        Ok(Self {
            components: listed(shelf.map(|shelf| &shelf.current.lock)),
            confirmed: shelf.is_some_and(|shelf| shelf.is_confirmed),
            previous: listed(shelf.and_then(|shelf| shelf.way_back.as_ref()).map(|set| &set.lock)),
            waiting: listed(memory.waiting.as_ref()),
            base_url: memory.base_url,
            channel: memory.channel,
            platform: memory.platform,
            id: memory.id,
            bad: memory.bad.into_iter().collect(),
            kept: disk::entries(&folder.place(Place::Kept)).map(|(_, path)| path).collect(),
        })
    }
}
