//! Reading `manifest.json`, as far as staging itself needs it.

use flotilla_compat::{Comparator, Version};
use flotilla_workflows::Result;
use serde_json::Value;

use super::json::{self, Dialect};
use super::source::Source;
use crate::package::bad_package;
use crate::package::contents::MAX_MANIFEST_BYTES;

pub(super) const PATH: &str = "manifest.json";

pub(super) struct Manifest {
    pub(super) json: Value,
    pub(super) version: Version,
    pub(super) min_chromium: Option<Version>,
}

impl Manifest {
    pub(super) fn read(source: &mut Source) -> Result<Self> {
        if !source.has(PATH) {
            let is_meant = |path: &&String| {
                path.rsplit(['/', '\\']).next().is_some_and(|name| name.eq_ignore_ascii_case(PATH))
            };
            return Err(match source.files().filter(is_meant).min_by_key(|path| path.len()) {
                Some(path) => {
                    bad_package(format!("it has {path}, but Chromium looks only for {PATH} at the top"))
                        .hint("stage the folder that holds manifest.json, or zip that folder's contents")
                }
                None => bad_package(format!("it has no {PATH}")),
            });
        }
        let json = json::parse(&source.read(PATH, MAX_MANIFEST_BYTES)?, Dialect::Manifest, "a JSON object")
            .map(Value::Object)
            .map_err(|why| bad_package(format!("its {PATH} is not readable: it {why}")))?;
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

/// The values at a path like `content_scripts.*.js`, in which `*` is every member of a list or a map. Each comes with its own path.
pub(super) fn values_at<'a>(json: &'a Value, path: &str) -> Vec<(String, &'a Value)> {
    let mut found = vec![(String::new(), json)];
    for step in path.split('.') {
        let mut next = Vec::new();
        for (place, value) in found {
            let member =
                |key: &str| if place.is_empty() { key.to_owned() } else { format!("{place}.{key:.100}") };
            match (step, value) {
                ("*", Value::Array(items)) => {
                    next.extend(
                        items.iter().enumerate().map(|(index, item)| (format!("{place}[{index}]"), item)),
                    );
                }
                ("*", Value::Object(items)) => {
                    next.extend(items.iter().map(|(key, item)| (member(key), item)))
                }
                (key, _) => next.extend(value.get(key).map(|item| (member(key), item))),
            }
        }
        found = next;
    }
    found
}

/// Those of [`values_at`] that are strings.
pub(super) fn strings_at<'a>(json: &'a Value, path: &str) -> Vec<(String, &'a str)> {
    values_at(json, path).into_iter().filter_map(|(place, value)| Some((place, value.as_str()?))).collect()
}
