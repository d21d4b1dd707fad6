//! The TUF repository: its documents, and signing them.

mod edition;
mod metadata;

pub(crate) use edition::{Signing, is_stale};
pub use metadata::{RootDraft, TufRole};
