//! Finding the installed files that are changed or missing, and restoring them.

use std::path::{Path, PathBuf};

use flotilla_compat::ReleaseId;
use flotilla_workflows::{Problem, Result};
use serde::Serialize;

use crate::disk::{self, failed};
use crate::folder::inventory::{Damage, Inventory};
use crate::folder::kept::{self, Kept};
use crate::folder::{Folder, Set, part_name};
use crate::job::Job;
use crate::lock::Package;
use crate::{fetch, unpack};

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Fault {
    pub release: ReleaseId,
    #[serde(serialize_with = "kept::path_as_text")]
    pub path: PathBuf,
    pub damage: Damage,
}

#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Verification {
    /// What is still wrong.
    pub faults: Vec<Fault>,
    pub repaired: Vec<Fault>,
    /// Where the changed files went.
    pub kept: Vec<Kept>,
}

/// It writes nothing in the folder, and needs no network.
pub(crate) fn faults(folder: &Folder, set: &Set) -> Result<Vec<Fault>> {
    let mut faults = Vec::new();
    for (id, package) in set.lock.packages() {
        let fault = |path, damage| Fault { release: id.clone(), path, damage };
        faults.extend(folder.missing_link(set, &id).map(|link| fault(link, Damage::Missing)));
        let part = folder.part(&id, package);
        if disk::is_gone(&part) {
            faults.push(fault(part, Damage::Missing));
            continue;
        }
        match known_contents(folder, &id, package)? {
            Some(inventory) => {
                faults.extend(
                    inventory.damage(&part).into_iter().map(|(name, damage)| fault(part.join(name), damage)),
                );
            }
            None => faults.push(fault(part, Damage::Unknown)),
        }
    }
    Ok(faults)
}

fn known_contents(folder: &Folder, id: &ReleaseId, package: &Package) -> Result<Option<Inventory>> {
    if let Some(inventory) = folder.inventory(&part_name(id, package)) {
        return Ok(Some(inventory));
    }
    let archive = folder.cached(package.sha256);
    if !disk::holds(&archive, &package.file())? {
        return Ok(None);
    }
    let elsewhere = tempfile::tempdir().map_err(Problem::io("make a temporary folder"))?;
    unpack::unpack(&archive, package, elsewhere.path())?;
    Inventory::of(elsewhere.path()).map(Some)
}

/// Restores the current set. A file that has changed is not deleted, but moved to `kept/`.
pub(crate) fn repair(job: &Job) -> Result<Verification> {
    let set = job.folder.installed()?.current;
    let mut done = Verification { repaired: faults(job.folder, &set)?, ..Verification::default() };
    job.folder.relink(&set)?;
    for (id, package) in set.lock.packages() {
        if done.repaired.iter().any(|fault| fault.release == id) {
            let place = job.folder.place_to_keep(&part_name(&id, package));
            let restored = restore(job, &id, package, Some(&place));
            done.kept.extend(disk::is_taken(&place).then(|| Kept::at(place)));
            restored.map_err(|problem| Problem {
                causes: done.kept.iter().map(Kept::as_cause).collect(),
                ..problem
            })?;
        }
    }
    done.faults = faults(job.folder, &set)?;
    Ok(done)
}

/// Brings back what someone has deleted of a set, and replaces nothing. Returns notes.
pub(crate) fn put_back_missing(job: &Job, set: &Set) -> Result<Vec<String>> {
    job.folder.relink(set)?;
    let mut notes = Vec::new();
    for (id, package) in set.lock.packages().filter(|(id, package)| job.folder.lacks_files(id, package)) {
        restore(job, &id, package, None)?;
        notes.push(format!("files of {id} had been deleted, and are back"));
    }
    Ok(notes)
}

/// Changed files are replaced only if there is a place to keep them.
fn restore(job: &Job, id: &ReleaseId, package: &Package, keep_in: Option<&Path>) -> Result<()> {
    let archive = fetch::obtain(job, id, package)?;
    if !job.folder.has_part(id, package) {
        return fetch::add_part(job, &archive, id, package);
    }
    let workspace = job.folder.workspace()?;
    let originals = workspace.path().join("part");
    let inventory = fetch::unpack_at(job, &originals, &archive, id, package)?;
    job.folder.save_inventory(&part_name(id, package), &inventory)?;

    let part = job.folder.part(id, package);
    if let Some(place) = keep_in {
        for (name, damage) in inventory.damage(&part) {
            let path = part.join(name);
            match damage {
                Damage::Changed => {
                    let aside = place.join(name);
                    disk::create_folder(aside.parent().unwrap_or(place))?;
                    disk::rename(&path, &aside)?;
                }
                Damage::NotExecutable => disk::make_executable(&path).map_err(failed("write", &path))?,
                Damage::Missing | Damage::Unknown => {}
            }
        }
    }
    for name in inventory.missing(&part) {
        disk::put_back(&originals.join(name), &part.join(name))?;
    }
    Ok(())
}
