//! What the tools write down beside their files. A record that cannot be read says nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use flotilla_compat::{Name, Os, Version};
use flotilla_feeds::ElectronFeed;
use serde_json::Value;

use super::names::{self, Processor};
use crate::text::read_text;

const MAX_BYTES: u64 = 16 << 20;

#[derive(Default)]
pub(super) struct Records {
    pub(super) versions: BTreeSet<Version>,
    /// By the name of the file.
    pub(super) systems: BTreeMap<String, (Os, Processor)>,
    /// The files that the tool made for its updater. GitHub's feeds have a dash for each space.
    for_updater: BTreeSet<String>,
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

impl Records {
    pub(super) fn read(paths: &[PathBuf], component: &Name) -> Self {
        let mut records = Self::default();
        for path in paths {
            records.add(path, component);
        }
        records
    }

    pub(super) fn is_for_updater(&self, name: &str) -> bool {
        self.for_updater.contains(&name.replace(' ', "-"))
    }

    fn add(&mut self, path: &Path, component: &Name) -> Option<()> {
        let text = || read_text(path, MAX_BYTES).ok();
        let json = || serde_json::from_str::<Value>(&text()?).ok();
        match path.file_name()?.to_str()? {
            "metadata.json" => self.add_version(json()?["version"].as_str()),
            "artifacts.json" => self.add_goreleaser(&json()?),
            name if name.ends_with("dist-manifest.json") => self.add_cargo_dist(&json()?, component),
            name if name.ends_with("-installer.sh") => {
                let script = text()?;
                self.add_version(
                    script
                        .lines()
                        .find_map(|line| Some(line.strip_prefix("APP_VERSION=")?.trim_matches('"'))),
                );
            }
            name if name.ends_with(".yml") => {
                let feed = ElectronFeed::read(&text()?).ok().filter(|feed| !feed.urls().is_empty())?;
                self.versions.extend(feed.version());
                self.for_updater.extend(feed.urls().into_iter().map(|url| url.replace(' ', "-")));
            }
            // Tauri signs what its updater takes.
            name => self.for_updater.extend(name.strip_suffix(".sig").map(|signed| signed.replace(' ', "-"))),
        }
        Some(())
    }

    fn add_version(&mut self, text: Option<&str>) {
        self.versions.extend(text.and_then(|text| text.parse().ok()));
    }

    fn add_goreleaser(&mut self, artifacts: &Value) {
        for artifact in items(artifacts) {
            let field = |name: &str| artifact[name].as_str().unwrap_or_default();
            if let Some(os) = names::os_in(field("goos")) {
                let processor = names::processor_in(field("goarch")).unwrap_or(Processor::Other);
                self.systems.insert(field("name").to_owned(), (os, processor));
            }
        }
    }

    /// A workspace may release several apps.
    fn add_cargo_dist(&mut self, manifest: &Value, component: &Name) {
        let is_ours = |release: &&Value| release["app_name"] == component.as_str();
        let has_ours = items(&manifest["releases"]).any(|release| is_ours(&release));
        for release in items(&manifest["releases"]).filter(|release| !has_ours || is_ours(release)) {
            self.add_version(release["app_version"].as_str());
            if has_ours {
                self.for_updater
                    .extend(items(&release["artifacts"]).filter_map(|name| Some(name.as_str()?.to_owned())));
            }
        }
    }
}
