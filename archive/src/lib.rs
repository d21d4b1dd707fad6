//! Reading zips and tars without trusting them, and the rules by which they may be unpacked.
//!
//! Staging and the installer both go through it, so what one accepts the other unpacks. It writes nothing.

pub mod apple_double;
mod entry;
mod gzip;
mod layout;
mod limits;
mod metered;
mod names;
mod package;
mod tar_walk;
mod zip_walk;

pub use entry::{Contents, Entry, EntryKind, Visit};
pub use gzip::Gunzip;
pub use layout::Layout;
pub use limits::{MAX_LISTING_BYTES, expands_past, unpacked_limit};
pub use metered::Metered;
pub use names::plain_path;
pub use package::walk_package;
pub use tar_walk::{unreadable_tar, walk_tar};
pub use zip_walk::{open_zip, walk_zip};
