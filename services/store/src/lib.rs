//! Where things are kept: an object store in a folder or a bucket, and on top of it the ledger,
//! its snapshots and content-addressed blobs.
//!
//! This crate decides nothing about releases. Its calls block, and it never stores a private key.

mod address;
mod anchored;
mod audit;
mod blobs;
mod copy;
mod counts;
mod directory;
mod ledger;
mod object;
mod replaced;
mod s3;
mod scratch;
mod seal;
mod snapshot;
mod succession;

pub use address::{Address, Credentials};
pub use audit::{Checkpoint, audit};
pub use blobs::Blobs;
pub use copy::{Copied, copy};
pub use counts::{CountWriter, read_counts};
pub use ledger::{Appended, Ledger};
pub use object::{Headers, ObjectStore, Stat, Store, Stream, Tag, Upload, Written};
pub use replaced::Replaced;
pub use scratch::{SCRATCH, is_own_scratch, time_in};
