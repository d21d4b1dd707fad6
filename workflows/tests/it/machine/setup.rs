//! The product that the histories are about: a browser, an extension, a server and a CLI.

use flotilla_compat::{Name, Platform, ReleaseId, Target};
use flotilla_signing::{Digest, EdKey};
use flotilla_workflows::{Component, Config, Event, File, Role};
use serde_json::json;

use crate::product::parsed;

pub(super) const COMPONENTS: [&str; 4] = ["browser", "extension", "server", "cli"];
pub(super) const CHANNELS: [&str; 2] = ["beta", "stable"];
pub(super) const PLATFORMS: [Platform; 3] = [Platform::MacosArm64, Platform::LinuxX64, Platform::WindowsX64];

/// How a history begins.
#[derive(Debug, Clone)]
pub(super) struct Start {
    pub(super) browser_is_mac_only: bool,
    pub(super) stable_policy: StablePolicy,
    /// How many of the components are on both channels already.
    pub(super) shipped: usize,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum StablePolicy {
    Open,
    Approval,
    Soak,
    Freeze,
    Tested,
}

pub(super) fn component(name: &str, platforms: &[Platform]) -> Component {
    let kind = match name {
        "browser" => "app",
        "extension" => "crx",
        "server" => "bundle",
        _ => "cli",
    };
    serde_json::from_value(json!({ "kind": kind, "platforms": platforms })).unwrap()
}

fn config(start: &Start) -> Config {
    let channels = Vec::from(CHANNELS.map(parsed));
    let mut config = Config::new("p".to_owned(), parsed("https://example.com"), channels);
    for name in COMPONENTS {
        let count = if name == "browser" && start.browser_is_mac_only { 1 } else { 2 };
        config.components.insert(parsed(name), component(name, &PLATFORMS[..count]));
    }
    let policy = match start.stable_policy {
        StablePolicy::Open => json!({}),
        StablePolicy::Approval => json!({ "approvals": 1 }),
        StablePolicy::Soak => json!({ "soak": "2h" }),
        StablePolicy::Freeze => {
            json!({ "freeze": [{ "from": "1970-01-01 01:00", "until": "1970-01-01 04:00" }] })
        }
        StablePolicy::Tested => json!({ "require_tested": true }),
    };
    config.policy.insert(parsed("stable"), serde_json::from_value(policy).unwrap());
    config
}

pub(super) fn first_entry(start: &Start) -> Vec<Event> {
    let key = EdKey::generate().unwrap().public();
    let mut events = vec![Event::Initialized { ledger_key: key.clone(), config: config(start) }];
    events.extend(COMPONENTS.map(|name| Event::KeySet { component: parsed::<Name>(name), key: key.clone() }));
    events
}

pub(super) fn file(release: &ReleaseId, target: Target) -> File {
    File::new(target, Role::Update, parsed("a.zip"), Digest::of(format!("{release} {target}")), 1)
}
