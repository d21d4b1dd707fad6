//! Staging: inspect, sign, store, record. Nothing is written until every file has passed.

mod delta;
pub(crate) mod fetch;
mod hosting;
mod metadata;
pub(crate) mod notes;
pub(crate) mod output;
mod request;
mod secrets;
mod sign;
mod version;

use std::collections::BTreeSet;

use flotilla_compat::{Contract, ReleaseId, Target};
use flotilla_signing::Progress;
use flotilla_workflows::plan::{PackageFault, Plan, Request, Stage};
use flotilla_workflows::{
    AppTerms, Author, Code, Custody, Event, File, FileName, Outside, Problem, Result, Role,
};

use crate::control::Control;
use crate::keys::key::Key;
use crate::package::checks::{Checks, Options};
use crate::package::input::StageFile;
use crate::package::{self, Inspection, Package};
pub use hosting::Out;
pub use request::{Staged, Staging};
pub(crate) use sign::sign_again;

/// Every later plan and poll goes through the terms of each release on offer.
const MAX_TERMS: usize = 1000;

const NO_BRIDGE: &str =
    "an earlier key is not on this machine, so the feeds of that key will not offer this release";

/// A file that has passed, and the keys that are to sign it.
struct Piece {
    file: File,
    package: Package,
    keys: Vec<Option<Key>>,
}

impl Piece {
    fn new(platform: Target, role: Role, package: Package, keys: Vec<Option<Key>>) -> Self {
        let Package { spool, name, details, .. } = &package;
        let mut file = File::new(platform, role, name.clone(), spool.sha256, spool.size);
        file.details = details.clone();
        Self { file, package, keys }
    }
}

/// Shows several tasks that run at once as the one that has begun.
struct Together<'a>(&'a dyn Progress);

impl Progress for Together<'_> {
    fn begin(&self, _: &str, _: u64) {}

    fn advance(&self, bytes: u64) {
        self.0.advance(bytes);
    }
}

pub(crate) fn stage(
    control: &mut Control,
    staging: &Staging,
    author: &Author,
    progress: &dyn Progress,
) -> Result<Staged> {
    author.check(flotilla_workflows::TeamRole::Stager, |grant| grant.check_component(&staging.component))?;
    check_size(&staging.contract)?;
    let inspection = inspection(control, staging, progress)?;
    let mut remarks = Vec::new();
    let mut notes = notes::render_all(staging.notes.as_ref(), &staging.translations, &mut remarks)?;
    let is_for_any_kind = staging.app.is_empty() || staging.app == AppTerms::only_critical();
    if Checks::of(inspection.kind).options != Options::Sparkle && !is_for_any_kind {
        let message = format!("options for Sparkle are for an app, not for the kind {}", inspection.kind);
        return Err(Problem::input("bad_input", message));
    }
    if !staging.dry_run {
        control.keyring.require_ledger(control.state())?;
    }

    let (release, packages) = checked_packages(staging, &inspection, author)?;
    let pieces = pieces(control, staging, &inspection, &release, packages, &mut remarks)?;
    let mut files = Vec::from_iter(pieces.iter().map(|piece| piece.file.clone()));
    if files.is_empty() {
        files.push(page(
            &staging.app,
            control.state().config().component(&release.component)?.build_of(&release.version),
        )?);
    }
    let metadata = metadata::of(control.state(), &release, &staging.metadata)?;
    files
        .iter_mut()
        .filter(|file| file.role == Role::Update)
        .for_each(|file| file.details.metadata.clone_from(&metadata));
    let has_notes =
        notes.is_some() || control.state().find(&release).is_some_and(|held| held.notes.is_some());
    if let Some(text) = pieces.iter().find_map(|piece| piece.package.notes.clone()).filter(|_| !has_notes) {
        notes = notes::NotesFile { format: notes::NotesFormat::Markdown, text }.render()?;
    }
    // The files that were made here hold nothing that the given ones do not.
    let given = pieces.iter().take(staging.files.len()).map(|piece| &piece.package);
    let mut request = Stage {
        release: release.clone(),
        contract: staging.contract.clone(),
        notes,
        files,
        key: inspection.key.clone(),
        restores: staging.restores.clone(),
        secrets: secrets::find(&inspection, staging, given.clone())?,
        allow_secrets: staging.allow_secrets.clone(),
        faults: given.clone().flat_map(|package| package.faults.clone()).collect(),
        allow_faults: staging.allow_package_faults.clone(),
    };

    // No rule looks at a signature, so a refusal comes before the slow part.
    let plan = control.plan(&Request::Stage(request.clone()), author)?;
    plan.check()?;
    for Piece { file, package, .. } in &pieces {
        if let Some(url) = &file.hosted_at {
            remarks.extend(hosting::hand_over(staging, package, url)?);
        }
    }
    let mut repaired =
        sign_and_store(control, &mut request.files, &pieces, (!staging.dry_run).then_some(&plan), progress)?;
    for piece in pieces.iter().filter(|_| !staging.dry_run) {
        repaired.extend(delta::repair(control, &release, &piece.file, &piece.package.spool, progress)?);
    }
    remarks.extend(plan.notes);
    let mut staged = Staged {
        deltas: delta::savings(control.state(), &release, &request.files),
        release,
        changed: false,
        new: !plan.events.is_empty(),
        entry: None,
        files: request.files.clone(),
        notes: remarks,
        assumed: given.filter_map(|package| package.assumed.clone()).collect(),
        repaired,
    };
    if !staging.dry_run {
        staged.entry = control.commit(Request::Stage(request), Default::default(), author, progress)?.entry;
        staged.changed = staged.entry.is_some() || !staged.repaired.is_empty();
        staged.new = staged.changed;
    }
    Ok(staged)
}

