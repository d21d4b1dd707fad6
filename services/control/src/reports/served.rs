//! Asking for feeds at `base_url` as a client does, through whatever caches lie between.

use std::io::Read;
use std::time::{Duration, Instant};

use flotilla_feeds::{StaticFeed, url_of};
use flotilla_net::reason;
use flotilla_workflows::BaseUrl;
use reqwest::blocking::Client;
use reqwest::header::HeaderMap;

use crate::http::public_client;

const PATIENCE: Duration = Duration::from_secs(3);
const AT_ONCE: usize = 16;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Seen {
    Current,
    /// With the status of the answer.
    Behind(u16),
    Unreachable(String),
}

pub struct ServedFeed {
    pub seen: Seen,
    pub(crate) headers: HeaderMap,
}

fn unreachable(why: String) -> ServedFeed {
    ServedFeed { seen: Seen::Unreachable(why), headers: HeaderMap::new() }
}

/// Asks until the answer is the right one, or patience runs out.
fn look(client: &Client, url: &str, expected: Option<&StaticFeed>) -> ServedFeed {
    let start = Instant::now();
    loop {
        let response = match client.get(url).send() {
            Ok(response) => response,
            Err(error) => return unreachable(reason(error)),
        };
        let status = response.status().as_u16();
        let headers = response.headers().clone();
        let mut body = String::new();
        let most = expected.map_or(0, |feed| feed.marked.len() as u64 + 1);
        let is_read = response.take(most).read_to_string(&mut body).is_ok();
        let is_current = match expected {
            Some(feed) => is_read && (body == feed.body || body == feed.marked),
            // A bucket that may not be listed answers 403 for what it lacks.
            None => matches!(status, 204 | 403 | 404),
        };
        if is_current || start.elapsed() > PATIENCE {
            return ServedFeed {
                seen: if is_current { Seen::Current } else { Seen::Behind(status) },
                headers,
            };
        }
        std::thread::sleep(Duration::from_millis(200));
    }
}

/// One answer for each of `paths`. A path that is not among `expected` should have nothing.
pub fn served_feeds(base_url: &BaseUrl, paths: &[&str], expected: &[StaticFeed]) -> Vec<ServedFeed> {
    let client = public_client(&base_url.to_string(), PATIENCE).map_err(reason);
    let ask = |path: &str| match &client {
        Ok(client) => look(client, &url_of(base_url, path), expected.iter().find(|feed| feed.path == path)),
        Err(why) => unreachable(why.clone()),
    };
    let ask_together = |paths: &[&str]| {
        std::thread::scope(|scope| {
            let asking = Vec::from_iter(paths.iter().map(|path| scope.spawn(|| ask(path))));
            let failed = |_| unreachable("asking met a bug".to_owned());
            Vec::from_iter(asking.into_iter().map(|one| one.join().unwrap_or_else(failed)))
        })
    };
    paths.chunks(AT_ONCE).flat_map(ask_together).collect()
}
