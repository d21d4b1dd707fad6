//! Reading a feed of electron-updater, and which file it takes. The updater is modelled here, not run.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flotilla_compat::{Comparator, Os, Platform, Version};
use flotilla_workflows::{BundleType, Result};
use serde_json::Value;

use super::Oddities;
use super::check::{Pick, Reader, plain};
use super::document::unreadable;

/// A `latest.yml`, or one of its like.
pub struct ElectronFeed(Value);

impl ElectronFeed {
    pub fn read(text: &str) -> Result<Self> {
        let yaml: Value = serde_saphyr::from_str(text).map_err(|cause| {
            let place = cause.location().map(|at| format!("at line {}, column {}, ", at.line(), at.column()));
            unreadable(format!("{}it is not well-formed YAML, or has a key twice", place.unwrap_or_default()))
        })?;
        Ok(Self(yaml))
    }

    pub fn version(&self) -> Option<Version> {
        self.0["version"].as_str()?.parse().ok()
    }

    /// The older form has one file, at the top.
    fn files(&self) -> Vec<(&str, &Value)> {
        match self.0["files"].as_array().filter(|files| !files.is_empty()) {
            Some(files) => {
                files.iter().map(|file| (file["url"].as_str().unwrap_or_default(), file)).collect()
            }
            None => Vec::from_iter(self.0["path"].as_str().map(|path| (path, &self.0))),
        }
    }

    pub fn urls(&self) -> Vec<&str> {
        self.files().into_iter().map(|(url, _)| url).collect()
    }

    /// By the feed's name where that tells, and otherwise by its files.
    fn system(&self, address: Option<&str>) -> Os {
        let name = address
            .and_then(|address| address.split('?').next()?.rsplit(['/', '\\']).next())
            .unwrap_or_default();
        let has = |os| self.urls().iter().any(|url| BundleType::of_name(path_of(url), os).is_some());
        match name {
            _ if name.ends_with("-mac.yml") => Os::Macos,
            _ if name.contains("-linux") || has(Os::Linux) => Os::Linux,
            _ if has(Os::Windows) || name == "latest.yml" => Os::Windows,
            _ => Os::Macos,
        }
    }

    pub(super) fn picks(
        &self,
        address: Option<&str>,
        reader: &Reader,
        odd: &mut Oddities,
        faults: &mut Oddities,
    ) -> Vec<Pick> {
        let is_semver = |text: &&str| Comparator::Semver.reads(text.trim().trim_start_matches('v'));
        let Some(version) = self.0["version"].as_str().filter(is_semver) else {
            faults.add(
                "the version is not semver with three numbers, so every check fails",
                format!("{:.60}", self.0["version"].to_string()),
            );
            return Vec::new();
        };
        let os = reader.platform.map_or_else(|| self.system(address), Platform::os);
        self.check_terms(os, odd);
        // That is how Flotilla says that nothing is offered.
        if version == "0.0.0" {
            return Vec::new();
        }
        self.check_files(odd, faults);
        let is_newer = |installed: &String| {
            Comparator::Semver.compare(version, installed).is_none_or(|order| order.is_gt())
        };
        let mut picks = Vec::new();
        for (client, url) in clients(os, reader, &self.urls()) {
            let client = format!("electron-updater on {client}");
            let offered = url.filter(|_| reader.installed.as_ref().is_none_or(is_newer));
            picks.push(offered.map_or(Pick { client: client.clone(), ..Pick::default() }, |url| {
                plain(client, &version, Some(url))
            }));
        }
        if clients(os, &Reader::default(), &self.urls()).iter().all(|(_, url)| url.is_none()) {
            let needed = match os {
                Os::Macos => "a zip; a dmg is not enough",
                Os::Windows => "an exe",
                Os::Linux => "an AppImage, a deb, an rpm or a pacman file",
            };
            faults.add(
                format!("no file can be installed on {}, where the updater needs {needed}", os.as_str()),
                "",
            );
        } else if os == Os::Macos {
            check_macs(&self.urls(), odd, faults);
        }
        picks
    }

