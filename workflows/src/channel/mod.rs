//! What one channel has offered, on each platform, and to how many of its clients.

mod catalogue;
mod incident;
mod offered_files;
mod sets;
mod share;
mod step;
mod track;

pub use catalogue::{Catalogue, Listing};
pub(crate) use catalogue::{PUBLIC_REASON, Releases, Tracks};
pub use incident::Incident;
pub use share::{Ramp, RampStep, Share};
pub use step::{Move, Step};
pub(crate) use track::Recall;
pub use track::{Offering, Status, Track};
pub(crate) use track::{Stop, Stopped};
