//! Every public path of one state.

mod aliases;
pub(crate) mod diff;
pub(crate) mod explain;
pub(crate) mod own_paths;
pub(crate) mod signed_feeds;
pub(crate) mod static_feeds;
pub(crate) mod tuf;

use std::collections::BTreeMap;

use flotilla_compat::{ChannelName, ReleaseId};
use flotilla_signing::Digest;
use flotilla_workflows::{BaseUrl, Catalogue, File, Problem, Renamed, Result, State};

use self::own_paths::feeds_of;
use crate::protocols::asked::Asked;
use crate::protocols::chromium;
use crate::protocols::feed::{Answer, Feed, Reply};
use crate::request::{CacheKey, Poll};
use crate::urls::{artifact_url, disguised, encoded};

/// `Cache-Control` for feeds. It bounds how long a CDN can hide a halt.
pub const FEED_CACHE: &str = "public, max-age=30";
/// `Cache-Control` for promoted files.
pub const FILE_CACHE: &str = "public, max-age=31536000, immutable";

/// The public face of a state: feeds, promoted files, and the download aliases between them.
#[derive(Debug)]
pub struct Site {
    pub(crate) config: flotilla_workflows::Config,
    pub(crate) feed_signatures: std::sync::Arc<BTreeMap<Digest, flotilla_signing::Signature>>,
    pub(crate) catalogues: BTreeMap<ChannelName, Catalogue>,
    /// The channels that installers know otherwise: by an old name, or with components under their first names.
    for_installers: BTreeMap<ChannelName, Catalogue>,
    feeds: BTreeMap<String, Feed>,
    pub(crate) tuf: std::sync::Arc<flotilla_workflows::Tuf>,
}

/// A promoted file, or a signed document that is kept as a blob.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Artifact {
    /// Under the base URL, not percent-encoded.
    pub path: String,
    pub url: String,
    pub release: Option<ReleaseId>,
    pub sha256: Digest,
    pub size: u64,
    pub content_type: &'static str,
    /// False for a file that only its `url` serves.
    pub is_stored: bool,
    /// Set if this is a second path of the file that is at that one.
    pub copy_of: Option<String>,
    /// What a bucket keeps with its object.
    pub metadata: Vec<(String, String)>,
}

impl Artifact {
    /// Whether a feed's text points to this file.
    pub fn is_named_in(&self, feed: &str) -> bool {
        // The base URL is left out: it is the only part that a feed might have had to escape.
        let path = match self.is_stored {
            true => encoded(&self.path),
            false => self.url.split(['?', '&', '\'']).next().unwrap_or_default().to_owned(),
        };
        let is_disguised = |word| path.contains(word) && feed.contains(&disguised(&path, word));
        self.release.is_some() && (feed.contains(&path) || is_disguised("arm64") || is_disguised("x64"))
    }
}

impl Site {
    pub fn new(state: &State) -> Result<Self> {
        let mut catalogues = BTreeMap::new();
        let mut feeds = BTreeMap::new();
        for channel in &state.config().channels {
            let catalogue = state.catalogue(channel)?;
            for (name, listing) in &catalogue.components {
                let own = feeds_of(state.config(), &catalogue, name, listing);
                feeds.extend(own.into_iter().map(|feed| (feed.path.clone(), feed)));
            }
            catalogues.insert(channel.clone(), catalogue);
        }
        Ok(Self {
            config: state.config().clone(),
            feed_signatures: state.feed_signatures().clone(),
            catalogues,
            for_installers: tuf::renamed_catalogues(state)?,
            feeds,
            tuf: state.tuf().clone(),
        })
    }

    /// Like [`Site::new`], with none of the text that the team wrote for itself.
    pub fn for_clients(state: &State) -> Result<Self> {
        let mut site = Self::new(state)?;
        site.catalogues.values_mut().for_each(Catalogue::hide_reasons);
        Ok(site)
    }

    pub fn base_url(&self) -> &BaseUrl {
        &self.config.base_url
    }

    /// The channel may be named as it once was.
    pub fn catalogue(&self, channel: &str) -> Option<&Catalogue> {
        self.catalogues.get(self.renamed().channels.get(channel).map_or(channel, ChannelName::as_str))
    }

    /// The names that clients may still use, and today's.
    pub fn renamed(&self) -> &Renamed {
        &self.config.renamed
    }

    pub fn rollouts(&self) -> flotilla_workflows::Rollouts {
        flotilla_workflows::Rollouts::of(self.catalogues.values())
    }

    pub fn feeds(&self) -> impl Iterator<Item = &Feed> {
        self.feeds.values()
    }

