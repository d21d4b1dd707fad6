//! Getting a release into the folder: from the cache, by a delta, or whole.

use std::fs;
use std::io::{BufReader, Read, Write};
use std::path::{Path, PathBuf};

use flotilla_compat::ReleaseId;
use flotilla_feeds::artifact_url;
use flotilla_signing::copy_hashed;
use flotilla_workflows::{File, Result};

use crate::disk;
use crate::folder::inventory::Inventory;
use crate::folder::part_name;
use crate::job::Job;
use crate::lock::Package;
use crate::net::download::{Download, bytes_at_hand};
use crate::progress::Step;
use crate::unpack::unpack;

/// Enough for the largest delta that staging makes.
const MAX_WINDOW_LOG: u32 = 29;

/// Returns the path of the verified package.
pub(crate) fn obtain(job: &Job, id: &ReleaseId, package: &Package, deltas: &[&File]) -> Result<PathBuf> {
    let file = package.file();
    let path = job.folder.cached(file.sha256);
    let remaining = file.size.saturating_sub(bytes_at_hand(&path));
    let patched = |delta: &&File| delta.size < remaining && patch(job, id, delta, &file).is_some();
    if disk::holds(&path, &file)? || deltas.iter().any(patched) { Ok(path) } else { download(job, id, &file) }
}

fn download(job: &Job, id: &ReleaseId, file: &File) -> Result<PathBuf> {
    let path = job.folder.cached(file.sha256);
    let download = Download {
        http: job.http()?,
        url: &artifact_url(&job.memory.base_url, id, file),
        file,
        step: Step::Download { release: id.clone() },
        progress: job.progress,
    };
    download.save_as(&path)?;
    Ok(path)
}

/// Whatever goes wrong here, the whole file is still to be had.
fn patch(job: &Job, id: &ReleaseId, delta: &File, file: &File) -> Option<()> {
    let old = fs::read(job.folder.cached(delta.details.delta_base?)).ok()?;
    let patch = fs::File::open(download(job, id, delta).ok()?).ok()?;
    let mut decoder = zstd::Decoder::with_ref_prefix(BufReader::new(patch), &old).ok()?;
    decoder.window_log_max(MAX_WINDOW_LOG).ok()?;
    let workspace = job.folder.workspace().ok()?;
    let made = workspace.path().join("patched");
    let mut into = fs::File::create(&made).ok()?;
    let found = copy_hashed(decoder.take(file.size), |chunk| into.write_all(chunk)).ok()?;
    drop(into);
    (found == (file.sha256, file.size)).then(|| disk::rename(&made, &job.folder.cached(file.sha256)).ok())?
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

/// The inventory comes first, so that no program ever runs in a part that has none.
pub(crate) fn add_part(job: &Job, archive: &Path, id: &ReleaseId, package: &Package) -> Result<()> {
    let workspace = job.folder.workspace()?;
    let tree = workspace.path().join("part");
    let inventory = unpack_at(job, &tree, archive, id, package)?;
    job.folder.save_inventory(&part_name(id, package), &inventory)?;
    let part = job.folder.part(id, package);
    if disk::is_folder(&part) {
        let _only_if_empty = fs::remove_dir(&part);
    }
    disk::rename(&tree, &part)
}
