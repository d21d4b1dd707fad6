//! What each client takes from two feeds. The clients are modelled, as in `check`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use flotilla_compat::{Os, Platform};

use super::{Answered, Comparison, Question};
use crate::importer::check::{Pick, Reader, check_document, systems};
use crate::importer::document::Document;
use crate::importer::item::Item;
use crate::importer::model::Case;
use crate::importer::{Oddities, absolute, bundle, tauri};

/// How many installed builds, systems and Sparkle channels are tried, each with all the others.
const MOST_BUILDS: usize = 20;
const MOST_SYSTEMS: usize = 10;
const MOST_CHANNELS: usize = 5;

struct Side<'a> {
    answered: Answered<'a>,
    document: Document,
    /// The signature or digest of each file, by its URL as the feed writes it.
    proofs: BTreeMap<String, String>,
}

/// What one client is offered.
#[derive(Clone)]
struct Taken {
    version: String,
    traits: Vec<&'static str>,
    url: String,
    proof: Option<String>,
}

impl Taken {
    fn name(&self) -> String {
        let name =
            self.url.split(['?', '#']).next().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
        percent_encoding::percent_decode_str(name).decode_utf8_lossy().into_owned()
    }

    /// A file may have moved. It is the same if it has the same proof, or with none, the same name.
    fn is_kept_by(&self, new: &Self) -> bool {
        let is_same_file =
            if self.proof.is_some() { self.proof == new.proof } else { self.name() == new.name() };
        self.version.trim_start_matches('v') == new.version.trim_start_matches('v')
            && self.traits == new.traits
            && is_same_file
    }
}

impl fmt::Display for Taken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.60}", self.version)?;
        self.traits.iter().try_for_each(|word| write!(f, ", {word}"))?;
        write!(f, " as {:.100}", self.name())
    }
}

fn proofs(document: &Document) -> BTreeMap<String, String> {
    let pairs: Vec<(Option<&str>, Option<String>)> = match document {
        Document::Appcast { items, .. } => {
            let elements =
                items.iter().flat_map(|item| &item.elements).flat_map(|one| one.children.iter().chain([one]));
            elements
                .map(|one| (one.attribute("url"), one.attribute("sparkle:edSignature").map(str::to_owned)))
                .collect()
        }
        Document::Cli(manifest) => manifest
            .assets
            .values()
            .map(|asset| (Some(asset.url.as_str()), Some(asset.sha256.to_string())))
            .collect(),
        Document::Electron(feed) => {
            feed.urls().into_iter().map(|url| (Some(url), feed.sha512_of(url))).collect()
        }
        Document::Tauri(json) => {
            let entries = tauri::entries(json).into_iter();
            entries
                .map(|(_, entry)| (entry["url"].as_str(), entry["signature"].as_str().map(str::to_owned)))
                .collect()
        }
        Document::Velopack(feed) => feed
            .assets
            .iter()
            .map(|asset| (Some(asset.file_name()), asset.text("SHA1").map(str::to_uppercase)))
            .collect(),
        // A CRX has its signature inside it.
        Document::Manifest(_) | Document::Extensions(_) => Vec::new(),
    };
    pairs.into_iter().filter_map(|(url, proof)| Some((url?.to_owned(), proof?))).collect()
}

impl<'a> Side<'a> {
    fn read(answered: Answered<'a>) -> flotilla_workflows::Result<Self> {
        let document = Document::parse(answered.text, Some(answered.url), &mut Oddities::default())?;
        Ok(Self { answered, proofs: proofs(&document), document })
    }

    fn taken(&self, pick: Pick) -> Option<Taken> {
        let written = pick.url.unwrap_or_default();
        let url = absolute(&written, Some(self.answered.url)).map_or(written.clone(), String::from);
        let is_it = |known: &&String| {
            **known == written || absolute(known, None).is_some_and(|known| known.as_str() == url)
        };
        let proof =
            self.proofs.get(&written).or_else(|| self.proofs.get(self.proofs.keys().find(is_it)?)).cloned();
        Some(Taken { version: pick.version?, traits: pick.traits, proof, url })
    }

    /// `None` unless it is an app's appcast.
    fn items(&self) -> Option<&[Item]> {
        let Document::Appcast { items, .. } = &self.document else { return None };
        items.iter().flat_map(Item::enclosures).all(|one| bundle::platform(one).is_none()).then_some(items)
    }

    /// For a feed in which nothing depends on what its client runs.
    fn by_client(&self, is_inside: bool) -> BTreeMap<String, Taken> {
        let Answered { text, url } = self.answered;
        let mut picks =
            check_document(&self.document, text, Some(url), &Reader::default(), Oddities::default()).picks;
        if let Document::Electron(feed) = &self.document {
            picks.retain(|_| is_inside || feed.percent().is_none());
            for pick in &mut picks {
                pick.client += if is_inside { ", inside the rollout" } else { "" };
                pick.client.extend(feed.minimum().map(|kernel| format!(", kernel {kernel} or newer")));
            }
        }
        // Of two that are for one client, it takes the first.
        picks.into_iter().rev().filter_map(|pick| Some((pick.client.clone(), self.taken(pick)?))).collect()
    }
}

