//! One exact set. It is both what a folder records and the lock file that people keep.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_compat::{ChannelName, Name, Platform, ReleaseId, Target, Version};
use flotilla_signing::Digest;
use flotilla_workflows::{File, FileName, Problem, Result, Role};
use serde::{Deserialize, Serialize};

use crate::disk;

pub(crate) const FORMAT: u32 = 1;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Lock {
    pub(crate) format: u32,
    pub product: String,
    pub channel: ChannelName,
    pub platform: Platform,
    pub components: BTreeMap<Name, Locked>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Locked {
    pub version: Version,
    /// `None` for a release that ships only inside another.
    pub package: Option<Package>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Package {
    pub platform: Target,
    pub name: FileName,
    pub sha256: Digest,
    pub size: u64,
    /// Where it is published, if not under `/artifacts/`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// Set if another host has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub executable: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub health_check: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Change {
    pub name: Name,
    pub from: Option<Version>,
    pub to: Option<Version>,
    /// Whether it reaches or passes a release that its publisher has marked as not to be put off.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub critical: bool,
}

impl Package {
    pub(crate) fn of(file: &File) -> Self {
        let executable = file.details.executable.clone();
        let health_check = file.details.health_check.clone();
        Self {
            platform: file.platform,
            name: file.name.clone(),
            sha256: file.sha256,
            size: file.size,
            path: file.path.clone(),
            url: file.hosted_at.clone(),
            executable,
            health_check,
        }
    }

    pub(crate) fn file(&self) -> File {
        let mut file = File::new(self.platform, Role::Update, self.name.clone(), self.sha256, self.size);
        file.path = self.path.clone().filter(|path| flotilla_workflows::is_usable_path(path));
        file.hosted_at.clone_from(&self.url);
        file
    }
}

impl Lock {
    pub fn parse(text: &str) -> Result<Self> {
        disk::parse(text, FORMAT, disk::damaged)
            .map_err(|problem| Problem::input("bad_lock", format!("it is not a lock file: {problem}")))
    }

    /// The releases that have a package of their own.
    pub(crate) fn packages(&self) -> impl Iterator<Item = (ReleaseId, &Package)> {
        self.components
            .iter()
            .filter_map(|(name, one)| Some((ReleaseId::new(name, &one.version), one.package.as_ref()?)))
    }

    pub(crate) fn package(&self, component: &Name) -> Option<&Package> {
        self.components.get(component)?.package.as_ref()
    }

    pub(crate) fn release(&self, component: &Name) -> Option<ReleaseId> {
        Some(ReleaseId::new(component, &self.components.get(component)?.version))
    }

    pub(crate) fn releases(&self) -> Vec<ReleaseId> {
        self.components.iter().map(|(name, locked)| ReleaseId::new(name, &locked.version)).collect()
    }

    pub(crate) fn has(&self, id: &ReleaseId) -> bool {
        self.components.get(&id.component).is_some_and(|locked| locked.version == id.version)
    }

    /// Whether it has a lower version of that component, or none.
    pub(crate) fn is_below(&self, id: &ReleaseId) -> bool {
        self.components.get(&id.component).is_none_or(|locked| locked.version < id.version)
    }

    /// The releases with a package that `other` does not have.
    pub(crate) fn beyond(&self, other: Option<&Self>) -> Vec<ReleaseId> {
        let is_new = |id: &ReleaseId| {
            other.and_then(|other| other.components.get(&id.component)) != self.components.get(&id.component)
        };
        self.packages().map(|(id, _)| id).filter(is_new).collect()
    }

    pub(crate) fn changes_from(&self, old: Option<&Self>) -> Vec<Change> {
        let names = BTreeSet::from_iter(old.into_iter().chain([self]).flat_map(|set| set.components.keys()));
        let change = |name: &Name| {
            let [from, to] = [old, Some(self)].map(|set| Some(set?.components.get(name)?.version.clone()));
            (from != to).then(|| Change { name: name.clone(), from, to, critical: false })
        };
        names.into_iter().filter_map(change).collect()
    }
}
