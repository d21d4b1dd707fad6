//! The type that each field of a manifest must have, and the fields that must be there.

use flotilla_compat::listed;
use serde_json::Value;

use super::Review;
use crate::package::crx::manifest::{strings_at, values_at};

#[derive(Clone, Copy)]
enum Shape {
    Text,
    FilledText,
    Switch,
    List,
    TextList,
    Map,
    MapList,
    OneOf(&'static [&'static str]),
}

use Shape::*;

const SHAPES: &[(Shape, &str)] = &[
    (
        FilledText,
        "name short_name default_locale devtools_page homepage_url omnibox.keyword oauth2.client_id",
    ),
    (FilledText, "background.service_worker side_panel.default_path icons.* action.default_icon.*"),
    (FilledText, "declarative_net_request.rule_resources.*.id declarative_net_request.rule_resources.*.path"),
    (
        Text,
        "description version_name options_page action.default_popup action.default_title storage.managed_schema",
    ),
    (Text, "chrome_url_overrides.* content_security_policy.extension_pages content_security_policy.sandbox"),
    (
        Switch,
        "offline_enabled web_accessible_resources.*.use_dynamic_url declarative_net_request.rule_resources.*.enabled",
    ),
    (
        Switch,
        "content_scripts.*.all_frames content_scripts.*.match_about_blank content_scripts.*.match_origin_as_fallback",
    ),
    (List, "permissions optional_permissions"),
    (TextList, "host_permissions optional_host_permissions oauth2.scopes sandbox.pages"),
    (
        TextList,
        "content_scripts.*.js content_scripts.*.css content_scripts.*.matches content_scripts.*.exclude_matches",
    ),
    (TextList, "content_scripts.*.include_globs content_scripts.*.exclude_globs"),
    (
        TextList,
        "web_accessible_resources.*.resources web_accessible_resources.*.matches web_accessible_resources.*.extension_ids",
    ),
    (TextList, "externally_connectable.matches externally_connectable.ids"),
    (
        Map,
        "action icons commands commands.* omnibox side_panel oauth2 externally_connectable chrome_url_overrides",
    ),
    (
        Map,
        "declarative_net_request content_security_policy cross_origin_embedder_policy cross_origin_opener_policy",
    ),
    (Map, "app requirements tts_engine export theme"),
    (MapList, "content_scripts web_accessible_resources declarative_net_request.rule_resources import"),
    (OneOf(&["spanning", "split", "not_allowed"]), "incognito"),
    (OneOf(&["enabled", "disabled"]), "action.default_state"),
    (OneOf(&["document_start", "document_end", "document_idle"]), "content_scripts.*.run_at"),
    (OneOf(&["ISOLATED", "MAIN", "USER_SCRIPT"]), "content_scripts.*.world"),
];

/// Each map that is there must have these.
const REQUIRED: &[(&str, &str)] = &[
    ("omnibox", "keyword"),
    ("side_panel", "default_path"),
    ("oauth2", "client_id scopes"),
    ("content_scripts.*", "matches"),
    ("web_accessible_resources.*", "resources"),
    ("declarative_net_request", "rule_resources"),
    ("declarative_net_request.rule_resources.*", "id enabled path"),
    ("import.*", "id"),
];

impl Shape {
    fn fits(self, value: &Value) -> bool {
        let is_list_of =
            |fits: fn(&Value) -> bool| value.as_array().is_some_and(|items| items.iter().all(fits));
        match self {
            Text => value.is_string(),
            FilledText => value.as_str().is_some_and(|text| !text.is_empty()),
            Switch => value.is_boolean(),
            List => value.is_array(),
            TextList => is_list_of(Value::is_string),
            Map => value.is_object(),
            MapList => is_list_of(Value::is_object),
            OneOf(words) => value.as_str().is_some_and(|text| words.contains(&text)),
        }
    }

    fn described(self) -> String {
        let words = match self {
            Text => "a string",
            FilledText => "a string that is not empty",
            Switch => "true or false, without quotes",
            List => "a list",
            TextList => "a list of strings",
            Map => "an object",
            MapList => "a list of objects",
            OneOf(words) => return format!("one of {}", listed(words)),
        };
        words.to_owned()
    }
}

pub(super) fn check(review: &mut Review) {
    let manifest = review.manifest;
    match manifest["manifest_version"].as_u64() {
        Some(3) => {}
        Some(4..) => review.doubt("its manifest_version is above 3, which Chromium does not know"),
        // The rules for its other fields would only say the same again.
        _ => {
            let found = &manifest["manifest_version"];
            let cause =
                format!("its manifest_version is {found:.20}, and Chromium no longer installs Manifest V2");
            return review.reject(cause, "move it to Manifest V3, and write the 3 as a number");
        }
    }
    if manifest.get("name").is_none() {
        review.reject("its manifest.json has no name", "add one");
    }
    for (shape, paths) in SHAPES {
        paths.split(' ').for_each(|path| check_shape(review, *shape, path));
    }
    if manifest["background"].get("service_worker").is_some() {
        check_shape(review, OneOf(&["classic", "module"]), "background.type");
    }
    for (path, fields) in REQUIRED {
        for (place, map) in values_at(manifest, path).into_iter().filter(|(_, value)| value.is_object()) {
            for field in fields.split(' ').filter(|field| map.get(field).is_none()) {
                review.reject(format!("its {place} has no {field}"), "add it");
            }
        }
    }
    check_permissions(review);
    check_leftovers(review);
}

fn check_shape(review: &mut Review, shape: Shape, path: &str) {
    for (place, _) in values_at(review.manifest, path).into_iter().filter(|(_, value)| !shape.fits(value)) {
        review.reject(format!("its {place} is not {}", shape.described()), "write it as Manifest V3 has it");
    }
}

fn check_permissions(review: &mut Review) {
    let is_permission =
        |value: &Value| value.is_string() || value.as_object().is_some_and(|map| map.len() == 1);
    for path in ["permissions.*", "optional_permissions.*"] {
        for (place, _) in
            values_at(review.manifest, path).into_iter().filter(|(_, value)| !is_permission(value))
        {
            review.reject(format!("its {place} is not the name of a permission"), "write it as a string");
        }
    }
    let hosts = strings_at(review.manifest, "permissions.*").into_iter();
    for (place, host) in hosts.filter(|(_, text)| text.contains("://") || *text == "<all_urls>") {
        review.doubt(format!("Chromium ignores {host:.100} in its {place}; hosts go in host_permissions"));
    }
}

/// Fields of Manifest V2, and one that is neither a file nor a pattern.
fn check_leftovers(review: &mut Review) {
    let manifest = review.manifest;
    for path in ["options_ui.chrome_style", "sandbox.content_security_policy"] {
        if !values_at(manifest, path).is_empty() {
            review.reject(format!("it has {path}, which Manifest V3 does not allow"), "remove it");
        }
    }
    let has_scripts = ["scripts", "page"].iter().any(|field| manifest["background"].get(field).is_some());
    if has_scripts && manifest["background"].get("service_worker").is_none() {
        review.doubt("Chromium runs nothing in its background, since that names no service_worker");
    }
    let is_web = |text: &str| text.parse().is_ok_and(|url| flotilla_workflows::is_web(&url));
    if manifest["homepage_url"].as_str().is_some_and(|url| !url.is_empty() && !is_web(url)) {
        review.reject(
            "its homepage_url is not an http or https URL",
            "write all of it, like https://example.com",
        );
    }
}
