//! Command-line tools: a manifest for self-updating, checksums, and two install scripts.

mod scripts;

use flotilla_compat::{Comparator, Name, Os, Platform};
use flotilla_workflows::{Abilities, Catalogue, File, Listing, Offered, PlacedBy};
use serde_json::{Map, json};

use crate::feed::{self, Asked, JSON, Protocol, TEXT};
use crate::{Feed, Reply, artifact_url};

pub(crate) const PROTOCOL: Protocol = Protocol { abilities, feeds };

fn abilities(_: Platform) -> Abilities {
    let comparator = Some(Comparator::Semver);
    Abilities {
        client: "the CLI's updater",
        comparator,
        reports_version: false,
        reports: &[],
        newest_only: true,
        placed_by: PlacedBy::Nothing,
        can_be_repacked: false,
    }
}

fn feeds(catalogue: &Catalogue, name: &Name, _: &Listing) -> Vec<Feed> {
    let feed = |file: &str, content_type, render| {
        Feed::new(catalogue, name, &format!("{name}/{file}"), content_type, render)
    };
    vec![
        feed("manifest.json", JSON, manifest),
        feed("version.txt", TEXT, version),
        feed("checksums.txt", TEXT, checksums),
        feed("install.sh", "text/x-shellscript; charset=utf-8", scripts::shell),
        feed("install.ps1", TEXT, scripts::powershell),
    ]
}

/// What each platform is offered.
fn current<'a>(asked: &Asked<'a>) -> Vec<(Platform, Offered<'a>)> {
    let first = |platform| asked.offered(&asked.poll.client.on(platform)).next();
    asked.platforms().filter_map(|platform| Some((platform, first(platform)?))).collect()
}

/// A manifest has room for one version: the newest, with the platforms that are offered it.
fn newest<'a>(asked: &Asked<'a>) -> Option<(Offered<'a>, Vec<(Platform, Offered<'a>)>)> {
    let mut current = current(asked);
    let newest =
        current.iter().map(|(_, offered)| *offered).max_by_key(|offered| &offered.release.id.version)?;
    current.retain(|(_, offered)| offered.release.id == newest.release.id);
    Some((newest, current))
}

/// The platform as Go spells it.
fn asset_key(platform: Platform) -> String {
    let os = if platform.os() == Os::Macos { "darwin" } else { platform.os().as_str() };
    format!("{os}/{}", if platform.is_arm() { "arm64" } else { "amd64" })
}

fn archive_format(file: &File) -> &'static str {
    if file.name.has_extension("zip") { "zip" } else { "tar.gz" }
}

fn manifest(asked: &Asked) -> Option<Reply> {
    let (newest, platforms) = newest(asked)?;
    let id = &newest.release.id;
    let asset = |file: &File| {
        json!({
            "filename": file.name,
            "url": artifact_url(&asked.catalogue.base_url, id, file),
            "archive_format": archive_format(file),
            "sha256": file.sha256,
            "size": file.size,
            "ed_signature": asked.signature(file),
        })
    };
    let assets: Map<_, _> =
        platforms.iter().map(|(platform, offered)| (asset_key(*platform), asset(offered.payload))).collect();
    Some(feed::json(&json!({
        "version": id.version,
        "published_at": newest.offering.at.strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
        "tag": format!("{}/v{}", id.component, id.version),
        "assets": assets,
    })))
}

fn version(asked: &Asked) -> Option<Reply> {
    Some(newest(asked)?.0.release.id.version.to_string().into())
}

/// As `sha256sum` writes it. Different files that share a name are told apart by their platform.
fn checksums(asked: &Asked) -> Option<Reply> {
    let files: Vec<&File> = newest(asked)?.1.into_iter().map(|(_, offered)| offered.payload).collect();
    let line = |file: &&File| {
        let is_ambiguous = files.iter().any(|other| other.name == file.name && other.sha256 != file.sha256);
        let folder = if is_ambiguous { format!("{}/", file.platform) } else { String::new() };
        format!("{}  {folder}{}\n", file.sha256, file.name)
    };
    let lines: std::collections::BTreeSet<String> = files.iter().map(line).collect();
    Some(lines.into_iter().collect::<String>().into())
}
