//! Checks that catch a bad package before any client downloads it, one module per kind.
//!
//! A file that cannot be read is an error. What is wrong with one that can is a fault, which the
//! planner refuses unless a person allows it, or a doubt, which is only said.

mod app;
mod blockmap;
mod bundle;
pub(crate) mod checks;
mod cli;
mod contents;
mod crx;
mod electron;
pub(crate) mod form;
mod format;
mod health;
pub(crate) mod hosted;
pub(crate) mod input;
mod installers;
pub(crate) mod mac;
pub(crate) mod nuspec;
mod open;
mod program;
mod runs;
pub(crate) mod secrets;
mod spool;
pub(crate) mod stored;
mod tauri;
mod velopack;

use std::collections::BTreeSet;
use std::fmt::Display;
use std::fs::File;
use std::path::Path;

use flotilla_compat::{Name, Os, Platform, Target, Version};
use flotilla_signing::{Counted, Progress, PublicKey, copy_hashed};
use flotilla_store::Blobs;
use flotilla_workflows::plan::{FaultCode, FoundSecret, PackageFault};
use flotilla_workflows::{AppTerms, Component, Details, FileName, Kind, Problem, Result, Role, State};

use crate::control::Control;
use crate::keys::keyring::Keyring;
use checks::Checks;
pub(crate) use cli::inspect_imported as inspect_imported_cli;
use contents::Contents;
pub(crate) use crx::repack;
use form::Form;
use input::StageFile;
use secrets::SecretFinder;
pub(crate) use spool::{MAX_FILE_BYTES, Spool};
pub(crate) use tauri::sign as sign_for_tauri;

/// What a package is checked against.
pub(crate) struct Inspection<'a> {
    pub(crate) state: &'a State,
    pub(crate) keyring: &'a Keyring,
    pub(crate) component: &'a Name,
    pub(crate) kind: Kind,
    pub(crate) key: &'a PublicKey,
    pub(crate) secrets: SecretFinder,
    pub(crate) progress: &'a dyn Progress,
    /// What the staging says for Sparkle.
    pub(crate) app: AppTerms,
    pub(crate) allowed: &'a [FaultCode],
    /// What each update file of the release is for, those that are staged already included.
    pub(crate) payloads: Vec<Target>,
}

impl<'a> Inspection<'a> {
    pub(crate) fn new(control: &'a Control, component: &'a Name, progress: &'a dyn Progress) -> Result<Self> {
        let state = control.state();
        let kind = state.config().component(component)?.kind;
        let key = state
            .key(component)
            .ok_or_else(|| Problem::refused("missing_key", format!("{component} has no key")))?;
        Ok(Self {
            state,
            keyring: &control.keyring,
            component,
            kind,
            key,
            secrets: SecretFinder::new(state, &control.keyring)?,
            progress,
            app: AppTerms::default(),
            allowed: &[],
            payloads: Vec::new(),
        })
    }

    fn component(&self) -> Result<&'a Component> {
        self.state.config().component(self.component)
    }

    /// The platforms whose clients will be offered the file, and no more specific one.
    fn platforms(&self, input: &StageFile) -> Result<Vec<Platform>> {
        let has_its_own = |platform: Platform| {
            input.role == Role::Update
                && self.payloads.iter().any(|other| *other < input.platform && other.serves(platform))
        };
        let shipped = self.component()?.platforms.iter().copied();
        Ok(shipped.filter(|platform| input.platform.serves(*platform) && !has_its_own(*platform)).collect())
    }
}

/// The bytes to publish, and what was learnt from them.
pub(crate) struct Package {
    pub(crate) spool: Spool,
    pub(crate) name: FileName,
    platforms: Vec<Platform>,
    pub(crate) version: Option<Version>,
    pub(crate) details: Details,
    /// The release notes inside it, in Markdown.
    pub(crate) notes: Option<String>,
    /// `None` unless it is an archive.
    contents: Option<Contents>,
    /// `None` until it has been searched.
    secrets: Option<Vec<FoundSecret>>,
    pub(crate) faults: Vec<PackageFault>,
    pub(crate) doubts: Vec<String>,
    /// What could not be read from it.
    pub(crate) assumed: Option<String>,
    /// Whether its bytes were made here, from what was given.
    pub(crate) is_packed_here: bool,
    /// Further files that were made from it.
    pub(crate) derived: Vec<(Role, Package)>,
}

impl Package {
    pub(crate) fn new(spool: Spool, name: FileName) -> Self {
        Self {
            spool,
            name,
            platforms: Vec::new(),
            version: None,
            details: Details::default(),
            notes: None,
            contents: None,
            secrets: None,
            faults: Vec::new(),
            doubts: Vec::new(),
            assumed: None,
            is_packed_here: false,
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
    fn copy(inspection: &Inspection, input: &StageFile) -> Result<Self> {
        let spool = input.spool(inspection.progress)?;
        let own_name = || input.path.file_name().unwrap_or_default().to_string_lossy().parse();
        let mut package = Self::new(spool, input.name.clone().map_or_else(own_name, Ok)?);
        package.platforms = inspection.platforms(input)?;
        package.details.min_os = input.min_os.clone();
        // To updaters, Windows 11 says that it is 10.0.22000.
        if package.systems() == [Os::Windows]
            && input.min_os.as_ref().is_some_and(|os| os.numbers() == [11, 0, 0, 0])
        {
            package.details.min_os = Some("10.0.22000".parse()?);
        }
        Ok(package)
    }

    fn form(&self) -> Option<Form> {
        Form::of(&self.name)
    }

    fn systems(&self) -> Vec<Os> {
        Vec::from_iter(BTreeSet::from_iter(self.platforms.iter().map(|platform| platform.os())))
    }

    fn is_for(&self, os: Os) -> bool {
        self.platforms.iter().any(|platform| platform.os() == os)
    }

    /// `cause` reads after the file's name.
    pub(crate) fn fault(&mut self, code: FaultCode, cause: impl Display, fix: impl Display) {
        let fault = PackageFault {
            code,
            file: self.name.to_string(),
            cause: cause.to_string(),
            fix: fix.to_string(),
        };
        if !self.faults.contains(&fault) {
            self.faults.push(fault);
        }
    }

    /// `doubt` reads after the file's name.
    pub(crate) fn doubt(&mut self, doubt: impl Display) {
        let doubt = format!("{}: {doubt}", self.name);
        if !self.doubts.contains(&doubt) {
            self.doubts.push(doubt);
        }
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
    // Of a file that is not what it claims, the fault says more than a missing program would.
    let is_refused = package.faults.iter().any(|fault| !inspection.allowed.contains(&fault.code));
    if let Some(command) = input.health_check.as_ref().or(standing.as_ref())
        && input.role == Role::Update
        && !is_refused
    {
        package.details.health_check = health::checked(command, &mut package)?;
    }
    if input.role == Role::Update {
        package.details.app.critical.clone_from(&inspection.app.critical);
    }
    // Installers are sent the copy in its place.
    for (_, copy) in package.derived.iter_mut().filter(|(role, _)| *role == Role::InstallerCopy) {
        copy.details = package.details.clone();
    }
    Ok(package)
}
