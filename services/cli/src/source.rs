//! Somebody's feed or file, from a path or a URL.

use std::fs::File;
use std::io::Read;
use std::time::Duration;

use flotilla_net::{certificate_hint, no_client, reason};
use flotilla_workflows::{Code, PlainHttp, Problem, Result, Transit};

const MAX_FEED_BYTES: u64 = 8 << 20;
pub(crate) const USER_AGENT: &str = concat!("flotilla/", env!("CARGO_PKG_VERSION"));

#[derive(clap::Args)]
pub(crate) struct Source {
    /// An appcast, an update manifest, or a feed of a CLI, Electron, Tauri or Velopack
    #[arg(value_name = "FILE_OR_URL")]
    feed: String,
    /// For a file, the address that clients read it at, which its relative URLs start from
    #[arg(long, value_name = "URL")]
    feed_url: Option<reqwest::Url>,
}

fn has_login(url: &reqwest::Url) -> bool {
    !url.username().is_empty() || url.password().is_some()
}

/// Follows redirects. The time limit is on silence, not on the whole download.
fn get(url: &str) -> Result<reqwest::blocking::Response> {
    let client = reqwest::blocking::Client::builder().timeout(Duration::from_secs(60)).user_agent(USER_AGENT);
    let is_private = url.parse().is_ok_and(|url| has_login(&url) && Transit::to(&url) == Transit::Loopback);
    let client = if is_private { client.no_proxy() } else { client };
    let response = client.build().map_err(no_client)?.get(url).send();
    response.and_then(reqwest::blocking::Response::error_for_status).map_err(|error| {
        let hint = certificate_hint(&error);
        Problem { hint, ..Problem::environment("unreachable", format!("cannot fetch it: {}", reason(error))) }
    })
}

pub(crate) fn download(url: &str) -> Result<Box<dyn Read>> {
    Ok(Box::new(get(url)?))
}

fn unreadable(cause: std::io::Error) -> Problem {
    Problem::input("unreadable_file", format!("cannot read it: {cause}"))
}

pub(crate) fn read_feed(stream: impl Read) -> Result<String> {
    let mut bytes = Vec::new();
    stream.take(MAX_FEED_BYTES + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    if bytes.len() as u64 > MAX_FEED_BYTES {
        return Err(Problem::input(
            Code::TooLarge,
            format!("a feed may be at most {} MiB", MAX_FEED_BYTES >> 20),
        ));
    }
    flotilla_feeds::decode_feed(&bytes)
}

impl Source {
    /// Its text, and its address or path.
    pub(crate) fn read(&self, plain_http: PlainHttp) -> Result<(String, String)> {
        let url = self.feed.parse().ok().filter(flotilla_workflows::is_web);
        let read = || {
            let (stream, place): (Box<dyn Read>, _) = match &url {
                Some(url) if has_login(url) && !plain_http.allows(Transit::to(url)) => {
                    return Err(Problem::input("plain_http", "its login would cross the network in clear")
                        .hint("use an https address; or to accept that, add --send-token-in-clear"));
                }
                Some(url) => get(url.as_str())
                    .map(|response| (response.url().clone(), response))
                    .map(|(url, response)| (Box::new(response) as _, plain(url)))?,
                None => (
                    Box::new(File::open(&self.feed).map_err(unreadable)?),
                    format!("/{}", self.feed.replace('\\', "/")),
                ),
            };
            Ok((read_feed(stream)?, self.feed_url.clone().map_or(place, plain)))
        };
        read().map_err(|problem| problem.about(url.clone().map_or(self.feed.clone(), plain)))
    }
}

/// Without a login or a query, which may be secrets.
pub(crate) fn plain(mut url: reqwest::Url) -> String {
    url.set_query(None);
    let _ = (url.set_username(""), url.set_password(None));
    url.into()
}
