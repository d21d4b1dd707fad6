//! The use cases: inspect and sign packages, preview a plan, commit it, report and verify.
//!
//! The CLI and the admin plane both call these, so they cannot disagree. Rules live in
//! `flotilla-workflows`; this crate does the I/O around them, and prints nothing.

pub mod api;
mod backup;
mod contract_file;
mod control;
mod duties;
mod gc;
mod history;
mod keyring;
mod keys;
mod notes;
mod package;
mod prepare;
mod progress;
mod publish;
mod settings;
mod setup;
mod stage;
mod status;
mod text;
mod verify;
mod webhook;

pub use backup::copy_store;
pub use contract_file::read_contract;
pub use control::{Control, Outcome, Preview};
pub use gc::Collected;
use gc::Sweep;
pub use history::PastFeed;
pub use keys::{KeyInfo, KeyList, Replace};
pub use notes::{NotesFile, NotesFormat};
pub use progress::{Progress, Silent};
pub use publish::{Depth, Published};
pub use settings::Settings;
pub use stage::{StageFile, Staged, Staging};
pub use status::{ChannelStatus, RolloutStatus, Status, TrackStatus};
pub use text::read_json;
pub use verify::{Verified, verify};
pub use webhook::{Delivery, Webhook};
