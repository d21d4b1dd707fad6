//! Fleet counts in the store.
//!
//! A tally is stored in parts, and each part has a few slots. A replica adds what it has seen to one
//! slot, by a conditional write, and moves to another when it meets a rival. The sum of all files is
//! the fleet. So replicas may come and go, and nothing is left to clean up.

mod allowance;
pub(crate) mod backup_note;
pub(crate) mod certificate_note;
mod file;
mod note;
pub(crate) mod pulse;
mod queue;
pub(crate) mod reader;
pub(crate) mod tick_note;
pub(crate) mod writer;
