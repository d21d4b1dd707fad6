//! What a request for a feed says about its client.

use flotilla_compat::{CHROMIUM, Platform, ReleaseId, Version};
use flotilla_signing::ExtensionId;
use flotilla_workflows::{Client, Cohort, Problem, Result};

const MAX_HAVE: usize = 100;

/// A parsed [`CacheKey`](crate::CacheKey). The default is a client that says nothing, which is what a static file serves.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Poll {
    pub client: Client,
    /// For routes that do not have the channel in their path.
    pub channel: Option<String>,
    /// Chromium's `x=` values, each id once, with the installed version if there is one. `None` if
    /// the poll is not an extension check.
    pub(crate) extensions: Option<Vec<(ExtensionId, Option<Version>)>>,
    pub(crate) endpoint: Endpoint,
    /// The URL was set by a policy, so no cookie may steer the poll to another channel.
    pub(crate) pinned: bool,
    cookies: String,
}

/// What a poll's query says, if the app's endpoint has the updater's variables in it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Endpoint {
    pub(crate) target: Option<String>,
    pub(crate) current_version: Option<flotilla_compat::Version>,
    pub(crate) bundle_type: Option<String>,
}

/// The numbers at the front of a text like `6.8.0-41-generic`.
pub fn system_version(text: &str) -> Option<Version> {
    let numbers = text.trim().split(|c: char| !c.is_ascii_digit() && c != '.').next()?;
    Vec::from_iter(numbers.split('.').filter(|number| !number.is_empty()).take(3)).join(".").parse().ok()
}

impl Poll {
    /// Whether [`Poll::parse`] has a use for a parameter, other than `x`.
    pub(crate) fn reads(key: &str) -> bool {
        matches!(
            key,
            "platform"
                | "have"
                | "prodversion"
                | "channel"
                | "os"
                | "target"
                | "current_version"
                | "bundle_type"
                | "arch"
                | "pin"
                | "os_version"
        )
    }

    /// Our own parameters must be well formed: guessing at a bad `have` could offer a release that
    /// does not fit.
    pub(crate) fn parse(query: &str, cookies: &str, cohort: Cohort) -> Result<Self> {
        let mut poll = Self { cookies: cookies.to_owned(), ..Self::default() };
        poll.client.cohort = cohort;
        let mut os = None;
        let mut arch = None;
        for (key, value) in form_urlencoded::parse(query.as_bytes()) {
            match &*key {
                "platform" => poll.client.platform = Some(value.parse()?),
                "have" => {
                    for one in value.split(',').map(str::trim).filter(|one| !one.is_empty()) {
                        // A `+` that the client did not escape arrives as a space.
                        let id: ReleaseId = one.replace(' ', "+").parse()?;
                        poll.client.have.insert(id.component, id.version);
                    }
                }
                "prodversion" => poll.client.have.extend(CHROMIUM.parse().ok().zip(value.parse().ok())),
                "channel" => poll.channel = Some(value.to_lowercase()),
                "os" => os = Some(value),
                "target" => poll.endpoint.target = Some(value.into_owned()),
                "current_version" | "localVersion" => {
                    poll.endpoint.current_version = value.replace(' ', "+").parse().ok()
                }
                "bundle_type" => poll.endpoint.bundle_type = Some(value.into_owned()),
                "arch" => arch = Some(value),
                // Other programs send a parameter of this name too, in forms of their own.
                "os_version" => poll.client.os_version = system_version(&value),
                "pin" => poll.pinned = true,
                "x" => poll.add_extension(&value),
                _ => {}
            }
        }
        if poll.client.have.len() > MAX_HAVE {
            return Err(Problem::input(
                "too_large",
                format!("a poll may name at most {MAX_HAVE} things that it has"),
            ));
        }
        if let Some(target) = &poll.endpoint.target {
            let named = format!("{target}-{}", arch.as_deref().unwrap_or_default())
                .parse()
                .or_else(|_| target.parse());
            poll.client.platform = poll.client.platform.or(named.ok());
        }
        if poll.extensions.is_some() {
            let reported =
                os.zip(arch).and_then(|(os, arch)| format!("{os}-{arch}").parse::<Platform>().ok());
            poll.client.platform = poll.client.platform.or(reported);
        }
        Ok(poll)
    }

    pub(crate) fn cookie(&self, name: &str) -> Option<&str> {
        self.cookies.split(';').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
    }

    fn add_extension(&mut self, check: &str) {
        // Neither an id nor a version has a character that needs escaping.
        let field = |name| check.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
        let asked = self.extensions.get_or_insert_default();
        let Some(id) = field("id").and_then(|id| id.parse().ok()) else { return };
        // A first install reports 0.0.0.0.
        let installed = field("v").and_then(|v| v.parse::<Version>().ok()).filter(|v| v.numbers() != [0; 4]);
        if asked.iter().all(|(known, _)| *known != id) {
            asked.push((id, installed));
        }
    }

    /// Whether the answer may differ from the one that everyone gets.
    pub fn is_personal(&self) -> bool {
        self.extensions.is_some() || self.endpoint != Endpoint::default() || self.client != Client::default()
    }
}
