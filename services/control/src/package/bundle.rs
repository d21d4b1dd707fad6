//! Bundles: a zip, with its program where the updater will look for it.

use flotilla_compat::Os;
use flotilla_workflows::Result;

use super::input::StageFile;
use super::{Inspection, Package, archive, bad_package};

pub(super) fn inspect(inspection: &Inspection, input: &StageFile) -> Result<Package> {
    let mut package = Package::copy(input, inspection.progress)?;
    let files = archive::checked_zip(&package.spool, inspection.progress)?.files;
    let Some(program) = &inspection.component()?.executable else { return Ok(package) };
    for os in inspection.systems(input) {
        let path = format!("{program}{}", if os == Os::Windows { ".exe" } else { "" });
        if !files.contains(&path) {
            let near = flotilla_compat::closest(&path, files.iter().map(String::as_str).take(10_000))
                .map(|near| format!("it has {near}; "));
            let problem = bad_package(format!(
                "it has no {path}, so every client on {} would download it and throw it away",
                os.as_str()
            ));
            return Err(
                problem.hint(format!("{}paths start at the top of the zip", near.unwrap_or_default()))
            );
        }
        package.details.executable = Some(path);
    }
    Ok(package)
}
