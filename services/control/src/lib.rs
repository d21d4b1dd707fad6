//! The use cases: inspect and sign packages, preview a plan, commit it, report and verify.
//!
//! The CLI and the admin plane both call these, so they cannot disagree. Rules live in
//! `flotilla-workflows`; this crate does the I/O around them, and prints nothing.

pub mod api;
mod backup;
mod commit;
mod contract_file;
mod control;
mod delta;
mod duties;
mod fetch;
mod gc;
mod history;
mod keyring;
mod keys;
mod named_blobs;
mod new_keys;
mod notes;
mod package;
mod prepare;
mod publish;
mod rotate;
mod session;
mod settings;
mod setup;
mod signed_feeds;
mod site;
mod stage;
mod status;
mod text;
mod tuf;
mod verify;
mod webhook;

pub use backup::copy_store;
pub use commit::Outcome;
pub use contract_file::read_contract;
pub use control::{Control, Preview};
pub use fetch::{Download, OnFailure};
pub use flotilla_signing::{Progress, Silent};
pub use gc::Collected;
use gc::Sweep;
pub use history::PastFeed;
pub use keys::{KeyInfo, KeyList, Replace};
pub use new_keys::NewKeys;
pub use notes::{NotesFile, NotesFormat};
pub use publish::{Depth, Published};
pub use rotate::Rotated;
pub use session::SESSION_LIFE;
pub use settings::Settings;
pub use setup::{Started, is_in_git_work_tree};
pub use stage::{StageFile, Staged, Staging};
pub use status::{ChannelStatus, Expiry, RolloutStatus, Status, TrackStatus};
pub use text::read_json;
pub use tuf::{RootChange, RootDraft, TufRole, make_root_key, read_root_key};
pub use verify::{Verified, verify};
pub use webhook::{Delivery, Webhook};
