//! What a product offers now, and what it offered before. Nothing here writes.

pub(crate) mod ages;
pub(crate) mod attention;
pub(crate) mod difference;
pub(crate) mod download;
pub(crate) mod history;
mod incidents;
pub(crate) mod proposals;
pub(crate) mod releases;
pub(crate) mod served;
pub(crate) mod status;
