//! Reading other people's feeds: to take them over, or to say what clients would make of them.

mod app;
mod bundle;
mod check;
mod cli;
mod document;
mod electron;
mod item;
mod manifest;
mod mistakes;
mod model;
mod tauri;
mod xml_limits;

use std::collections::BTreeMap;

use flotilla_compat::{Name, Platform, Target, listed_briefly};
use flotilla_signing::Digest;
use flotilla_workflows::plan::{Import, Imported};
use flotilla_workflows::{Component, File, Kind, Outside, Problem, Result, Role, State};

use self::document::Document;
use self::item::Item;

pub use check::{Checked, Pick, Reader, check};
pub use document::decode_feed;
pub use electron::ElectronFeed;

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
    fn new(name: &'a Name, component: &'a Component, request: &Import) -> Self {
        let asked = &request.scope.platforms;
        let chosen = if asked.is_empty() { targets_of_own_path(component, request) } else { asked.clone() };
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
        Self { name, component, platforms, is_chosen: !chosen.is_empty() }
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

/// A feed that is read at one of the component's own paths is for that path's platform.
fn targets_of_own_path(component: &Component, request: &Import) -> Vec<Target> {
    let source = request.url.as_deref().and_then(|url| url.split('?').next()).unwrap_or_default();
    let own = component.paths.iter().filter(|(own, _)| source.ends_with(*own));
    own.flat_map(|(_, standard)| standard.split('/').filter_map(|part| part.parse().ok())).collect()
}

/// Turns the request's document into its files and oddities.
pub fn read_import(state: &State, request: &mut Import) -> Result<()> {
    let mut odd = Oddities::default();
    let document = Document::parse(&request.document, request.url.as_deref(), &mut odd)?;
    request.files = match (&document, &request.component) {
        (Document::Extensions(_), _) => {
            let message = "extensions.json names no versions, and is made from the update manifest";
            return Err(Problem::input("wrong_kind", message).hint("import update-manifest.xml instead"));
        }
        (Document::Electron(_) | Document::Tauri(_), _) => {
            let message = format!("this is {}, which can be checked but not imported", document.name());
            return Err(
                Problem::input("wrong_kind", message).hint("it names one release: stage and promote that")
            );
        }
        (_, Some(name)) => {
            let into = Destination::new(name, state.config().component(name)?, request);
            files_of_kind(state, &document, &into, &mut odd)?
        }
        (Document::Manifest(checks), None) => manifest::files(checks, state, None, &mut odd)?,
        (Document::Appcast { .. } | Document::Cli(_), None) => {
            let message = format!("{} does not say which component it is for", document.name());
            return Err(Problem::input("bad_input", message).hint("add --component NAME"));
        }
    };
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
        Kind::Electron | Kind::Tauri | Kind::Resource => Err(into.wrong_kind(document)),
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
