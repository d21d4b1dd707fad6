//! Importing a feed of Tauri, and what its updater makes of one. It is modelled here, not run.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flotilla_compat::{Comparator, Os, Platform, ReleaseId, Target};
use flotilla_workflows::plan::Imported;
use flotilla_workflows::{BundleType, File, Problem, Result, Role};
use serde_json::Value;
use url::Url;

use super::check::{Pick, Reader, plain};
use super::document::unreadable;
use super::{Destination, Oddities, file_url, imported_notes, outside_file};
use crate::notes::NotesFormat;

const PROCESSORS: [&str; 5] = ["x86_64", "aarch64", "i686", "armv7", "riscv64"];

/// A key like `linux-x86_64-deb`.
struct Key<'a> {
    os: Os,
    processor: &'a str,
    bundle_type: Option<&'a str>,
}

impl<'a> Key<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let mut parts = text.splitn(3, '-');
        let os = match parts.next()? {
            "darwin" => Os::Macos,
            "linux" => Os::Linux,
            "windows" => Os::Windows,
            _ => return None,
        };
        let processor = parts.next().filter(|processor| PROCESSORS.contains(processor))?;
        Some(Self { os, processor, bundle_type: parts.next() })
    }

    fn is_for(&self, platform: Platform) -> bool {
        self.os == platform.os() && self.processor == if platform.is_arm() { "aarch64" } else { "x86_64" }
    }
}

fn version(json: &Value) -> Option<&str> {
    let stated = json.get("version").unwrap_or(&json["name"]).as_str()?;
    Some(stated.trim_start_matches('v')).filter(|text| Comparator::SemverWithBuild.reads(text))
}

/// By key. The dynamic form has one entry, with none.
pub(super) fn entries(json: &Value) -> Vec<(&str, &Value)> {
    match json["platforms"].as_object() {
        Some(platforms) => platforms.iter().map(|(key, entry)| (key.as_str(), entry)).collect(),
        None => vec![("", json)],
    }
}

pub(super) fn files(json: &Value, into: &Destination, odd: &mut Oddities) -> Result<Option<Vec<Imported>>> {
    let version = version(json).ok_or_else(|| unreadable("its version is not semver with three numbers"))?;
    let release = ReleaseId::new(into.name, &version.parse()?);
    let notes = imported_notes(NotesFormat::Markdown, json["notes"].as_str())?;
    let mut entries = entries(json);
    // The key with no type comes first, and so gives the update.
    entries.sort_by_key(|(name, _)| Key::parse(name).is_some_and(|key| key.bundle_type.is_some()));
    let mut files: Vec<Imported> = Vec::new();
    for (name, entry) in entries {
        let key = Key::parse(name);
        let platform = match (&key, &into.platforms[..]) {
            (Some(key), all) => all.iter().copied().find(|platform| key.is_for(*platform)),
            (None, [only]) if name.is_empty() => Some(*only),
            (None, _) if name.is_empty() => {
                return Err(Problem::input("bad_input", "this is the answer for one platform")
                    .hint("name that with --platform"));
            }
            (None, _) => None,
        };
        let Some(platform) = platform else {
            odd.add(
                format!("left out, as their platform is not among those of {}", into.name),
                format!("{name:.60}"),
            );
            continue;
        };
        let (Some(url), Some(signature)) = (entry["url"].as_str(), entry["signature"].as_str()) else {
            return Err(unreadable(format!("its entry {name:.60} lacks a url or a signature")));
        };
        check_signature(signature, version).map_err(|why| unreadable(format!("{why}: {name:.60}")))?;
        let mut outside = file_url(url, into)?;
        outside.date = json["pub_date"].as_str().and_then(|date| date.parse().ok());
        let mut file = outside_file(Target::Only(platform), outside, None)?;
        file.details.minisign = vec![Some(signature.to_owned())];
        name_by_type(&mut file, platform.os(), key.and_then(|key| key.bundle_type))?;
        let siblings =
            || files.iter().map(|known| &known.file).filter(|known| known.platform == file.platform);
        if siblings().all(|known| known.elsewhere() != file.elsewhere()) {
            file.role = if siblings().next().is_none() { Role::Update } else { Role::Download };
            files.push(Imported { notes: notes.clone(), ..Imported::new(release.clone(), file) });
        }
    }
    Ok(Some(files))
}

/// Our feeds tell a file's type by its name, which some hosts leave out of the URL.
fn name_by_type(file: &mut File, os: Os, bundle_type: Option<&str>) -> Result<()> {
    let extension = match bundle_type {
        Some("nsis") => "exe",
        Some("app") => "app.tar.gz",
        Some(other) => other,
        None => return Ok(()),
    };
    if BundleType::of_name(file.name.as_str(), os).is_none() {
        file.name = format!("{}.{extension}", file.name).parse()?;
    }
    Ok(())
}

