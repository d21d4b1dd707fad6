//! What clients would do with a feed.

use std::collections::BTreeSet;

use flotilla_compat::{Os, Platform};
use flotilla_workflows::Result;
use serde::Serialize;

use super::document::Document;
use super::item::{Item, VERSION};
use super::model::Case;
use super::{Oddities, bundle, mistakes, tauri};

/// The most systems and channels that one report goes through.
const MAX_CASES: usize = 40;

/// A client. What is left out is tried in every way that the feed tells apart.
#[derive(Debug, Clone, Default)]
pub struct Reader {
    pub platform: Option<Platform>,
    /// Its build. By default, one that is old but passes every minimum.
    pub installed: Option<String>,
    pub os: Option<String>,
    /// The Sparkle channels that it opts into.
    pub channels: Vec<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Checked {
    /// `appcast`, `bundle`, `update-manifest`, `extensions`, `cli`, `electron`, `tauri` or `velopack`.
    pub format: &'static str,
    pub picks: Vec<Pick>,
    /// What makes some client fail, or take the wrong thing.
    pub faults: Vec<String>,
    pub oddities: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Pick {
    pub client: String,
    /// `None` if it finds no update.
    pub version: Option<String>,
    pub url: Option<String>,
    /// Such as `critical`, `informational`, `major`, `phased` and `delta`.
    pub traits: Vec<&'static str>,
}

pub(super) fn plain(client: String, version: &impl ToString, url: Option<&str>) -> Pick {
    Pick { client, version: Some(version.to_string()), url: url.map(str::to_owned), traits: Vec::new() }
}

pub fn check(text: &str, url: Option<&str>, reader: &Reader) -> Result<Checked> {
    let mut odd = Oddities::default();
    let document = Document::parse(text, url, &mut odd)?;
    Ok(check_document(&document, text, url, reader, odd))
}

pub(super) fn check_document(
    document: &Document,
    text: &str,
    url: Option<&str>,
    reader: &Reader,
    mut odd: Oddities,
) -> Checked {
    let mut faults = Oddities::default();
    let (format, picks) = match document {
        Document::Appcast { items, .. }
            if items.iter().flat_map(Item::enclosures).any(|one| bundle::platform(one).is_some()) =>
        {
            ("bundle", bundle_picks(items, text, &mut odd, &mut faults))
        }
        Document::Appcast { items, .. } => ("appcast", app_picks(items, reader, &mut odd, &mut faults)),
        Document::Manifest(checks) => {
            let pick = |check: &super::manifest::Check| {
                let browser = check
                    .file
                    .details
                    .min_chromium
                    .as_ref()
                    .map(|least| format!(" {least} or newer"))
                    .unwrap_or_default();
                plain(format!("Chromium{browser}, for {}", check.id), &check.version, check.file.elsewhere())
            };
            mistakes::in_manifest(checks, &mut odd);
            ("update-manifest", checks.iter().map(pick).collect())
        }
        Document::Cli(manifest) => {
            let picks = manifest.assets.iter().map(|(key, asset)| {
                plain(format!("the CLI on {key}"), &manifest.version, Some(asset.url.as_str()))
            });
            ("cli", picks.collect())
        }
        Document::Electron(feed) => ("electron", feed.picks(url, reader, &mut odd, &mut faults)),
        Document::Tauri(json) => ("tauri", tauri::picks(json, reader, &mut odd, &mut faults)),
        Document::Velopack(feed) => ("velopack", feed.picks(reader, &mut odd, &mut faults)),
        Document::Extensions(ids) => {
            ids.iter()
                .filter(|id| id.parse::<flotilla_signing::ExtensionId>().is_err())
                .for_each(|id| faults.add("not an extension id", format!("{id:.40}")));
            ("extensions", Vec::new())
        }
    };
    Checked { format, picks, faults: faults.into_lines(), oddities: odd.into_lines() }
}

fn bundle_picks(items: &[Item], text: &str, odd: &mut Oddities, faults: &mut Oddities) -> Vec<Pick> {
    items.iter().for_each(|item| item.note_oddities(odd));
    if text.contains("</sparkle:version><enclosure") || text.contains("</pubDate><enclosure") {
        faults.add("no white space comes before an enclosure, so the bundle updater steps over it", "");
    }
    let Some((first, version)) = items.iter().find_map(|item| Some((item, bundle::version(item)?))) else {
        faults.add("no item has a file and a sparkle:version element of dotted numbers", "");
        return Vec::new();
    };
    for item in items.iter().filter(|item| bundle::version(item).is_some_and(|other| other > version)) {
        faults.add("never seen, as the bundle updater reads only the first item", item.label());
    }
    let pick = |one| {
        Some(plain(
            format!("the bundle updater on {}", bundle::platform(one)?),
            &version,
            one.attribute("url"),
        ))
    };
    let picks = Vec::from_iter(first.enclosures().filter_map(pick));
    mistakes::in_items(items, odd);
    mistakes::in_picks(items, &picks, faults);
    picks
}

fn app_picks(items: &[Item], reader: &Reader, odd: &mut Oddities, faults: &mut Oddities) -> Vec<Pick> {
    let has_files_for = |platform: &Platform| {
        items.iter().any(|item| {
            item.enclosure_for(*platform).flatten().is_some()
                && item.likely_os.is_none_or(|os| os == platform.os())
        })
    };
    let updaters = Platform::ALL.iter().copied().filter(|platform| platform.os() != Os::Linux);
    let mut platforms =
        reader.platform.map_or_else(|| updaters.filter(has_files_for).collect(), |platform| vec![platform]);
    platforms.extend(platforms.is_empty().then_some(Platform::MacosArm64));
    let has = |os| platforms.iter().any(|platform| platform.os() == os);
    let mut builds = BTreeSet::new();
    for item in items {
        match item.fault() {
            Some(fault) if has(Os::Macos) => {
                faults.add(format!("Sparkle rejects the whole feed, as an item {fault}"), item.label())
            }
            Some(fault) => odd.add(format!("WinSparkle skips an item that {fault}"), item.label()),
            None => item.note_oddities(odd),
        }
        if item.build().is_some() && !builds.insert((item.build(), item.likely_os, item.stated("sparkle:os")))
        {
            odd.add("the version repeats, and clients take the first that fits", item.label());
        }
        if has(Os::Windows)
            && item.enclosure_for(Platform::WindowsX64).is_some()
            && item.likely_os != Some(Os::Macos)
        {
            let is_doubled =
                item.text(VERSION).is_some() && item.enclosures().any(|one| one.attribute(VERSION).is_some());
            let traps = [
                (item.channel().is_some(), "WinSparkle ignores channels, and offers it to everyone"),
                (
                    item.all("sparkle:deltas").next().is_some(),
                    "WinSparkle may take a delta for the installer",
                ),
                (is_doubled, "the version is both an attribute and an element, which WinSparkle may join"),
                (
                    item.all("sparkle:releaseNotesLink").count() > 1,
                    "WinSparkle joins the notes links into one broken URL",
                ),
            ];
            traps
                .into_iter()
                .filter(|(is_so, _)| *is_so)
                .for_each(|(_, what)| faults.add(what, item.label()));
        }
        if has(Os::Windows) && has(Os::Macos) && item.likely_os.is_some() {
            odd.add("no sparkle:os, so clients on both systems take it", item.label());
        }
    }

    let others =
        BTreeSet::from_iter(items.iter().filter_map(Item::channel).filter(|_| reader.channels.is_empty()));
    let mut picks: Vec<Pick> = Vec::new();
    for &platform in &platforms {
        let is_mac = platform.os() == Os::Macos;
        let opt_ins =
            others.iter().filter(|_| is_mac).take(MAX_CASES).map(|channel| vec![(*channel).to_owned()]);
        for channels in [reader.channels.clone()].into_iter().chain(opt_ins) {
            let on = channels.iter().map(|channel| format!(", channel {channel:.60}")).collect::<String>();
            let mut last = None;
            for os in systems(items, reader, platform).into_iter().take(if channels == reader.channels {
                MAX_CASES
            } else {
                1
            }) {
                let case = Case {
                    platform,
                    os: os.as_deref(),
                    channels: &channels,
                    installed: reader.installed.as_deref(),
                };
                let pick = case.pick(items);
                if last.replace(pick.clone()).as_ref() != Some(&pick) {
                    let system = os.map(|os| format!(" {os:.20}")).unwrap_or_default();
                    picks.push(Pick {
                        client: format!(
                            "{} on {platform}{system}{on}",
                            if is_mac { "Sparkle" } else { "WinSparkle" }
                        ),
                        ..pick
                    });
                }
            }
        }
    }
    mistakes::in_items(items, odd);
    mistakes::in_order(items, &platforms, odd, faults);
    mistakes::in_picks(items, &picks, faults);
    picks
}

/// The newest system, as `None`, and then each minimum that the feed names, highest first.
pub(super) fn systems(items: &[Item], reader: &Reader, platform: Platform) -> Vec<Option<String>> {
    if reader.os.is_some() {
        return vec![reader.os.clone()];
    }
    let seen = items.iter().filter(|item| item.enclosure_for(platform).is_some());
    let named = BTreeSet::from_iter(seen.filter_map(|item| {
        item.text("sparkle:minimumSystemVersion")?.parse::<flotilla_compat::Version>().ok()
    }));
    [None].into_iter().chain(named.into_iter().rev().map(|os| Some(os.to_string()))).collect()
}
