//! The protocols that stock updaters speak, one module each.
//!
//! A protocol turns a request into a [`Client`](flotilla_workflows::Client), and turns what
//! [`offer`](flotilla_workflows::offer) decided into bytes.
//! It never decides what is offered, and does no I/O.

mod importer;
mod notes;
mod protocols;
mod request;
mod site;
mod urls;
mod xml;

pub use importer::{
    Answered, Checked, Comparison, Difference, ElectronFeed, Pick, Question, Reader, VelopackFeed,
    at_own_path, check, check_xml_limits, decode_feed, paths_to_import, questions, read_import,
    read_import_all,
};
pub use notes::{NotesFormat, check_notes, render_notes, safe_notes};
pub use protocols::chromium::{policy_snippet, update_url};
pub use protocols::feed::{Answer, Feed, Reply};
pub use protocols::resolution::{Action, Resolved, ResolvedRelease, describe, resolved};
pub use request::{CacheKey, Poll, system_version};
pub use site::diff::{FeedDiff, diff};
pub use site::explain::{Decision, Explained, Judged, Reason};
pub use site::own_paths::check_paths;
pub use site::pages::{PAGE_POLICY, is_page};
pub use site::signed_feeds::Unsigned;
pub use site::static_feeds::{StaticFeed, outline_document, unmarked};
pub use site::tuf::{Targets, catalogue_target, edition_paths, target_copy_path};
pub use site::{Artifact, FEED_CACHE, FILE_CACHE, Site, channel_in, named_files};
pub use urls::{artifact_url, encoded, url_of};
