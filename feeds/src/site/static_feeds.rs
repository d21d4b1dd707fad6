//! The feeds as files for a web server or CDN, in an order that is safe to write them in.

use std::collections::BTreeMap;

use flotilla_compat::Name;
use flotilla_workflows::{Catalogue, Listing, Offering, Outline, State, Status};

use super::Site;
use super::own_paths::feeds_of;
use crate::protocols::feed::{Feed, Holds, JSON, XML};
use crate::request::Poll;

/// One feed, for a client that says nothing about itself.
#[derive(Debug, Clone)]
pub struct StaticFeed {
    pub path: String,
    pub content_type: &'static str,
    /// As a server would answer it.
    pub body: String,
    /// The body, marked with the last entry that moved its releases, where the format has room.
    ///
    /// A halt often restores the very bytes from before the promotion. Without the mark the file
    /// would have its old tag again, and a stalled publisher's conditional write would succeed.
    pub marked: String,
    /// Feeds of one turn may be written side by side, once those of every lower turn have been.
    pub turn: (bool, isize),
    /// The publisher's own tools may write this path, and know more. Their file is then left there.
    pub yields: bool,
    /// It also names older releases, for whoever asks for one. No client depends on those.
    pub names_extras: bool,
}

/// What tells a writer, or a restore, how far the public state has come.
pub fn outline_document(state: &State) -> StaticFeed {
    StaticFeed::document(Outline::PATH.to_owned(), Outline::of(state).to_json())
}

impl StaticFeed {
    /// JSON that is served exactly as it is.
    pub(super) fn document(path: String, text: String) -> Self {
        Self {
            path,
            content_type: JSON,
            body: text.clone(),
            marked: text,
            turn: Default::default(),
            yields: false,
            names_extras: false,
        }
    }

    /// Whether it names a file by its bare name, which clients then look for in the feed's own folder.
    pub fn names_beside(&self, name: &str) -> bool {
        self.body.contains(&format!("\"{name}\""))
    }
}

/// The offering of a component that moved last.
pub(super) fn last_moved(listing: &Listing) -> Option<&Offering> {
    listing.tracks().flat_map(|track| track.offerings()).max_by_key(|offering| offering.since())
}

/// How long a chain of requirements hangs from each component's last moved release.
fn depths<'a>(catalogue: &'a Catalogue, moved: &BTreeMap<&'a Name, &Offering>) -> BTreeMap<&'a Name, isize> {
    let parts: Vec<_> = moved
        .iter()
        .filter_map(|(name, offering)| catalogue.release(name, &offering.version))
        .map(|r| r.part())
        .collect();
    let mut depths = BTreeMap::new();
    // A cycle has no safe order, so a bounded number of passes is all that it gets.
    for holder in parts.iter().cycle().take(parts.len() * parts.len()) {
        let needed = parts.iter().filter(|other| {
            holder.contract.requires.iter().any(|required| other.supplies(&required.name).is_some())
        });
        depths.insert(
            holder.name,
            needed.map(|other| depths.get(other.name).unwrap_or(&0) + 1).max().unwrap_or(0),
        );
    }
    depths
}

fn mark(feed: &Feed, body: &str, entry: u64) -> String {
    match feed.content_type {
        _ if feed.is_signed => body.to_owned(),
        XML => format!("{body}<!-- ledger entry {entry} -->\n"),
        JSON => body.replacen('{', &format!("{{\n  \"ledger_entry\": {entry},"), 1),
        _ if body.starts_with('#') || feed.content_type.starts_with("text/yaml") => {
            format!("{body}# ledger entry {entry}\n")
        }
        _ => body.to_owned(),
    }
}

/// The body of which `text` is the marked form. Text with no mark is its own body.
pub fn unmarked(text: &str) -> String {
    let without = |open: &str, close: &str| {
        let (before, rest) = text.rsplit_once(open)?;
        let after = rest.trim_start_matches(|c: char| c.is_ascii_digit()).strip_prefix(close)?;
        Some(format!("{before}{after}"))
    };
    let marks =
        [("<!-- ledger entry ", " -->\n"), ("\n  \"ledger_entry\": ", ","), ("# ledger entry ", "\n")];
    marks.into_iter().find_map(|(open, close)| without(open, close)).unwrap_or_else(|| text.to_owned())
}

impl Site {
    /// What was stopped comes first, each before what it needed. Then comes what was offered, each
    /// after what it needs. So the files are a sound set at every moment where they can be. The followers
    /// may be thousands, so they come after the main channels.
    pub fn static_feeds(&self) -> Vec<StaticFeed> {
        let followers = self.followers.keys().filter_map(|name| self.catalogue(name.as_str()));
        let mut feeds = self.main_static_feeds();
        feeds.extend(self.static_feeds_of(followers));
        feeds.extend(self.pages());
        feeds
    }

    /// Those of the main channels alone.
    pub fn main_static_feeds(&self) -> Vec<StaticFeed> {
        self.static_feeds_of(self.catalogues.values())
    }

    pub fn static_feeds_on(&self, channel: &str) -> Vec<StaticFeed> {
        self.static_feeds_of(self.catalogue(channel).into_iter())
    }

    fn static_feeds_of<'a>(&self, catalogues: impl Iterator<Item = &'a Catalogue>) -> Vec<StaticFeed> {
        let mut ranked: Vec<((bool, isize), Feed, u64)> = Vec::new();
        for catalogue in catalogues {
            // Only the components of one channel share a path.
            let start = ranked.len();
            let moved = catalogue
                .components
                .iter()
                .filter_map(|(name, listing)| Some((name, last_moved(listing)?)))
                .collect();
            let depths = depths(catalogue, &moved);
            for (name, listing) in &catalogue.components {
                let last = moved.get(name);
                let depth = *depths.get(name).unwrap_or(&0);
                let rank = if last.is_some_and(|offering| offering.status() != Status::Live) {
                    (false, -depth)
                } else {
                    (true, depth)
                };
                let entry = last.map_or(0, |offering| offering.since());
                for feed in feeds_of(self.state.config(), catalogue, name, listing) {
                    match ranked[start..].iter_mut().find(|(_, known, _)| known.path == feed.path) {
                        Some(shared) if shared.2 < entry => *shared = (rank, feed, entry),
                        Some(_) => {}
                        None => ranked.push((rank, feed, entry)),
                    }
                }
            }
        }
        ranked.sort_by_key(|(rank, ..)| *rank);
        let render = |(turn, feed, entry): (_, Feed, u64)| {
            let body = Some(self.render(&feed, &Poll::default())?.body).filter(|body| !body.is_empty())?;
            Some(StaticFeed {
                marked: mark(&feed, &body, entry),
                body,
                turn,
                yields: feed.holds == Holds::Record,
                names_extras: feed.holds == Holds::Script,
                path: feed.path,
                content_type: feed.content_type,
            })
        };
        ranked.into_iter().filter_map(render).collect()
    }
}
