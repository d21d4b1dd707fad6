//! Where things are kept: an object store, and on top of it the ledger and content-addressed blobs.
//!
//! This crate decides nothing about releases. Its calls block, and it never stores a private key.

mod blobs;
mod directory;
mod ledger;
mod object;
mod seal;

pub use blobs::Blobs;
pub use directory::Directory;
pub use ledger::{Appended, Author, Ledger};
pub use object::{Created, ObjectStore, Stat, Store, Stream};