    fn check_terms(&self, os: Os, odd: &mut Oddities) {
        if let Some(minimum) = self.0.get("minimumSystemVersion") {
            let version = minimum
                .as_str()
                .filter(|text| Comparator::Semver.reads(text))
                .and_then(|text| text.parse::<Version>().ok());
            match (os, version.map(|version| version.numbers()[0])) {
                (_, None) => odd.add("minimumSystemVersion does not have three numbers, so it is ignored", ""),
                (Os::Macos, Some(10..=15)) => odd.add("minimumSystemVersion is compared with Darwin's version, in which macOS 13 is 22.0.0, so this stops no Mac", ""),
                (Os::Windows, Some(11..)) => odd.add("minimumSystemVersion stops every PC, as Windows 11 says that it is 10.0.22000", ""),
                _ => {}
            }
        }
        if self.0["stagingPercentage"].as_f64().is_some_and(|percent| percent < 1.0) {
            odd.add("stagingPercentage is under 1, so nobody is offered it", "");
        }
    }

    fn check_files(&self, odd: &mut Oddities, faults: &mut Oddities) {
        let mut digests = BTreeMap::new();
        for (url, file) in self.files() {
            let label = format!("{url:.200}");
            let digest = file["sha512"].as_str();
            // The updater also takes one in hex.
            let is_sound =
                |text: &str| text.len() == 128 || STANDARD.decode(text).is_ok_and(|bytes| bytes.len() == 64);
            if !digest.is_some_and(is_sound) && file.get("sha2").is_none() {
                faults.add(
                    "a file has no sha512 that is base64 of 64 bytes, so its download is refused",
                    &label,
                );
            }
            if digests.insert(url, digest).is_some_and(|other| other != digest) {
                faults.add(
                    "one URL is listed with two digests, as when two builds were given one name",
                    &label,
                );
            }
            if url.starts_with("http:") {
                odd.add("downloaded over plain http", &label);
            }
        }
    }
}

fn path_of(url: &str) -> &str {
    url.split(['?', '#']).next().unwrap_or(url)
}

/// The first with that extension which names the processor, or else the first with that extension.
fn find<'a>(urls: &[&'a str], extension: &str, processor: &str) -> Option<&'a str> {
    let fitting = Vec::from_iter(
        urls.iter().copied().filter(|url| path_of(url).to_ascii_lowercase().ends_with(extension)),
    );
    fitting.iter().find(|url| url.contains(processor)).or(fitting.first()).copied()
}

fn on_mac<'a>(urls: &[&'a str], is_arm: bool) -> Option<&'a str> {
    let takes_arm = is_arm && urls.iter().any(|url| url.contains("arm64"));
    let seen = Vec::from_iter(urls.iter().copied().filter(|url| url.contains("arm64") == takes_arm));
    find(&seen, ".zip", if is_arm { "arm64" } else { "x64" })
}

fn check_macs(urls: &[&str], odd: &mut Oddities, faults: &mut Oddities) {
    if on_mac(urls, true).is_none() {
        faults.add("Apple silicon looks only at the URLs with arm64 in them, and none of those is a zip", "");
    }
    if on_mac(urls, false).is_none() {
        odd.add("Intel Macs get no update, as they pass over every URL with arm64 in it", "");
    }
}

/// Each client of a system, with the URL that it takes.
fn clients<'a>(os: Os, reader: &Reader, urls: &[&'a str]) -> Vec<(String, Option<&'a str>)> {
    if os == Os::Linux {
        let of_type = |name: &str| {
            Some((
                format!("linux, from {name}"),
                Some(find(urls, &format!(".{}", name.to_lowercase()), "x64")?),
            ))
        };
        return ["AppImage", "deb", "rpm", "pacman"].into_iter().filter_map(of_type).collect();
    }
    let is_meant =
        |platform: &&Platform| platform.os() == os && reader.platform.is_none_or(|only| only == **platform);
    let taken = |platform: &Platform| match os {
        Os::Macos => on_mac(urls, platform.is_arm()),
        Os::Windows | Os::Linux => find(urls, ".exe", if platform.is_arm() { "arm64" } else { "x64" }),
    };
    Platform::ALL.iter().filter(is_meant).map(|platform| (platform.to_string(), taken(platform))).collect()
}
