//! Staging: recording a release's files, which no client sees until it is promoted.

mod doubts;
mod faults;
mod hosting;
mod secrets;

pub use faults::{FaultCode, PackageFault};
use flotilla_compat::{CHROMIUM, Contract, ReleaseId, Target, listed};
use flotilla_signing::PublicKey;
pub use hosting::hosted_url;
pub use secrets::{FoundSecret, Owner};
use serde::{Deserialize, Serialize};

use super::intent::Intent;
use crate::ledger::{Event, State};
use crate::plan::review::issue::Issue;
use crate::plan::world::World;
use crate::problem::{Problem, Result};
use crate::release::{File, Notes, Release, Role};

/// Files that have been inspected and signed.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Stage {
    pub release: ReleaseId,
    /// When empty, a release that exists keeps its own.
    pub contract: Contract,
    pub notes: Option<Notes>,
    pub files: Vec<File>,
    /// The key that signed the files.
    pub key: PublicKey,
    /// The version whose code was rebuilt, and that contracts should take it for.
    pub restores: Option<flotilla_compat::Version>,
    /// The secrets in the files and the notes.
    #[serde(default)]
    pub secrets: Vec<FoundSecret>,
    /// The paths of those that may be published, for the author's reason.
    #[serde(default)]
    pub allow_secrets: Vec<String>,
    /// Why clients would not install the files.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub faults: Vec<PackageFault>,
    /// The checks that are wrong about them, for the author's reason.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allow_faults: Vec<FaultCode>,
}

pub(super) fn intent(world: World, request: &Stage) -> Result<Intent> {
    let state = world.state;
    let name = &request.release.component;
    let component = state.config().component(name)?;
    if state.key(name) != Some(&request.key) {
        return Err(Problem::refused(
            "wrong_key",
            format!("the key of {name} changed while its files were being signed"),
        )
        .hint("stage again"));
    }
    let is_repacked =
        component.platforms.iter().any(|platform| (world.clients)(component.kind, *platform).can_be_repacked);
    let original = restored(state, request, is_repacked)?;
    let restores = original.map(|original| original.part().seen_as.clone());
    let contract = match original.filter(|_| request.contract.is_empty()) {
        Some(original) => contract_of(original)?,
        None => completed(state, request)?,
    };
    let existing = state.find(&request.release).map(AsRef::as_ref);
    let id = existing.map_or(&request.release, |release| &release.id);
    let mut intent = Intent::new("stage", String::new());

    if !state.key_standing(name).may_sign() {
        intent.findings.add(None, Issue::UnprovedKey { component: name.clone() });
    }
    faults::check(&mut intent, request, world.author)?;
    secrets::check(&mut intent, request, world.author)?;
    intent.notes.extend(doubts::find(state, request, existing.is_none().then_some(&contract)));
    if existing.is_some_and(|release| !release.is_available()) {
        intent.findings.add(None, Issue::Unavailable { release: id.clone() });
    }
    match existing {
        None => intent.events.push(Event::ReleaseCreated {
            release: id.clone(),
            kind: component.kind,
            contract,
            restores,
        }),
        Some(Release { restores: Some(original), .. }) if is_repacked => {
            intent
                .refuse(immutable(format!("{id} is taken by a rescue, which holds the code of {original}")));
        }
        Some(release) if restores.is_some() && restores != release.restores => {
            intent.refuse(immutable(format!("{id} was not staged as a rebuild of that version")));
        }
        Some(release) if request.contract.is_empty() || contract == release.contract => {}
        Some(release) => {
            let message = format!(
                "{id} was staged with another contract ({}), and a contract never changes",
                release.contract
            );
            intent.refuse(unchangeable(state, id, message));
        }
    }
    let mut files: Vec<&File> = existing.iter().flat_map(|release| &release.files).collect();
    for file in &request.files {
        if !component.platforms.iter().any(|platform| file.platform.serves(*platform)) {
            let problem =
                Problem::input("unknown_platform", format!("{name} is not shipped for {}", file.platform));
            return Err(problem.hint(format!(
                "its platforms are {}; to add one, edit flotilla.toml and run: flotilla apply",
                listed(&component.platforms)
            )));
        }
        hosting::check_is_free(state, id, file, &request.files)?;
        let displaced = || existing.and_then(|release| displaced_payload(state, release, file));
        match files.iter().copied().find(|held| takes_same_place(held, file)).or_else(displaced) {
            Some(held)
                if held.sha256 != file.sha256
                    && request.files.iter().any(|given| std::ptr::eq(given, held)) =>
            {
                let message = format!("{} and {} are both given for {}", held.name, file.name, file.platform);
                return Err(Problem::input("bad_input", message)
                    .hint("give each its own platform, or add the other with --download"));
            }
            Some(held) => {
                difference(id, held, file)
                    .into_iter()
                    .for_each(|why| intent.refuse(unchangeable(state, id, why)));
                amend(&mut intent, state, id, held, file);
            }
            None => {
                if let Some(rival) = files.iter().find(|held| shares_a_feed(held, file)) {
                    let message = format!(
                        "{} and {} are for different platforms, and were packed for one channel",
                        rival.name, file.name
                    );
                    return Err(Problem::input("bad_package", message)
                        .hint("give each its own, like: vpk pack --channel win-arm64"));
                }
                files.push(file);
                file.details.app.validate()?;
                intent.events.push(Event::FileAdded {
                    release: id.clone(),
                    file: placed(state, &intent.events, id, file)?,
                });
            }
        }
    }
    set_notes(&mut intent, state, id, existing, request.notes.as_ref());

    for &platform in &component.platforms {
        let abilities = (world.clients)(component.kind, platform);
        let unreadable = |file: &&File| {
            let is_payload = file.role == Role::Update && file.platform.serves(platform);
            is_payload && abilities.comparator.is_some_and(|rules| !rules.reads(file.compared(&id.version)))
        };
        if let Some(comparator) = abilities.comparator.filter(|_| files.iter().any(unreadable)) {
            intent.notes.push(format!("{id} can never be promoted: {}", comparator.rule()));
            break;
        }
    }
    let mut targets: Vec<Target> = request.files.iter().map(|file| file.platform).collect();
    targets.sort();
    targets.dedup();
    intent.summary = format!("stage {id} for {}", listed(targets));
    Ok(intent)
}

