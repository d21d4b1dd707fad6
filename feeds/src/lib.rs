//! The protocols that stock updaters speak, one module each.
//!
//! A protocol turns a request into a [`Client`](flotilla_workflows::Client), turns what
//! [`offer`](flotilla_workflows::offer) decided into bytes, and states what its clients can do.
//! It never decides what is offered, and does no I/O.

mod aliases;
mod app;
mod appcast;
mod bundle;
mod chromium;
mod cli;
mod diff;
mod electron;
mod explain;
mod feed;
mod gist;
mod notes;
mod own_paths;
mod poll;
mod read;
mod release_record;
mod resolution;
mod signed;
mod site;
mod statics;
mod tauri;
mod tuf;
mod urls;
mod xml;

pub use chromium::{policy_snippet, update_url};
pub use diff::{FeedDiff, diff};
pub use explain::{Decision, Explained, Judged, Reason};
pub use feed::{Answer, Feed, Reply, abilities};
pub use gist::Gist;
pub use notes::{NotesFormat, render_notes, safe_notes};
pub use own_paths::check_paths;
pub use poll::Poll;
pub use read::{Checked, Pick, Reader, check, decode_feed, read_import};
pub use resolution::{Action, Resolved, ResolvedRelease, resolved};
pub use signed::Unsigned;
pub use site::{Artifact, FEED_CACHE, FILE_CACHE, Site};
pub use statics::{StaticFeed, unmarked};
pub use tuf::{Targets, catalogue_target, edition_paths, read_catalogue, target_copy_path};
pub use urls::{artifact_path, artifact_url, url_of};
