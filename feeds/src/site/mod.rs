//! Every public path of one state.

mod aliases;
mod artifacts;
pub(crate) mod diff;
pub(crate) mod explain;
pub(crate) mod own_paths;
pub(crate) mod pages;
pub(crate) mod signed_feeds;
pub(crate) mod static_feeds;
pub(crate) mod tuf;

use std::collections::BTreeMap;
use std::sync::OnceLock;

use flotilla_compat::ChannelName;
use flotilla_workflows::{BaseUrl, Catalogue, Problem, Renamed, Result, State};

pub use self::artifacts::{Artifact, named_files};
use self::own_paths::feeds_of;
use crate::protocols::asked::Asked;
use crate::protocols::chromium;
use crate::protocols::feed::{Answer, Feed, Reply};
use crate::request::{CacheKey, Poll};

/// `Cache-Control` for feeds. It bounds how long a CDN can hide a halt.
pub const FEED_CACHE: &str = "public, max-age=30";
/// `Cache-Control` for promoted files.
pub const FILE_CACHE: &str = "public, max-age=31536000, immutable";

/// The public face of a state: feeds, promoted files, and the download aliases between them.
#[derive(Debug)]
pub struct Site {
    pub(crate) state: State,
    /// The main channels, and their feeds.
    pub(crate) catalogues: BTreeMap<ChannelName, Catalogue>,
    feeds: BTreeMap<String, Feed>,
    /// There may be thousands, so each is worked out when it is first asked for.
    followers: BTreeMap<ChannelName, OnceLock<Option<Follower>>>,
    hides_reasons: bool,
}

#[derive(Debug)]
struct Follower {
    catalogue: Catalogue,
    feeds: BTreeMap<String, Feed>,
}

/// The channel that a standard path under `/feeds/` or `/download/` is of.
pub fn channel_in(path: &str) -> Option<&str> {
    path.strip_prefix("/feeds/").or_else(|| path.strip_prefix("/download/"))?.split('/').next()
}

fn feeds_by_path(state: &State, catalogue: &Catalogue) -> impl Iterator<Item = (String, Feed)> {
    let feeds =
        catalogue.components.iter().flat_map(|(name, own)| feeds_of(state.config(), catalogue, name, own));
    feeds.map(|feed| (feed.path.clone(), feed))
}

impl Site {
    pub fn new(state: &State) -> Result<Self> {
        let mut catalogues = BTreeMap::new();
        let mut feeds = BTreeMap::new();
        for channel in state.main_channels() {
            let catalogue = state.catalogue(&channel)?;
            feeds.extend(feeds_by_path(state, &catalogue));
            catalogues.insert(channel, catalogue);
        }
        let followers = state.followers().map(|(name, _)| (name.clone(), OnceLock::new())).collect();
        Ok(Self { state: state.clone(), catalogues, feeds, followers, hides_reasons: false })
    }

    /// Like [`Site::new`], with none of the text that the team wrote for itself.
    pub fn for_clients(state: &State) -> Result<Self> {
        let mut site = Self { hides_reasons: true, ..Self::new(state)? };
        site.catalogues.values_mut().for_each(Catalogue::hide_reasons);
        Ok(site)
    }

    fn follower(&self, name: &str) -> Option<&Follower> {
        let (name, known) = self.followers.get_key_value(name)?;
        let work_out = || {
            let mut catalogue = self.state.catalogue(name).ok()?;
            if self.hides_reasons {
                catalogue.hide_reasons();
            }
            Some(Follower { feeds: feeds_by_path(&self.state, &catalogue).collect(), catalogue })
        };
        known.get_or_init(work_out).as_ref()
    }

    pub fn base_url(&self) -> &BaseUrl {
        &self.state.config().base_url
    }

    /// The channel may be named as it once was.
    pub fn catalogue(&self, channel: &str) -> Option<&Catalogue> {
        let channel = self.renamed().channels.get(channel).map_or(channel, ChannelName::as_str);
        self.catalogues.get(channel).or_else(|| Some(&self.follower(channel)?.catalogue))
    }

    /// The names that clients may still use, and today's.
    pub fn renamed(&self) -> &Renamed {
        &self.state.config().renamed
    }

    pub fn rollouts(&self) -> flotilla_workflows::Rollouts {
        flotilla_workflows::Rollouts::of(self.catalogues.values())
    }

    /// Those of the main channels.
    pub fn feeds(&self) -> impl Iterator<Item = &Feed> {
        self.feeds.values()
    }

    pub fn feeds_on<'a>(&'a self, channel: &'a str) -> impl Iterator<Item = &'a Feed> {
        let all = self.follower(channel).map_or(&self.feeds, |follower| &follower.feeds);
        all.values().filter(move |feed| feed.channel.as_str() == channel)
    }

    pub fn feed(&self, path: &str) -> Option<&Feed> {
        self.feeds.get(path).or_else(|| self.follower(channel_in(path)?)?.feeds.get(path))
    }

    /// The feed that a person means by a URL, or by a path with or without its first slash.
    pub fn find_feed(&self, typed: &str) -> Result<&Feed> {
        let place = typed.trim().split(['?', '#']).next().unwrap_or_default();
        let path =
            place.split_once("://").map_or(place, |(_, rest)| rest.find('/').map_or("", |at| &rest[at..]));
        let path = format!("/{}", path.trim_start_matches('/'));
        let found = path
            .strip_prefix(self.base_url().path())
            .and_then(|rest| self.feed(rest))
            .or_else(|| self.feed(&path));
        found.ok_or_else(|| {
            let problem =
                Problem::unknown("unknown_feed", "feed", &path, self.feeds.keys().map(String::as_str));
            match path.ends_with("/v1/resolve") {
                true => problem
                    .hint("ask the resolver: flotilla resolve CHANNEL --platform P --have NAME@VERSION"),
                false => problem,
            }
        })
    }

    pub fn answer(&self, feed: &Feed, poll: &Poll) -> Answer {
        let answer = self.unsigned_answer(feed, poll);
        if !feed.is_signed {
            return answer;
        }
        Answer { reply: answer.reply.and_then(|reply| self.signed(feed, poll, reply)), ..answer }
    }

    fn unsigned_answer(&self, feed: &Feed, poll: &Poll) -> Answer {
        let is_as_sent = feed.key.is_none() && self.renamed().components.is_empty();
        let adjusted = (!is_as_sent).then(|| {
            let mut poll = poll.clone();
            poll.client.key = feed.key.or(poll.client.key);
            poll.client.have = self.renamed().keys(poll.client.have);
            poll
        });
        let poll = adjusted.as_ref().unwrap_or(poll);
        let find_channel = |name: &str| self.catalogue(name);
        let asked = self.catalogue(feed.channel.as_str()).and_then(|catalogue| {
            let listing = catalogue.components.get(&feed.component)?;
            Some(Asked {
                config: self.state.config(),
                catalogues: &self.catalogues,
                find_channel: &find_channel,
                feed,
                catalogue,
                listing,
                poll,
                served: Default::default(),
            })
        });
        Answer {
            reply: asked.as_ref().and_then(feed.render),
            served: asked.map(|asked| asked.served.take()).unwrap_or_default(),
        }
    }

    /// The `Set-Cookie` value that tells this install from others, if the poll is an extension check.
    pub fn install_cookie(&self, feed: &Feed, request: &CacheKey) -> Option<String> {
        chromium::install_cookie(self.state.config(), feed, request)
    }

    /// The reply of [`Site::answer`] alone.
    pub fn render(&self, feed: &Feed, poll: &Poll) -> Option<Reply> {
        self.answer(feed, poll).reply
    }
}
