//! The faults in `manifest.json` that make Chromium download a package, reject it, and try again
//! at every check without telling anyone.

use std::collections::BTreeSet;
use std::io::Read;

use flotilla_compat::{Comparator, Version};
use flotilla_workflows::Result;
use serde_json::Value;

use crate::package::archive::Zip;
use crate::package::bad_package;
use crate::text::decode;

pub(super) const PATH: &str = "manifest.json";

pub(super) struct Manifest {
    pub(super) json: Value,
    pub(super) version: Version,
    pub(super) min_chromium: Option<Version>,
}

impl Manifest {
    pub(super) fn read(zip: &mut Zip) -> Result<Self> {
        if !zip.files.iter().any(|path| path == PATH) {
            let is_meant = |path: &&String| {
                path.rsplit(['/', '\\']).next().is_some_and(|name| name.eq_ignore_ascii_case(PATH))
            };
            return Err(match zip.files.iter().filter(is_meant).min_by_key(|path| path.len()) {
                Some(path) => {
                    bad_package(format!("it has {path}, but Chromium looks only for {PATH} at the top"))
                        .hint("stage the folder that holds manifest.json, or zip that folder's contents")
                }
                None => bad_package(format!("it has no {PATH}")),
            });
        }
        let json = parse(&zip.read(PATH)?)
            .map_err(|cause| bad_package(format!("its {PATH} is not readable: {cause}")))?;
        if json["manifest_version"] != 3 {
            let found = &json["manifest_version"];
            return Err(bad_package(format!(
                "its manifest_version is {found}, and must be the number 3: Chromium no longer installs Manifest V2"
            )));
        }
        if json["name"].as_str().is_none_or(|name| name.trim().is_empty()) {
            return Err(bad_package(format!("its {PATH} has no name")));
        }
        check_files(&json, &zip.files)?;
        let version = version(&json, "version")?.filter(|version| version.numbers() != [0; 4]);
        let version = version.ok_or_else(|| bad_package(format!("its {PATH} needs a version above 0")))?;
        Ok(Self { min_chromium: self::version(&json, "minimum_chrome_version")?, version, json })
    }

    pub(super) fn update_url(&self) -> Option<&str> {
        self.json["update_url"].as_str()
    }

    /// Sets a field, and returns the text.
    pub(super) fn with(&mut self, field: &str, value: &str) -> String {
        self.json[field] = value.into();
        format!("{:#}\n", self.json)
    }
}

/// Chromium allows comments and a UTF-8 byte order mark, but not UTF-16.
fn parse(bytes: &[u8]) -> std::io::Result<Value> {
    std::str::from_utf8(bytes)
        .map_err(|_| std::io::Error::other("it is not UTF-8 text; save it as UTF-8"))?;
    let mut text = String::new();
    json_comments::CommentSettings::c_style()
        .strip_comments(decode(bytes)?.as_bytes())
        .read_to_string(&mut text)?;
    Ok(Value::Object(serde_json::from_str(&text)?))
}

fn version(json: &Value, key: &str) -> Result<Option<Version>> {
    let Some(value) = json.get(key) else { return Ok(None) };
    let parsed =
        value.as_str().filter(|text| Comparator::Chromium.reads(text)).and_then(|text| text.parse().ok());
    let message = || {
        format!(
            "its {key} is {value}, but Chromium reads only text of one to four numbers, each at most 4294967295"
        )
    };
    parsed.map(Some).ok_or_else(|| bad_package(message()))
}

/// Every string in a value that is a string, or a list or map of them.
pub(super) fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().filter_map(Value::as_str).collect(),
        Value::Object(items) => items.values().filter_map(Value::as_str).collect(),
        other => other.as_str().into_iter().collect(),
    }
}

pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn check_files(json: &Value, files: &[String]) -> Result<()> {
    let mut named = vec![
        ("icon", &json["icons"]),
        ("icon", &json["action"]["default_icon"]),
        ("service worker", &json["background"]["service_worker"]),
        ("options page", &json["options_page"]),
        ("options page", &json["options_ui"]["page"]),
        ("side panel", &json["side_panel"]["default_path"]),
        ("storage schema", &json["storage"]["managed_schema"]),
    ];
    for script in items(&json["content_scripts"]) {
        named.extend([("content script", &script["js"]), ("style sheet", &script["css"])]);
    }
    named.extend(
        items(&json["declarative_net_request"]["rule_resources"])
            .iter()
            .map(|rules| ("rule set", &rules["path"])),
    );
    let messages =
        json["default_locale"].as_str().map(|locale| Value::from(format!("_locales/{locale}/messages.json")));
    named.extend(messages.iter().map(|path| ("default locale", path)));

    let held = BTreeSet::from_iter(files);
    for (what, path) in
        named.iter().flat_map(|(what, value)| strings(value).into_iter().map(move |path| (what, path)))
    {
        let file = path.split(['?', '#']).next().unwrap_or(path);
        let file = file.split('/').filter(|part| !matches!(*part, "" | ".")).collect::<Vec<_>>().join("/");
        if !held.contains(&file) && !path.contains("://") {
            let problem =
                bad_package(format!("its {PATH} names the {what} {path}, which is not in the package"));
            return Err(
                match files.iter().find(|held| held.replace('\\', "/").eq_ignore_ascii_case(&file)) {
                    Some(held) => {
                        problem.hint(format!("the package has {held}; letter case and slashes matter"))
                    }
                    None => problem,
                },
            );
        }
    }
    if messages.is_none() && files.iter().any(|path| path.starts_with("_locales/")) {
        return Err(bad_package(format!("it has _locales, but its {PATH} has no default_locale")));
    }
    Ok(())
}
