//! Putting a decision into words, and advising on a refusal. Nothing reads what is made here.

mod advice;
mod amendments;
mod command_line;
pub(crate) mod keys;
pub(crate) mod plan;
mod remarks;
mod sharing;
mod ship_advice;
pub(crate) mod shipments;
pub(super) mod sides;
mod waits;
pub(crate) mod wording;