pub(super) fn is_rolling_out(text: &str) -> bool {
    let Ok(Document::Electron(feed)) = Document::parse(text, None, &mut Oddities::default()) else {
        return false;
    };
    feed.percent().is_some_and(|percent| !percent.is_zero())
}

pub(super) fn compare(
    old: Option<Answered>,
    new: Option<Answered>,
    question: &Question,
    found: &mut Comparison,
) {
    let read = [old, new].map(|one| one.map(Side::read).transpose());
    let [old, new] = match read {
        [Ok(old), Ok(new)] => [old, new],
        _ => {
            let [old, new] = read.map(|one| match one {
                Ok(side) => side.map_or("404", |side| side.document.name()).to_owned(),
                Err(problem) => problem.message,
            });
            return found.differ("anyone", old, new);
        }
    };
    let sides = [old.as_ref(), new.as_ref()];
    let is_signed = |side: Option<&Side>| {
        matches!(side.map(|side| &side.document), Some(Document::Appcast { is_signed: true, .. }))
    };
    if is_signed(sides[0]) && !is_signed(sides[1]) {
        found.differ("an app that requires a signed feed", "a signed feed", "none that it takes");
    }
    if sides.iter().flatten().all(|side| side.items().is_some()) {
        return appcasts(sides, question.os, found);
    }
    let offers = sides.map(|side| side.map(|side| side.by_client(question.is_inside)).unwrap_or_default());
    for client in BTreeSet::from_iter(offers.iter().flat_map(BTreeMap::keys)) {
        // Tauri's updater falls back from the key with its type to the bare one.
        let bare = client.rsplit_once('-').map(|(bare, _)| bare).filter(|_| client.starts_with("Tauri"));
        let [old, new] =
            offers.each_ref().map(|taken| taken.get(client).or_else(|| taken.get(bare?)).cloned());
        note(client, old, new, found);
    }
}

fn note(client: &str, old: Option<Taken>, new: Option<Taken>, found: &mut Comparison) {
    match (old, new) {
        (None, None) => {}
        (Some(old), Some(new)) if old.is_kept_by(&new) => {
            found.files.extend((!old.traits.contains(&"informational")).then_some((old.url, new.url)));
        }
        (old, new) => {
            let [old, mut new] =
                [old, new].map(|taken| taken.map_or("nothing".to_owned(), |taken| taken.to_string()));
            if old == new {
                new += ", with another signature or digest";
            }
            // Of the many cases of an appcast, one shows it.
            let group = |client: &str| client.split(',').next().unwrap_or_default().to_owned();
            let is_shown = |known: &super::Difference| {
                (&known.old, &known.new) == (&old, &new) && group(&known.client) == group(client)
            };
            if !found.differences.iter().any(is_shown) {
                found.differ(client, old, new);
            }
        }
    }
}

fn appcasts(sides: [Option<&Side>; 2], os: Option<Os>, found: &mut Comparison) {
    let all = Vec::from_iter(sides.iter().flatten().filter_map(|side| side.items()).flatten().cloned());
    let is_for = |item: &Item, os: Os| {
        let is_marked = item
            .enclosures()
            .any(|one| one.attribute("sparkle:os").is_some_and(|own| own.starts_with(os.as_str())));
        is_marked || item.os_by_name() == Some(os)
    };
    let is_read_on = |own: Os| {
        own != Os::Linux && (os.is_none_or(|os| os == own) || all.iter().any(|item| is_for(item, own)))
    };
    let builds = Vec::from_iter(all.iter().filter_map(Item::build).take(MOST_BUILDS).map(Some));
    let channels = BTreeSet::from_iter(all.iter().filter_map(Item::channel));
    let channels =
        Vec::from_iter(channels.into_iter().take(MOST_CHANNELS).map(|channel| vec![channel.to_owned()]));
    for platform in Platform::ALL.iter().copied().filter(|platform| is_read_on(platform.os())) {
        // A client that took another system's file could not install it.
        let seen = sides.map(|side| {
            let items = side.and_then(Side::items).unwrap_or_default().iter();
            Vec::from_iter(
                items.filter(|item| item.os_by_name().is_none_or(|os| os == platform.os())).cloned(),
            )
        });
        for system in systems(&all, &Reader::default(), platform).into_iter().take(MOST_SYSTEMS) {
            for channels in [&Vec::new()].into_iter().chain(&channels) {
                for installed in [None].into_iter().chain(builds.iter().copied()) {
                    let case = Case { platform, os: system.as_deref(), channels, installed };
                    let [old, new] =
                        [0, 1].map(|at| sides[at].and_then(|side| side.taken(case.pick(&seen[at]))));
                    note(&describe(&case), old, new, found);
                }
            }
        }
    }
}

fn describe(case: &Case) -> String {
    let mut client = format!(
        "{} on {}",
        if case.platform.os() == Os::Macos { "Sparkle" } else { "WinSparkle" },
        case.platform
    );
    client.extend(case.os.map(|system| format!(", system {system:.20}")));
    client.extend(case.channels.iter().map(|channel| format!(", channel {channel:.60}")));
    client.extend(case.installed.map(|build| format!(", running {build:.60}")));
    client
}
