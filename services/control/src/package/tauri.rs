//! Tauri apps: any installer, with a minisign signature that names its version.

use flotilla_compat::{Os, Version};
use flotilla_signing::{Counted, EdKey, Progress};
use flotilla_workflows::{Result, Role};

use super::input::StageFile;
use super::spool::scratch_failed;
use super::{Inspection, Package, bad_package};

pub(super) fn inspect(inspection: &Inspection, input: &StageFile) -> Result<Package> {
    let package = Package::copy(input, inspection.progress)?;
    let extensions = |os| match os {
        Os::Macos => &["tar.gz"][..],
        Os::Windows => &["exe", "msi", "zip"],
        Os::Linux => &["AppImage", "deb", "rpm", "tar.gz"],
    };
    let is_foreign = |os: &Os| {
        input.role == Role::Update
            && !extensions(*os).iter().any(|extension| package.name.has_extension(extension))
    };
    if let Some(os) = inspection.systems(input).find(is_foreign) {
        let problem = bad_package(format!(
            "on {}, Tauri's updater installs only: {}",
            os.as_str(),
            extensions(os).join(", ")
        ));
        return Err(
            problem.hint("name the platform, like --file linux-x64=PATH; stage other forms with --download")
        );
    }
    Ok(package)
}

/// It holds no time, so that staging the same file again changes nothing.
pub(super) fn sign(
    package: &Package,
    version: &Version,
    key: &EdKey,
    progress: &dyn Progress,
) -> Result<String> {
    progress.begin(&format!("signing {} for Tauri", package.name), package.spool.size);
    let comment = format!("file:{}\tversion:{version}", package.name);
    key.sign_for_tauri(Counted(package.spool.read(), progress), &comment).map_err(scratch_failed)
}
