//! Asking one host for the product's paths, as its clients would if DNS pointed there.

use std::io::Read;
use std::time::Duration;

use flotilla_net::{no_client, reason};
use flotilla_workflows::{BaseUrl, Problem, Result, Transit};
use reqwest::blocking::{Client, Response};
use reqwest::{StatusCode, Url, header, redirect};

use crate::source::{USER_AGENT, plain, read_feed};

const MOST_REDIRECTS: usize = 10;

#[derive(clap::Args)]
pub(crate) struct Asking {
    /// Leave out this own path [repeatable]
    #[arg(long = "skip", value_name = "PATH")]
    skipped: Vec<String>,
    /// How long a host may take over a feed, or fall silent in a download
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = clap::value_parser!(u16).range(1..))]
    timeout: u16,
}

impl Asking {
    pub(crate) fn skips(&self, path: &str) -> bool {
        let path = path.trim_start_matches('/');
        self.skipped.iter().map(|skipped| skipped.trim_start_matches('/')).any(|skipped| {
            match skipped.split_once("{version}") {
                Some((start, end)) => path.starts_with(start) && path.ends_with(end),
                None => skipped == path,
            }
        })
    }
}

pub(crate) struct Host<'a> {
    pub(crate) url: &'a BaseUrl,
    /// Addresses under this one are asked of this host instead.
    base: &'a BaseUrl,
    client: Client,
    timeout: Duration,
}

#[derive(Clone)]
pub(crate) enum Answer {
    Text(String),
    /// 404 or 410.
    Nothing,
    /// Any other error, with its status.
    Error(StatusCode),
}

impl<'a> Host<'a> {
    pub(crate) fn new(url: &'a BaseUrl, base: &'a BaseUrl, asking: &Asking) -> Result<Self> {
        let timeout = Duration::from_secs(asking.timeout.into());
        let builder =
            Client::builder().timeout(timeout).redirect(redirect::Policy::none()).user_agent(USER_AGENT);
        let builder = if url.transit() == Transit::Loopback { builder.no_proxy() } else { builder };
        Ok(Self { url, base, client: builder.build().map_err(no_client)?, timeout })
    }

    pub(crate) fn address_of(&self, path: &str) -> String {
        flotilla_feeds::url_of(self.url, path)
    }

    /// Where a client that is sent to `url` would arrive.
    pub(crate) fn routed(&self, url: &str) -> String {
        let (place, query) = url.split_at(url.find('?').unwrap_or(url.len()));
        match self.base.path_of(place) {
            Some(path) if self.url.path_of(place).is_none() => self.address_of(&path) + query,
            Some(_) | None => url.to_owned(),
        }
    }

    fn too_slow(&self) -> Problem {
        Problem::environment(
            "unreachable",
            format!("{} gave no whole answer in {} s", self.url, self.timeout.as_secs()),
        )
        .hint("run the command again, perhaps with a longer --timeout")
    }

    /// `deadline` is for the whole of each answer. Without one, the limit is on silence.
    fn get(&self, url: &str, deadline: Option<Duration>) -> Result<Response> {
        let mut url = self.routed(url);
        for _ in 0..=MOST_REDIRECTS {
            let mut request = self.client.get(&url);
            if let Some(deadline) = deadline {
                request = request.timeout(deadline);
            }
            let response = request.send().map_err(|error| match error.is_timeout() {
                true => self.too_slow(),
                false => Problem::environment("unreachable", format!("cannot fetch it: {}", reason(error))),
            })?;
            match next_address(&response) {
                Some(next) => url = self.routed(next.as_str()),
                None => return Ok(response),
            }
        }
        Err(Problem::environment("unreachable", format!("it is redirected more than {MOST_REDIRECTS} times")))
    }

    /// The answer, and where a redirect has led, if one has.
    pub(crate) fn ask(&self, path: &str, query: &str) -> Result<(Answer, Option<String>)> {
        let address = self.address_of(path);
        let ask = || {
            let started = std::time::Instant::now();
            let response = self.get(&format!("{address}{query}"), Some(self.timeout))?;
            let moved = Some(plain(response.url().clone())).filter(|url| *url != address);
            let answer = match response.status() {
                StatusCode::OK => Answer::Text(read_feed(response).map_err(|cause| {
                    if started.elapsed() >= self.timeout { self.too_slow() } else { cause }
                })?),
                StatusCode::NOT_FOUND | StatusCode::GONE => Answer::Nothing,
                status => Answer::Error(status),
            };
            Ok((answer, moved))
        };
        ask().map_err(|problem| flotilla_feeds::at_own_path(problem, path))
    }

    /// The status and the length of a file, which is not downloaded.
    pub(crate) fn probe(&self, url: &str) -> Result<(StatusCode, Option<u64>)> {
        self.get(url, None).map(|response| (response.status(), response.content_length()))
    }

    pub(crate) fn download(&self, url: &str) -> Result<Box<dyn Read>> {
        match self.get(url, None)? {
            response if response.status() == StatusCode::OK => Ok(Box::new(response)),
            response => Err(Problem::environment("unreachable", format!("it is answered with {}", response.status()))
                .hint("run the command again, and it goes on with this file; or to leave such files where they are, add --partial")),
        }
    }
}

fn next_address(response: &Response) -> Option<Url> {
    let location = response.headers().get(header::LOCATION).filter(|_| response.status().is_redirection())?;
    response.url().join(location.to_str().ok()?).ok()
}