fn check_size(contract: &Contract) -> Result<()> {
    let Contract { requires, conflicts, provides, bundles, .. } = contract;
    if requires.len() + conflicts.len() + provides.len() + bundles.len() > MAX_TERMS {
        return Err(Problem::input(Code::TooLarge, format!("a contract may have at most {MAX_TERMS} terms")));
    }
    Ok(())
}

fn inspection<'a>(
    control: &'a Control,
    staging: &'a Staging,
    progress: &'a dyn Progress,
) -> Result<Inspection<'a>> {
    let id = staging.version.as_ref().map(|version| ReleaseId::new(&staging.component, version));
    let held = id.and_then(|id| control.state().find(&id)).into_iter().flat_map(|release| &release.files);
    let all = held
        .map(|file| (file.role, file.platform))
        .chain(staging.files.iter().map(|file| (file.role, file.platform)));
    Ok(Inspection {
        app: staging.app.clone(),
        allowed: &staging.allow_package_faults,
        payloads: all.filter(|(role, _)| *role == Role::Update).map(|(_, target)| target).collect(),
        ..Inspection::new(control, &staging.component, progress)?
    })
}

/// The files that were given, and the release that they are of.
fn checked_packages(
    staging: &Staging,
    inspection: &Inspection,
    author: &Author,
) -> Result<(ReleaseId, Vec<Package>)> {
    let inspect =
        |file: &StageFile| package::inspect(inspection, file).map_err(|problem| problem.about(file.label()));
    let mut packages: Vec<Package> = staging.files.iter().map(inspect).collect::<Result<_>>()?;
    let version = version::settle(staging, Checks::of(inspection.kind).own_version, &mut packages);
    // The planner would refuse these too, but only after the slow part. And a fault may be why there is no version.
    let faults = Vec::from_iter(packages.iter().flat_map(|package| package.faults.clone()));
    PackageFault::check(&faults, &staging.allow_package_faults, author)?;
    Ok((ReleaseId::new(&staging.component, &version?), packages))
}

