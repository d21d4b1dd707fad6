//! Command-line tools: a manifest for self-updating, checksums, and two install scripts.

mod scripts;

use flotilla_compat::{Name, Os, Platform};
use flotilla_workflows::{Catalogue, File};
use serde_json::{Map, json};

use super::asked::Asked;
use super::feed::{Feed, Holds, JSON, Reply, TEXT};
use crate::protocols::feed;
use crate::urls::artifact_url;

pub(super) fn feeds(catalogue: &Catalogue, name: &Name) -> Vec<Feed> {
    let feed = |file: &str, content_type, render| {
        Feed::new(catalogue, name, &format!("{name}/{file}"), content_type, render)
    };
    vec![
        feed("manifest.json", JSON, manifest),
        feed("version.txt", TEXT, version).holding(Holds::Version),
        feed("checksums.txt", TEXT, checksums).holding(Holds::Checksums),
        feed("install.sh", "text/x-shellscript; charset=utf-8", scripts::shell).holding(Holds::Script),
        feed("install.ps1", TEXT, scripts::powershell).holding(Holds::Script),
    ]
}

/// The platform as Go spells it.
fn asset_key(platform: Platform) -> String {
    let os = if platform.os() == Os::Macos { "darwin" } else { platform.os().as_str() };
    format!("{os}/{}", if platform.is_arm() { "arm64" } else { "amd64" })
}

pub(crate) fn archive_format(file: &File) -> &'static str {
    let formats = [
        ("zip", "zip"),
        ("tar", "tar"),
        ("tar.xz txz", "tar.xz"),
        ("tar.bz2 tbz tbz2", "tar.bz2"),
        ("tar.zst tzst", "tar.zst"),
    ];
    let is_named =
        |extensions: &str| extensions.split(' ').any(|extension| file.name.has_extension(extension));
    formats.into_iter().find(|(extensions, _)| is_named(extensions)).map_or("tar.gz", |(_, format)| format)
}

fn manifest(asked: &Asked) -> Option<Reply> {
    let (newest, platforms) = asked.newest(asked.platforms())?;
    let id = &newest.release.id;
    let asset = |file: &File| {
        json!({
            "filename": file.public_name(),
            "url": artifact_url(&asked.catalogue.base_url, id, file),
            "archive_format": archive_format(file),
            "executable": file.details.executable,
            "sha256": file.sha256,
            "size": file.known_size(),
            "ed_signature": asked.signature(file),
        })
    };
    let assets: Map<_, _> =
        platforms.iter().map(|(platform, offered)| (asset_key(*platform), asset(offered.payload))).collect();
    let manifest = json!({
        "version": id.version,
        "published_at": feed::published_rfc3339(newest),
        "tag": format!("{}/v{}", id.component, id.version),
        "assets": assets,
    });
    Some(feed::json(&feed::with_urgency(manifest, newest.release)))
}

fn version(asked: &Asked) -> Option<Reply> {
    Some(asked.newest(asked.platforms())?.0.release.id.version.to_string().into())
}

/// As `sha256sum` writes it. Different files that share a name are told apart by their platform.
fn checksums(asked: &Asked) -> Option<Reply> {
    let files: Vec<&File> =
        asked.newest(asked.platforms())?.1.into_iter().map(|(_, offered)| offered.payload).collect();
    let line = |file: &&File| {
        let is_ambiguous = files
            .iter()
            .any(|other| other.public_name() == file.public_name() && other.sha256 != file.sha256);
        let folder = if is_ambiguous { format!("{}/", file.platform) } else { String::new() };
        format!("{}  {folder}{}\n", file.sha256, file.public_name())
    };
    let lines: std::collections::BTreeSet<String> = files.iter().map(line).collect();
    Some(lines.into_iter().collect::<String>().into())
}
