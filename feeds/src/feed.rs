//! The seam between protocols and everything that serves, publishes or compares feeds.

use std::cell::RefCell;

use flotilla_compat::{Name, Platform, Version};
use flotilla_workflows::fleet::Served;
use flotilla_workflows::{Abilities, Catalogue, Client, Kind, Listing, Offered, offered};

use crate::{Poll, Site, app, bundle, chromium, cli};

/// How one kind of component reaches its clients.
pub(crate) struct Protocol {
    pub(crate) abilities: fn(Platform) -> Abilities,
    /// The feeds of one component on one channel. Components may share a path.
    pub(crate) feeds: fn(&Catalogue, &Name, &Listing) -> Vec<Feed>,
}

/// The feeds of one component. A stock updater trusts one key, so each later key has a set of its
/// own, under `key-2/` and so on, and the first set stays for the clients that have yet to cross.
pub(crate) fn feeds_of(catalogue: &Catalogue, name: &Name, listing: &Listing) -> Vec<Feed> {
    let feeds = (protocol(listing.kind).feeds)(catalogue, name, listing);
    if listing.earlier_keys.is_empty() {
        return feeds;
    }
    let keyed = |key: usize, feed: &Feed| {
        let (folder, file) = feed.path.rsplit_once('/').unwrap_or_default();
        let path = if key == 0 { feed.path.clone() } else { format!("{folder}/key-{}/{file}", key + 1) };
        Feed { path, key: Some(key), ..feed.clone() }
    };
    (0..=listing.earlier_keys.len()).flat_map(|key| feeds.iter().map(move |feed| keyed(key, feed))).collect()
}

fn protocol(kind: Kind) -> Protocol {
    match kind {
        Kind::App => app::PROTOCOL,
        Kind::Crx => chromium::PROTOCOL,
        Kind::Bundle => bundle::PROTOCOL,
        Kind::Cli => cli::PROTOCOL,
    }
}

/// What the clients of a kind of component can report and obey on a platform.
pub fn abilities(kind: Kind, platform: Platform) -> Abilities {
    (protocol(kind).abilities)(platform)
}

/// One mutable document of a channel.
#[derive(Debug, Clone)]
pub struct Feed {
    /// Under the base URL, with a leading slash.
    pub path: String,
    pub content_type: &'static str,
    pub channel: flotilla_compat::ChannelName,
    pub component: Name,
    /// Which of the component's keys its clients trust, from 0, if there have been several.
    pub key: Option<usize>,
    pub(crate) platform: Option<Platform>,
    pub(crate) render: fn(&Asked) -> Option<Reply>,
}

/// A poll of one feed, with all that a protocol needs to answer it.
pub(crate) struct Asked<'a> {
    pub(crate) site: &'a Site,
    pub(crate) feed: &'a Feed,
    pub(crate) catalogue: &'a Catalogue,
    pub(crate) listing: &'a Listing,
    pub(crate) poll: &'a Poll,
    /// Each question that was put to `offer`, for counting and explaining.
    pub(crate) served: RefCell<Vec<Served>>,
}

/// The answer to one poll, and the decisions behind it.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Answer {
    /// `None` means 404: the protocol has no way to say that nothing is offered.
    pub reply: Option<Reply>,
    pub served: Vec<Served>,
}

/// What is sent back.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reply {
    pub body: String,
    /// `Set-Cookie` values.
    pub cookies: Vec<String>,
}

impl From<String> for Reply {
    fn from(body: String) -> Self {
        Self { body, cookies: Vec::new() }
    }
}

pub(crate) const XML: &str = "application/xml; charset=utf-8";
pub(crate) const JSON: &str = "application/json";
pub(crate) const TEXT: &str = "text/plain; charset=utf-8";

impl Feed {
    /// A feed at `/feeds/{channel}/{tail}`.
    pub(crate) fn new(
        catalogue: &Catalogue,
        component: &Name,
        tail: &str,
        content_type: &'static str,
        render: fn(&Asked) -> Option<Reply>,
    ) -> Self {
        let (channel, component) = (catalogue.channel.clone(), component.clone());
        Self {
            path: format!("/feeds/{channel}/{tail}"),
            content_type,
            channel,
            component,
            platform: None,
            key: None,
            render,
        }
    }
}

impl<'a> Asked<'a> {
    /// What `client` may take of the feed's own component.
    pub(crate) fn offered<'c>(&self, client: &'c Client) -> impl Iterator<Item = Offered<'a>> + use<'a, 'c> {
        let name = &self.feed.component;
        self.offered_of(self.catalogue, name, client, self.poll.client.have.get(name))
    }

    /// The only way for a protocol to learn what to offer.
    pub(crate) fn offered_of<'c>(
        &self,
        catalogue: &'a Catalogue,
        name: &'a Name,
        client: &'c Client,
        installed: Option<&Version>,
    ) -> impl Iterator<Item = Offered<'a>> + use<'a, 'c> {
        let mut all = offered(catalogue, name, client).peekable();
        self.served.borrow_mut().push(Served {
            channel: catalogue.channel.clone(),
            component: name.clone(),
            client: client.clone(),
            installed: installed.cloned(),
            offer: all.peek().map(|first| first.release.id.version.clone()),
        });
        all
    }

    /// A file's signature, by the key that this feed's clients trust.
    pub(crate) fn signature(&self, file: &flotilla_workflows::File) -> Option<flotilla_signing::Signature> {
        file.signature_by(self.feed.key.unwrap_or(0))
    }

    /// The platforms that a feed shared by all of them should show to this poll.
    pub(crate) fn platforms(&self) -> impl Iterator<Item = Platform> + use<'a> {
        self.platforms_of(self.listing)
    }

    pub(crate) fn platforms_of(&self, listing: &'a Listing) -> impl Iterator<Item = Platform> + use<'a> {
        let asked = self.poll.client.platform;
        listing.platforms.iter().copied().filter(move |platform| asked.is_none_or(|asked| asked == *platform))
    }
}

pub(crate) fn json(value: &serde_json::Value) -> Reply {
    format!("{value:#}\n").into()
}
