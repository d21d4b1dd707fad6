//! What a family of clients can report and obey. Each kind names its clients, and plans read this.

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
    pub older_systems: OlderSystems,
    /// Whether an install takes only a file of the type that it was installed from, such as a deb.
    pub keeps_its_type: bool,
    /// Whether a rescue takes it back to a lower version, if its app allows that.
    pub may_go_down: bool,
    pub excluding: Excluding,
    pub urging: Urging,
}

impl Abilities {
    /// An updater whose polls say nothing of what it runs.
    pub(super) const fn silent(
        client: &'static str,
        comparator: Comparator,
        sharing: Sharing,
        placed_by: PlacedBy,
    ) -> Self {
        Self { comparator: Some(comparator), sharing, placed_by, ..Self::without_updater(client) }
    }

    pub(super) const fn without_updater(client: &'static str) -> Self {
        Self {
            client,
            comparator: None,
            reports_version: false,
            reports: &[],
            sharing: Sharing::Apart,
            placed_by: PlacedBy::Never,
            can_be_repacked: false,
            older_systems: OlderSystems::KeepTheirLast,
            keeps_its_type: false,
            may_go_down: false,
            excluding: Excluding::Nothing,
            urging: Urging::Impossible,
        }
    }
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
    /// An id that it sends with every poll, in a header or in its query.
    Header,
    /// It does not poll at all.
    Never,
}

/// What becomes of a client whose system is too old for the newest release.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OlderSystems {
    /// It is offered the last release that it can run.
    KeepTheirLast,
    /// Its feed names one release.
    GetNothing,
    /// It cannot be told.
    TakeIt,
}

/// Which versions of its operating system a feed can keep from a release, when the poll names none.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Excluding {
    AnyRange,
    BelowMinimum,
    Nothing,
}

/// What comes of a release being critical.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Urging {
    /// The updater does not let its user skip it.
    Enforced,
    /// The feed says so, and the app can read that.
    Stated,
    Impossible,
}

/// Finds the clients of a kind of component on a platform.
pub type Clients = fn(Kind, Platform) -> Abilities;
