//! One state, laid out for answering requests.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use axum::body::Bytes;
use flotilla_feeds::{Artifact, CacheKey, Feed, Poll, Site, StaticFeed, channel_in, outline_document};
use flotilla_workflows::fleet::Served;
use flotilla_workflows::{Catalogue, Network, Result, Rollouts, State};
use jiff::Timestamp;

use super::answers::Answers;
use super::document::{Compressed, Document};

/// Swapped whole, so that no client sees some feeds of one state and some of the next.
pub(crate) struct View {
    pub(crate) entry: u64,
    /// Whether the ledger goes on in another store.
    pub(crate) is_sealed: bool,
    pub(crate) site: Site,
    main: Paths,
    /// There may be thousands, so each is laid out when it is first asked for.
    followers: foldhash::HashMap<String, OnceLock<Paths>>,
    /// Those of the main channels.
    rollouts: Rollouts,
    /// The followers that have further ones.
    rolling_followers: foldhash::HashSet<String>,
    pages: OnceLock<Vec<StaticFeed>>,
    pub(crate) answers: Answers,
    pub(crate) compressed: Compressed,
    /// The TUF metadata that the ledger itself holds, and its outline.
    pub(crate) signed: HashMap<String, Bytes>,
    /// From when that metadata is about to expire.
    pub(crate) urgent_from: Option<Timestamp>,
    pub(crate) trusted_proxies: Vec<Network>,
    pub(crate) cohort_by_address: bool,
    /// Where the config says that clients and browsers come.
    pub(crate) hosts: Vec<String>,
    /// The files under `/tuf/`, and those with paths of their own. The rest are found by their path.
    pub(crate) other_files: BTreeMap<String, Artifact>,
}

struct Paths {
    feeds: foldhash::HashMap<String, Prepared>,
    aliases: OnceLock<BTreeMap<String, Artifact>>,
}

/// A feed, with the answer for a client that says nothing about itself.
pub(crate) struct Prepared {
    /// No other feed has it.
    pub(crate) number: usize,
    pub(crate) feed: Feed,
    plain: OnceLock<(Option<Arc<Document>>, Vec<Served>)>,
    /// Whether a client's place in a cohort can change the answer.
    pub(crate) is_rolling: bool,
}

/// One question per component: a feed that all platforms share asks for each, but has one reader.
pub(crate) fn one_each(served: Vec<Served>) -> Vec<Served> {
    let mut by_component = BTreeMap::new();
    for one in served {
        by_component
            .entry(one.component.clone())
            .and_modify(|held: &mut Served| {
                held.client.platform = None;
                held.offer = held.offer.take().max(one.offer.clone());
            })
            .or_insert(one);
    }
    by_component.into_values().collect()
}

impl Prepared {
    pub(crate) fn plain(&self, site: &Site) -> (Option<Arc<Document>>, Vec<Served>) {
        let work_out = || {
            let plain = site.answer(&self.feed, &Poll::default());
            (plain.reply.map(Document::new).map(Arc::new), one_each(plain.served))
        };
        self.plain.get_or_init(work_out).clone()
    }
}

impl Paths {
    fn of<'a>(site: &Site, feeds: impl Iterator<Item = &'a Feed>) -> Self {
        static NUMBERS: AtomicUsize = AtomicUsize::new(0);
        let prepared = |feed: &Feed| Prepared {
            number: NUMBERS.fetch_add(1, Ordering::Relaxed),
            feed: feed.clone(),
            plain: OnceLock::new(),
            is_rolling: site.catalogue(feed.channel.as_str()).is_some_and(Catalogue::has_rollout),
        };
        Self {
            feeds: feeds.map(|feed| (feed.path.clone(), prepared(feed))).collect(),
            aliases: OnceLock::new(),
        }
    }
}

impl View {
    fn follower_at<'p>(&self, path: &'p str) -> Option<(&'p str, &Paths)> {
        let name = channel_in(path)?;
        Some((
            name,
            self.followers.get(name)?.get_or_init(|| Paths::of(&self.site, self.site.feeds_on(name))),
        ))
    }

    pub(crate) fn feed(&self, path: &str) -> Option<&Prepared> {
        self.main.feeds.get(path).or_else(|| self.follower_at(path)?.1.feeds.get(path))
    }

    pub(crate) fn alias(&self, path: &str) -> Option<&Artifact> {
        self.main.aliases.get_or_init(|| self.site.aliases()).get(path).or_else(|| {
            let (name, follower) = self.follower_at(path)?;
            follower.aliases.get_or_init(|| self.site.aliases_of_follower(name)).get(path)
        })
    }

    /// A download page is also at its folder, as a static host would serve it.
    pub(crate) fn page(&self, path: &str) -> Option<&StaticFeed> {
        let folder = Some(path.trim_end_matches('/')).filter(|path| path.starts_with("/download/"))?;
        let mut pages = self.pages.get_or_init(|| self.site.pages()).iter();
        pages.find(|page| page.path == path || page.path.strip_suffix("/index.html") == Some(folder))
    }

    /// Polls with equal bytes get the same answer. `channel` is the one in the poll's path, if any is.
    pub(crate) fn likeness(&self, cache_key: &CacheKey, channel: Option<&str>) -> Vec<u8> {
        let mut bytes = cache_key.to_bytes(&self.rollouts);
        if !self.rolling_followers.is_empty() {
            let named = channel.map(str::to_owned).into_iter().chain(cache_key.named_channels());
            let rolling = named.filter(|name| self.rolling_followers.contains(name));
            bytes.extend(
                cache_key.places_in(&Rollouts::of(rolling.filter_map(|name| self.site.catalogue(&name)))),
            );
        }
        bytes
    }

    pub(crate) fn new(state: &State) -> Result<Self> {
        let site = Site::for_clients(state)?;
        let followers = || state.followers().map(|(name, _)| name);
        Ok(Self {
            entry: state.seq(),
            is_sealed: state.moved_to().is_some(),
            main: Paths::of(&site, site.feeds()),
            followers: followers().map(|name| (name.to_string(), OnceLock::new())).collect(),
            rolling_followers: followers()
                .filter(|name| state.has_side_rollout(name))
                .map(ToString::to_string)
                .collect(),
            pages: OnceLock::new(),
            rollouts: site.rollouts(),
            answers: Answers::new(),
            compressed: Compressed::new(),
            urgent_from: state.tuf().urgent_from(&state.config().tuf),
            trusted_proxies: state.config().trusted_proxies.clone(),
            cohort_by_address: state.config().cohort_by_address,
            hosts: [&state.config().base_url]
                .into_iter()
                .chain(state.config().sign_on.iter().map(|sign_on| &sign_on.console_url))
                .map(|url| url.host().to_owned())
                .collect(),
            signed: site
                .tuf_documents(usize::MAX)
                .into_iter()
                .chain([outline_document(state)])
                .map(|document| (document.path, document.body.into()))
                .collect(),
            other_files: site
                .artifacts_where(|file| file.path.is_some())
                .into_iter()
                .chain(site.tuf_files(usize::MAX))
                .collect(),
            site,
        })
    }
}
