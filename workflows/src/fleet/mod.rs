//! What clients have been seen to do, and what follows from it.
//!
//! A [`Tally`] has a bounded size whatever clients send, and tallies merge in any order, so each
//! replica keeps its own and the store adds them up. It holds no address and no id.

mod adoption;
mod alarm;
mod batch;
mod check_in;
mod impact;
mod part;
mod sample;
mod tally;
mod trial;

pub use adoption::{Adoption, Combination, PlatformInstalls, Reach, ReleaseAdoption};
pub use alarm::{Alarm, Rate, Sign, Symptom};
pub use batch::{Asking, Batch, Poller, Served};
pub use check_in::CheckIn;
pub use impact::Impact;
pub use part::Part;
pub use tally::{Outcome, Report, Tally};
