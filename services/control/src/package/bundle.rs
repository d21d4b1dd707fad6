//! Bundles: a zip, with a program where the updater will look for it.

use flotilla_compat::Os;
use flotilla_workflows::Result;
use flotilla_workflows::plan::FaultCode;

use super::contents::Contents;
use super::form::Archive;
use super::input::StageFile;
use super::{Inspection, Package, mac, open, runs};

pub(super) fn inspect(inspection: &Inspection, input: &StageFile) -> Result<Package> {
    let mut package = Package::copy(inspection, input)?;
    let Some(contents) = open::as_archive(inspection, input, &mut package, Archive::Zip)? else {
        return Ok(package);
    };
    match &inspection.component()?.executable {
        Some(program) => {
            for os in package.systems() {
                check_program(&mut package, &contents, program, os);
            }
        }
        None => runs::survey(&mut package, &contents),
    }
    if package.is_for(Os::Macos) && contents.bundles.len() == 1 {
        mac::checked_app(inspection, &mut package, &contents)?;
    }
    package.contents = Some(contents);
    Ok(package)
}

fn check_program(package: &mut Package, contents: &Contents, program: &str, os: Os) {
    let path = format!("{program}{}", if os == Os::Windows { ".exe" } else { "" });
    let Some(item) = contents.file_at(os, &path) else {
        let paths = contents.files().map(|(path, _)| path.as_str()).take(10_000);
        let near = flotilla_compat::closest(&path, paths).map(|near| format!("it has {near}; "));
        return package.fault(
            FaultCode::WrongLayout,
            format!(
                "it has no {path}, so every client on {} would download it and throw it away",
                os.as_str()
            ),
            format!("{}paths start at the top of the zip", near.unwrap_or_default()),
        );
    };
    let platforms = Vec::from_iter(package.platforms.iter().copied().filter(|platform| platform.os() == os));
    runs::check_entry(package, &path, item, &platforms);
    if os != Os::Windows {
        runs::check_execute_bit(package, &path, item);
    }
    package.details.executable = Some(path);
}