/// The files that were given, then those made from them, then the deltas.
fn pieces(
    control: &Control,
    staging: &Staging,
    inspection: &Inspection,
    release: &ReleaseId,
    packages: Vec<Package>,
    remarks: &mut Vec<String>,
) -> Result<Vec<Piece>> {
    remarks.extend(packages.iter().flat_map(|package| package.doubts.clone()));
    let name = &staging.component;
    let checks = Checks::of(inspection.kind);
    let serves_installers = control.state().config().tuf.enabled;
    let mut pieces = Vec::new();
    let mut made: Vec<Piece> = Vec::new();
    for (input, mut package) in staging.files.iter().zip(packages) {
        let keys = sign::signers(control, name, input.platform)?;
        (checks.complete)(inspection, &mut package, input.role, &release.version, &keys)
            .map_err(|problem| problem.about(input.label()))?;
        let mut hosted_at = hosting::address(input, &package.name, release, &staging.out, remarks)?;
        let has_site = control.publisher.is_some() || control.state().site().is_some();
        if has_site && package.details.velopack.is_some() && hosted_at.take().is_some() {
            remarks.push(format!(
                "{} is kept in the store, since Velopack looks for it beside its feed, and a static site cannot redirect",
                package.name
            ));
        }
        // An updater looks for a blockmap beside its file, on that host.
        let is_wanted =
            |role: Role| hosted_at.is_none() || (role == Role::InstallerCopy && serves_installers);
        for (role, derived) in
            std::mem::take(&mut package.derived).into_iter().filter(|(role, _)| is_wanted(*role))
        {
            made.push(Piece::new(
                input.platform,
                role,
                derived,
                sign::signers(control, name, input.platform)?,
            ));
        }
        let mut piece = Piece::new(input.platform, input.role, package, keys);
        piece.file.hosted_at = hosted_at;
        pieces.push(piece);
    }
    let lacks_a_key = pieces.iter().any(|piece| piece.keys.iter().any(Option::is_none));
    remarks.extend((lacks_a_key && inspection.kind.has_key_built_in()).then(|| NO_BRIDGE.to_owned()));

    pieces.extend(made);
    if serves_installers && !staging.dry_run {
        let deltas = deltas(control, release, &pieces, inspection.progress)?;
        pieces.extend(deltas);
    }
    Ok(pieces)
}

/// The deltas to each new file that installers will download from the store.
fn deltas(
    control: &Control,
    release: &ReleaseId,
    pieces: &[Piece],
    progress: &dyn Progress,
) -> Result<Vec<Piece>> {
    let held = control.state().find(release);
    let mut deltas = Vec::new();
    for Piece { file, package, .. } in pieces {
        let is_its_copy =
            |copy: &Piece| copy.file.role == Role::InstallerCopy && copy.file.platform == file.platform;
        let is_for_installers = match file.role {
            Role::Update => file.hosted_at.is_none() && !pieces.iter().any(is_its_copy),
            Role::InstallerCopy => true,
            Role::Download | Role::Delta | Role::Blockmap => false,
        };
        if is_for_installers && held.is_none_or(|held| held.file(&file.reference()).is_none()) {
            let made = delta::deltas(control, release, file, &package.spool, progress)?;
            deltas.extend(
                made.into_iter().map(|delta| Piece::new(file.platform, Role::Delta, delta, Vec::new())),
            );
        }
    }
    Ok(deltas)
}

/// Signs `files`, which are those of `pieces`, while another thread stores the blobs of `plan`.
/// Returns the files that were already recorded, and whose blobs had to be stored again.
fn sign_and_store(
    control: &Control,
    files: &mut [File],
    pieces: &[Piece],
    plan: Option<&Plan>,
    progress: &dyn Progress,
) -> Result<Vec<FileName>> {
    let passes = |piece: &Piece| 2 * piece.keys.iter().flatten().count() as u64 + u64::from(plan.is_some());
    let task = if plan.is_some() { "signing and storing" } else { "signing" };
    progress.begin(task, pieces.iter().map(|piece| passes(piece) * piece.file.size).sum());
    let blobs = &control.blobs;
    let progress = &Together(progress);
    let store = || {
        let mut repaired = Vec::new();
        let Some(plan) = plan else { return Ok(repaired) };
        let mut seen = BTreeSet::new();
        for piece in
            pieces.iter().filter(|piece| piece.file.hosted_at.is_none() && seen.insert(piece.file.sha256))
        {
            let adds = |event: &Event| matches!(event, Event::FileAdded { file, .. } if file.sha256 == piece.file.sha256);
            let is_new = plan.events.iter().any(adds);
            if piece.package.store(blobs, is_new, progress)? && !is_new {
                repaired.push(piece.file.name.clone());
            }
        }
        Ok(repaired)
    };
    std::thread::scope(|scope| {
        let storing =
            std::thread::Builder::new().spawn_scoped(scope, store).map_err(Problem::io("start a thread"))?;
        for (file, Piece { package, keys, .. }) in files.iter_mut().zip(pieces) {
            sign::sign(file, &package.spool, keys, progress)?;
        }
        storing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// What stands for the file of an update that only sends people to a page.
fn page(terms: &AppTerms, build: Option<String>) -> Result<File> {
    let mut outside = Outside::at(terms.link.clone().unwrap_or_default());
    outside.custody = Custody::Page;
    let mut file =
        File::new(Target::Any, Role::Update, "page".parse()?, flotilla_signing::Digest::UNKNOWN, 0);
    file.outside = Some(outside.into());
    file.details.app = terms.clone();
    file.details.build = build;
    Ok(file)
}
