//! What a request for a feed says about its client.

use flotilla_compat::{CHROMIUM, Platform, ReleaseId, Version};
use flotilla_signing::ExtensionId;
use flotilla_workflows::{Client, Problem, Result};

const MAX_QUERY_BYTES: usize = 16 * 1024;
const MAX_HAVE: usize = 100;

/// A parsed query. The default is a client that says nothing, which is what a static file serves.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Poll {
    pub client: Client,
    /// For routes that do not have the channel in their path.
    pub channel: Option<String>,
    /// Chromium's `x=` values, each id once, with the installed version if there is one. `None` if
    /// the poll is not an extension check.
    pub(crate) extensions: Option<Vec<(ExtensionId, Option<Version>)>>,
    /// The URL was set by a policy, so no cookie may steer the poll to another channel.
    pub(crate) pinned: bool,
    /// The `Cookie` header, kept only for extension checks.
    pub(crate) cookies: String,
}

impl Poll {
    /// Reads a query string and a `Cookie` header.
    ///
    /// Our own parameters must be well formed: guessing at a bad `have` could offer a release that
    /// does not fit. Whatever else stock updaters add is ignored.
    pub fn parse(query: &str, cookies: &str) -> Result<Self> {
        if query.len() > MAX_QUERY_BYTES {
            return Err(Problem::input(
                "too_large",
                format!("the query is longer than {MAX_QUERY_BYTES} bytes"),
            ));
        }
        let mut poll = Self::default();
        let (mut os, mut arch) = (None, None);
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
                "arch" => arch = Some(value),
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
        if poll.extensions.is_some() {
            let reported =
                os.zip(arch).and_then(|(os, arch)| format!("{os}-{arch}").parse::<Platform>().ok());
            poll.client.platform = poll.client.platform.or(reported);
            poll.cookies = cookies.to_owned();
        }
        Ok(poll)
    }

    fn add_extension(&mut self, check: &str) {
        let field = |name| {
            form_urlencoded::parse(check.as_bytes()).find(|(key, _)| key == name).map(|(_, value)| value)
        };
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
        self.extensions.is_some() || self.client != Client::default()
    }
}
