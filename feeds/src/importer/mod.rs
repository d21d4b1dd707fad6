//! Reading other people's feeds: to take them over, or to say what clients would make of them.

mod app;
mod bundle;
mod check;
mod cli;
mod document;
mod item;
mod manifest;
mod model;

use std::collections::BTreeMap;

use document::Document;
use flotilla_compat::{Name, Platform, Target, listed_briefly};
use flotilla_signing::Digest;
use flotilla_workflows::plan::{Import, Imported};
use flotilla_workflows::{File, Kind, Outside, Problem, Result, Role, State};

pub use check::{Checked, Pick, Reader, check};
pub use document::decode_feed;

/// What is untidy about a feed, each kind said once, with the items that it is true of.
#[derive(Default)]
struct Oddities(BTreeMap<String, Vec<String>>);

impl Oddities {
    fn add(&mut self, what: impl Into<String>, item: impl ToString) {
        let (items, item) = (self.0.entry(what.into()).or_default(), item.to_string());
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

fn destination<'a>(
    state: &State,
    request: &'a Import,
    kinds: &[Kind],
    what: &str,
) -> Result<(Destination<'a>, Kind)> {
    let name = request.component.as_ref().ok_or_else(|| {
        Problem::input("bad_input", format!("{what} does not say which component it is for"))
            .hint("add --component NAME")
    })?;
    let component = state.config().component(name)?;
    if !kinds.contains(&component.kind) {
        return Err(Problem::input(
            "wrong_kind",
            format!("this is {what}, which is not for {name}, of the kind {}", component.kind),
        ));
    }
    // A feed that is read at one of the component's own paths is for that path's platform.
    let source = request.url.as_deref().and_then(|url| url.split('?').next()).unwrap_or_default();
    let own = component
        .paths
        .iter()
        .filter(|(own, _)| request.scope.platforms.is_empty() && source.ends_with(*own));
    let chosen: Vec<Target> = own
        .flat_map(|(_, standard)| standard.split('/').filter_map(|part| part.parse().ok()))
        .chain(request.scope.platforms.iter().copied())
        .collect();
    // A platform with no path of its own reads that of the other processor.
    let has_path = |platform: &Platform| {
        component.paths.values().any(|standard| standard.contains(&format!("/{platform}/")))
    };
    let is_meant = |platform: &Platform| {
        let shares = |target: &Target| {
            request.scope.platforms.is_empty()
                && !has_path(platform)
                && target.platforms().any(|other| other.os() == platform.os())
        };
        chosen.is_empty() || chosen.iter().any(|target| target.serves(*platform) || shares(target))
    };
    let platforms = Vec::from_iter(component.platforms.iter().copied().filter(is_meant));
    Ok((Destination { name, platforms, is_chosen: !chosen.is_empty() }, component.kind))
}

/// Turns the request's document into its files and oddities.
pub fn read_import(state: &State, request: &mut Import) -> Result<()> {
    let mut odd = Oddities::default();
    let files: Vec<Imported> = match Document::parse(&request.document, request.url.as_deref(), &mut odd)? {
        Document::Appcast { items, is_signed } => {
            let (into, kind) = destination(state, request, &[Kind::App, Kind::Bundle], "an appcast")?;
            if is_signed && !state.config().component(into.name)?.signed_feed {
                odd.add("the feed is signed, and apps that require that will refuse ours until you set signed_feed = true", "");
            }
            let files = if kind == Kind::App {
                app::files(&items, &into, &mut odd)?
            } else {
                bundle::files(&items, &into, &mut odd)?
            };
            if files.is_empty() && items.iter().any(|item| item.fault().is_none()) {
                let problem = Problem::input(
                    "wrong_platform",
                    format!(
                        "no item of the feed is for {} on {}",
                        into.name,
                        Platform::describe(&into.platforms)
                    ),
                );
                let causes =
                    odd.into_lines().into_iter().map(|line| Problem::input("oddity", line)).collect();
                return Err(Problem {
                    causes,
                    ..problem.hint("see what it holds with: flotilla check FEED")
                });
            }
            files
        }
        Document::Manifest(checks) => {
            request
                .component
                .as_ref()
                .map(|_| destination(state, request, &[Kind::Crx], "an update manifest"))
                .transpose()?;
            manifest::files(&checks, state, request.component.as_ref(), &mut odd)?
        }
        Document::Cli(manifest) => {
            manifest.files(&destination(state, request, &[Kind::Cli], "a CLI manifest")?.0, &mut odd)?
        }
        Document::Extensions(_) => {
            return Err(Problem::input(
                "wrong_kind",
                "extensions.json names no versions, and is made from the update manifest",
            )
            .hint("import update-manifest.xml instead"));
        }
    };
    (request.files, request.oddities, request.document) = (files, odd.into_lines(), String::new());
    Ok(())
}