pub(super) fn picks(json: &Value, reader: &Reader, odd: &mut Oddities, faults: &mut Oddities) -> Vec<Pick> {
    let Some(version) = version(json) else {
        faults.add(
            "the version is not semver with three numbers, so every check fails",
            format!("{:.60}", json["version"].to_string()),
        );
        return Vec::new();
    };
    let date = &json["pub_date"];
    if !date.is_null() && !date.as_str().is_some_and(is_rfc_3339) {
        faults.add("pub_date is not like 2026-01-05T10:00:00Z, so every check fails", "");
    }
    if !json["notes"].is_null() && !json["notes"].is_string() {
        faults.add("notes is not a string, so every check fails", "");
    }
    let entries = entries(json);
    if entries.is_empty() {
        faults.add("platforms is empty, so no install finds a file", "");
    }

    let is_newer = |installed: &String| {
        Comparator::SemverWithBuild.compare(version, installed).is_none_or(|order| order.is_gt())
    };
    let mut picks = Vec::new();
    let mut signers = BTreeSet::new();
    for (name, entry) in entries {
        let label = if name.is_empty() { "its one file".to_owned() } else { format!("{name:.60}") };
        let url = entry["url"].as_str().and_then(|url| Url::parse(url).ok());
        let (Some(url), Some(signature)) = (url, entry["signature"].as_str()) else {
            faults.add(
                "an entry lacks an absolute url or a signature, so every check on every platform fails",
                label,
            );
            continue;
        };
        match check_signature(signature, version) {
            Ok(signer) => drop(signers.insert(signer)),
            Err(why) => faults.add(why, &label),
        }
        let key = Key::parse(name);
        match &key {
            Some(key) => check_type(key, url.path(), &label, faults),
            None if name.is_empty() => {}
            None => odd.add("no updater asks for this key unless its app sets that target; the usual ones are like darwin-aarch64", &label),
        }
        if url.scheme() == "http" {
            odd.add("downloaded over plain http", &label);
        }
        if reader
            .platform
            .is_none_or(|platform| name.is_empty() || key.is_some_and(|key| key.is_for(platform)))
        {
            let client = if name.is_empty() {
                "Tauri's updater".to_owned()
            } else {
                format!("Tauri's updater on {label}")
            };
            picks.push(match reader.installed.as_ref().is_none_or(is_newer) {
                true => plain(client, &version, Some(url.as_str())),
                false => Pick { client, ..Pick::default() },
            });
        }
    }
    if signers.len() > 1 {
        faults.add("the files are signed by different keys, and an app trusts one", "");
    }
    picks
}

/// Timestamps are also read without seconds, or with an offset that has no colon.
fn is_rfc_3339(text: &str) -> bool {
    let is_at = |at: Option<usize>, mark: u8| at.and_then(|at| text.as_bytes().get(at)) == Some(&mark);
    let has_offset = text.ends_with(['Z', 'z']) || is_at(text.len().checked_sub(3), b':');
    text.parse::<jiff::Timestamp>().is_ok() && is_at(Some(16), b':') && has_offset
}

/// Returns the id of the key that made it.
fn check_signature(signature: &str, version: &str) -> Result<Vec<u8>, &'static str> {
    let malformed = "a signature is not the contents of a .sig file, so that file is downloaded and refused";
    let text =
        STANDARD.decode(signature).ok().and_then(|bytes| String::from_utf8(bytes).ok()).ok_or(malformed)?;
    let [_, signed, comment, _] = Vec::from_iter(text.lines())[..] else { return Err(malformed) };
    let signed = STANDARD.decode(signed).ok().filter(|bytes| bytes.len() == 74).ok_or(malformed)?;
    let fields = comment.strip_prefix("trusted comment: ").ok_or(malformed)?;
    let signed_version = fields.split('\t').find_map(|field| field.strip_prefix("version:"));
    if signed_version.is_some_and(|own| own.trim_start_matches('v') != version) {
        return Err(
            "a signature names another version than the feed, so that file is downloaded and refused",
        );
    }
    Ok(signed[2..10].to_vec())
}

fn check_type(key: &Key, path: &str, label: &str, faults: &mut Oddities) {
    let found = BundleType::of_name(path, key.os);
    let is_wrong = match (key.bundle_type, found) {
        (Some(wanted), Some(found)) => wanted != <&str>::from(found),
        (None, Some(found)) => key.os == Os::Linux && found != BundleType::AppImage,
        (_, None) => {
            key.os == Os::Macos && [".dmg", ".zip", ".pkg"].iter().any(|ending| path.ends_with(ending))
        }
    };
    if is_wrong {
        faults.add("a file is not of the type that these installs update from: a .app.tar.gz on a Mac, and on Linux an AppImage unless the key says otherwise", label);
    }
}
