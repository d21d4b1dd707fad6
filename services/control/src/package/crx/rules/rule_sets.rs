//! The rule sets of `declarativeNetRequest`. Chromium passes over a single rule that is wrong.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_workflows::Result;
use serde::de::IgnoredAny;

use super::{Review, file_path};
use crate::package::crx::json::{self, Dialect};
use crate::package::crx::manifest::{strings_at, values_at};

const MOST: usize = 100;
const MOST_ENABLED: usize = 50;
const PERMISSIONS: [&str; 2] = ["declarativeNetRequest", "declarativeNetRequestWithHostAccess"];

pub(super) fn check(review: &mut Review) -> Result<()> {
    let manifest = review.manifest;
    let is_permitted =
        strings_at(manifest, "permissions.*").iter().any(|(_, name)| PERMISSIONS.contains(name));
    if manifest.get("declarative_net_request").is_some() && !is_permitted {
        review.reject(
            "it has declarative_net_request, but not the permission for it",
            "add declarativeNetRequest to permissions",
        );
    }
    let sets = values_at(manifest, "declarative_net_request.rule_resources.*");
    if sets.len() > MOST || sets.iter().filter(|(_, set)| set["enabled"] == true).count() > MOST_ENABLED {
        review.reject(
            format!("it has over {MOST} rule sets, or over {MOST_ENABLED} that are enabled"),
            "join some of them",
        );
    }
    let mut ids = BTreeSet::new();
    // Each file, and whether some set that is enabled names it.
    let mut files = BTreeMap::new();
    for (place, set) in &sets {
        if set["id"].as_str().is_some_and(|id| id.starts_with('_') || !ids.insert(id)) {
            review.reject(format!("the id of its {place} is repeated, or starts with _"), "give it another");
        }
        if let Some(path) = set["path"].as_str() {
            *files.entry(file_path(path)).or_default() |= set["enabled"] == true;
        }
    }
    for (path, is_enabled) in files {
        if !review.require("rule set", &path) {
            continue;
        }
        match json::parse::<Vec<IgnoredAny>>(&review.read(&path)?, Dialect::Strict, "a JSON list") {
            Ok(_) => {}
            Err(why) if is_enabled => {
                review.reject(format!("its rule set {path} {why}"), "correct it; it may have no comments")
            }
            Err(why) => review.doubt(format!("its rule set {path} {why}, so it can never be enabled")),
        }
    }
    Ok(())
}
