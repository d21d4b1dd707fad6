//! Deltas between the unpacked trees of two packages.
//!
//! Staging makes them, and the installer reads one as if it were an archive. This crate writes only
//! temporary files. `format/` holds what the two sides must agree on; `make/` is free to change.

mod apply;
mod format;
mod make;

pub use apply::{Base, walk_delta};
pub use make::{Unpacked, make};
