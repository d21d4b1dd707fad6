//! The use cases: inspect and sign packages, preview a plan, commit it, report and verify.
//!
//! The CLI and the admin plane both call these, so they cannot disagree. Rules live in
//! `flotilla-workflows`; this crate does the I/O around them, and prints nothing.

pub mod api;
mod commit;
mod config;
mod control;
mod key_changes;
mod keys;
mod package;
mod publish;
mod reports;
mod session;
mod setup;
mod stage;
mod text;
mod upkeep;

pub use commit::Outcome;
pub use config::contract_file::read_contract;
pub use config::settings::Settings;
pub use control::{Control, Preview};
pub use flotilla_signing::{Progress, Silent};
pub use key_changes::component::{KeyInfo, KeyList, Replace};
pub use key_changes::root::{RootChange, make_root_key, read_root_key};
pub use key_changes::rotation::Rotated;
pub use keys::new_keys::NewKeys;
pub use keys::tuf::{RootDraft, TufRole};
pub use publish::{Depth, Published};
pub use reports::history::PastFeed;
pub use reports::status::{ChannelStatus, Expiry, RolloutStatus, Status, TrackStatus};
pub use session::SESSION_LIFE;
pub use setup::{Started, is_in_git_work_tree};
pub use stage::fetch::{Download, OnFailure};
pub use stage::notes::{NotesFile, NotesFormat};
pub use stage::{StageFile, Staged, Staging};
pub use text::read_json;
pub use upkeep::backup::copy_store;
pub use upkeep::gc::Collected;
pub use upkeep::verify::{Verified, verify};
pub use upkeep::webhook::{Delivery, Webhook};
