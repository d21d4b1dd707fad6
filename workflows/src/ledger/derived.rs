//! What is worked out from a state when it is first asked for. Every event drops it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use flotilla_compat::{ChannelName, Name, ReleaseId};

use crate::channel::{ChannelTracks, Releases};

/// The releases of one component that every catalogue knows.
#[derive(Debug, Clone, Default)]
pub(super) struct Known {
    pub(super) releases: Arc<Releases>,
    /// All that they provide.
    pub(super) capabilities: BTreeSet<Name>,
}

#[derive(Debug, Default)]
pub(super) struct Derived {
    pub(super) known: OnceLock<BTreeMap<Name, Known>>,
    /// The side channels to which each release was ever promoted.
    pub(super) sides_of: OnceLock<BTreeMap<ReleaseId, Vec<ChannelName>>>,
    /// For each follower with releases of its own, those together with its parent's.
    pub(super) followed: OnceLock<BTreeMap<ChannelName, OnceLock<ChannelTracks>>>,
}

/// It is no part of what a state says.
impl PartialEq for Derived {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}
