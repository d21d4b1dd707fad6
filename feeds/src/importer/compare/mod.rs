//! Whether two hosts tell each client the same.

mod clients;
mod lists;

use std::collections::BTreeSet;

use flotilla_compat::Os;
use flotilla_workflows::plan::OldFeed;
use flotilla_workflows::{Config, Kind, Result};
use serde::Serialize;

use super::all::by_version;
use super::check::{Reader, check};
use crate::protocols::feed::{Feed, Holds};
use crate::site::own_paths::{own_feeds, standard_feeds_of};

/// Enough to find an install inside a rollout of 1%, all but once in 20,000 times.
const IDS_TRIED: usize = 1000;

/// One request, to be sent to both hosts.
#[derive(Debug, Clone)]
pub struct Question {
    pub path: String,
    /// What a client adds to it, from its `?`.
    pub query: String,
    /// `None` for a download.
    holds: Option<Holds>,
    os: Option<Os>,
    /// It is asked for the installs inside the old host's rollout.
    is_inside: bool,
}

/// What a host has sent, and from which address.
#[derive(Debug, Clone, Copy)]
pub struct Answered<'a> {
    pub text: &'a str,
    pub url: &'a str,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Difference {
    /// Who would notice.
    pub client: String,
    pub old: String,
    pub new: String,
}

#[derive(Debug, Default)]
pub struct Comparison {
    pub differences: Vec<Difference>,
    /// The address on each host of every file that both offer, which must then be there.
    pub files: BTreeSet<(String, String)>,
}

impl Comparison {
    fn differ(&mut self, client: impl ToString, old: impl ToString, new: impl ToString) {
        let difference =
            Difference { client: client.to_string(), old: old.to_string(), new: new.to_string() };
        if !self.differences.contains(&difference) {
            self.differences.push(difference);
        }
    }
}

/// What a stock client adds to its poll, by which a server may answer otherwise than a static host.
fn queries(kind: Kind, old: Option<&OldFeed>) -> Vec<String> {
    let picks = || {
        old.and_then(|old| check(&old.document, None, &Reader::default()).ok())
            .into_iter()
            .flat_map(|one| one.picks)
    };
    match kind {
        Kind::Crx => {
            let ids = BTreeSet::from_iter(
                picks().filter_map(|pick| Some(pick.client.rsplit_once("for ")?.1.to_owned())),
            );
            let checks = String::from_iter(ids.iter().map(|id| format!("&x=id%3D{id}%26v%3D0.0.0.0")));
            Vec::from_iter((!ids.is_empty()).then(|| format!("?acceptformat=crx3{checks}")))
        }
        Kind::Velopack => vec!["?localVersion=0.0.1&id=app".to_owned()],
        Kind::App | Kind::Bundle | Kind::Cli | Kind::Electron | Kind::Tauri | Kind::Resource => Vec::new(),
    }
}

/// Every request that is worth sending, given what the old host has answered so far. They are for
/// the config's own paths, or if it has none, for the standard ones.
pub fn questions(config: &Config, read: &[OldFeed]) -> Result<Vec<Question>> {
    let mut feeds = own_feeds(config)?;
    if config.own_paths().next().is_none() {
        feeds = standard_feeds_of(config)?;
        feeds.retain(|feed| !feed.is_optional);
    }
    let of_feed = |feed: &Feed, path: &str, query: String| Question {
        path: path.to_owned(),
        query,
        holds: Some(feed.holds),
        os: feed.platform.map(|platform| platform.os()),
        is_inside: false,
    };
    let mut questions = Vec::new();
    for feed in feeds.iter().filter(|feed| !feed.path.contains("{version}")) {
        questions.push(of_feed(feed, &feed.path, String::new()));
        let old = read.iter().find(|old| old.path == feed.path);
        if old.is_some_and(|old| clients::is_rolling_out(&old.document)) {
            questions.push(Question { is_inside: true, ..of_feed(feed, &feed.path, String::new()) });
        }
        let queries = queries(config.component(&feed.component)?.kind, old);
        questions.extend(
            queries
                .into_iter()
                .filter(|_| feed.holds == Holds::Offers)
                .map(|query| of_feed(feed, &feed.path, query)),
        );
    }
    questions.extend(
        by_version(&feeds, read).into_iter().map(|(path, feed, _)| of_feed(feed, &path, String::new())),
    );
    let downloads = downloads(config, &feeds, read).into_iter();
    questions.extend(downloads.map(|path| Question {
        path,
        query: String::new(),
        holds: None,
        os: None,
        is_inside: false,
    }));
    Ok(questions)
}

/// The own paths of downloads. The values of `{name}` come from the old host's feeds, and from the config's `files`.
fn downloads(config: &Config, feeds: &[Feed], read: &[OldFeed]) -> BTreeSet<String> {
    let mut paths = BTreeSet::new();
    for (name, component) in &config.components {
        let own = read
            .iter()
            .filter(|old| feeds.iter().any(|feed| feed.path == old.path && feed.component == *name));
        let picks = own
            .filter_map(|old| check(&old.document, None, &Reader::default()).ok())
            .flat_map(|one| one.picks);
        let templates = component.files.values().map(|template| template.replace("{ext}", ".zip"));
        let names = picks
            .filter_map(|pick| pick.url)
            .chain(templates)
            .filter_map(|url| Some(url.rsplit_once('/')?.1.to_owned()));
        let names = Vec::from_iter(names.filter(|name| !name.contains('{')));
        for (path, _) in component.paths.iter().filter(|(_, standard)| standard.starts_with("/download/")) {
            paths.extend(names.iter().map(|name| path.replace("{name}", name)));
            paths.extend(Some(path.clone()).filter(|path| !path.contains("{name}")));
        }
    }
    paths
}

impl Question {
    pub fn is_download(&self) -> bool {
        self.holds.is_none()
    }

    /// What to ask the new host, until one answer agrees. Only it knows which installs are inside its rollout.
    pub fn new_queries(&self) -> Vec<String> {
        match self.is_inside {
            true => (0..IDS_TRIED).map(|number| format!("?id=compare-{number}")).collect(),
            false => vec![self.query.clone()],
        }
    }

    /// Each answer is `None` where its host has nothing at the path.
    pub fn compare(&self, old: Option<Answered>, new: Option<Answered>) -> Comparison {
        let mut found = Comparison::default();
        match (self.holds, old, new) {
            (Some(Holds::Offers | Holds::Pins), ..) => clients::compare(old, new, self, &mut found),
            // Nobody misses what the old host did not have.
            (None, ..) | (_, None, _) | (Some(Holds::Script), _, Some(_)) => {}
            (Some(_), Some(_), None) => found.differ("anyone", "an answer", "404"),
            (Some(Holds::Record), Some(old), Some(new)) => lists::records(old, new, &mut found),
            (Some(Holds::Extensions), Some(old), Some(new)) => lists::extensions(old, new, &mut found),
            (Some(Holds::Version | Holds::Checksums), Some(old), Some(new)) => {
                lists::lines(old, new, &mut found)
            }
        }
        found
    }
}
