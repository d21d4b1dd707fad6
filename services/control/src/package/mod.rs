//! Checks that catch a bad package before any client downloads it, one module per kind.

mod app;
mod archive;
mod cli;
mod crx;
mod health;
mod spool;

use std::fmt::Display;
use std::fs::File;
use std::path::Path;

use flotilla_compat::{Name, Version};
use flotilla_signing::PublicKey;
use flotilla_workflows::{Details, FileName, Kind, Problem, Result, Role, State};

use crate::keyring::Keyring;
use crate::{Control, Progress, StageFile};
pub(crate) use crx::repack;
pub(crate) use spool::Spool;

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
}

/// The bytes to publish, and what was learnt from them.
pub(crate) struct Package {
    pub(crate) spool: Spool,
    pub(crate) name: FileName,
    pub(crate) version: Option<Version>,
    pub(crate) details: Details,
    pub(crate) remarks: Vec<String>,
}

impl Package {
    pub(crate) fn new(spool: Spool, name: FileName) -> Self {
        Self { spool, name, version: None, details: Details::default(), remarks: Vec::new() }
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
    let standing = &inspection.state.config().component(inspection.component)?.health_check;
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
    if kind != Kind::App && (input.build.is_some() || input.min_os.is_some()) {
        return Err(Problem::input(
            "bad_input",
            format!("--build and --min-os are for an app, not a {kind}"),
        ));
    }
    match (kind, input.role) {
        (Kind::Crx, _) => crx::inspect(inspection, input),
        (Kind::App, Role::Update) => app::inspect(inspection, input),
        (Kind::Cli, Role::Update) => cli::inspect(Package::copy(input, progress)?, progress),
        _ => {
            let package = Package::copy(input, progress)?;
            if package.name.has_extension("zip") || input.role == Role::Update {
                archive::checked_zip(&package.spool, progress)?;
            }
            Ok(package)
        }
    }
}
