//! Reading and importing a feed of electron-updater, and which file it takes. The updater is modelled here, not run.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flotilla_compat::{Comparator, Os, Platform, ReleaseId, Target, Version};
use flotilla_workflows::plan::Imported;
use flotilla_workflows::{BundleType, File, Percent, Result, Role};
use serde_json::Value;

use super::check::{Pick, Reader, plain};
use super::document::unreadable;
use super::{Destination, Oddities, file_url, imported_notes, outside_file};
use crate::notes::NotesFormat;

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
    fn entries(&self) -> Vec<(&str, &Value)> {
        match self.0["files"].as_array().filter(|files| !files.is_empty()) {
            Some(files) => {
                files.iter().map(|file| (file["url"].as_str().unwrap_or_default(), file)).collect()
            }
            None => Vec::from_iter(self.0["path"].as_str().map(|path| (path, &self.0))),
        }
    }

    pub fn urls(&self) -> Vec<&str> {
        self.entries().into_iter().map(|(url, _)| url).collect()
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

    /// In base64. The updater also takes one in hex.
    pub(super) fn sha512_of(&self, url: &str) -> Option<String> {
        let text = self.entries().into_iter().find(|(own, _)| *own == url)?.1["sha512"].as_str()?;
        Some(hex::decode(text).map_or(text.to_owned(), |bytes| STANDARD.encode(bytes)))
    }

    /// The lowest kernel, if the updater reads it.
    pub(super) fn minimum(&self) -> Option<Version> {
        self.0["minimumSystemVersion"].as_str().filter(|text| Comparator::Semver.reads(text))?.parse().ok()
    }

    /// Set while only some installs are offered it.
    pub(super) fn percent(&self) -> Option<Percent> {
        let given = &self.0["stagingPercentage"];
        let number = given.as_f64().or_else(|| given.as_str()?.trim().parse().ok())?;
        format!("{}", number.clamp(0.0, 100.0).trunc()).parse().ok().filter(|percent| *percent < Percent::ALL)
    }

    pub(super) fn files(&self, into: &Destination, odd: &mut Oddities) -> Result<Option<Vec<Imported>>> {
        let version = self.version().filter(|version| Comparator::Semver.reads(version.as_str()));
        let version = version.ok_or_else(|| unreadable("its version is not semver with three numbers"))?;
        if self.urls().is_empty() {
            return Ok(None);
        }
        let name = into.standard.or(into.url);
        let os = if into.is_chosen { into.platforms.first().map(|platform| platform.os()) } else { None };
        let os = os.unwrap_or_else(|| self.system(name));
        self.check_terms(os, odd);
        let is_for_arm = name.is_some_and(|name| name.ends_with("-arm64.yml"));
        let notes = imported_notes(NotesFormat::Html, self.0["releaseNotes"].as_str())?;
        let mut files = Vec::new();
        for (url, entry) in self.entries() {
            let takes = |platform: &Platform| {
                let is_its_feed = os != Os::Linux || into.is_chosen || platform.is_arm() == is_for_arm;
                platform.os() == os && is_its_feed && self.taken_on(*platform).contains(&url)
            };
            for target in into.targets(Platform::ALL.iter().copied().filter(takes)) {
                let mut file = self.file(target, url, entry, into)?;
                let is_first =
                    target.platforms().all(|platform| self.taken_on(platform).first() == Some(&url));
                file.role = if is_first { Role::Update } else { Role::Download };
                let imported = Imported::new(ReleaseId::new(into.name, &version), file);
                files.push(Imported { notes: notes.clone(), percent: self.percent(), ..imported });
            }
        }
        if let Some(percent) = self.percent() {
            odd.add(
                format!(
                    "it stays at {percent}, though not for the same installs; to go on, use: flotilla rollout"
                ),
                "",
            );
        }
        Ok(Some(files))
    }

    /// On Linux, there is one for each type of install.
    fn taken_on(&self, platform: Platform) -> Vec<&str> {
        let reader = Reader { platform: Some(platform), ..Reader::default() };
        clients(platform.os(), &reader, &self.urls()).into_iter().filter_map(|(_, url)| url).collect()
    }

    fn file(&self, target: Target, url: &str, entry: &Value, into: &Destination) -> Result<File> {
        let mut outside = file_url(url, into)?;
        outside.date = self.0["releaseDate"].as_str().and_then(|date| date.parse().ok());
        let mut file = outside_file(target, outside, Some(&entry["size"].to_string()))?;
        let sha512 =
            self.sha512_of(url).ok_or_else(|| unreadable(format!("its file {url:.200} has no sha512")))?;
        file.details.sha512 = Some(sha512);
        file.details.blockmap_size = entry["blockMapSize"].as_u64();
        file.details.min_os = self.minimum();
        Ok(file)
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
        for (url, file) in self.entries() {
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
