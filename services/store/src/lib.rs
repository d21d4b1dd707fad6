//! Where things are kept: an object store in a folder or a bucket, and on top of it the ledger,
//! its snapshots and content-addressed blobs.
//!
//! This crate decides nothing about releases. Its calls block, and it never stores a private key.

mod backend;
mod blobs;
mod copy;
mod counts;
mod ledger;
mod replaced;

pub use backend::address::Address;
pub use backend::retry::pauses;
pub use backend::s3::Credentials;
pub use backend::scratch::{SCRATCH, is_own_scratch};
pub use backend::typed_path::typed_path;
pub use backend::{Headers, ObjectStore, Stat, Store, Stream, Tag, Upload, Written};
pub use blobs::Blobs;
pub use copy::{Copied, backed_up_keys, copy, copy_notes};
pub use counts::backup_note::BackupNote;
pub use counts::certificate_note::{CertificateInUse, CertificateNote};
pub use counts::pulse::Pulse;
pub use counts::reader::{SampleWatch, read_counts};
pub use counts::tick_note::TickNote;
pub use counts::writer::CountWriter;
pub use ledger::audit::{Checkpoint, audit};
pub use ledger::repair::{Break, drop_snapshots_ahead, restore_entries};
pub use ledger::{Appended, Ledger};
pub use replaced::Replaced;
