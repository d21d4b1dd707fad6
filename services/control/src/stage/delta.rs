//! zstd deltas from the latest promoted releases, for our own installer.

use std::io::{self, Read};

use flotilla_compat::ReleaseId;
use flotilla_signing::{Checked, Counted, Digest, Progress};
use flotilla_workflows::{Blob, File, FileName, Problem, Result};

use crate::control::Control;
use crate::package::stored::is_sound;
use crate::package::{Package, Spool};

/// The old file is held in memory, at both ends. A small one is not worth a second request.
const SIZES: std::ops::RangeInclusive<u64> = 4096..=256 << 20;
const LEVEL: i32 = 12;
const DEFAULT_BASES: u8 = 2;

fn encode(old: &[u8], new: &Spool, progress: &dyn Progress) -> io::Result<std::fs::File> {
    let mut encoder = zstd::Encoder::with_ref_prefix(tempfile::tempfile()?, LEVEL, old)?;
    encoder.window_log((old.len() as u64 + new.size).next_power_of_two().ilog2())?;
    encoder.long_distance_matching(true)?;
    encoder.set_pledged_src_size(Some(new.size))?;
    io::copy(&mut Counted(new.read(), progress), &mut encoder)?;
    let mut file = encoder.finish()?;
    io::Seek::rewind(&mut file).map(|()| file)
}

/// `None` if the old file is lost or damaged, which must not keep a new release from being staged.
fn make(control: &Control, base: Digest, new: &Spool, progress: &dyn Progress) -> Result<Option<Spool>> {
    let mut old = Vec::new();
    let stream = control.blobs.open(base, None);
    if !stream.is_ok_and(|stream| Checked::new(stream, base).read_to_end(&mut old).is_ok()) {
        return Ok(None);
    }
    Spool::fill(encode(&old, new, progress).map_err(Problem::io("make a delta"))?).map(Some)
}

/// Makes again the recorded deltas to `file` whose blobs are lost or damaged, and returns their names.
pub(crate) fn repair(
    control: &Control,
    id: &ReleaseId,
    file: &File,
    spool: &Spool,
    progress: &dyn Progress,
) -> Result<Vec<FileName>> {
    let mut repaired = Vec::new();
    let held = control.state().find(id).filter(|release| release.is_available());
    for delta in held.iter().flat_map(|release| &release.files).filter(|held| held.platform == file.platform)
    {
        let Some(base) = delta.details.delta_base else { continue };
        if is_sound(&control.blobs, Blob { sha256: delta.sha256, size: delta.size }, progress)? {
            continue;
        }
        progress.begin(&format!("making {} again", delta.name), file.size);
        if let Some(made) = make(control, base, spool, progress)?.filter(|made| made.sha256 == delta.sha256) {
            control.blobs.put(made.sha256, &mut made.read(), made.size)?;
            repaired.push(delta.name.clone());
        }
    }
    Ok(repaired)
}

/// The deltas to `file` that save at least a tenth of it.
pub(crate) fn deltas(
    control: &Control,
    id: &ReleaseId,
    file: &File,
    spool: &Spool,
    progress: &dyn Progress,
) -> Result<Vec<Package>> {
    let state = control.state();
    let count = state.config().component(&id.component)?.deltas.unwrap_or(DEFAULT_BASES);
    let earlier = state
        .releases(&id.component)
        .rev()
        .filter(|old| old.id.version < id.version && old.is_available() && state.was_promoted(&old.id));
    let bases = earlier.filter_map(|old| Some((&old.id, old.payload(file.platform.platforms().next()?)?)));
    let mut deltas = Vec::new();
    for (from, base) in bases.take(count.into()).filter(|(_, base)| {
        base.elsewhere().is_none() && SIZES.contains(&base.size) && SIZES.contains(&file.size)
    }) {
        progress.begin(&format!("making a delta from {from}"), file.size);
        let Some(made) = make(control, base.sha256, spool, progress)? else { continue };
        if made.size * 10 <= file.size * 9 {
            let mut delta = Package::new(made, format!("from-{}.zst", from.version).parse()?);
            delta.details.delta_base = Some(base.sha256);
            deltas.push(delta);
        }
    }
    Ok(deltas)
}
