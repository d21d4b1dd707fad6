//! The HTTP client for the addresses that a config names.

use flotilla_workflows::{Problem, Result, Transit};

/// It follows no redirect, and hands no proxy what is meant for this machine: a secret goes only
/// where the config says.
pub fn http_client(transit: Transit) -> Result<reqwest::blocking::Client> {
    let builder = reqwest::blocking::Client::builder()
        .timeout(std::time::Duration::from_secs(10))
        .redirect(reqwest::redirect::Policy::none())
        .user_agent(concat!("flotilla/", env!("CARGO_PKG_VERSION")));
    let builder = match transit {
        Transit::Loopback => builder.no_proxy(),
        Transit::Encrypted | Transit::Clear => builder,
    };
    builder.build().map_err(Problem::io("make an HTTP client"))
}
