//! Getting a release into the folder from its whole package.

use std::fs;
use std::path::{Path, PathBuf};

use flotilla_compat::ReleaseId;
use flotilla_feeds::artifact_url;
use flotilla_workflows::{File, Result};

use crate::disk;
use crate::folder::inventory::Inventory;
use crate::folder::part_name;
use crate::job::Job;
use crate::lock::Package;
use crate::net::download::Download;
use crate::progress::Step;
use crate::unpack::unpack;

/// Returns the path of the verified package.
pub(crate) fn obtain(job: &Job, id: &ReleaseId, package: &Package) -> Result<PathBuf> {
    download(job, id, &package.file(), Step::Download { release: id.clone() })
}

/// Returns the path of a file of the release `id`, which it fetches unless the cache has it.
pub(crate) fn download(job: &Job, id: &ReleaseId, file: &File, step: Step) -> Result<PathBuf> {
    let path = job.folder.cached(file.sha256);
    if !disk::holds(&path, file)? {
        let url = &artifact_url(&job.memory.base_url, id, file);
        Download { http: job.http()?, url, file, step, progress: job.progress }.save_as(&path)?;
    }
    Ok(path)
}

/// Unpacks into a new folder at `tree`, and lists what that holds.
pub(crate) fn unpack_at(
    job: &Job,
    tree: &Path,
    archive: &Path,
    id: &ReleaseId,
    package: &Package,
) -> Result<Inventory> {
    job.progress.step(&Step::Unpack { release: id.clone() }, 0);
    disk::create_folder(tree)?;
    unpack(archive, package, tree).map_err(|problem| problem.about(id))?;
    Inventory::of(tree)
}

pub(crate) fn add_part(job: &Job, archive: &Path, id: &ReleaseId, package: &Package) -> Result<()> {
    let workspace = job.folder.workspace()?;
    let tree = workspace.path().join("part");
    let inventory = unpack_at(job, &tree, archive, id, package)?;
    place_part(job, &tree, &inventory, id, package)
}

/// The inventory comes first, so that no program ever runs in a part that has none.
pub(crate) fn place_part(
    job: &Job,
    tree: &Path,
    inventory: &Inventory,
    id: &ReleaseId,
    package: &Package,
) -> Result<()> {
    job.folder.save_inventory(&part_name(id, package), inventory)?;
    let part = job.folder.part(id, package);
    if disk::is_folder(&part) {
        let _only_if_empty = fs::remove_dir(&part);
    }
    disk::rename(tree, &part)
}
