//! What clients have been seen to do, and what follows from it.
//!
//! A [`Tally`] has a bounded size whatever clients send, and tallies merge in any order, so each
//! replica keeps its own and the store adds them up. It holds no address and no id.

mod adoption;
mod alarm;
mod batch;
mod check_in;
mod course;
mod evidence;
mod failures;
mod impact;
mod odds;
mod part;
mod readiness;
mod sample;
mod silence;
mod symptom;
mod tally;
mod trial;
mod usage;
mod worry;

pub use adoption::{Adoption, Combination, PlatformInstalls, ReleaseAdoption};
pub use alarm::Alarm;
pub use batch::{Asking, Batch, Link, Poller, Served};
pub use check_in::CheckIn;
pub use course::Reach;
pub use impact::Impact;
pub use part::Part;
pub(crate) use readiness::Readiness;
pub use symptom::{Rate, Sign, Symptom};
pub use tally::{Outcome, Report, Tally};
pub use usage::Usage;
pub use worry::Worry;
