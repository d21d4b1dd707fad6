//! Whether a program would run on the platforms that its package is for.

use flotilla_compat::{Os, Platform, listed};
use flotilla_workflows::plan::FaultCode;

use super::Package;
use super::contents::{Contents, Item};
use super::form::Look;
use super::program::Program;

/// What Windows runs by its extension alone.
const WINDOWS_SCRIPTS: [&str; 3] = [".cmd", ".bat", ".ps1"];

pub(super) const NAME_THE_PLATFORM: &str = "stage the build for that platform, or name the platform that this one is for, like --file linux-x64=PATH";

pub(super) fn is_windows_script(path: &str) -> bool {
    WINDOWS_SCRIPTS.iter().any(|extension| path.to_ascii_lowercase().ends_with(extension))
}

/// Checks a file's header. `subject` is like `it`, or `its program bin/tool`.
pub(super) fn check_header(package: &mut Package, subject: &str, look: &Look, platforms: &[Platform]) {
    let program = match look {
        Look::Program(program) => program,
        Look::LfsPointer | Look::WebPage => {
            return package.fault(FaultCode::NotRunnable, format!("{subject} is {look}"), look.remedy());
        }
        Look::Archive(_) | Look::Msi | Look::Pkg | Look::Rpm | Look::Text | Look::Unknown => {
            return package
                .doubt(format!("{subject} is {look}, with neither a program's header nor a #! line"));
        }
    };
    let unserved = Vec::from_iter(platforms.iter().filter(|platform| !program.runs_on(**platform)));
    if *program == (Program::Script { has_windows_line_ends: true }) && unserved.len() < platforms.len() {
        let message =
            format!("{subject} is a script whose #! line ends in CRLF, so its interpreter is not found");
        package.fault(FaultCode::NotRunnable, message, "save it with Unix line endings");
    }
    if unserved.is_empty() {
        return;
    }
    let message = format!("{subject} is {program}, which does not run on {}", listed(unserved));
    if program.is_native() {
        package.fault(FaultCode::WrongPlatform, message, NAME_THE_PLATFORM);
    } else {
        // Windows may have a shell for it.
        package.doubt(format!("{message} by itself"));
    }
}

/// Checks a program in an archive. Whoever runs it may, or may not, first give it its execute bit.
pub(super) fn check_entry(package: &mut Package, path: &str, item: &Item, platforms: &[Platform]) {
    let subject = format!("its program {path:.200}");
    if !is_windows_script(path) {
        return check_header(package, &subject, &item.look, platforms);
    }
    let unserved = Vec::from_iter(platforms.iter().filter(|platform| platform.os() != Os::Windows));
    if !unserved.is_empty() {
        let message = format!("{subject} is a Windows script, which does not run on {}", listed(unserved));
        package.fault(FaultCode::WrongPlatform, message, NAME_THE_PLATFORM);
    }
}

pub(super) fn check_execute_bit(package: &mut Package, path: &str, item: &Item) {
    if !item.is_executable() {
        package.fault(
            FaultCode::NotRunnable,
            format!("its program {path:.200} has no execute bit, so it cannot be started"),
            "run chmod +x on it, and archive it with a tool that keeps modes; Windows and CI artifact uploads lose them",
        );
    }
}

/// For an archive that names no program. It may hold those of several platforms, or need none of them.
pub(super) fn survey(package: &mut Package, contents: &Contents) {
    let programs = contents.files().filter_map(|(path, item)| match &item.look {
        Look::Program(program) if program.is_native() => Some((path, program)),
        _ => None,
    });
    let programs = Vec::from_iter(programs);
    let Some((path, first)) = programs.first() else { return };
    let is_served = |platform: &&Platform| programs.iter().any(|(_, program)| program.runs_on(**platform));
    let unserved = listed(package.platforms.iter().filter(|platform| !is_served(platform)));
    if !unserved.is_empty() {
        package.doubt(format!("none of its programs runs on {unserved}: {path:.200} is {first}"));
    }
}
