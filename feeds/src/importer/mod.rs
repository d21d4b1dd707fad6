//! Reading other people's feeds: to take them over, or to say what clients would make of them.

mod all;
mod app;
mod bundle;
mod check;
mod cli;
mod compare;
mod document;
mod electron;
mod item;
mod manifest;
mod mistakes;
mod model;
mod release_json;
mod tauri;
mod velopack;
mod xml_limits;

use std::collections::BTreeMap;

use flotilla_compat::{Name, Platform, Target, listed_briefly};
use flotilla_signing::Digest;
use flotilla_workflows::plan::{Import, Imported};
use flotilla_workflows::{Component, File, Kind, Notes, Outside, Problem, Result, Role, State, is_web};
use url::Url;

use self::document::Document;
use self::item::Item;
use crate::notes::{NotesFormat, check_notes, render_notes};

pub use all::{at_own_path, paths_to_import, read_import_all};
pub use check::{Checked, Pick, Reader, check};
pub use compare::{Answered, Comparison, Difference, Question, questions};
pub use document::decode_feed;
pub use electron::ElectronFeed;
pub use velopack::Feed as VelopackFeed;
pub use xml_limits::check as check_xml_limits;

/// What is untidy about a feed, each kind said once, with the items that it is true of.
#[derive(Default)]
struct Oddities(BTreeMap<String, Vec<String>>);

impl Oddities {
    fn add(&mut self, what: impl Into<String>, item: impl ToString) {
        let items = self.0.entry(what.into()).or_default();
        let item = item.to_string();
        if !item.is_empty() && items.last() != Some(&item) {
            items.push(item);
        }
    }

    fn into_lines(self) -> Vec<String> {
        let line = |(what, items): (String, Vec<String>)| {
            if items.is_empty() { what } else { format!("{what}: {}", listed_briefly(items)) }
        };
        self.0.into_iter().map(line).collect()
    }
}

/// The component that a feed is imported into.
struct Destination<'a> {
    name: &'a Name,
    component: &'a Component,
    /// Those of its platforms that the import is about.
    platforms: Vec<Platform>,
    /// Whether a person, or the feed's own path, chose them.
    is_chosen: bool,
    /// Where the feed was read.
    url: Option<&'a str>,
    /// The standard path of the own path that it was read at.
    standard: Option<&'a str>,
}

fn outside_file(platform: Target, outside: Outside, size: Option<&str>) -> Result<File> {
    let last =
        outside.url.split(['?', '#']).next().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
    let name = percent_encoding::percent_decode_str(last)
        .decode_utf8_lossy()
        .parse()
        .or_else(|_| "download".parse())?;
    let size = size.and_then(|size| size.parse().ok()).unwrap_or(0);
    let mut file = File::new(platform, Role::Update, name, Digest::UNKNOWN, size);
    file.outside = Some(outside.into());
    Ok(file)
}

impl<'a> Destination<'a> {
    fn new(name: &'a Name, component: &'a Component, request: &'a Import, own_path: Option<&str>) -> Self {
        let asked = &request.scope.platforms;
        let standard = standard_path(component.paths.iter(), own_path.or(request.url.as_deref()));
        let named = standard
            .into_iter()
            .flat_map(|path| path.split('/').skip(4).filter_map(|part| part.parse().ok()));
        let chosen: Vec<Target> = if asked.is_empty() { named.collect() } else { asked.clone() };
        // A platform with no path of its own reads that of the other processor.
        let has_path = |platform: Platform| {
            component.paths.values().any(|standard| standard.contains(&format!("/{platform}/")))
        };
        let is_meant = |&platform: &Platform| {
            let shares = |target: &Target| {
                asked.is_empty()
                    && !has_path(platform)
                    && target.platforms().any(|other| other.os() == platform.os())
            };
            chosen.is_empty() || chosen.iter().any(|target| target.serves(platform) || shares(target))
        };
        let platforms = component.platforms.iter().copied().filter(is_meant).collect();
        Self {
            name,
            component,
            platforms,
            is_chosen: !chosen.is_empty(),
            url: request.url.as_deref(),
            standard,
        }
    }

    /// `None` stands for a feed that offers nothing to anyone.
    fn require(&self, files: Option<Vec<Imported>>) -> Result<Vec<Imported>> {
        if files.as_ref().is_some_and(Vec::is_empty) {
            let message = format!(
                "no file of the feed is for {} on {}",
                self.name,
                Platform::describe(&self.platforms)
            );
            return Err(
                Problem::input("wrong_platform", message).hint("see what it holds with: flotilla check FEED")
            );
        }
        Ok(files.unwrap_or_default())
    }

    /// One target for both Macs, where one file serves them.
    fn targets(&self, platforms: impl Iterator<Item = Platform>) -> Vec<Target> {
        let platforms = Vec::from_iter(platforms.filter(|platform| self.platforms.contains(platform)));
        match platforms[..] {
            [Platform::MacosArm64, Platform::MacosX64] => vec![Target::MacosUniversal],
            _ => platforms.into_iter().map(Target::Only).collect(),
        }
    }

    fn wrong_kind(&self, document: &Document) -> Problem {
        let message = format!(
            "this is {}, which is not for {}, of the kind {}",
            document.name(),
            self.name,
            self.component.kind
        );
        Problem::input("wrong_kind", message)
    }
}

