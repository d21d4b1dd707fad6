//! Reading and importing a feed of Velopack, and which package its updater takes.

use flotilla_compat::{Comparator, Os, Platform, ReleaseId, Target, Version};
use flotilla_workflows::plan::Imported;
use flotilla_workflows::{File, Problem, Result, Role, VelopackPackage};
use serde_json::Value;

use super::check::{Pick, Reader, plain};
use super::document::unreadable;
use super::{Destination, Oddities, file_url, imported_notes, outside_file};
use crate::notes::NotesFormat;

/// A `releases.NAME.json`.
pub struct Feed {
    pub assets: Vec<Asset>,
}

pub struct Asset(Value);

/// The updater reads names in any letter case.
fn field<'a>(object: &'a Value, name: &str) -> Option<&'a Value> {
    object.as_object()?.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value)
}

impl Asset {
    pub(super) fn text(&self, name: &str) -> Option<&str> {
        field(&self.0, name)?.as_str().filter(|text| !text.is_empty())
    }

    pub fn file_name(&self) -> &str {
        self.text("FileName").unwrap_or_default()
    }

    pub fn version(&self) -> Option<Version> {
        self.text("Version").filter(|text| Comparator::Semver.reads(text))?.parse().ok()
    }

    pub fn role(&self) -> Option<Role> {
        match self.text("Type")?.to_ascii_lowercase().as_str() {
            "full" => Some(Role::Update),
            "delta" => Some(Role::Delta),
            _ => None,
        }
    }

    fn size(&self) -> Option<u64> {
        field(&self.0, "Size")?.as_u64().filter(|size| *size > 0)
    }

    fn label(&self) -> String {
        format!("{:.100}", self.file_name())
    }

    /// Why the updater would download it and throw it away.
    fn fault(&self) -> Option<&'static str> {
        let is_hex = |text: &str, length| text.len() == length && text.chars().all(|c| c.is_ascii_hexdigit());
        let has_digest = match self.text("SHA256") {
            Some(sha256) => is_hex(sha256, 64),
            None => self.text("SHA1").is_some_and(|sha1| is_hex(sha1, 40)),
        };
        if self.file_name().is_empty() || self.size().is_none() {
            Some("a package has no FileName or no Size, so its download fails")
        } else {
            (!has_digest).then_some("a package has no SHA256 or SHA1 in hex, so its download is refused")
        }
    }
}

/// The `NAME` of a path that ends in `releases.NAME.json`.
fn feed_name(path: &str) -> Option<&str> {
    path.split('?').next()?.rsplit(['/', '\\']).next()?.strip_prefix("releases.")?.strip_suffix(".json")
}

impl Feed {
    /// `None` for another kind of document.
    pub fn read(json: &Value) -> Option<Self> {
        Some(Self { assets: field(json, "Assets")?.as_array()?.iter().cloned().map(Asset).collect() })
    }

    fn full(&self) -> impl Iterator<Item = (Version, &Asset)> {
        let full = self.assets.iter().filter(|asset| asset.role() == Some(Role::Update));
        full.filter_map(|asset| Some((asset.version()?, asset)))
    }

    /// The version that a delta was made from: `vpk` takes the highest below its own.
    pub fn base_of(&self, version: &Version) -> Option<Version> {
        self.assets.iter().filter_map(Asset::version).filter(|other| other < version).max()
    }