/// The release that a rebuild says it holds the code of.
fn restored<'a>(state: &'a State, request: &Stage, is_repacked: bool) -> Result<Option<&'a Release>> {
    let (id, Some(version)) = (&request.release, &request.restores) else { return Ok(None) };
    if is_repacked {
        let problem = Problem::input(
            "bad_input",
            format!("{} needs no rebuild: a rescue packs the good code again", id.component),
        );
        return Err(
            problem.hint(format!("run: flotilla rollback CHANNEL {}@BAD_VERSION --rescue", id.component))
        );
    }
    if *version >= id.version {
        return Err(Problem::input(
            "bad_input",
            format!("{id} can only restore a lower version, not {version}"),
        ));
    }
    Ok(Some(state.release(&ReleaseId::new(&id.component, version))?))
}

/// The terms of the original, except that clients may also come from above it.
pub(super) fn contract_of(original: &Release) -> Result<Contract> {
    let lowest = original.contract.upgrade_from.as_ref().and_then(|range| range.minimum());
    Ok(Contract {
        upgrade_from: lowest.map(|lowest| format!(">={lowest}").parse()).transpose()?,
        ..original.contract.clone()
    })
}

/// The file, with the public path that the config gives it. `pending` are the events before its own.
pub(super) fn placed(state: &State, pending: &[Event], id: &ReleaseId, file: &File) -> Result<File> {
    let config = state.config();
    let own = config.component(&id.component)?.file_path(id, file).filter(|_| file.elsewhere().is_none());
    let Some(path) = file.path.clone().or(own) else { return Ok(file.clone()) };
    let new = pending.iter().filter_map(|event| match event {
        Event::FileAdded { file, .. } | Event::FileFetched { file, .. } => Some(file),
        _ => None,
    });
    let mut others = state.all_releases().flat_map(|release| &release.files).chain(new);
    let is_taken = others.any(|other| other.path.as_ref() == Some(&path) && other.sha256 != file.sha256);
    if is_taken
        || !crate::config::is_usable_path(&path)
        || config.components.values().any(|other| other.paths.contains_key(&path))
    {
        let problem = Problem::refused(
            "path_taken",
            format!("{} of {id} would be published at {path}, which is taken or not usable", file.name),
        );
        return Err(problem.hint(format!("rename the file, or change components.{}.files", id.component)));
    }
    Ok(File { path: Some(path), ..file.clone() })
}

pub(super) fn immutable(message: String) -> Problem {
    Problem::refused("immutable", message).hint("stage the change under a new version")
}

/// Like [`immutable`], for a release whose version may yet be freed.
fn unchangeable(state: &State, id: &ReleaseId, message: String) -> Problem {
    if state.was_shown(id) {
        return immutable(message);
    }
    immutable(message)
        .hint(format!("stage it under a new version; or to free this one, run: flotilla discard {id}"))
}

fn takes_same_place(a: &File, b: &File) -> bool {
    a.platform == b.platform && (a.name == b.name || (a.role == Role::Update && b.role == Role::Update))
}

/// Velopack's feed has room for one package of each version, whatever platform polls it.
fn shares_a_feed(a: &File, b: &File) -> bool {
    let feed = |file: &File| {
        Some(file.details.velopack.as_ref().filter(|_| file.role == Role::Update)?.feed_name.clone())
    };
    a.sha256 != b.sha256 && feed(a).is_some() && feed(a) == feed(b)
}

