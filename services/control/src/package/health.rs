//! A health check that names no file of the package would fail on every machine.

use flotilla_signing::Progress;
use flotilla_workflows::{Problem, Result};

use super::Package;
use super::archive::{checked_zip, walk_tar_gz};

/// Splits a command into its words. An empty one means no check.
pub(super) fn checked(command: &str, package: &Package, progress: &dyn Progress) -> Result<Vec<String>> {
    let bad = |why: String| Problem::input("bad_input", format!("the health check {why}"));
    let mut words = shlex::split(command)
        .filter(|_| command.len() <= 4096)
        .ok_or_else(|| bad("has an open quote, or is over 4096 bytes".into()))?;
    let Some(program) = words.first_mut() else { return Ok(words) };
    let plain = |path: &str| path.replace('\\', "/").trim_start_matches("./").to_owned();
    let mut paths = Vec::new();
    if package.name.has_extension("zip") {
        paths = checked_zip(&package.spool, progress)?.files;
    } else if package.name.is_tar_gz() {
        walk_tar_gz(&package.spool, progress, |member| {
            paths.push(member.path);
            Ok(())
        })?;
    } else {
        paths.push(package.name.to_string());
    }
    // One command may serve every platform, although Windows adds an extension.
    let meant = ["", ".exe", ".cmd", ".bat"].map(|extension| plain(program) + extension);
    let found = meant.into_iter().find(|meant| paths.iter().any(|path| plain(path) == *meant));
    *program = found.ok_or_else(|| {
        bad(format!("runs {program}, which is not in the package"))
            .hint("give its path from the top of the archive, with forward slashes")
    })?;
    Ok(words)
}
