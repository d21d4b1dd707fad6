//! What a folder remembers between runs.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_compat::{ChannelName, Name, Platform, ReleaseId};
use flotilla_signing::Digest;
use flotilla_workflows::{BaseUrl, Problem, ReleaseTerms, Result};
use serde::{Deserialize, Serialize};

use crate::trust::Trust;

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
        let (mut trust, pinned) = Trust::pin(&origin.root)?;
        let reports = origin.reports.or(earlier.as_ref().map(|earlier| earlier.reports)).unwrap_or(true);
        let mut id = origin.id.filter(|id| !id.trim().is_empty());
        let mut bad = BTreeSet::new();
        let mut terms = BTreeMap::new();
        if let Some(earlier) = earlier {
            if earlier.pinned == pinned || earlier.base_url == origin.base_url {
                terms = earlier.terms;
            }
            trust = if earlier.pinned == pinned { earlier.trust } else { earlier.trust.under(trust) };
            id = id.or(Some(earlier.id));
            bad = earlier.bad;
        }
        let random = || getrandom::u64().map_err(Problem::io("make an install id"));
        Ok(Self {
            format: FORMAT,
            base_url: origin.base_url,
            channel: origin.channel,
            platform: origin.platform.map_or_else(this_platform, Ok)?,
            components: origin.components,
            id: match id {
                Some(id) => id,
                None => format!("{:016x}{:016x}", random()?, random()?),
            },
            reports,
            bad,
            terms,
            pinned,
            trust,
        })
    }
}
