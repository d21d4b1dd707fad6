//! The protocols that stock updaters speak, one module each.
//!
//! A protocol turns a request into a [`Client`](flotilla_workflows::Client), turns what
//! [`offer`](flotilla_workflows::offer) decided into bytes, and states what its clients can do.
//! It never decides what is offered, and does no I/O.

#[path = "site/aliases.rs"]
mod aliases;
#[path = "protocols/app/mod.rs"]
mod app;
#[path = "protocols/appcast.rs"]
mod appcast;
#[path = "protocols/bundle.rs"]
mod bundle;
#[path = "protocols/chromium.rs"]
mod chromium;
#[path = "protocols/cli/mod.rs"]
mod cli;
#[path = "site/diff.rs"]
mod diff;
#[path = "protocols/electron.rs"]
mod electron;
#[path = "site/explain.rs"]
mod explain;
#[path = "protocols/feed.rs"]
mod feed;
#[path = "request/cache_key.rs"]
mod gist;
mod notes;
#[path = "site/own_paths.rs"]
mod own_paths;
#[path = "request/poll.rs"]
mod poll;
#[path = "importer/mod.rs"]
mod read;
#[path = "protocols/app/release_json.rs"]
mod release_record;
#[path = "protocols/resolution.rs"]
mod resolution;
#[path = "site/signed_feeds.rs"]
mod signed;
#[path = "site/mod.rs"]
mod site;
#[path = "site/static_feeds.rs"]
mod statics;
#[path = "protocols/tauri.rs"]
mod tauri;
#[path = "site/tuf.rs"]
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
