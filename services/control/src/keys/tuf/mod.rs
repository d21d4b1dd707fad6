//! The TUF repository: its documents, and signing them.

mod edition;
mod expiry;
mod first_root;
mod metadata;

pub(crate) use edition::{Renewal, Signing, is_stale};
pub use expiry::Expiry;
pub(crate) use expiry::expiries;
pub(crate) use first_root::first_root;
pub use metadata::RootDraft;
