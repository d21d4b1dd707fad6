//! What a family of clients can report and obey. The protocols fill this in; plans read it.

use flotilla_compat::{Comparator, Platform};

use super::kind::Kind;

#[derive(Debug, Clone, Copy)]
pub struct Abilities {
    /// The client, as a sentence would name it.
    pub client: &'static str,
    /// How it decides that an offer is newer. `None` where there is no updater, only downloads.
    pub comparator: Option<Comparator>,
    /// Whether every poll says which version of the component is installed.
    pub reports_version: bool,
    /// The capabilities whose version every poll reports.
    pub reports: &'static [&'static str],
    pub sharing: Sharing,
    /// What places it in a rollout when its poll has no `id`.
    pub placed_by: PlacedBy,
    /// Whether the version is only a label on the package, so that old code can be given a new one.
    pub can_be_repacked: bool,
}

/// What a platform gets from a feed that others read too, when its poll does not name it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    /// Its own offer, whatever the others have.
    Apart,
    /// Its offer only if no platform has a newer one.
    Newest,
    /// The newest release that both processors of its system are offered, since it would take
    /// the other's file for lack of its own.
    Common,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PlacedBy {
    Nothing,
    Cookie,
    OwnGroups,
    /// An id that it sends with every poll, in a header.
    Header,
    /// It does not poll at all.
    Never,
}

/// Finds the clients of a kind of component on a platform.
pub type Clients = fn(Kind, Platform) -> Abilities;
