//! A request, cut down to who sent it and what an answer can depend on.
//!
//! Every poll goes through this, and only one of a new kind goes on to be parsed.

use std::borrow::Cow;

use flotilla_compat::ReleaseId;
use flotilla_signing::Digest;
use flotilla_workflows::fleet::Link;
use flotilla_workflows::{Cohort, InstallKey, Network, Problem, Result, Rollouts};

use super::poll::Poll;

/// Its value is two halves of 16 hex digits. The first places the install in rollouts, and the
/// whole tells it from others.
pub(crate) const INSTALL_COOKIE: &str = "flotilla-install";
const HALF: usize = 16;
const MAX_QUERY_BYTES: usize = 16 * 1024;

/// Polls with equal keys get the same answer, so a server need work it out only once.
#[derive(Debug, Clone, Default)]
pub struct CacheKey {
    /// The pairs that [`Poll`] reads, still encoded.
    query: String,
    /// The cookies that hold an extension on a channel.
    cookies: String,
    is_extension_check: bool,
    install: Option<InstallKey>,
    /// The install cookie, and the id that came beside it or in an extension's update URL data.
    cookie: Option<InstallKey>,
    id: Option<InstallKey>,
    cohort: Cohort,
    /// The value of the install cookie to set or renew.
    pub(crate) install_cookie: Option<String>,
}

fn decoded(pair: &str) -> (Cow<'_, str>, Cow<'_, str>) {
    form_urlencoded::parse(pair.as_bytes()).next().unwrap_or_default()
}

/// `str::split`, searching with vector instructions.
fn pieces(text: &str, joint: u8) -> impl Iterator<Item = &str> {
    let mut start = 0;
    memchr::memchr_iter(joint, text.as_bytes())
        .chain([text.len()])
        .map(move |end| &text[std::mem::replace(&mut start, end + 1)..end])
}

/// Whether a field of an `x=` value could be `id` or `v`, once it is decoded.
fn may_be_read(field: &str) -> bool {
    matches!(field.as_bytes(), [b'v' | b'%', ..] | [b'i', b'd' | b'%', ..])
}

