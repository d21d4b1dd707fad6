//! Which of an extension's permissions Chromium asks the user about.

use std::collections::BTreeSet;

use serde_json::Value;

use super::manifest::strings_at;

const WITH_WARNING: &[&str] = &[
    "accessibilityFeatures.modify",
    "accessibilityFeatures.read",
    "bookmarks",
    "clipboardRead",
    "clipboardWrite",
    "contentSettings",
    "debugger",
    "declarativeNetRequest",
    "declarativeNetRequestFeedback",
    "desktopCapture",
    "downloads",
    "downloads.open",
    "downloads.ui",
    "favicon",
    "geolocation",
    "history",
    "identity.email",
    "management",
    "nativeMessaging",
    "notifications",
    "pageCapture",
    "privacy",
    "proxy",
    "readingList",
    "system.storage",
    "tabCapture",
    "tabGroups",
    "tabs",
    "topSites",
    "ttsEngine",
    "webAuthenticationProxy",
    "webNavigation",
];

/// The permissions with a warning, and the hosts as `*://host`, or `<all_urls>` for all of them.
pub(super) fn of(manifest: &Value) -> BTreeSet<String> {
    let strings = |path| strings_at(manifest, path).into_iter().map(|(_, text)| text);
    let permissions = strings("permissions.*").filter(|permission| WITH_WARNING.contains(permission));
    let hosts = strings("host_permissions.*").chain(strings("content_scripts.*.matches.*")).filter_map(host);
    let new_tab =
        manifest["chrome_url_overrides"].get("newtab").map(|_| "chrome_url_overrides.newtab".to_owned());
    permissions.map(str::to_owned).chain(hosts).chain(new_tab).collect()
}

/// The warning names a host, whatever the scheme, port and path.
fn host(pattern: &str) -> Option<String> {
    match pattern.split_once("://").map_or(Some("*"), |(_, rest)| rest.split(['/', ':']).next())? {
        "" => None,
        "*" => Some("<all_urls>".to_owned()),
        host => Some(format!("*://{host}")),
    }
}
