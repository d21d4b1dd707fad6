//! Hosts and proxies that misbehave.

use serde_json::json;

use crate::support::{Machine, Site, Twist};

/// Returns the first byte of each request that an update makes for its package.
fn update_through(twists: &[Twist]) -> Vec<usize> {
    let (mut site, machine) = Machine::with_app();
    site.ship("app@1.1.0", "sound");
    site.downloads();
    site.host.state().twists.extend(twists.iter().map(|twist| ("app.zip", *twist)));
    machine.ok("update");
    assert_eq!(machine.installed(), "app@1.1.0");
    site.downloads()
}

#[test]
fn a_resumed_download_that_is_turned_down_starts_again() {
    for status in [416, 403] {
        assert_eq!(update_through(&[Twist::Cut(5000), Twist::Status(status)]), [0, 5000, 0]);
    }
}

#[test]
fn a_host_that_fails_for_a_moment_is_asked_again() {
    let twists = [Twist::Status(503), Twist::Cut(5000), Twist::Status(429), Twist::Status(502)];
    assert_eq!(update_through(&twists), [0, 0, 5000, 5000, 5000]);
}

#[test]
fn a_host_that_keeps_failing_costs_neither_the_release_nor_what_has_arrived() {
    let (mut site, machine) = Machine::with_app();
    site.ship("app@1.1.0", "sound");
    site.host.state().twists.push(("app.zip", Twist::Cut(5000)));
    site.host.state().twists.extend([("app.zip", Twist::Status(403)); 8]);
    machine.fails("update", 1, "unreachable");
    assert_eq!((machine.status()["bad"].clone(), site.reports().len()), (json!([]), 1));
    site.downloads();
    machine.ok("update");
    assert_eq!(site.downloads(), [5000]);
}

#[test]
fn every_request_goes_through_the_proxy_that_the_environment_names() {
    let mut site = Site::new();
    site.ship("app@1.0.0", "sound");
    let mut machine = Machine::new(&site);
    machine.env.push(("HTTP_PROXY", site.host.url.clone()));
    machine.ok(&format!("install {}", Machine::origin(&site.host.url)));
    let asked = site.host.state().asked.clone();
    assert!(asked.iter().any(|(target, _)| target.ends_with("app.zip")));
    assert!(asked.iter().all(|(target, _)| target.starts_with("http://")), "{asked:?}");
}