    pub(super) fn picks(&self, reader: &Reader, odd: &mut Oddities, faults: &mut Oddities) -> Vec<Pick> {
        for asset in &self.assets {
            if asset.version().is_none() || asset.role().is_none() {
                odd.add(
                    "passed over, as its Version is not semver, or its Type is not Full or Delta",
                    asset.label(),
                );
            }
            if asset.file_name().contains('/') {
                odd.add(
                    "a FileName is a path or a URL, which the updater for Rust up to 1.2 cannot save",
                    asset.label(),
                );
            }
        }
        // Of two that are equal, the updater keeps the first.
        let Some((version, newest)) =
            self.full().reduce(|best, other| if other.0 > best.0 { other } else { best })
        else {
            if !self.assets.is_empty() {
                faults.add("there is no Full package, and without one no delta is used", "");
            }
            return Vec::new();
        };
        newest.fault().into_iter().for_each(|fault| faults.add(fault, newest.label()));
        if self.full().any(|(other, asset)| other == version && asset.file_name() != newest.file_name()) {
            faults.add(
                "the newest version has two Full packages, and every platform takes the first",
                &version,
            );
        }
        if self.full().any(|(_, asset)| asset.text("PackageId") != newest.text("PackageId")) {
            odd.add("it lists the packages of several apps, which the updater does not tell apart", "");
        }
        let client = "Velopack".to_owned();
        let installed = reader.installed.as_ref().and_then(|installed| installed.parse::<Version>().ok());
        if installed.as_ref() >= Some(&version) {
            return vec![Pick { client, ..Pick::default() }];
        }
        let is_its_delta =
            |asset: &Asset| asset.role() == Some(Role::Delta) && asset.version().as_ref() == Some(&version);
        let has_delta = installed.is_some() && self.assets.iter().any(is_its_delta);
        vec![Pick {
            traits: Vec::from_iter(has_delta.then_some("delta")),
            ..plain(client, &version, Some(newest.file_name()))
        }]
    }

    pub(super) fn files(&self, into: &Destination, odd: &mut Oddities) -> Result<Option<Vec<Imported>>> {
        if self.assets.is_empty() {
            return Ok(None);
        }
        let lacking = || {
            Problem::input("bad_input", "nothing says whose feed this is")
                .hint("name it like releases.win.json, or add --platform")
        };
        let name = into.url.and_then(feed_name).or(into.standard.and_then(feed_name)).ok_or_else(lacking)?;
        let target =
            target_of(into.standard.and_then(feed_name).unwrap_or(name), into).ok_or_else(lacking)?;
        let mut files: Vec<Imported> = Vec::new();
        for asset in &self.assets {
            let Some((version, role)) = asset.version().zip(asset.role()) else {
                odd.add(
                    "left out, as its Version is not semver, or its Type is not Full or Delta",
                    asset.label(),
                );
                continue;
            };
            let base = self.base_of(&version).filter(|_| role == Role::Delta);
            let is_listed =
                files.iter().any(|known| known.release.version == version && known.file.role == role);
            let is_lone_delta =
                role == Role::Delta && (base.is_none() || self.full().all(|(full, _)| full != version));
            if is_listed || is_lone_delta || asset.fault().is_some() {
                let why = asset
                    .fault()
                    .unwrap_or("it repeats, or is a delta without its own package and the one before");
                odd.add(format!("left out, as {why}"), asset.label());
                continue;
            }
            let mut file = file_of(asset, target, name, into)?;
            file.role = role;
            file.details.delta_from = base.map(|base| base.to_string());
            let notes = imported_notes(NotesFormat::Markdown, asset.text("NotesMarkdown"))?;
            files.push(Imported { notes, ..Imported::new(ReleaseId::new(into.name, &version), file) });
        }
        Ok(Some(files))
    }
}

/// Whose feed a name like `win` or `osx-arm64` is, unless a person has said.
fn target_of(name: &str, into: &Destination) -> Option<Target> {
    let named = name.parse::<Platform>().ok();
    let system = format!("{name}-x64").parse::<Platform>().ok().map(Platform::os);
    let is_meant =
        |platform: &Platform| into.is_chosen || named == Some(*platform) || system == Some(platform.os());
    let targets = into.targets(Platform::ALL.iter().copied().filter(is_meant));
    let systems = Vec::from_iter(targets.iter().flat_map(|target| target.platforms()).map(Platform::os));
    // Of two processors, a package that does not say is for x64.
    targets.last().copied().filter(|_| systems.iter().all(|os: &Os| *os == systems[0]))
}

fn file_of(asset: &Asset, target: Target, feed_name: &str, into: &Destination) -> Result<File> {
    let size = asset.size().map(|size| size.to_string());
    let mut file = outside_file(target, file_url(asset.file_name(), into)?, size.as_deref())?;
    let app_id =
        asset.text("PackageId").ok_or_else(|| unreadable(format!("{} has no PackageId", asset.label())))?;
    file.sha256 =
        asset.text("SHA256").and_then(|text| text.to_lowercase().parse().ok()).unwrap_or(file.sha256);
    let sha1 = asset.text("SHA1").unwrap_or_default().to_uppercase();
    file.details.velopack = Some(VelopackPackage::new(app_id, feed_name, sha1)?);
    Ok(file)
}
