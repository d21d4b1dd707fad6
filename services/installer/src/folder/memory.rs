//! What a folder remembers between runs.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_compat::{ChannelName, Name, Platform, ReleaseId};
use flotilla_signing::Digest;
use flotilla_workflows::fleet::Outcome;
use flotilla_workflows::{BaseUrl, Problem, ReleaseTerms, Result};
use serde::{Deserialize, Serialize};

use super::in_use::User;
use super::shelf::Shelf;
use crate::lock::Lock;
use crate::net::trust::Trust;

pub(crate) const FORMAT: u32 = 1;

/// Where a folder gets its releases.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Origin {
    pub base_url: BaseUrl,
    /// The text of a TUF root, obtained from somewhere other than `base_url`.
    pub root: String,
    pub channel: ChannelName,
    /// By default, this machine's.
    pub platform: Option<Platform>,
    /// These and what they require. Empty for all.
    pub components: BTreeSet<Name>,
    /// What places the install in rollouts. By default a random one, which the folder keeps.
    pub id: Option<String>,
    /// Whether to tell the host what was installed and what failed. By default as before, or else yes.
    pub reports: Option<bool>,
}

impl Origin {
    pub fn new(base_url: BaseUrl, root: String, channel: ChannelName) -> Self {
        Self { base_url, root, channel, platform: None, components: BTreeSet::new(), id: None, reports: None }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Memory {
    format: u32,
    pub(crate) base_url: BaseUrl,
    pub(crate) channel: ChannelName,
    pub(crate) platform: Platform,
    pub(crate) components: BTreeSet<Name>,
    pub(crate) id: String,
    pub(crate) reports: bool,
    /// Releases that failed here, or were rolled back.
    pub(crate) bad: BTreeSet<ReleaseId>,
    /// Releases that were installed after the last confirmed set.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) unconfirmed: BTreeSet<ReleaseId>,
    /// The reports that the host has yet to take.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) unsent: BTreeMap<ReleaseId, Outcome>,
    /// The bytes that deltas have saved, until a report tells the host.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) saved: BTreeMap<ReleaseId, u64>,
    /// A set that is downloaded and unpacked, for the next start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) waiting: Option<Lock>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) users: Vec<User>,
    /// Of the releases that are installed or were last listed. The catalogue forgets them before a machine does.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) terms: BTreeMap<ReleaseId, ReleaseTerms>,
    /// The root that was given, as opposed to the newest one that it led to.
    pinned: Digest,
    pub(crate) trust: Trust,
}

pub(crate) fn this_platform() -> Result<Platform> {
    Ok(format!("{}-{}", std::env::consts::OS, std::env::consts::ARCH).parse()?)
}

impl Memory {
    /// Giving the same root again must not forget the keys that were retired since.
    pub(crate) fn new(origin: Origin, earlier: Option<Self>) -> Result<Self> {
        let (trust, pinned) = Trust::pin(&origin.root)?;
        let random = || getrandom::u64().map_err(Problem::io("make an install id"));
        let id = origin.id.filter(|id| !id.trim().is_empty());
        let mut memory = Self {
            format: FORMAT,
            base_url: origin.base_url,
            channel: origin.channel,
            platform: origin.platform.map_or_else(this_platform, Ok)?,
            components: origin.components,
            id: match id.or(earlier.as_ref().map(|earlier| earlier.id.clone())) {
                Some(id) => id,
                None => format!("{:016x}{:016x}", random()?, random()?),
            },
            reports: origin.reports.or(earlier.as_ref().map(|earlier| earlier.reports)).unwrap_or(true),
            bad: BTreeSet::new(),
            unconfirmed: BTreeSet::new(),
            unsent: BTreeMap::new(),
            saved: BTreeMap::new(),
            waiting: None,
            users: Vec::new(),
            terms: BTreeMap::new(),
            pinned,
            trust,
        };
        let Some(earlier) = earlier else { return Ok(memory) };
        if earlier.pinned == pinned || earlier.base_url == memory.base_url {
            memory.terms = earlier.terms;
        }
        if memory.reports && earlier.base_url == memory.base_url && earlier.channel == memory.channel {
            memory.unsent = earlier.unsent;
        }
        memory.trust =
            if earlier.pinned == pinned { earlier.trust } else { earlier.trust.under(memory.trust) };
        Ok(Self { bad: earlier.bad, unconfirmed: earlier.unconfirmed, users: earlier.users, ..memory })
    }

    fn report(&mut self, releases: &[ReleaseId], outcome: Outcome) {
        if self.reports {
            self.unsent.extend(releases.iter().map(|id| (id.clone(), outcome)));
        }
    }

    pub(crate) fn note_saving(&mut self, id: ReleaseId, bytes: u64) {
        // A static site takes no reports, so the savings of earlier releases must not pile up.
        self.saved
            .retain(|earlier, _| earlier.component != id.component || self.unsent.contains_key(earlier));
        self.saved.insert(id, bytes);
    }

    /// Later updates pass over these releases, and the host is to hear that they failed.
    pub(crate) fn blame(&mut self, releases: &[ReleaseId]) {
        self.bad.extend(releases.iter().cloned());
        self.report(releases, Outcome::Failed);
    }

    /// Takes back a [`Memory::blame`].
    pub(crate) fn clear(&mut self, releases: &[ReleaseId]) {
        self.bad.retain(|id| !releases.contains(id));
        self.unsent.retain(|id, _| !releases.contains(id));
    }

    /// `before` is the folder as it stands before it switches to `new`.
    pub(crate) fn note_switch(&mut self, new: &Lock, arriving: Vec<ReleaseId>, before: Option<&Shelf>) {
        self.waiting = None;
        let confirmed = before.and_then(Shelf::last_confirmed).map(|set| &set.lock);
        let is_kept = |id: &ReleaseId| new.has(id) || confirmed.is_some_and(|set| set.has(id));
        self.unsent.retain(|id, outcome| *outcome == Outcome::Failed || is_kept(id));
        self.report(&arriving, Outcome::Installed);
        self.unconfirmed.extend(arriving);
        self.unconfirmed.retain(|id| confirmed.is_some_and(|set| set.is_below(id)));
    }
}
