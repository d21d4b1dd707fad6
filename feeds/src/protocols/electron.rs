//! electron-updater's generic provider: one YAML file per system, which names one version.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use flotilla_compat::{Name, Os, Platform, Version};
use flotilla_workflows::{BundleType, Catalogue, File, Listing, Offered};

use super::asked::Asked;
use super::feed;
use super::feed::{Feed, Reply};
use crate::notes::safe_notes;
use crate::urls::disguised;

/// For how many pre-release tags there are feeds. Some products make a new tag for each build.
const MOST_TAGS: usize = 32;

/// What follows the updater's channel in the name of its feed.
fn suffix(platform: Platform) -> &'static str {
    match platform.os() {
        Os::Windows => ".yml",
        Os::Macos => "-mac.yml",
        Os::Linux if platform.is_arm() => "-linux-arm64.yml",
        Os::Linux => "-linux.yml",
    }
}

/// electron-builder makes `1.1.0-beta.1` ask for `beta.yml` in place of `latest.yml`, on whichever channel its URL names.
fn updater_channels(listing: &Listing) -> BTreeSet<&str> {
    let mut channels = BTreeSet::from(["latest"]);
    for tag in listing.versions().rev().filter_map(Version::pre_release_tag) {
        if channels.len() <= MOST_TAGS {
            channels.insert(tag);
        }
    }
    channels
}

pub(super) fn feeds(catalogue: &Catalogue, name: &Name, listing: &Listing) -> Vec<Feed> {
    let suffixes =
        BTreeMap::from_iter(listing.platforms.iter().map(|platform| (suffix(*platform), *platform)));
    let mut feeds = Vec::new();
    for channel in updater_channels(listing) {
        for (suffix, platform) in &suffixes {
            let feed = Feed::new(
                catalogue,
                name,
                &format!("{name}/{channel}{suffix}"),
                "text/yaml; charset=utf-8",
                render,
            );
            feeds.push(Feed { platform: Some(*platform), ..feed });
        }
    }
    feeds
}

/// The updater compares with the kernel's version, which on a Mac is Darwin's.
fn kernel_version(os: Os, minimum: &Version) -> String {
    let [major, minor, patch, _] = minimum.numbers();
    let [major, minor, patch] = match (os, major) {
        (Os::Macos, 10) => [minor.saturating_add(4), 0, 0],
        // Darwin's second number ran one ahead until macOS 14, and stops at 6.
        (Os::Macos, 11..=13) if minor > 0 => [major + 9, minor.saturating_add(1).min(6), 0],
        (Os::Macos, 11..=15) => [major + 9, minor.min(6), 0],
        (Os::Macos, 26..) => [major - 1, minor.min(6), 0],
        // No macOS has the numbers in between, so those are Darwin's already.
        (Os::Macos | Os::Linux | Os::Windows, _) => [major, minor, patch],
    };
    format!("{major}.{minor}.{patch}")
}

/// The updater picks a file by whether `arm64` or `x64` is anywhere in its URL, so each must be there
/// only where it is meant. These spellings lead to the same address.
fn marked_url(asked: &Asked, url: &str, is_only_for_arm: bool) -> String {
    if !is_only_for_arm {
        return disguised(url, "arm64");
    }
    let base = asked.catalogue.base_url.to_string();
    let host_end = url.match_indices('/').nth(2).map_or(url.len(), |(at, _)| at);
    let (start, path) =
        url.split_at(if url.starts_with(&format!("{base}/")) { base.len() } else { host_end });
    if url.contains("arm64") {
        disguised(url, "x64")
    } else {
        disguised(&format!("{start}/arm64/..{path}"), "x64")
    }
}

/// The files that installs update from, each with its URL. One that is only for people could be taken by mistake.
fn files<'a>(asked: &Asked, platforms: &[(Platform, Offered<'a>)]) -> Vec<(&'a File, String)> {
    let mut files: Vec<(&File, String)> = Vec::new();
    for (platform, offered) in platforms {
        if platform.os() == Os::Linux {
            let mut types = BTreeSet::new();
            let all = offered.release.files_in(offered.offering);
            let typed = all.filter(|file| !file.name.is_tar_gz());
            let first =
                typed.filter(|file| BundleType::of(file, Os::Linux).is_some_and(|own| types.insert(own)));
            files.extend(first.map(|file| (file, asked.url(*offered, file))));
        } else if files.iter().all(|(listed, _)| *listed != offered.payload) {
            let is_only_for_arm = offered.payload.platform.platforms().all(Platform::is_arm);
            files.push((
                offered.payload,
                marked_url(asked, &asked.url(*offered, offered.payload), is_only_for_arm),
            ));
        }
    }
    files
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
    let own = asked.feed.platform?;
    let Some((newest, mut platforms)) =
        asked.common(asked.platforms().filter(|platform| suffix(*platform) == suffix(own)))
    else {
        // A 404 would reach the app as an error.
        return Some("version: \"0.0.0\"\nfiles: []\n".to_owned().into());
    };
    // A client that finds no URL with its architecture in it takes the first, and ARM can run x64.
    platforms.sort_by_key(|(platform, _)| platform.is_arm());
    let mut text = format!("version: {}\nfiles:\n", quoted(newest.release.id.version.as_str()));
    for (file, url) in files(asked, &platforms) {
        let Some(sha512) = &file.details.sha512 else { continue };
        write!(text, "  - url: {}\n    sha512: {}\n    size: {}\n", quoted(&url), quoted(sha512), file.size)
            .ok()?;
        text.extend(file.details.blockmap_size.map(|size| format!("    blockMapSize: {size}\n")));
    }
    writeln!(text, "releaseDate: {}", quoted(&feed::published_rfc3339(newest))).ok()?;
    let min_os = platforms.iter().filter_map(|(_, offered)| offered.payload.details.min_os.as_ref()).max();
    // An imported feed has given the kernel's version already.
    let kernel = |os: &Version| {
        if newest.payload.outside.is_some() { os.to_string() } else { kernel_version(own.os(), os) }
    };
    let amended = newest.release.amendment.minimum(own.os()).map(|os| kernel_version(own.os(), &os));
    let minimum =
        min_os.map(kernel).into_iter().chain(amended).max_by_key(|text| text.parse::<Version>().ok());
    text.extend(minimum.map(|os| format!("minimumSystemVersion: \"{os}\"\n")));
    text.extend(newest.release.is_critical().then_some("critical: true\n"));
    let notes = newest.release.notes.as_ref().map(safe_notes);
    text.extend(notes.map(|notes| format!("releaseNotes: {}\n", quoted(&notes.html))));
    Some(text.into())
}
