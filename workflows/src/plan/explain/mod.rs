//! Putting a decision into words, and advising on a refusal. Nothing reads what is made here.

mod advice;
mod command_line;
mod goal;
pub(crate) mod plan;
mod remarks;
mod remedies;
mod safe_order;
mod sharing;
pub(crate) mod wording;
