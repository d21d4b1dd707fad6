//! What a request for a feed says about its client.

use std::hash::{Hash, Hasher};

use flotilla_compat::{CHROMIUM, Platform, ReleaseId, Version};
use flotilla_signing::{Digest, ExtensionId};
use flotilla_workflows::{Client, Cohort, InstallKey, Network, Problem, Result, Rollouts};

/// Its value is two halves of 16 hex digits. The first places the install in rollouts, and the
/// whole tells it from others.
pub(crate) const INSTALL_COOKIE: &str = "flotilla-install";
const HALF: usize = 16;

const MAX_QUERY_BYTES: usize = 16 * 1024;
const MAX_HAVE: usize = 100;
const KEYS: [&str; 12] = [
    "x",
    "id",
    "have",
    "os",
    "arch",
    "prodversion",
    "platform",
    "channel",
    "pin",
    "target",
    "current_version",
    "bundle_type",
];

/// A parsed query. The default is a client that says nothing, which is what a static file serves.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Poll {
    pub client: Client,
    /// What the client is counted as. An address is never that: many may share one.
    pub install: Option<InstallKey>,
    /// The value of the install cookie to set or renew.
    pub(crate) install_cookie: Option<String>,
    /// For routes that do not have the channel in their path.
    pub channel: Option<String>,
    /// Chromium's `x=` values, each id once, with the installed version if there is one. `None` if
    /// the poll is not an extension check.
    pub(crate) extensions: Option<Vec<(ExtensionId, Option<Version>)>>,
    pub(crate) endpoint: crate::tauri::Endpoint,
    /// The URL was set by a policy, so no cookie may steer the poll to another channel.
    pub(crate) pinned: bool,
    /// The cookies that hold an extension on a channel, kept only for extension checks.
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
        // Most of what Chromium sends is not ours, and decoding it would take longer than answering.
        let is_read =
            |pair: &&str| pair.split('=').next().is_some_and(|key| KEYS.contains(&key) || key.contains('%'));
        for (key, value) in
            query.split('&').filter(is_read).filter_map(|pair| form_urlencoded::parse(pair.as_bytes()).next())
        {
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
                "id" => poll.install = InstallKey::of(&value),
                "channel" => poll.channel = Some(value.to_lowercase()),
                "os" => os = Some(value),
                "target" => poll.endpoint.target = Some(value.into_owned()),
                "current_version" => poll.endpoint.current_version = value.replace(' ', "+").parse().ok(),
                "bundle_type" => poll.endpoint.bundle_type = Some(value.into_owned()),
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
            let ours = cookies
                .split(';')
                .map(str::trim)
                .filter(|pair| pair.starts_with("flotilla-") && !pair.starts_with(INSTALL_COOKIE));
            poll.cookies = Vec::from_iter(ours).join(";");
        }
        let is_ours =
            |value: &&str| value.len() == 2 * HALF && value.bytes().all(|byte| byte.is_ascii_hexdigit());
        poll.install_cookie = cookie(cookies, INSTALL_COOKIE)
            .filter(is_ours)
            .filter(|_| poll.install.is_none() && poll.extensions.is_some())
            .map(str::to_owned);
        let placing =
            poll.install_cookie.as_ref().map_or(poll.install, |value| InstallKey::of(&value[..HALF]));
        poll.client.cohort = placing.map_or(Cohort::Unknown, Cohort::Key);
        poll.install = poll.install.or_else(|| InstallKey::of(poll.install_cookie.as_ref()?));
        Ok(poll)
    }

    /// Takes an id that came in a header, unless the query had one.
    pub fn identify(&mut self, id: &str) {
        if let Some(key) = InstallKey::of(id).filter(|_| self.install.is_none()) {
            (self.install, self.client.cohort) = (Some(key), Cohort::Key(key));
        }
    }

    /// Places a client that sent no id by its address, if one is given, and makes a cookie for a
    /// browser that has none. A new cookie counts only once it has come back.
    pub fn place(&mut self, address: Option<Network>, random: impl FnOnce() -> Option<[u64; 2]>) {
        if self.install.is_some() {
            return;
        }
        // The cookie carries on the address's place, so that no browser gets two draws.
        let placing = address.map(|address| Digest::of(address.to_string()).leading_u64());
        if let Some(key) = placing.and_then(|placing| InstallKey::of(&format!("{placing:016x}"))) {
            self.client.cohort = Cohort::Key(key);
        }
        let fresh = self.extensions.as_ref().and_then(|_| random());
        self.install_cookie =
            fresh.map(|[first, second]| format!("{:016x}{second:016x}", placing.unwrap_or(first)));
    }

    pub fn is_extension_check(&self) -> bool {
        self.extensions.is_some()
    }

    pub(crate) fn cookie(&self, name: &str) -> Option<&str> {
        cookie(&self.cookies, name)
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
        self.extensions.is_some() || self.endpoint.target.is_some() || self.client != Client::default()
    }
}

fn cookie<'a>(header: &'a str, name: &str) -> Option<&'a str> {
    header
        .split(';')
        .filter_map(|pair| pair.trim().split_once('='))
        .find(|(key, _)| *key == name)
        .map(|(_, value)| value)
}

/// All of a poll that its answer depends on. Under one state, polls that are alike get the same bytes.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Likeness(Vec<u8>);

/// `Hash` writes different bytes for different values, so keeping them all gives a compact, exact key.
struct Transcript(Vec<u8>);

impl Hasher for Transcript {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        Digest::of(&self.0).leading_u64()
    }
}

impl Likeness {
    /// `None` for a poll that must be answered by itself.
    pub fn of(poll: &Poll, rollouts: &Rollouts) -> Option<Self> {
        // Every field is named, so that a new one cannot be forgotten here.
        let Poll { client, install: _, install_cookie: _, channel, extensions, endpoint, pinned, cookies } =
            poll;
        let mut transcript = Transcript(Vec::with_capacity(384));
        client.hash_alike(rollouts, &mut transcript)?;
        (channel, extensions, endpoint, pinned, cookies).hash(&mut transcript);
        Some(Self(transcript.0))
    }

    /// How much memory it holds.
    pub fn bytes(&self) -> usize {
        self.0.capacity()
    }
}
