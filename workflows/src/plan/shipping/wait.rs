//! What a shipment or a ramp can wait for. It is data, and `explain` has the words.

use flotilla_compat::{ChannelName, Name, Platform, ReleaseId};
use jiff::Timestamp;

use crate::channel::{Hold, ShipmentId};
use crate::config::{Percent, Ramp, Reading};
use crate::fleet::{Readiness, Usage};
use crate::plan::commands::decision::Decision;

#[derive(Debug, Clone)]
pub(crate) enum Wait {
    /// The time of a ramp's step.
    Step {
        release: ReleaseId,
        percent: Percent,
    },
    Evidence {
        release: ReleaseId,
        percent: Percent,
        readiness: Readiness,
    },
    Check {
        release: ReleaseId,
        name: Name,
        reading: Reading,
    },
    /// A release is held until these versions leave the field.
    Field {
        release: ReleaseId,
        hold: Hold,
    },
    /// A support window stays open, since too many installs still run the version.
    StillRun {
        release: ReleaseId,
        usage: Usage,
        limit: Percent,
    },
    /// The review refuses the next step as things stand.
    Blocked(Box<Decision>),
    SetByHand {
        release: ReleaseId,
    },
    Stopped {
        entry: u64,
        way_on: WayOn,
    },
}

/// What continues a stopped shipment, and brings back nothing but its own releases.
#[derive(Debug, Clone)]
pub(crate) enum WayOn {
    /// A release of it has been recalled, so nobody should be led to resume it.
    Cancel,
    Resume(Vec<ReleaseId>),
    /// A release was narrowed. It has no ramp if its shipment has none.
    Widen(ReleaseId, Option<Ramp>),
}

/// One wait of one shipment or ramp.
#[derive(Debug, Clone)]
pub(crate) struct Waiting {
    pub(crate) id: ShipmentId,
    pub(crate) channel: ChannelName,
    pub(crate) wait: Wait,
    /// `None` where it is not about one platform.
    pub(crate) platform: Option<Platform>,
    /// `None` where it is not time that ends it.
    pub(crate) until: Option<Timestamp>,
}
