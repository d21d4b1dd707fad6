//! Command-line tools: an archive of exactly one file.

use std::io::{self, Read};

use flate2::read::MultiGzDecoder;
use flotilla_compat::listed;
use flotilla_workflows::{FileName, Result};

use super::archive::{MAX_UNPACKED_BYTES, check_path, checked_zip, damaged};
use super::spool::scratch_failed;
use super::{Package, bad_package};
use crate::Progress;
use crate::progress::Counted;

/// Enough entries to show in a refusal.
const SHOWN: usize = 5;

/// An entry that is not a folder: its path, and whether it is a plain file with something in it.
type Member = (String, bool);

pub(super) fn inspect(mut package: Package, progress: &dyn Progress) -> Result<Package> {
    let members = if package.name.has_extension("zip") {
        let mut zip = checked_zip(&package.spool, progress)?;
        let member = |path: &String| {
            (path.clone(), zip.archive.by_name(path).is_ok_and(|entry| entry.is_file() && entry.size() > 0))
        };
        zip.files.iter().take(SHOWN).map(member).collect()
    } else if package.name.has_extension("tar.gz") || package.name.has_extension("tgz") {
        progress.begin("checking the archive", package.spool.size);
        tar_members(Counted(package.spool.read().map_err(scratch_failed)?, progress))
            .map_err(|cause| damaged("tar.gz", cause))?
    } else {
        return Err(bad_package("a CLI is staged as a .tar.gz or a .zip that holds its one executable"));
    };
    let [(path, is_plain)] = &members[..] else {
        let held =
            if members.is_empty() { "none".to_owned() } else { listed(members.iter().map(|(path, _)| path)) };
        let hint = "archive only the executable; on a Mac, set COPYFILE_DISABLE=1 to keep ._ files out";
        return Err(bad_package(format!(
            "a CLI's archive must hold exactly one file, and this holds {held}"
        ))
        .hint(hint));
    };
    check_path(path)?;
    if !is_plain || path.contains(char::is_control) {
        return Err(bad_package(format!("its entry {path:?} is empty, or is not a plain file")));
    }
    path.rsplit('/').next().unwrap_or(path).parse::<FileName>()?;
    package.details.executable = Some(path.clone());
    Ok(package)
}

fn tar_members(compressed: impl Read) -> io::Result<Vec<Member>> {
    let mut archive = tar::Archive::new(MultiGzDecoder::new(compressed).take(MAX_UNPACKED_BYTES));
    let mut members = Vec::new();
    for entry in archive.entries()? {
        let entry = entry?;
        let kind = entry.header().entry_type();
        if !kind.is_dir() && !kind.is_pax_global_extensions() {
            members.push((entry.path()?.to_string_lossy().into_owned(), kind.is_file() && entry.size() > 0));
        }
        if members.len() == SHOWN {
            return Ok(members);
        }
    }
    // The gzip checksum comes after the last entry.
    io::copy(&mut archive.into_inner(), &mut io::sink())?;
    Ok(members)
}