    pub fn feed(&self, path: &str) -> Option<&Feed> {
        self.feeds.get(path)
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
        let is_as_sent = feed.key.is_none() && self.renamed().components.is_empty();
        let adjusted = (!is_as_sent).then(|| {
            let mut poll = poll.clone();
            poll.client.key = feed.key.or(poll.client.key);
            poll.client.have = self.renamed().keys(poll.client.have);
            poll
        });
        let poll = adjusted.as_ref().unwrap_or(poll);
        let asked = self.catalogues.get(&feed.channel).and_then(|catalogue| {
            let listing = catalogue.components.get(&feed.component)?;
            Some(Asked {
                config: &self.config,
                catalogues: &self.catalogues,
                feed,
                catalogue,
                listing,
                poll,
                served: Default::default(),
            })
        });
        Answer {
            reply: asked
                .as_ref()
                .and_then(feed.render)
                .and_then(|reply| if feed.is_signed { self.signed(feed, poll, reply) } else { Some(reply) }),
            served: asked.map(|asked| asked.served.take()).unwrap_or_default(),
        }
    }

    /// The `Set-Cookie` value that tells this install from others, if the poll is an extension check.
    pub fn install_cookie(&self, feed: &Feed, request: &CacheKey) -> Option<String> {
        chromium::install_cookie(&self.config, feed, request)
    }

    /// The reply of [`Site::answer`] alone.
    pub fn render(&self, feed: &Feed, poll: &Poll) -> Option<Reply> {
        self.answer(feed, poll).reply
    }

    pub(crate) fn artifact(&self, release: &ReleaseId, file: &File) -> Artifact {
        let known = [
            ("crx", "application/x-chrome-extension"),
            ("zip", "application/zip"),
            ("gz", "application/gzip"),
        ];
        let found = known.iter().find(|(extension, _)| file.name.has_extension(extension));
        let component = self.config.components.get(&release.component);
        let metadata = component.into_iter().flat_map(|component| component.metadata_of(release, file));
        Artifact {
            metadata: metadata.filter_map(|(field, value)| Some((field.to_owned(), value?))).collect(),
            path: file.public_path(release),
            url: artifact_url(self.base_url(), release, file),
            is_stored: file.elsewhere().is_none(),
            copy_of: None,
            release: Some(release.clone()),
            sha256: file.sha256,
            size: file.size,
            content_type: found.map_or("application/octet-stream", |(_, content_type)| content_type),
        }
    }

    /// Every stored file ever promoted, by path. A withdrawn one stays, unless it has expired or was taken down.
    pub fn artifacts(&self) -> BTreeMap<String, Artifact> {
        self.artifacts_where(|file| file.elsewhere().is_none())
    }

    /// The promoted file at a standard path, found without listing them all.
    pub fn artifact_at(&self, path: &str) -> Option<Artifact> {
        let mut parts = path.strip_prefix("/artifacts/")?.split('/');
        let name = parts.next()?;
        let version = parts.next()?.parse().ok()?;
        self.catalogues.values().filter_map(|catalogue| catalogue.components.get(name)).find_map(|listing| {
            let release = listing.release(&version).filter(|release| release.is_available())?;
            let offerings = listing.tracks().filter_map(|track| track.offering(&version));
            let pinned = listing
                .pinned_release()
                .filter(|pinned| pinned.id == release.id)
                .into_iter()
                .flat_map(|pinned| &pinned.files);
            let mut files = offerings.flat_map(|offering| release.files_in(offering)).chain(pinned);
            files
                .find(|file| !file.is_unread() && file.public_path(&release.id) == path)
                .map(|file| self.artifact(&release.id, file))
        })
    }

    pub fn artifacts_where(&self, is_wanted: impl Fn(&File) -> bool) -> BTreeMap<String, Artifact> {
        let mut artifacts = BTreeMap::new();
        for listing in self.catalogues.values().flat_map(|catalogue| catalogue.components.values()) {
            let offered = listing.tracks().flat_map(|track| track.offerings()).filter_map(|offering| {
                let release = listing.release(&offering.version).filter(|release| release.is_available())?;
                Some(release.files_in(offering).map(move |file| (release, file)))
            });
            let pinned =
                listing.pinned_release().map(|release| release.files.iter().map(move |file| (release, file)));
            for (release, file) in offered.flatten().chain(pinned.into_iter().flatten()) {
                if !file.is_unread() && is_wanted(file) {
                    artifacts
                        .entry(file.public_path(&release.id))
                        .or_insert_with(|| self.artifact(&release.id, file));
                }
            }
        }
        artifacts
    }
}
