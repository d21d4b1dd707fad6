//! Finding requests that each pass the review, and end where a refused one was going.

pub(crate) mod goal;
mod remedies;
pub(crate) mod safe_order;
