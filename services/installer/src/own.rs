//! The installer as a component of the set that it installs.

use std::env::consts::EXE_SUFFIX;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use flotilla_compat::ReleaseId;
use flotilla_workflows::Result;

use crate::folder::Folder;
use crate::job::Job;
use crate::lock::Lock;
use crate::{disk, health, unpack};

const NAME: &str = "flotilla-install";

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct OwnRelease {
    pub(crate) id: ReleaseId,
    pub(crate) program: PathBuf,
}

/// The release whose package has `flotilla-install` at its top, or as its executable.
pub(crate) fn find(folder: &Folder, set: &Lock) -> Option<OwnRelease> {
    let file_name = format!("{NAME}{EXE_SUFFIX}");
    set.packages().find_map(|(id, package)| {
        let named = package.executable.as_deref().filter(|path| Path::new(path).ends_with(&file_name));
        let program = unpack::inside(&folder.part(&id, package), named.unwrap_or(&file_name)).ok()?;
        program.is_file().then_some(OwnRelease { id, program })
    })
}

/// Has a new installer verify the host's catalogue, in a copy of this folder's memory: one that
/// cannot could never be replaced. Returns why it failed, if it did.
pub(crate) fn rehearse(
    job: &Job,
    own: &OwnRelease,
    set: &Lock,
    patience: Duration,
) -> Result<Option<String>> {
    let workspace = job.folder.workspace()?;
    let copy = Folder(workspace.path().to_owned());
    drop(copy.take()?);
    copy.remember(&job.memory)?;

    // With only itself to install, nothing in the catalogue can be a reason to refuse.
    let mut itself = set.clone();
    itself.components.retain(|name, _| *name == own.id.component);
    let lock = workspace.path().join("lock.json");
    disk::write(&lock, &disk::json(&itself)?)?;

    let mut command = Command::new(&own.program);
    command.args(["update", "--dry-run", "--dir"]).arg(&copy.0).arg("--lock").arg(lock);
    health::run(job.folder, NAME, command, patience)
}
