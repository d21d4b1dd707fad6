//! The check that the public addresses answer, and over TLS.

use std::time::Duration;

use flotilla_net::{certificate_hint, no_client, reason};
use flotilla_workflows::{BaseUrl, Config, Transit};
use jiff::Timestamp;
use reqwest::tls::TlsInfo;

use super::finding::{Findings, Severity};
use crate::certificate::{certificate_expiry, read_chain};
use crate::http::public_client;

pub(super) const PATIENCE: Duration = Duration::from_secs(10);

/// Also returns whether `base_url` answers at all.
pub(super) fn tls(config: &Config, now: Timestamp) -> (Findings, bool) {
    let mut found = Findings::of("tls");
    let is_reached = check_address("base_url", &config.base_url, now, &mut found);
    if let Some(sign_on) = &config.sign_on {
        check_address("console_url", &sign_on.console_url, now, &mut found);
    }
    (found, is_reached)
}

fn check_address(setting: &str, url: &BaseUrl, now: Timestamp, found: &mut Findings) -> bool {
    let set_it = format!("set {setting} to the real https address, and run: flotilla apply");
    if url.is_example() {
        found.add(Severity::Fault, format!("{setting} is {url}, which is only an example"), set_it);
        return false;
    }
    let address = format!("{url}/readyz");
    let client = match public_client(&address, PATIENCE).map_err(no_client) {
        Ok(client) => client,
        Err(problem) => {
            found.problem(&problem, "check this machine");
            return false;
        }
    };
    let response = match client.get(&address).send() {
        Ok(response) => response,
        Err(error) => {
            let fix = certificate_hint(&error)
                .unwrap_or_else(|| "start the server, or correct its name, its port or its proxy".to_owned());
            found.add(Severity::Fault, format!("{url} cannot be asked: {}", reason(error)), fix);
            return false;
        }
    };
    if matches!(response.status().as_u16(), 502..=504) {
        let message = format!("{url} answers {}, as a proxy does that reaches no server", response.status());
        found.add(Severity::Fault, message, "start the server, or correct its address in the proxy");
        return false;
    }
    let certificate = response.extensions().get::<TlsInfo>().and_then(TlsInfo::peer_certificate);
    match certificate.and_then(|own| read_chain(&[own])).map(|chain| certificate_expiry(&chain.facts, now)) {
        Some(expiry) => match &expiry.warning {
            Some(warning) => found.sentence(Severity::Warning, warning, "renew it"),
            None => found.ok(format!("{url} has a trusted certificate, until {:.0}", expiry.at)),
        },
        None if url.transit() == Transit::Loopback => {
            found.add(Severity::Warning, format!("{url} is reached only from this machine"), set_it);
        }
        None => {
            let message = format!("{url} is plain http, so anyone on the way can hide or replay releases");
            found.add(Severity::Fault, message, set_it);
        }
    }
    true
}
