//! Taking over a feed that is already live.
//!
//! What it lists has shipped, so neither the channel order nor the order of versions applies.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_compat::{Contract, Name, ReleaseId, Version, listed};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::draft::Draft;
use super::intent::Intent;
use super::scope::Scope;
use super::stage;
use crate::channel::Step;
use crate::config::Kind;
use crate::ledger::Event;
use crate::plan::world::World;
use crate::problem::Result;
use crate::release::{Custody, File, Outside, Role};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Import {
    pub scope: Scope,
    /// May be left out for an update manifest, whose ids name the components.
    pub component: Option<Name>,
    /// The text of an appcast, an update manifest or a CLI manifest.
    pub document: String,
    /// Where clients read it, which its relative URLs start from.
    pub url: Option<String>,
    /// Why skew is acceptable.
    pub accept_skew: Option<String>,
    /// What the document holds, and what was odd about it. Whoever reads it fills these in.
    #[schemars(skip)]
    #[serde(default)]
    pub files: Vec<Imported>,
    #[schemars(skip)]
    #[serde(default)]
    pub oddities: Vec<String>,
    /// The files that were brought into the store, by their URL. It is never taken from the wire.
    #[serde(skip)]
    pub fetched: BTreeMap<String, File>,
}

impl Import {
    pub fn new(scope: Scope, component: Option<Name>, document: String) -> Self {
        Self {
            scope,
            component,
            document,
            url: None,
            accept_skew: None,
            files: Vec::new(),
            oddities: Vec::new(),
            fetched: BTreeMap::new(),
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Imported {
    /// The name that it would like. An app whose version repeats gets a longer one.
    pub release: ReleaseId,
    pub file: File,
}

/// What an item says, which neither fetching nor its place in the feed changes.
fn substance(file: &File) -> Option<(Outside, Option<flotilla_signing::Signature>)> {
    Some((
        Outside { custody: Custody::Unverified, position: 0, ..(**file.outside.as_ref()?).clone() },
        file.signature,
    ))
}

fn overlap(a: &File, b: &File) -> bool {
    a.role == Role::Update && a.platform.platforms().any(|platform| b.platform.serves(platform))
}

/// `1.2`, then `1.2.0+2`, `1.2.0+3` and so on.
fn names(wanted: &ReleaseId) -> impl Iterator<Item = ReleaseId> {
    let ([major, minor, patch, fourth], text) = (wanted.version.numbers(), wanted.version.as_str());
    let stem = match text.split('+').next() {
        Some(stem) if wanted.version.is_pre_release() => format!("{stem}+"),
        _ if fourth > 0 => format!("{major}.{minor}.{patch}+{fourth}."),
        _ => format!("{major}.{minor}.{patch}+"),
    };
    let longer = (2u32..).map_while(move |count| format!("{stem}{count}").parse::<Version>().ok());
    [wanted.version.clone()]
        .into_iter()
        .chain(longer)
        .map(|version| ReleaseId::new(&wanted.component, &version))
}

struct Taking<'a> {
    draft: Draft<'a>,
    request: &'a Import,
    /// The files of the releases that this import has come across.
    files: BTreeMap<ReleaseId, Vec<File>>,
}

pub(super) fn intent(world: World, request: &Import) -> Result<Intent> {
    let mut draft = Draft::new(world, "import", &request.scope)?;
    draft.intent.notes.clone_from(&request.oddities);
    let mut taking = Taking { draft, request, files: BTreeMap::new() };
    let mut items = Vec::new();
    for imported in &request.files {
        items.extend(taking.record(imported)?);
    }
    let mut draft = taking.draft;
    super::mirror::offer(&mut draft, &items)?;
    draft.enter_field()?;
    note_unverified(&mut draft);
    note_unproven_key(&mut draft);

    let moved = draft.moved(|step| matches!(step, Step::Promote(_) | Step::List(_)));
    let fetched = draft.created.iter().filter(|event| matches!(event, Event::FileFetched { .. })).count();
    let what = listed(
        Some(moved)
            .filter(|moved| !moved.is_empty())
            .into_iter()
            .chain((fetched > 0).then(|| format!("the contents of {fetched} file(s)"))),
    );
    let summary = format!(
        "import {} to {}",
        if what.is_empty() { "nothing new" } else { &what },
        request.scope.channel
    );
    Ok(draft.finish(summary))
}

impl Taking<'_> {
    /// Finds or makes the release that holds the file. `None` if it cannot be taken.
    fn record(&mut self, Imported { release, file }: &Imported) -> Result<Option<(ReleaseId, File)>> {
        let (state, kind) =
            (self.draft.world.state, self.draft.world.state.config().component(&release.component)?.kind);
        let fetched = file.elsewhere().and_then(|url| self.request.fetched.get(url)).map(|fetched| {
            let mut file = File {
                sha256: fetched.sha256,
                size: fetched.size,
                path: fetched.path.clone(),
                ..file.clone()
            };
            file.details.executable = fetched.details.executable.clone();
            file.details.has_other_files = fetched.details.has_other_files;
            file.outside
                .iter_mut()
                .zip(&fetched.outside)
                .for_each(|(own, theirs)| own.custody = theirs.custody);
            file
        });
        for id in names(release) {
            let known = state.find(&id);
            let (id, is_new) = (known.map_or(id, |known| known.id.clone()), known.is_none());
            let is_new = is_new && !self.files.contains_key(&id);
            let held = self
                .files
                .entry(id.clone())
                .or_insert_with(|| known.map(|known| known.files.clone()).unwrap_or_default());
            let rivals = Vec::from_iter(held.iter().filter(|held| overlap(held, file)).cloned());
            if let Some(same) = rivals.iter().find(|held| {
                substance(held) == substance(file)
                    && file.platform.platforms().all(|p| held.platform.serves(p))
            }) {
                if let Some(fetched) = fetched.filter(|_| same.elsewhere().is_some()) {
                    let file = stage::placed(
                        state,
                        &self.draft.created,
                        &id,
                        &File { platform: same.platform, ..fetched },
                    )?;
                    self.draft.created.push(Event::FileFetched { release: id.clone(), file });
                }
                return Ok(Some((id, File { platform: same.platform, ..file.clone() })));
            }
            if rivals.iter().all(|held| substance(held) == substance(file)) {
                let file = stage::placed(state, &self.draft.created, &id, fetched.as_ref().unwrap_or(file))?;
                held.push(file.clone());
                self.draft.created.extend(is_new.then(|| Event::ReleaseCreated {
                    release: id.clone(),
                    kind,
                    contract: Contract::default(),
                    restores: None,
                }));
                self.draft.created.push(Event::FileAdded { release: id.clone(), file: file.clone() });
                return Ok(Some((id, file)));
            }
            if rivals.iter().any(|held| {
                held.outside.is_none() && held.compared(&id.version) == file.compared(&id.version)
            }) {
                self.draft.note_once(&format!(
                    "{id} is staged here already, so the feed's own is left out; promote it instead"
                ));
                return Ok(None);
            }
            if kind != Kind::App {
                break;
            }
        }
        self.draft.intent.refuse(stage::immutable(format!(
            "{release} was imported with another file for {}",
            file.platform
        )));
        Ok(None)
    }
}

/// The key that `init` made would sign the next release, and no installed client would take that.
fn note_unproven_key(draft: &mut Draft) {
    let state = draft.world.state;
    let unproven = draft.created.iter().find_map(|event| match event {
        Event::FileAdded { release, file } if file.signature.is_some() && file.elsewhere().is_some() => {
            Some(&release.component).filter(|name| !state.has_used_key(name))
        }
        _ => None,
    });
    draft.intent.notes.extend(unproven.map(|name| {
        format!("nothing has shown that {name} has the key that signed this feed, and it cannot be replaced once a release is staged; see: flotilla keys list")
    }));
}

fn note_unverified(draft: &mut Draft) {
    let added = draft
        .created
        .iter()
        .filter_map(|event| if let Event::FileAdded { file, .. } = event { Some(file) } else { None });
    let urls = BTreeSet::from_iter(
        added
            .filter(|file| {
                !file.is_page() && file.outside.as_ref().is_some_and(|outside| outside.opt_in.is_none())
            })
            .filter_map(File::elsewhere),
    );
    let base = draft.before.base_url.to_string();
    let is_ours = |url: &&str| url.split('/').nth(2) == base.split('/').nth(2);
    let note = (!urls.is_empty()).then(|| {
        format!("{} file(s) stay at their old addresses, unverified; --fetch brings them in", urls.len())
    });
    let ours = urls.into_iter().any(|url| is_ours(&url)).then(|| "some are on this service's own host: once DNS points here, they answer only if fetched, or if the site is their old bucket".to_owned());
    draft.intent.notes.extend(note.into_iter().chain(ours));
}
