//! What one channel has offered, on each platform, and to how many of its clients.

mod catalogue;
mod holds;
mod incident;
mod offered_files;
mod sets;
mod share;
mod shipment;
mod side;
mod step;
mod support;
mod track;

pub use catalogue::{Catalogue, Listing};
pub(crate) use catalogue::{PUBLIC_REASON, Releases};
pub use holds::Hold;
pub(crate) use holds::feed_spares;
pub use incident::{Fix, Incident};
pub use share::Share;
pub(crate) use shipment::Progress;
pub use shipment::{Cargo, Shipment, ShipmentEnd, ShipmentId};
pub(crate) use side::{ChannelTracks, offerings_in};
pub use side::{Pace, SideChannel, SideEnd};
pub use step::{Judgement, Move, Step};
pub(crate) use track::Recall;
pub use track::{Offering, Status, Track};
pub(crate) use track::{Stop, Stopped};
