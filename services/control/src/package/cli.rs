//! Command-line tools: an archive of exactly one file.

use flotilla_compat::listed;
use flotilla_signing::Progress;
use flotilla_workflows::{FileName, Result};

use super::archive::{checked_zip, walk_tar_gz};
use super::{Package, bad_package};

/// Enough entries to show in a refusal.
const SHOWN: usize = 5;

pub(crate) fn inspect(mut package: Package, progress: &dyn Progress) -> Result<Package> {
    // Each path, and whether it is a plain file with something in it.
    let mut members: Vec<(String, bool)> = Vec::new();
    if package.name.has_extension("zip") {
        let mut zip = checked_zip(&package.spool, progress)?;
        for path in zip.files.iter().take(SHOWN) {
            let is_plain = zip.archive.by_name(path).is_ok_and(|entry| entry.is_file() && entry.size() > 0);
            // Some Windows tools write their own separator into a zip.
            members.push((path.replace('\\', "/"), is_plain));
        }
    } else if package.name.is_tar_gz() {
        walk_tar_gz(&package.spool, progress, |member| {
            members.extend((members.len() < SHOWN).then_some((member.path, member.is_plain)));
            Ok(())
        })?;
    } else {
        return Err(bad_package("a CLI is staged as a .tar.gz or a .zip that holds its one executable"));
    }
    let [(path, is_plain)] = &members[..] else {
        let held =
            if members.is_empty() { "none".to_owned() } else { listed(members.iter().map(|(path, _)| path)) };
        let hint = "archive only the executable; on a Mac, set COPYFILE_DISABLE=1 to keep ._ files out";
        return Err(bad_package(format!(
            "a CLI's archive must hold exactly one file, and this holds {held}"
        ))
        .hint(hint));
    };
    if !is_plain || path.contains(char::is_control) {
        return Err(bad_package(format!("its entry {path:?} is empty, or is not a plain file")));
    }
    path.rsplit('/').next().unwrap_or(path).parse::<FileName>()?;
    package.details.executable = Some(path.clone());
    Ok(package)
}
