//! What a product offers now, and what it offered before. Nothing here writes.

pub(crate) mod history;
pub(crate) mod status;
