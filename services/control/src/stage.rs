//! Staging: inspect, sign, store, record. Nothing is written until every file has passed.

use std::path::PathBuf;

use flotilla_compat::{Contract, Name, ReleaseId, Target, Version};
use flotilla_signing::copy_hashed;
use flotilla_workflows::plan::{Request, Stage};
use flotilla_workflows::{Author, Event, File, FileName, Kind, Problem, Result, Role};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::keyring::Secret;
use crate::package::{self, Inspection, Package};
use crate::progress::Counted;
use crate::{Control, NotesFile, Progress};

/// What to stage.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Staging {
    pub component: Name,
    /// May be left to a package that states its own.
    pub version: Option<Version>,
    pub files: Vec<StageFile>,
    #[serde(default)]
    pub contract: Contract,
    pub notes: Option<NotesFile>,
    /// Check everything, and write nothing.
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct StageFile {
    /// Never taken from the wire: a caller must not name a file of the server's.
    #[serde(skip)]
    pub path: PathBuf,
    pub platform: Target,
    #[serde(default)]
    pub role: Role,
    /// The upload is a folder that the sender zipped, which only an extension may be.
    #[serde(default)]
    pub folder: bool,
    /// The public name. By default, the last part of the path.
    pub name: Option<FileName>,
    pub build: Option<String>,
    pub min_os: Option<Version>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Staged {
    pub release: ReleaseId,
    /// Whether anything was new.
    pub changed: bool,
    pub entry: Option<u64>,
    pub files: Vec<File>,
    pub notes: Vec<String>,
}

impl Staging {
    pub fn new(component: Name, version: Option<Version>, files: Vec<StageFile>) -> Self {
        Self { component, version, files, contract: Contract::default(), notes: None, dry_run: false }
    }
}

impl StageFile {
    pub fn new(path: PathBuf, platform: Target, role: Role) -> Self {
        Self { path, platform, role, folder: false, name: None, build: None, min_os: None }
    }

    /// Opens the file for sending to an admin plane, with its size. A folder is zipped first.
    pub fn open_for_upload(&mut self) -> Result<(std::fs::File, u64)> {
        self.folder = self.path.is_dir();
        let own_name = self.path.file_name().unwrap_or_default().to_string_lossy();
        // An extension's public name comes from its manifest, so any will do for the journey.
        self.name = self.name.take().or(if self.folder {
            Some("folder.zip".parse()?)
        } else {
            Some(own_name.parse()?)
        });
        package::open_for_upload(&self.path)
    }

    /// What to call the file in a message.
    fn label(&self) -> String {
        self.name.as_ref().map_or_else(|| self.path.display().to_string(), FileName::to_string)
    }
}

impl Control {
    pub(crate) fn stage(
        &mut self,
        staging: &Staging,
        author: &Author,
        progress: &dyn Progress,
    ) -> Result<Staged> {
        author.grant.check_component(&staging.component)?;
        let name = &staging.component;
        let inspection = Inspection::new(self, name, progress)?;
        let (kind, key) = (inspection.kind, inspection.key.clone());
        let notes = staging.notes.as_ref().map(NotesFile::render).transpose()?.flatten();
        if !staging.dry_run {
            self.keyring.require_ledger()?;
        }

        let inspect = |file: &StageFile| {
            package::inspect(&inspection, file).map_err(|problem| problem.about(file.label()))
        };
        let packages: Vec<Package> = staging.files.iter().map(inspect).collect::<Result<_>>()?;
        let mut remarks: Vec<String> = packages.iter().flat_map(|package| package.remarks.clone()).collect();
        let release = ReleaseId::new(name, &settle_version(staging, kind, &packages, &mut remarks)?);
        let files = staging
            .files
            .iter()
            .zip(&packages)
            .map(|(file, package)| self.signed(name, file, package, progress));
        let files: Vec<File> = files.collect::<Result<_>>()?;

        let contract = staging.contract.clone();
        let request =
            Request::Stage(Stage { release: release.clone(), contract, notes, files: files.clone(), key });
        let plan = self.plan(&request, author)?;
        plan.check()?;
        remarks.extend(plan.notes);
        let mut staged =
            Staged { release, changed: !plan.events.is_empty(), entry: None, files, notes: remarks };
        if staging.dry_run {
            return Ok(staged);
        }
        for (index, package) in packages.iter().enumerate() {
            let digest = package.spool.sha256;
            let is_new = plan
                .events
                .iter()
                .any(|event| matches!(event, Event::FileAdded { file, .. } if file.sha256 == digest));
            if packages[..index].iter().all(|earlier| earlier.spool.sha256 != digest) {
                self.store_blob(package, is_new, progress)?;
            }
        }
        staged.entry = self.commit(request, Default::default(), author, progress)?.entry;
        staged.changed = staged.entry.is_some();
        Ok(staged)
    }

    fn signed(
        &self,
        component: &Name,
        input: &StageFile,
        package: &Package,
        progress: &dyn Progress,
    ) -> Result<File> {
        let Package { spool, name, details, .. } = package;
        let signature = if self.state().key(component).is_some_and(|key| key.is_ed25519())
            && let Secret::Ed(key) = self.keyring.signer(self.state(), component)?
        {
            progress.begin(&format!("signing {name}"), 2 * spool.size);
            Some(key.sign_stream(|| Ok(Counted(spool.read()?, progress)), spool.sha256)?)
        } else {
            None
        };
        let (platform, role, details) = (input.platform, input.role, details.clone());
        Ok(File {
            platform,
            role,
            name: name.clone(),
            sha256: spool.sha256,
            size: spool.size,
            signature,
            details,
        })
    }

    /// A file that is already recorded is written only if its blob is lost or damaged.
    pub(crate) fn store_blob(&self, package: &Package, is_new: bool, progress: &dyn Progress) -> Result<()> {
        let spool = &package.spool;
        let is_intact = || {
            let stored = self.blobs.open(spool.sha256, None).ok();
            stored.and_then(|stream| copy_hashed(stream, |_| Ok(())).ok()) == Some((spool.sha256, spool.size))
        };
        if !is_new && is_intact() {
            return Ok(());
        }
        progress.begin(&format!("storing {}", package.name), spool.size);
        let from = spool.read().map_err(Problem::io("read a temporary file"))?;
        self.blobs.put(spool.sha256, &mut Counted(from, progress), spool.size)
    }
}

/// The declared version, checked against what the packages say; or theirs, if none was declared.
fn settle_version(
    staging: &Staging,
    kind: Kind,
    packages: &[Package],
    remarks: &mut Vec<String>,
) -> Result<Version> {
    let name = &staging.component;
    if packages.is_empty() {
        return Err(
            Problem::input("bad_input", "there is no file to stage").hint("add --file [PLATFORM=]PATH")
        );
    }
    let stated = || packages.iter().filter_map(|package| Some((&package.name, package.version.as_ref()?)));
    let Some(version) = staging.version.as_ref().or(stated().next().map(|(_, version)| version)) else {
        return Err(Problem::input("bad_input", "the files do not state a version")
            .hint(format!("write {name}@VERSION")));
    };
    for (file, own) in stated().filter(|(_, own)| *own != version) {
        let message = format!("{file} says that it is version {own}, not {version}");
        // An app's own version is only for display, and on a Mac it cannot carry a pre-release.
        if kind != Kind::App || staging.version.is_none() {
            return Err(Problem::input("version_mismatch", message)
                .hint("correct the package, or the version that you gave"));
        }
        remarks.extend((own.numbers() != version.numbers()).then_some(message));
    }
    // Chromium is told the version in the package's own spelling, which it is sure to read.
    Ok(stated().find(|_| kind == Kind::Crx).map_or(version, |(_, own)| own).clone())
}