/// What a feed stands for, if its address ends in an own path.
fn standard_path<'a>(
    paths: impl Iterator<Item = (&'a String, &'a String)>,
    address: Option<&str>,
) -> Option<&'a str> {
    let address = address?.split('?').next()?;
    let fitting = paths.filter(|(own, _)| address.ends_with(*own));
    fitting.max_by_key(|(own, _)| own.len()).map(|(_, standard)| standard.as_str())
}

/// A URL of a feed, as its client resolves it.
fn absolute(url: &str, feed: Option<&str>) -> Option<Url> {
    let base = feed.and_then(|feed| Url::parse(feed).ok());
    Url::options().base_url(base.as_ref()).parse(url).ok().filter(is_web)
}

/// Like [`absolute`], for a file that is to be imported.
fn file_url(url: &str, into: &Destination) -> Result<Outside> {
    let problem = || {
        Problem::input("bad_feed", format!("its file {url:.200} has no http(s) address"))
            .hint("if that is relative to the feed, give the feed's own address with --feed-url")
    };
    Ok(Outside::at(absolute(url, into.url).ok_or_else(problem)?.into()))
}

/// `None` for notes that say nothing.
fn imported_notes(format: NotesFormat, text: Option<&str>) -> Result<Option<Notes>> {
    let Some(text) = text.filter(|text| !text.trim().is_empty()) else { return Ok(None) };
    check_notes(format, text)?;
    Ok(Some(render_notes(format, text)))
}

/// Turns the request's document into its files and oddities.
pub fn read_import(state: &State, request: &mut Import) -> Result<()> {
    read_at(state, request, None)
}

/// `own_path` is the one that was asked for, where a redirect may have led to another address.
fn read_at(state: &State, request: &mut Import, own_path: Option<&str>) -> Result<()> {
    let mut odd = Oddities::default();
    let document = Document::parse(&request.document, request.url.as_deref(), &mut odd)?;
    let mut files = match (&document, &request.component) {
        (Document::Extensions(_), _) => {
            let message = "extensions.json names no versions, and is made from the update manifest";
            return Err(Problem::input("wrong_kind", message).hint("import update-manifest.xml instead"));
        }
        (_, Some(name)) => {
            let into = Destination::new(name, state.config().component(name)?, request, own_path);
            files_of_kind(state, &document, &into, &mut odd)?
        }
        (Document::Manifest(checks), None) => manifest::files(checks, state, None, &mut odd)?,
        (_, None) => {
            let message = format!("{} does not say which component it is for", document.name());
            return Err(Problem::input("bad_input", message).hint("add --component NAME"));
        }
    };
    let address = own_path.or(request.url.as_deref());
    let meant = standard_path(state.config().own_paths(), address).or(address);
    if matches!(document, Document::Manifest(_))
        && meant.is_some_and(|path| path.ends_with("/bundled-manifest.xml"))
    {
        files.iter_mut().for_each(|file| file.is_pin = true);
    }
    request.files = files;
    request.oddities = odd.into_lines();
    request.document = String::new();
    Ok(())
}

/// Each kind is imported from one sort of document, or from none.
fn files_of_kind(
    state: &State,
    document: &Document,
    into: &Destination,
    odd: &mut Oddities,
) -> Result<Vec<Imported>> {
    match into.component.kind {
        Kind::App => from_appcast(document, into, odd, app::files),
        Kind::Bundle => from_appcast(document, into, odd, bundle::files),
        Kind::Crx => {
            let Document::Manifest(checks) = document else { return Err(into.wrong_kind(document)) };
            manifest::files(checks, state, Some(into.name), odd)
        }
        Kind::Cli => {
            let Document::Cli(manifest) = document else { return Err(into.wrong_kind(document)) };
            manifest.files(into, odd)
        }
        Kind::Electron => {
            let Document::Electron(feed) = document else { return Err(into.wrong_kind(document)) };
            into.require(feed.files(into, odd)?)
        }
        Kind::Tauri => {
            let Document::Tauri(json) = document else { return Err(into.wrong_kind(document)) };
            into.require(tauri::files(json, into, odd)?)
        }
        Kind::Velopack => {
            let Document::Velopack(feed) = document else { return Err(into.wrong_kind(document)) };
            into.require(feed.files(into, odd)?)
        }
        Kind::Resource => Err(into.wrong_kind(document)),
    }
}

fn from_appcast(
    document: &Document,
    into: &Destination,
    odd: &mut Oddities,
    read: fn(&[Item], &Destination, &mut Oddities) -> Result<Vec<Imported>>,
) -> Result<Vec<Imported>> {
    let Document::Appcast { items, is_signed } = document else { return Err(into.wrong_kind(document)) };
    if *is_signed && !into.component.signed_feed {
        let what = "the feed is signed, and apps that require that will refuse ours until you set signed_feed = true";
        odd.add(what, "");
    }
    let files = read(items, into, odd)?;
    if into.platforms.is_empty() && items.iter().any(|item| item.fault().is_none()) {
        let message = format!("the feed has items, and its platform is not among those of {}", into.name);
        return Err(Problem::input("wrong_platform", message)
            .hint("add it to platforms in flotilla.toml, and run: flotilla apply"));
    }
    if files.is_empty() && items.iter().any(|item| item.fault().is_none()) {
        let platforms = Platform::describe(&into.platforms);
        let message = format!("no item of the feed is for {} on {platforms}", into.name);
        let mut problem = Problem::input("wrong_platform", message);
        let lines = std::mem::take(odd).into_lines();
        problem.causes.extend(lines.into_iter().map(|line| Problem::input("oddity", line)));
        return Err(problem.hint("see what it holds with: flotilla check FEED"));
    }
    Ok(files)
}
