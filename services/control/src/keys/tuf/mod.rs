//! The TUF repository: its documents, and signing them.

mod edition;
mod expiry;
mod metadata;

pub(crate) use edition::{Renewal, Signing, is_stale};
pub use expiry::Expiry;
pub(crate) use expiry::expiries;
pub use metadata::RootDraft;
