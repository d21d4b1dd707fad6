//! The HTTP client for the addresses that a config names.

use std::time::Duration;

use flotilla_net::{no_client, reason};
use flotilla_workflows::{Result, Transit};
use reqwest::blocking::{Client, Response};
use reqwest::header::CACHE_CONTROL;

const USER_AGENT: &str = concat!("flotilla/", env!("CARGO_PKG_VERSION"));

/// It follows no redirect, and hands no proxy what is meant for this machine: a secret goes only
/// where the config says.
pub fn http_client(transit: Transit) -> Result<Client> {
    let builder = Client::builder()
        .timeout(Duration::from_secs(10))
        .redirect(reqwest::redirect::Policy::none())
        .user_agent(USER_AGENT);
    let builder = match transit {
        Transit::Loopback => builder.no_proxy(),
        Transit::Encrypted | Transit::Clear => builder,
    };
    builder.build().map_err(no_client)
}

/// A client for what is public, which follows redirects as updaters do.
pub(crate) fn public_client(url: &str, patience: Duration) -> reqwest::Result<Client> {
    let is_loopback = url.parse().is_ok_and(|url| Transit::to(&url) == Transit::Loopback);
    // A host may close the connection of its redirect just as that is used again.
    let builder =
        Client::builder().timeout(patience).user_agent(USER_AGENT).pool_max_idle_per_host(0).tls_info(true);
    if is_loopback { builder.no_proxy() } else { builder }.build()
}

/// Asks for the newest of something public. The error says why not, in words.
pub(crate) fn get_public(url: &str, patience: Duration) -> Result<Response, String> {
    let sent = public_client(url, patience)
        .and_then(|client| client.get(url).header(CACHE_CONTROL, "no-cache").send());
    sent.map_err(|error| match error {
        _ if error.is_timeout() => format!("it gave no answer in {} s", patience.as_secs()),
        _ if error.is_redirect() => "it redirects without end".to_owned(),
        _ => reason(error),
    })
}