impl CacheKey {
    /// Reads a query string and the `Cookie` headers. Whatever stock updaters add is left out.
    pub fn read<'a>(query: &str, cookies: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        if query.len() > MAX_QUERY_BYTES {
            return Err(Problem::input(
                "too_large",
                format!("the query is longer than {MAX_QUERY_BYTES} bytes"),
            ));
        }
        let mut cache_key = Self { query: String::with_capacity(query.len()), ..Self::default() };
        // Velopack's `id` names the app, so only its staging id tells its installs apart.
        let mut velopack_id = None;
        for pair in pieces(query, b'&') {
            let (key, value) =
                pair.split_at(pair.bytes().position(|byte| byte == b'=').unwrap_or(pair.len()));
            let value = value.get(1..).unwrap_or_default();
            let key = if key.bytes().any(|byte| byte == b'%') { decoded(key).0 } else { key.into() };
            match &*key {
                "id" if memchr::memchr2(b'%', b'+', value.as_bytes()).is_some() => {
                    cache_key.install = InstallKey::of(&decoded(pair).1)
                }
                "id" => cache_key.install = InstallKey::of(value),
                "x" => cache_key.add_check(value),
                "stagingId" => velopack_id = Some(InstallKey::of(value)),
                "localVersion" => {
                    velopack_id.get_or_insert(None);
                    cache_key.query.extend([pair, "&"]);
                }
                key if Poll::reads(key) => cache_key.query.extend([pair, "&"]),
                _ => {}
            }
        }
        cache_key.install = velopack_id.unwrap_or(cache_key.install);
        cache_key.cohort = cache_key.install.map_or(Cohort::Unknown, Cohort::Key);
        cache_key.id = cache_key.install.or(cache_key.id);
        if cache_key.is_extension_check {
            cookies
                .into_iter()
                .flat_map(|line| pieces(line, b';'))
                .for_each(|pair| cache_key.add_cookie(pair.trim()));
        }
        Ok(cache_key)
    }

    /// A check also counts the days since the last one, which would make most checks unlike.
    fn add_check(&mut self, value: &str) {
        self.is_extension_check = true;
        self.query.push_str("x=");
        // Its fields are joined by `%26`.
        let escapes = memchr::memchr_iter(b'%', value.as_bytes());
        let ends = escapes.filter(|at| value.as_bytes()[*at..].starts_with(b"%26")).map(|at| at + 3);
        let mut start = 0;
        let mut data = None;
        for end in ends.chain([value.len()]) {
            let field = &value[std::mem::replace(&mut start, end)..end];
            if may_be_read(field) {
                self.query.push_str(field);
            } else if field.starts_with("ap") {
                data = Some(field);
            }
        }
        self.query.push('&');
        data.into_iter().for_each(|field| self.add_update_url_data(field));
    }

    /// Reads what an extension gave to `setUpdateUrlData`, like `have=server@1.5.0,cli@2.0.0&id=7f3a9c`.
    /// It may use that for purposes of its own, so whatever else is there is passed over.
    fn add_update_url_data(&mut self, field: &str) {
        let once = percent_encoding::percent_decode_str(field).decode_utf8_lossy();
        let (name, data) = decoded(&once);
        for pair in data.split('&').filter(|_| name == "ap") {
            match pair.split_once('=').unwrap_or(("have", pair)) {
                ("id", id) => self.id = InstallKey::of(id),
                ("have", list) => {
                    let named = list.split(',').filter_map(|one| one.trim().parse::<ReleaseId>().ok());
                    for id in named.map(|id| id.to_string()) {
                        self.query.extend(
                            ["have="]
                                .into_iter()
                                .chain(form_urlencoded::byte_serialize(id.as_bytes()))
                                .chain(["&"]),
                        );
                    }
                }
                _ => {}
            }
        }
    }

    fn add_cookie(&mut self, pair: &str) {
        let is_ours = |value: &str| {
            value.len() == 2 * HALF
                && value.bytes().fold(true, |so_far, byte| so_far & byte.is_ascii_hexdigit())
        };
        match pair.strip_prefix(INSTALL_COOKIE).and_then(|rest| rest.strip_prefix('=')) {
            Some(value) if self.cookie.is_none() && is_ours(value) => {
                self.cookie = InstallKey::of(value);
                if self.install.is_none() {
                    self.cohort = InstallKey::of(&value[..HALF]).map_or(Cohort::Unknown, Cohort::Key);
                    self.install = self.cookie;
                    self.install_cookie = Some(value.to_owned());
                }
            }
            None if pair.starts_with("flotilla-") => self.cookies.extend([pair, ";"]),
            _ => {}
        }
    }

    /// Takes an id that came in a header, unless the query had one.
    pub fn identify(&mut self, id: &str) {
        if let Some(key) = InstallKey::of(id).filter(|_| self.install.is_none()) {
            self.install = Some(key);
            self.cohort = Cohort::Key(key);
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
            self.cohort = Cohort::Key(key);
        }
        let fresh = self.is_extension_check.then(random).flatten();
        self.install_cookie =
            fresh.map(|[first, second]| format!("{:016x}{second:016x}", placing.unwrap_or(first)));
    }

    pub fn is_extension_check(&self) -> bool {
        self.is_extension_check
    }

    /// What the client is counted as. An address is never that: many may share one.
    pub fn install(&self) -> Option<InstallKey> {
        self.install
    }

    /// Set if the poll shows that a cookie and an id are one machine's.
    pub fn link(&self) -> Option<Link> {
        Some(Link { cookie: self.cookie?, id: self.id? })
    }

    pub fn cohort(&self) -> Cohort {
        self.cohort
    }

    /// The channels that its query or its cookies name.
    pub fn named_channels(&self) -> impl Iterator<Item = String> {
        let in_query = form_urlencoded::parse(self.query.as_bytes()).filter(|(key, _)| key == "channel");
        let in_cookies = self.cookies.split(';').filter_map(|pair| Some(pair.split_once('=')?.1.to_owned()));
        in_query.map(|(_, channel)| channel.to_lowercase()).chain(in_cookies)
    }

    /// Fails if one of our own parameters is malformed.
    pub fn poll(&self) -> Result<Poll> {
        Poll::parse(&self.query, &self.cookies, self.cohort)
    }

    /// All that [`CacheKey::poll`] is made from, with the install's key reduced to the rollouts that it
    /// is inside. Under one state, polls with equal bytes get the same answer.
    pub fn to_bytes(&self, rollouts: &Rollouts) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.query.len() + self.cookies.len() + 32);
        // No text holds this byte.
        for text in [&self.query, &self.cookies] {
            bytes.extend_from_slice(text.as_bytes());
            bytes.push(0xff);
        }
        bytes.extend(self.places_in(rollouts));
        bytes
    }

    /// Whether its install is inside each rollout, and then an end mark. Nothing for a client with no key.
    pub fn places_in(&self, rollouts: &Rollouts) -> impl Iterator<Item = u8> {
        let key = if let Cohort::Key(key) = self.cohort { Some(key) } else { None };
        key.into_iter().flat_map(|key| rollouts.inside(key).map(u8::from).chain([2]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_left_out_of_a_query_never_changes_how_it_is_read() {
        let id = "a".repeat(32);
        let pieces = [
            "&",
            "&x=",
            "&x=",
            "&%78=",
            "&x",
            "%26",
            "%26",
            "%26",
            "%",
            "%2",
            "+",
            "=",
            "%3D",
            "%3d",
            "id%3D",
            "id=",
            "%69d%3D",
            "i%64%3d",
            &id,
            "v%3D",
            "%76=",
            "1.2",
            "uc",
            "ping%3Dr",
            "&have=a@1",
            "&h%61ve=b@2",
            "&pin",
            "&os=mac&arch=arm64",
            "&prodversion=",
            "&channel=",
            "&target=linux",
            "&lang=",
        ];
        let check = format!("x=id%3D{id}%26");
        let mut versions = 0;
        for seed in 0..20_000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let rest = (0..random.usize(..8)).map(|_| pieces[random.usize(..pieces.len())]);
            let query = String::from_iter([check.as_str()].into_iter().filter(|_| seed % 2 == 0).chain(rest));
            let cache_key = CacheKey::read(&query, []).unwrap();
            let whole = Poll::parse(&query, "", cache_key.cohort);
            assert_eq!(cache_key.poll(), whole, "{query}");
            versions +=
                whole.iter().flat_map(|poll| poll.extensions.iter().flatten()).flat_map(|(_, v)| v).count();
        }
        assert!(versions > 3, "only {versions} checks named a version");
    }
}
