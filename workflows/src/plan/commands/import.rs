//! Taking over a feed that is already live.
//!
//! What it lists has shipped, so neither the channel order nor the order of versions applies.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_compat::{Contract, Name, ReleaseId, Version, counted, listed};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::draft::Draft;
use super::intent::Intent;
use super::scope::Scope;
use super::stage;
use crate::channel::Step;
use crate::config::{Kind, Percent};
use crate::ledger::{Event, State};
use crate::plan::key_problem;
use crate::plan::world::World;
use crate::problem::Result;
use crate::release::{File, Notes, Outside, Role};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Import {
    pub scope: Scope,
    /// May be left out for an update manifest, whose ids name the components.
    pub component: Option<Name>,
    /// The text of the feed.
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub notes: Option<Notes>,
    /// Set if the feed is rolling it out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub percent: Option<Percent>,
    /// The feed names it for browser builds, and offers it to nobody.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_pin: bool,
}

impl Imported {
    pub fn new(release: ReleaseId, file: File) -> Self {
        Self { release, file, notes: None, percent: None, is_pin: false }
    }
}

/// What an item says, which neither fetching nor its place in a feed changes.
fn substance(file: &File) -> Option<impl PartialEq + use<'_>> {
    let Outside { url, item, opt_in, extension_id, .. } = &**file.outside.as_ref()?;
    let sha1 = file.details.velopack.as_ref().map(|package| &package.sha1);
    Some((
        url,
        item,
        opt_in,
        extension_id,
        file.signature,
        &file.details.sha512,
        &file.details.minisign,
        sha1,
    ))
}

/// Whether two files would take the same place in a release.
fn overlap(a: &File, b: &File) -> bool {
    let is_alike = (a.role == Role::Update && b.role == Role::Update) || a.name == b.name;
    is_alike && a.platform.platforms().any(|platform| b.platform.serves(platform))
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
    fetched: &'a BTreeMap<String, File>,
    /// The files of the releases that this import has come across.
    files: BTreeMap<ReleaseId, Vec<File>>,
}

pub(super) fn intent(world: World, request: &Import) -> Result<Intent> {
    let mut intent = take(world, request, &request.fetched)?;
    let after = world.state.with(&intent.events, world.now)?;
    remark(&mut intent, &after);
    Ok(intent)
}

/// The events of one feed.
pub(super) fn take(world: World, request: &Import, fetched: &BTreeMap<String, File>) -> Result<Intent> {
    let mut draft = Draft::new(world, "import", &request.scope)?;
    draft.intent.notes.clone_from(&request.oddities);
    let mut taking = Taking { draft, fetched, files: BTreeMap::new() };
    let mut items = Vec::new();
    for imported in &request.files {
        if let Some((release, file)) = taking.record(imported)? {
            items.push(Imported { release, file, ..imported.clone() });
        }
    }
    let mut draft = taking.draft;
    set_notes(&mut draft, &items);
    for Imported { release, .. } in items.extract_if(.., |item| item.is_pin) {
        if world.state.pins(&release.component).last() != Some(&release.version) {
            draft.note_once(&format!(
                "bundled-manifest.xml stays on {release} until a newer one is promoted here"
            ));
            draft.created.push(Event::Pinned { release });
        }
    }
    super::mirror::offer(&mut draft, &items, request.url.as_deref().unwrap_or_default())?;
    draft.enter_field()?;

    let moved = draft.moved(|step| matches!(step, Step::Promote(_) | Step::List(_)));
    let fetched = draft.created.iter().filter(|event| matches!(event, Event::FileFetched { .. })).count();
    let what = listed(
        Some(moved)
            .filter(|moved| !moved.is_empty())
            .into_iter()
            .chain(
                draft
                    .created
                    .iter()
                    .any(|event| matches!(event, Event::Pinned { .. }))
                    .then(|| "pins".to_owned()),
            )
            .chain((fetched > 0).then(|| format!("the contents of {}", counted(fetched, "file")))),
    );
    let summary = format!(
        "import {} to {}",
        if what.is_empty() { "nothing new" } else { &what },
        request.scope.channel
    );
    Ok(draft.finish(summary))
}

fn set_notes(draft: &mut Draft, items: &[Imported]) {
    let notes =
        BTreeMap::from_iter(items.iter().filter_map(|item| Some((&item.release, item.notes.as_ref()?))));
    for (release, notes) in notes {
        if draft.world.state.find(release).is_none() {
            draft.created.push(Event::NotesSet { release: release.clone(), notes: notes.clone() });
        }
    }
}

impl Taking<'_> {
    /// Finds or makes the release that holds the file. `None` if it cannot be taken.
    fn record(&mut self, Imported { release, file, .. }: &Imported) -> Result<Option<(ReleaseId, File)>> {
        let (state, kind) =
            (self.draft.world.state, self.draft.world.state.config().component(&release.component)?.kind);
        let fetched = file.elsewhere().and_then(|url| self.fetched.get(url)).map(|fetched| {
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
                if let Some(mut fetched) = fetched.filter(|_| same.elsewhere().is_some()) {
                    if fetched.details.metadata.is_empty() {
                        fetched.details.metadata.clone_from(&same.details.metadata);
                    }
                    let file = stage::placed(
                        state,
                        &self.draft.created,
                        &id,
                        &File { platform: same.platform, ..fetched },
                    )?;
                    self.draft.created.push(Event::FileFetched { release: id.clone(), file });
                } else if !file.details.metadata.is_empty() && file.details.metadata != same.details.metadata
                {
                    let mut amended = same.clone();
                    amended.details.metadata.clone_from(&file.details.metadata);
                    self.draft.created.push(Event::FileAmended { release: id.clone(), file: amended });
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

/// Says what an import leaves to be done. `after` is the state that it leads to.
pub(super) fn remark(intent: &mut Intent, after: &State) {
    let added = Vec::from_iter(intent.events.iter().filter_map(|event| match event {
        Event::FileAdded { file, .. } => Some(file),
        _ => None,
    }));
    let is_for_clients =
        |file: &&File| !file.is_page() && file.outside.as_ref().is_some_and(|one| one.opt_in.is_none());
    let urls = BTreeSet::from_iter(added.iter().copied().filter(is_for_clients).filter_map(File::elsewhere));
    if !urls.is_empty() {
        intent.notes.push(format!(
            "the old host goes on serving {}, unverified; to bring that in, add --fetch",
            counted(urls.len(), "file")
        ));
    }
    let base = after.config().base_url.to_string();
    if urls.iter().any(|url| url.split('/').nth(2) == base.split('/').nth(2)) {
        let note = "some are on this service's own host: once DNS points here, they answer only if fetched, or if the site is their old bucket";
        intent.notes.push(note.to_owned());
    }
    intent.notes.extend(key_problem(after).filter(|_| !added.is_empty()));
}