/// Like notes, metadata and a file's address may be given until the first promotion.
fn amend(intent: &mut Intent, state: &State, id: &ReleaseId, held: &File, new: &File) {
    let mut file = held.clone();
    file.details.metadata.extend(new.details.metadata.clone());
    file.hosted_at.clone_from(&new.hosted_at);
    if file == *held {
        return;
    }
    if state.was_shown(id) && file.hosted_at != held.hosted_at {
        let place = held.hosted_at.as_ref().map_or("in the store".to_owned(), |url| format!("at {url}"));
        intent.refuse(immutable(format!("{id} has been promoted, so {} stays {place}", held.name)));
    } else if state.was_shown(id) {
        intent.notes.push(format!("{id} has been promoted, so {} keeps the metadata that it has", held.name));
    } else {
        intent.events.push(Event::FileAmended { release: id.clone(), file });
    }
}

/// The promoted payload that a more specific one would push aside on some platform.
fn displaced_payload<'a>(state: &State, release: &'a Release, new: &File) -> Option<&'a File> {
    let ReleaseId { component, version } = &release.id;
    let is_promoted = |platform: &flotilla_compat::Platform| {
        state
            .channels_for(&release.id)
            .iter()
            .filter_map(|channel| state.track(channel, component, *platform))
            .any(|track| track.offering(version).is_some())
    };
    let mut held =
        new.platform.platforms().filter(is_promoted).filter_map(|platform| release.payload(platform));
    held.find(|held| new.role == Role::Update && new.platform < held.platform)
}

fn difference(id: &ReleaseId, held: &File, new: &File) -> Option<String> {
    let platform = held.platform;
    if held.sha256 != new.sha256 {
        let (old, name, new) = (held.sha256, &new.name, new.sha256);
        return Some(format!("{id} already has a file for {platform} with SHA-256 {old}; {name} has {new}"));
    }
    let describe = |file: &File| {
        let min_os = file.details.min_os.as_ref().map_or("none", |version| version.as_str());
        let check = file.details.health_check.iter().fold(String::new(), |text, word| text + " " + word);
        let check = if check.is_empty() { check } else { format!(", health check{check}") };
        let terms = Some(&file.details.app)
            .filter(|terms| !terms.is_empty())
            .map(|terms| format!(", {}", serde_json::json!(terms)));
        format!(
            "build {}, minimum OS {min_os}{check}{}",
            file.compared(&id.version),
            terms.unwrap_or_default()
        )
    };
    let (old, new) = (describe(held), describe(new));
    (old != new).then(|| format!("{id} was staged for {platform} with {old}, not {new}"))
}

fn set_notes(
    intent: &mut Intent,
    state: &State,
    id: &ReleaseId,
    existing: Option<&Release>,
    notes: Option<&Notes>,
) {
    let held = existing.and_then(|release| release.notes.as_ref());
    let Some(notes) = notes.filter(|notes| {
        held.is_none_or(|held| (&held.source, &held.translations) != (&notes.source, &notes.translations))
    }) else {
        return;
    };
    if existing.is_some_and(|release| release.amendment.has_new_notes) {
        intent.notes.push(format!("{id} keeps the notes that it was amended to"));
    } else if state.was_promoted(id) {
        let problem = immutable(format!("{id} has been promoted, so staging may no longer change its notes"));
        intent.refuse(problem.hint(format!("to change them, run: flotilla amend {id} --notes FILE")));
    } else {
        intent.events.push(Event::NotesSet { release: id.clone(), notes: notes.clone() });
    }
}

/// Checks every name in a contract. Adds the Chromium that the package demands, and what its
/// bundled releases bundle in turn.
fn completed(state: &State, request: &Stage) -> Result<Contract> {
    let (own, components) = (&request.release.component, &state.config().components);
    let bad = |message: String| Err(Problem::input("bad_contract", message));
    let mut contract = request.contract.clone();
    if let Some([major, minor, patch, _]) =
        request.files.iter().filter_map(|file| file.details.min_chromium.as_ref()).max().map(|v| v.numbers())
    {
        contract.requires.push(format!("{CHROMIUM} >={major}.{minor}.{patch}").parse()?);
    }
    contract.normalize();

    if let Some(name) = contract.provides.keys().find(|name| components.contains_key(*name)) {
        return bad(format!(
            "{name} is a component, so no release can provide it; a release that ships it bundles it"
        ));
    }
    for constraint in contract.requires.iter().chain(&contract.conflicts) {
        let name = &constraint.name;
        if name == own || contract.provides.contains_key(name) {
            return bad(format!("a release of {own} cannot require or conflict with its own {name}"));
        }
        state.check_name(name)?;
    }
    for (name, version) in std::mem::take(&mut contract.bundles) {
        let inner = state.release(&ReleaseId::new(&name, &version))?;
        for (name, version) in inner.contract.bundles.iter().chain([(&name, &inner.id.version)]) {
            let held = contract.bundles.entry(name.clone()).or_insert_with(|| version.clone());
            *held = version.max(held).clone();
        }
    }
    if let Some(range) = contract
        .upgrade_from
        .as_ref()
        .filter(|range| range.minimum().is_some_and(|least| least >= request.release.version))
    {
        return bad(format!(
            "no older version of {own} is in {range}, so no client could ever upgrade to {}",
            request.release
        ));
    }
    if contract.bundles.contains_key(own) {
        return bad(format!("a release of {own} cannot bundle another release of {own}"));
    }
    Ok(contract)
}
