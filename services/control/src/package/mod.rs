//! Checks that catch a bad package before any client downloads it, one module per kind.

mod app;
mod archive;
mod bundle;
pub(crate) mod checks;
mod cli;
mod crx;
mod electron;
mod health;
pub(crate) mod input;
mod metered;
mod secrets;
mod spool;
pub(crate) mod stored;
mod tauri;

use std::fmt::Display;
use std::fs::File;
use std::path::Path;

use flotilla_compat::{Name, Os, Version};
use flotilla_signing::{Counted, Progress, PublicKey, copy_hashed};
use flotilla_store::Blobs;
use flotilla_workflows::{Component, Details, FileName, Kind, Problem, Result, Role, State};

use crate::control::Control;
use crate::keys::keyring::Keyring;
use checks::Checks;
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

    /// A file that is already recorded is written only if its blob is lost or damaged. Returns whether it wrote.
    pub(crate) fn store(&self, blobs: &Blobs, is_new: bool, progress: &dyn Progress) -> Result<bool> {
        let Spool { sha256, size, .. } = self.spool;
        let stored = || copy_hashed(blobs.open(sha256, None).ok()?, |_| Ok(())).ok();
        if !is_new && stored() == Some((sha256, size)) {
            return Ok(false);
        }
        progress.begin(&format!("storing {}", self.name), size);
        blobs.put(sha256, &mut Counted(self.spool.read(), progress), size).map(|()| true)
    }

    /// Takes a private copy of the file as it is.
    fn copy(input: &StageFile, progress: &dyn Progress) -> Result<Self> {
        let spool = input.spool(progress)?;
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
    let mut package = Checks::of(inspection.kind).inspect(inspection, input)?;
    let standing = &inspection.component()?.health_check;
    if let Some(command) =
        input.health_check.as_ref().or(standing.as_ref()).filter(|_| input.role == Role::Update)
    {
        package.details.health_check = health::checked(command, &package, inspection.progress)?;
    }
    Ok(package)
}
