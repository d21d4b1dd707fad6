//! The seam between protocols and everything that serves, publishes or compares feeds.

use std::cell::RefCell;

use flotilla_compat::{Name, Os, Platform, Version};
use flotilla_workflows::fleet::Served;
use flotilla_workflows::{
    Abilities, Catalogue, Client, Config, Kind, Listing, Offered, PlacedBy, Sharing, offered,
};

use crate::{Poll, Site, app, bundle, chromium, cli};

/// How one kind of component reaches its clients.
pub(crate) struct Protocol {
    pub(crate) abilities: fn(Platform) -> Abilities,
    /// The feeds of one component on one channel. Components may share a path.
    pub(crate) feeds: fn(&Catalogue, &Name, &Listing) -> Vec<Feed>,
}

/// The feeds of one component, at their standard paths and at its own.
pub(crate) fn feeds_of(config: &Config, catalogue: &Catalogue, name: &Name, listing: &Listing) -> Vec<Feed> {
    let mut feeds = standard_feeds(catalogue, name, listing);
    let is_signed = config.components.get(name).is_some_and(|component| component.signed_feed);
    for feed in &mut feeds {
        feed.is_signed = is_signed && feed.platform.is_some_and(|platform| platform.os() == Os::Macos);
    }
    let own = crate::own_paths::feeds(config, listing, &feeds);
    feeds.retain(|feed| !feed.is_optional);
    feeds.extend(own);
    feeds
}

/// A stock updater trusts one key, so each later key has a set of its
/// own, under `key-2/` and so on, and the first set stays for the clients that have yet to cross.
pub(crate) fn standard_feeds(catalogue: &Catalogue, name: &Name, listing: &Listing) -> Vec<Feed> {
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
        Kind::Electron => crate::electron::PROTOCOL,
        Kind::Tauri => crate::tauri::PROTOCOL,
        // A resource has no feed.
        _ => Protocol {
            abilities: |_| Abilities { client: "a build", ..NO_UPDATER },
            feeds: |_, _, _| Vec::new(),
        },
    }
}

/// What protocols start from.
pub(crate) const NO_UPDATER: Abilities = Abilities {
    client: "a person downloading it",
    comparator: None,
    reports_version: false,
    reports: &[],
    sharing: Sharing::Apart,
    placed_by: PlacedBy::Never,
    can_be_repacked: false,
};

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
    pub(crate) window: Window,
    /// It is served only at a component's own paths.
    pub(crate) is_optional: bool,
    pub(crate) is_signed: bool,
    pub(crate) render: fn(&Asked) -> Option<Reply>,
}

/// Which of the releases that a client may take a feed shows.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Window {
    All,
    UpTo(Version),
    Only(Version),
    Nothing,
}

impl Window {
    fn shows(&self, version: &Version) -> bool {
        match self {
            Self::All => true,
            Self::UpTo(highest) => version <= highest,
            Self::Only(only) => version == only,
            Self::Nothing => false,
        }
    }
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
pub struct Answer {
    /// `None` means 404: the protocol has no way to say that nothing is offered.
    pub reply: Option<Reply>,
    pub served: Vec<Served>,
}

/// What is sent back.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Reply {
    /// Empty for 204, which a static site cannot say.
    pub body: String,
    /// `Set-Cookie` values, but for [`Site::install_cookie`].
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
    pub fn is_for_one_version(&self) -> bool {
        self.window != Window::All
    }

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
            window: Window::All,
            is_optional: false,
            is_signed: false,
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
        let window = &self.feed.window;
        let mut all = offered(catalogue, name, client)
            .filter(move |one| window.shows(&one.release.id.version))
            .peekable();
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

    pub(crate) fn url(&self, offered: Offered, file: &flotilla_workflows::File) -> String {
        crate::artifact_url(&self.catalogue.base_url, &offered.release.id, file)
    }

    /// What each platform is offered.
    pub(crate) fn current(&self, platforms: impl Iterator<Item = Platform>) -> Vec<(Platform, Offered<'a>)> {
        platforms
            .filter_map(|platform| Some((platform, self.offered(&self.poll.client.on(platform)).next()?)))
            .collect()
    }

    /// For a document with room for one version: the newest, with the platforms that are offered it.
    pub(crate) fn newest(
        &self,
        platforms: impl Iterator<Item = Platform>,
    ) -> Option<(Offered<'a>, Vec<(Platform, Offered<'a>)>)> {
        let mut current = self.current(platforms);
        let newest =
            current.iter().map(|(_, offered)| *offered).max_by_key(|offered| &offered.release.id.version)?;
        current.retain(|(_, offered)| offered.release.id == newest.release.id);
        Some((newest, current))
    }

    /// Like [`Asked::newest`], but the newest that every one of them may take. A platform that
    /// the channel does not ship for holds nobody back.
    pub(crate) fn common(
        &self,
        platforms: impl Iterator<Item = Platform>,
    ) -> Option<(Offered<'a>, Vec<(Platform, Offered<'a>)>)> {
        let (name, on) = (&self.feed.component, |platform| self.poll.client.on(platform));
        let platforms = Vec::from_iter(platforms);
        let used =
            Vec::from_iter(platforms.iter().filter(|one| self.listing.ships_for(**one)).map(|one| on(*one)));
        let versions = |client| offered(self.catalogue, name, client).map(|one| &one.release.id.version);
        let is_common = |version: &&Version| {
            self.feed.window.shows(version)
                && used.iter().all(|client| versions(client).any(|own| own == *version))
        };
        let common = used.first().and_then(|first| versions(first).find(is_common));
        let current = Vec::from_iter(platforms.into_iter().filter_map(|platform| {
            let found = self.offered(&on(platform)).find(|one| Some(&one.release.id.version) == common);
            self.served.borrow_mut().last_mut()?.offer = found.map(|one| one.release.id.version.clone());
            Some((platform, found?))
        }));
        Some((current.first()?.1, current))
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

/// When clients were first offered it, here or in the feed that it was imported from.
pub(crate) fn published(offered: Offered) -> jiff::Timestamp {
    offered.payload.outside.as_ref().and_then(|outside| outside.date).unwrap_or(offered.offering.at)
}

pub(crate) fn published_rfc3339(offered: Offered) -> String {
    published(offered).strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}

pub(crate) fn json(value: &serde_json::Value) -> Reply {
    format!("{value:#}\n").into()
}
