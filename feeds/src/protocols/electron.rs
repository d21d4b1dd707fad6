//! electron-updater's generic provider: one YAML file per system, which names one version.

use std::collections::BTreeMap;
use std::fmt::Write;

use flotilla_compat::{Name, Os, Platform};
use flotilla_workflows::{Catalogue, Listing, Role};

use super::asked::Asked;
use super::feed;
use super::feed::{Feed, Reply};
use crate::notes::safe_notes;

fn file_name(platform: Platform) -> &'static str {
    match platform.os() {
        Os::Windows => "latest.yml",
        Os::Macos => "latest-mac.yml",
        Os::Linux if platform.is_arm() => "latest-linux-arm64.yml",
        Os::Linux => "latest-linux.yml",
    }
}

pub(super) fn feeds(catalogue: &Catalogue, name: &Name, listing: &Listing) -> Vec<Feed> {
    let files =
        BTreeMap::from_iter(listing.platforms.iter().map(|platform| (file_name(*platform), *platform)));
    let feed = |(file, platform)| Feed {
        platform: Some(platform),
        ..Feed::new(catalogue, name, &format!("{name}/{file}"), "text/yaml; charset=utf-8", render)
    };
    files.into_iter().map(feed).collect()
}

/// A double-quoted scalar of ASCII alone, which no YAML reader takes for anything but text.
fn quoted(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        ' '..='~' if !matches!(c, '"' | '\\') => c.to_string(),
        _ => format!("\\U{:08x}", u32::from(c)),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

/// `stagingPercentage` is never written: the server has already placed the client.
fn render(asked: &Asked) -> Option<Reply> {
    let own = file_name(asked.feed.platform?);
    let Some((newest, mut platforms)) =
        asked.common(asked.platforms().filter(|platform| file_name(*platform) == own))
    else {
        // A 404 would reach the app as an error.
        return Some("version: \"0.0.0\"\nfiles: []\n".to_owned().into());
    };
    // A client that finds no URL with its architecture in it takes the first, and ARM can run x64.
    platforms.sort_by_key(|(platform, _)| platform.is_arm());
    let mut text = format!("version: {}\nfiles:\n", quoted(newest.release.id.version.as_str()));
    let mut seen = Vec::new();
    for (_, offered) in &platforms {
        let files = offered.release.files_in(offered.offering);
        for file in files.filter(|file| *file == offered.payload || file.role == Role::Download) {
            let Some(sha512) = file.details.sha512.as_ref().filter(|_| !seen.contains(&file)) else {
                continue;
            };
            write!(
                text,
                "  - url: {}\n    sha512: {}\n    size: {}\n",
                quoted(&asked.url(*offered, file)),
                quoted(sha512),
                file.size
            )
            .ok()?;
            text.extend(file.details.blockmap_size.map(|size| format!("    blockMapSize: {size}\n")));
            seen.push(file);
        }
    }
    writeln!(text, "releaseDate: {}", quoted(&feed::published_rfc3339(newest))).ok()?;
    let min_os = platforms.iter().filter_map(|(_, offered)| offered.payload.details.min_os.as_ref()).max();
    text.extend(
        min_os
            .map(|os| os.numbers())
            .map(|[major, minor, patch, _]| format!("minimumSystemVersion: \"{major}.{minor}.{patch}\"\n")),
    );
    let notes = newest.release.notes.as_ref().map(safe_notes);
    text.extend(notes.map(|notes| format!("releaseNotes: {}\n", quoted(&notes.html))));
    Some(text.into())
}
