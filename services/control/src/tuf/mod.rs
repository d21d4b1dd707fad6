//! The TUF repository: signing it, renewing it, and handing its roles to new keys.

mod edition;
mod metadata;
mod root;

pub(crate) use edition::{Signing, is_stale};
pub use metadata::{RootDraft, TufRole};
pub(crate) use root::first_root;
pub use root::{RootChange, make_root_key, read_root_key};
