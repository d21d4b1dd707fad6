//! Checks that catch a bad package before any client downloads it, one module per kind.

mod app;
mod archive;
mod bundle;
mod cli;
mod crx;
mod electron;
mod health;
pub(crate) mod input;
mod secrets;
mod spool;
pub(crate) mod stored;
mod tauri;

use std::fmt::Display;
use std::fs::File;
use std::path::Path;

use flotilla_compat::{Name, Os, Version};
use flotilla_signing::{Counted, EdKey, Progress, PublicKey, copy_hashed};
use flotilla_store::Blobs;
use flotilla_workflows::{Component, Details, FileName, Kind, Problem, Result, Role, State};

use crate::control::Control;
use crate::keys::keyring::Keyring;
pub(crate) use cli::inspect as inspect_cli;
pub(crate) use crx::repack;
use input::StageFile;
pub(crate) use secrets::SecretFinder;
pub(crate) use spool::{MAX_FILE_BYTES, Spool};

/// What a package is checked against.
pub(crate) struct Inspection<'a> {
    pub(crate) state: &'a State,
    pub(crate) keyring: &'a Keyring,
    pub(crate) component: &'a Name,
    pub(crate) kind: Kind,
    pub(crate) key: &'a PublicKey,
    pub(crate) progress: &'a dyn Progress,
}

impl<'a> Inspection<'a> {
    pub(crate) fn new(control: &'a Control, component: &'a Name, progress: &'a dyn Progress) -> Result<Self> {
        let state = control.state();
        let kind = state.config().component(component)?.kind;
        let key = state
            .key(component)
            .ok_or_else(|| Problem::refused("missing_key", format!("{component} has no key")))?;
        Ok(Self { state, keyring: &control.keyring, component, kind, key, progress })
    }

    fn component(&self) -> Result<&'a Component> {
        self.state.config().component(self.component)
    }

    /// The systems whose clients will be offered the file.
    fn systems(&self, input: &StageFile) -> impl Iterator<Item = Os> {
        let shipped = self.component().into_iter().flat_map(|component| &component.platforms);
        shipped.filter(|platform| input.platform.serves(**platform)).map(|platform| platform.os())
    }
}

/// The bytes to publish, and what was learnt from them.
pub(crate) struct Package {
    pub(crate) spool: Spool,
    pub(crate) name: FileName,
    pub(crate) version: Option<Version>,
    pub(crate) details: Details,
    pub(crate) remarks: Vec<String>,
    /// Further files that were made from it.
    pub(crate) derived: Vec<(Role, Package)>,
}

impl Package {
    pub(crate) fn new(spool: Spool, name: FileName) -> Self {
        Self {
            spool,
            name,
            version: None,
            details: Details::default(),
            remarks: Vec::new(),
            derived: Vec::new(),
        }
    }

    /// A file that is already recorded is written only if its blob is lost or damaged.
    pub(crate) fn store(&self, blobs: &Blobs, is_new: bool, progress: &dyn Progress) -> Result<()> {
        let Spool { sha256, size, .. } = self.spool;
        let stored = || copy_hashed(blobs.open(sha256, None).ok()?, |_| Ok(())).ok();
        if !is_new && stored() == Some((sha256, size)) {
            return Ok(());
        }
        progress.begin(&format!("storing {}", self.name), size);
        blobs.put(sha256, &mut Counted(self.spool.read(), progress), size)
    }

    /// Takes a private copy of the file as it is.
    fn copy(input: &StageFile, progress: &dyn Progress) -> Result<Self> {
        let spool = Spool::copy(&input.path, progress)?;
        let own_name = || input.path.file_name().unwrap_or_default().to_string_lossy().parse();
        Ok(Self::new(spool, input.name.clone().map_or_else(own_name, Ok)?))
    }
}

fn bad_package(message: impl Display) -> Problem {
    Problem::input("bad_package", message)
}

pub(crate) fn open_for_upload(path: &Path) -> Result<(File, u64)> {
    if path.is_dir() {
        return crx::pack::folder(path)?.into_file();
    }
    let open = || File::open(path).and_then(|file| Ok((file.metadata()?.len(), file)));
    open().map(|(size, file)| (file, size)).map_err(crate::text::unreadable(path))
}

pub(crate) fn inspect(inspection: &Inspection, input: &StageFile) -> Result<Package> {
    let mut package = inspect_as_its_kind(inspection, input)?;
    let standing = &inspection.component()?.health_check;
    if let Some(command) =
        input.health_check.as_ref().or(standing.as_ref()).filter(|_| input.role == Role::Update)
    {
        package.details.health_check = health::checked(command, &package, inspection.progress)?;
    }
    Ok(package)
}

fn inspect_as_its_kind(inspection: &Inspection, input: &StageFile) -> Result<Package> {
    let Inspection { kind, progress, .. } = *inspection;
    if input.folder && kind != Kind::Crx {
        return Err(spool::not_a_file());
    }
    let is_declared = input.build.is_some()
        || input.role == Role::Delta
        || (input.min_os.is_some() && kind != Kind::Electron);
    if kind != Kind::App && is_declared {
        return Err(Problem::input(
            "bad_input",
            format!("--build, --min-os and --delta are for an app, not for the kind {kind}"),
        ));
    }
    if input.role == Role::Blockmap || (input.role == Role::Delta) != input.delta_from.is_some() {
        return Err(Problem::input(
            "bad_input",
            "blockmaps are made here, and a delta, but no other file, names the build that it is from",
        ));
    }
    match (kind, input.role) {
        (Kind::Crx, _) => crx::inspect(inspection, input),
        (Kind::App, Role::Update) => app::inspect(inspection, input),
        (Kind::Cli, Role::Update) => cli::inspect(Package::copy(input, progress)?, progress),
        (Kind::App, Role::Delta) => app::inspect_delta(inspection, input),
        (Kind::Bundle, Role::Update) => bundle::inspect(inspection, input),
        (Kind::Electron, _) => electron::inspect(inspection, input),
        (Kind::Tauri, _) => tauri::inspect(inspection, input),
        _ => {
            let package = Package::copy(input, progress)?;
            if package.name.has_extension("zip") {
                archive::checked_zip(&package.spool, progress)?;
            }
            Ok(package)
        }
    }
}

/// Adds what depends on the release's version, or on the component's keys.
pub(crate) fn complete(
    inspection: &Inspection,
    package: &mut Package,
    role: Role,
    version: &Version,
    keys: &[Option<EdKey>],
) -> Result<()> {
    match (inspection.kind, role) {
        (Kind::App, Role::Update) => app::settle_build(package, inspection.component()?.build_of(version)),
        (Kind::Tauri, _) => {
            let sign = |key: &Option<EdKey>| {
                key.as_ref().map(|key| tauri::sign(package, version, key, inspection.progress)).transpose()
            };
            package.details.minisign = keys.iter().map(sign).collect::<Result<_>>()?;
            Ok(())
        }
        _ => Ok(()),
    }
}
