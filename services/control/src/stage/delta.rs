//! Deltas from earlier releases, for our own installer.

use std::io::Read;

use flotilla_compat::{ReleaseId, Target, Version};
use flotilla_delta::Unpacked;
use flotilla_signing::Progress;
use flotilla_workflows::{Blob, Class, File, FileName, Problem, Result, State};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::control::Control;
use crate::package::stored::is_sound;
use crate::package::{Package, Spool};

/// A smaller package is not worth a line in the catalogue.
const SMALLEST_BYTES: u64 = 4096;

/// What one delta spares each install that takes it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Saving {
    pub platform: Target,
    pub from: Version,
    pub delta_bytes: u64,
    pub package_bytes: u64,
    pub bytes_saved: u64,
}

/// `None` for a package that no delta can stand for.
fn unpack(file: &File, spool: &Spool) -> Result<Option<Unpacked>> {
    match Unpacked::read(&file.name, spool.size, spool.read()) {
        Err(problem) if problem.class == Class::Input => Ok(None),
        read => read.map(Some),
    }
}

/// `None` unless it saves a tenth of `file`. An old package that is lost must not keep a new one from being staged.
fn make(
    control: &Control,
    base: (&ReleaseId, &File),
    file: &File,
    new: &Unpacked,
    progress: &dyn Progress,
) -> Result<Option<Spool>> {
    let (from, base) = base;
    progress.begin(&format!("making a delta from {from}"), new.size());
    let stored = control.blobs.open(base.sha256, None).and_then(|stream| Spool::fill(stream.take(base.size)));
    let Some(stored) = stored.ok().filter(|stored| stored.sha256 == base.sha256) else { return Ok(None) };
    let Some(old) = unpack(base, &stored)? else { return Ok(None) };
    drop(stored);
    let made = flotilla_delta::make(&old, new, file.size / 10 * 9, progress);
    made.map_err(Problem::io("make a delta"))?.map(Spool::fill).transpose()
}

/// The earlier release that a delta of `id` starts from, and its package.
fn base_of<'a>(state: &'a State, id: &ReleaseId, delta: &File) -> Option<(&'a ReleaseId, &'a File)> {
    let base = delta.details.delta_base?;
    let earlier = state.releases(&id.component).rev().filter(|old| old.id.version < id.version);
    earlier.flat_map(|old| old.files.iter().map(|file| (&old.id, file))).find(|(_, file)| file.sha256 == base)
}

/// Makes again the recorded deltas to `file` whose blobs are lost or damaged, and returns their names.
pub(super) fn repair(
    control: &Control,
    id: &ReleaseId,
    file: &File,
    spool: &Spool,
    progress: &dyn Progress,
) -> Result<Vec<FileName>> {
    let mut repaired = Vec::new();
    let held = control.state().find(id).filter(|release| release.is_available());
    let leads_here = |delta: &&File| delta.details.delta_result == Some(file.sha256);
    for delta in held.iter().flat_map(|release| &release.files).filter(leads_here) {
        if is_sound(&control.blobs, Blob { sha256: delta.sha256, size: delta.size }, progress)? {
            continue;
        }
        let Some((base, new)) = base_of(control.state(), id, delta).zip(unpack(file, spool)?) else {
            continue;
        };
        if let Some(made) =
            make(control, base, file, &new, progress)?.filter(|made| made.sha256 == delta.sha256)
        {
            control.blobs.put(made.sha256, &mut made.read(), made.size)?;
            repaired.push(delta.name.clone());
        }
    }
    Ok(repaired)
}

/// The deltas to `file`.
pub(super) fn deltas(
    control: &Control,
    id: &ReleaseId,
    file: &File,
    spool: &Spool,
    progress: &dyn Progress,
) -> Result<Vec<Package>> {
    let bases = control.state().delta_bases(id, file.platform);
    if bases.is_empty() || file.size < SMALLEST_BYTES {
        return Ok(Vec::new());
    }
    let Some(new) = unpack(file, spool)? else { return Ok(Vec::new()) };
    let mut deltas = Vec::new();
    for (from, base) in bases {
        let Some(made) = make(control, (from, base), file, &new, progress)? else { continue };
        let mut delta = Package::new(made, format!("from-{}.delta", from.version).parse()?);
        delta.details.delta_base = Some(base.sha256);
        delta.details.delta_result = Some(file.sha256);
        deltas.push(delta);
    }
    Ok(deltas)
}

/// Of the deltas among `files`, which are those of one staging.
pub(super) fn savings(state: &State, id: &ReleaseId, files: &[File]) -> Vec<Saving> {
    let saving = |delta: &File| {
        let package = files.iter().find(|file| Some(file.sha256) == delta.details.delta_result)?;
        Some(Saving {
            platform: delta.platform,
            from: base_of(state, id, delta)?.0.version.clone(),
            delta_bytes: delta.size,
            package_bytes: package.size,
            bytes_saved: package.size.saturating_sub(delta.size),
        })
    };
    files.iter().filter_map(saving).collect()
}
