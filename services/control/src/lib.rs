//! The use cases: inspect and sign packages, preview a plan, commit it, report and verify.
//!
//! The CLI and the admin plane both call these, so they cannot disagree. Rules live in
//! `flotilla-workflows`; this crate does the I/O around them, and prints nothing.

pub mod api;
mod archive;
mod backup;
mod certificate;
mod clock;
mod commit;
mod config;
mod control;
mod doctor;
mod http;
mod identity;
mod key_changes;
mod keys;
mod package;
mod publish;
mod reports;
mod setup;
mod stage;
mod text;
mod upkeep;
mod watch;

pub use backup::restore::{NewPlaces, RestoredBackup, restore_backup};
pub use backup::{Backup, Passphrase, back_up, check_backup};
pub use certificate::{Issuer, certificate_expiry, read_chain};
pub use clock::{CheckedClock, Clock};
pub use commit::Outcome;
pub use commit::preview::{Preview, preview_proposed};
pub use commit::site::publish_site;
pub use config::contract_file::read_contract;
pub use config::settings::Settings;
pub use control::Control;
pub use doctor::finding::{Diagnosis, Severity};
pub use doctor::{Checkup, check_deployment};
pub use flotilla_signing::{Progress, Silent};
pub use http::http_client;
pub use identity::issuers::Issuers;
pub use identity::presented::Presented;
pub use identity::session::{SESSION_LIFE, end_session, note_token_use, open_session, session_holder};
pub use identity::sign_on::{Attempt, begin_sign_on, finish_sign_on};
pub use key_changes::component::{
    KeyInfo, KeyList, Replace, generate_key, import_hsm_key, import_key, list_keys,
};
pub use key_changes::export::{export_key, export_variables};
pub use key_changes::hsm::{MovedKeys, keys_to_move, move_keys_to_hsm, probe_hsm};
pub use key_changes::root::{
    RootChange, draft_root, files_of, keys_made_for, make_root_key, read_root_key, submit_root,
};
pub use key_changes::rotation::{
    OldKey, Rotated, check_can_rotate, check_ledger_key, rotate_key, rotate_ledger_key,
};
pub use keys::hsm::probe::Fitness;
pub use keys::hsm::settings::KeyUse;
pub use keys::inventory::MissingKey;
pub use keys::new_keys::NewKeys;
pub use keys::tuf::{Expiry, RootDraft};
pub use keys::tuf_role::TufRole;
pub use package::input::StageFile;
pub use publish::{Depth, Published};
pub use reports::ages::{ReleaseAge, Soak};
pub use reports::attention::Attention;
pub use reports::difference::{Difference, Differing, Offer};
pub use reports::history::PastFeed;
pub use reports::history::{LeftFeed, feeds_left_by};
pub use reports::releases::{Placing, ReleaseSummary, Standing, placings};
pub use reports::served::{Seen, ServedFeed, served_feeds};
pub use reports::status::{ChannelStatus, HeldStatus, RetiredStatus, RolloutStatus, Status, TrackStatus};
pub use setup::places::is_in_git_work_tree;
pub use setup::start::{Started, init};
pub use stage::fetch::{Fetcher, OnFailure};
pub use stage::notes::{NotesFile, NotesFormat};
pub use stage::output::{Output, Wanted, read_output};
pub use stage::{Out, Staged, Staging};
pub use text::{read_json, read_text};
pub use upkeep::background::{carry_over_proposals, halt_on_alarms, renew};
pub use upkeep::copy::{copy_store, move_store};
pub use upkeep::gc::Collected;
pub use upkeep::recover::{Loss, Recovered, go_on_after_loss};
pub use upkeep::repair::{Restored, drop_entries, find_break, restore};
pub use upkeep::ticker::Ticker;
pub use upkeep::verify::{Verified, verify};
pub use upkeep::webhook::answer::Answer;
pub use upkeep::webhook::courier::{Courier, Delivered};
pub use upkeep::webhook::{Delivery, Webhook, webhooks};
