//! A feed and its reply, as everything that serves, publishes or compares feeds sees them.

use flotilla_compat::{ChannelName, Name, Platform, Version};
use flotilla_workflows::fleet::Served;
use flotilla_workflows::{Catalogue, File, Listing, Offered, Release};

use super::asked::Asked;

/// One mutable document of a channel.
#[derive(Debug, Clone)]
pub struct Feed {
    /// Under the base URL, with a leading slash.
    pub path: String,
    pub content_type: &'static str,
    pub channel: ChannelName,
    pub component: Name,
    /// Which of the component's keys its clients trust, from 0, if there have been several.
    pub key: Option<usize>,
    pub(crate) platform: Option<Platform>,
    pub(crate) window: Window,
    /// It is served only at a component's own paths.
    pub(crate) is_optional: bool,
    pub(crate) is_signed: bool,
    pub(crate) holds: Holds,
    /// The files that its clients look for in the feed's own folder.
    pub(crate) beside: for<'a> fn(&Feed, &'a Listing) -> Vec<(&'a Release, &'a File)>,
    pub(crate) render: fn(&Asked) -> Option<Reply>,
}

/// What a feed is for, which tells how another host's is imported and compared.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Holds {
    /// What an updater may take.
    Offers,
    /// What a browser's builds embed.
    Pins,
    /// The files and facts of one release, for its publisher's tools.
    Record,
    Extensions,
    Version,
    Checksums,
    Script,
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
    pub(crate) fn shows(&self, version: &Version) -> bool {
        match self {
            Self::All => true,
            Self::UpTo(highest) => version <= highest,
            Self::Only(only) => version == only,
            Self::Nothing => false,
        }
    }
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
    /// `Set-Cookie` values, but for the one that names an install.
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

    pub(crate) fn holding(self, holds: Holds) -> Self {
        Self { holds, ..self }
    }

    /// A feed at `/feeds/{channel}/{tail}`.
    pub(crate) fn new(
        catalogue: &Catalogue,
        component: &Name,
        tail: &str,
        content_type: &'static str,
        render: fn(&Asked) -> Option<Reply>,
    ) -> Self {
        let channel = catalogue.channel.clone();
        let component = component.clone();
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
            holds: Holds::Offers,
            beside: |_, _| Vec::new(),
            render,
        }
    }
}

/// When clients were first offered it, here or in the feed that it was imported from.
pub(crate) fn published(offered: Offered) -> jiff::Timestamp {
    offered.payload.outside.as_ref().and_then(|outside| outside.date).unwrap_or(offered.offering.at)
}

pub(crate) fn published_rfc3339(offered: Offered) -> String {
    published(offered).strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}

/// Adds a field that no stock client acts on, and that an app can read.
pub(crate) fn with_urgency(mut document: serde_json::Value, release: &Release) -> serde_json::Value {
    if release.is_critical() {
        document["critical"] = true.into();
    }
    document
}

pub(crate) fn json(value: &serde_json::Value) -> Reply {
    format!("{value:#}\n").into()
}
