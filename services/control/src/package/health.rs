//! A health check that names no program of the package would fail on every machine.

use flotilla_workflows::{Problem, Result, Role};

use super::form::{Form, Look};
use super::{Package, runs};

/// Splits a command into its words. An empty one means no check.
pub(super) fn checked(command: &str, package: &mut Package) -> Result<Vec<String>> {
    let bad = |why: String| Problem::input("bad_input", format!("the health check {why}"));
    let mut words = shlex::split(command)
        .filter(|_| command.len() <= 4096)
        .ok_or_else(|| bad("has an open quote, or is over 4096 bytes".into()))?;
    let Some(program) = words.first_mut() else { return Ok(words) };
    let is_unpacked = matches!(package.form(), Some(Form::Archive(archive)) if archive.is_for_installer())
        || package.derived.iter().any(|(role, _)| *role == Role::InstallerCopy);
    let contents = package.contents.as_ref().filter(|_| is_unpacked);
    let holds = |path: &String| match contents {
        Some(contents) => contents.files().any(|(own, _)| own == path),
        None => package.name.as_str() == path,
    };
    // One command may serve every platform, although Windows adds an extension.
    let plain = program.replace('\\', "/").trim_start_matches("./").to_owned();
    let meant = ["", ".exe", ".cmd", ".bat"].map(|extension| format!("{plain}{extension}"));
    *program = meant.into_iter().find(holds).ok_or_else(|| {
        bad(format!("runs {program}, which is not in the package"))
            .hint("give its path from the top of a zip or a tar.gz, with forward slashes")
    })?;
    let look = contents.and_then(|contents| contents.items.get(program)).map(|item| item.look.clone());
    if let Some(look @ Look::Program(_)) = look {
        let platforms = package.platforms.clone();
        runs::check_header(package, &format!("its program {program:.200}"), &look, &platforms);
    }
    Ok(words)
}
