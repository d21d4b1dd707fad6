//! Tauri apps: a file laid out as its updater unpacks it, with a minisign signature that names its version.

use flotilla_archive::EntryKind;
use flotilla_compat::{Os, Version};
use flotilla_signing::{Counted, Progress, Signer, sign_for_tauri};
use flotilla_workflows::plan::FaultCode;
use flotilla_workflows::{Result, Role};

use super::contents::Contents;
use super::form::{Archive, Form, Installer, Look, TAR_GZ};
use super::input::StageFile;
use super::program::Program;
use super::{Inspection, Package, installers, mac, open, runs};

const HOW_TO_TAR: &str = "stage the NAME.app.tar.gz that tauri build makes, or run: COPYFILE_DISABLE=1 tar -czf NAME.app.tar.gz NAME.app";

/// What the updater installs on a system, the usual form first.
pub(super) fn forms(os: Os) -> &'static [Form] {
    match os {
        Os::Macos => &[Form::Archive(TAR_GZ)],
        Os::Windows => {
            &[Form::Installer(Installer::Exe), Form::Installer(Installer::Msi), Form::Archive(Archive::Zip)]
        }
        Os::Linux => &[
            Form::Installer(Installer::AppImage),
            Form::Archive(TAR_GZ),
            Form::Installer(Installer::Deb),
            Form::Installer(Installer::Rpm),
        ],
    }
}

pub(super) fn inspect(inspection: &Inspection, input: &StageFile) -> Result<Package> {
    let (mut package, contents) = open::by_name(inspection, input)?;
    let is_update = input.role == Role::Update;
    if is_update && !open::check_form(&mut package, "Tauri's updater", forms) {
        return Ok(package);
    }
    installers::check(&mut package, input.role)?;
    if package.form() == Some(Form::Installer(Installer::AppImage)) {
        let look = Look::of(&package.spool.head()?);
        if matches!(look, Look::Program(Program::Script { .. })) {
            let message = "it is a script, and Tauri's updater takes only an ELF file for an AppImage";
            package.fault(FaultCode::WrongForm, message, "stage the AppImage that tauri build makes");
        }
    }
    // A download under one of these names updates the installs of its type.
    let is_typed =
        ["AppImage.tar.gz", "nsis.zip", "msi.zip"].iter().any(|end| package.name.has_extension(end));
    if let Some(contents) = contents.as_ref().filter(|_| is_update || is_typed) {
        match package.systems()[..] {
            [Os::Macos, ..] if is_update => check_mac_archive(inspection, &mut package, contents)?,
            _ if package.name.is_tar_gz() => check_wrapped_app_image(&mut package, contents),
            _ => check_wrapped_installer(&mut package, contents),
        }
    }
    package.contents = contents;
    Ok(package)
}

/// The updater drops the first part of each path, and puts the rest in place of the app.
fn check_mac_archive(inspection: &Inspection, package: &mut Package, contents: &Contents) -> Result<()> {
    let Some(app) = mac::required_app(inspection, package, contents, HOW_TO_TAR)? else { return Ok(()) };
    let top = app.path.split('/').next().unwrap_or_default();
    let is_outside = |path: &&String| path.split('/').next() != Some(top);
    let misplaced = contents.dotted.as_ref().or(contents.items.keys().find(is_outside));
    if let Some(path) = misplaced.or((top != app.path).then_some(&app.path)) {
        let message = format!(
            "it has the entry {path:.200?}, but Tauri's updater needs every path to start with NAME.app/, or it installs a broken app"
        );
        package.fault(FaultCode::WrongLayout, message, HOW_TO_TAR);
    }
    if let Some(path) = contents.attribute_files.first() {
        let message = format!(
            "it has ._ files such as {path:.200}, which Tauri's updater unpacks, and which break the app's signature"
        );
        package.fault(FaultCode::BrokenApp, message, HOW_TO_TAR);
    }
    if let Some((path, _)) = contents.files().find(|(_, item)| matches!(item.kind, EntryKind::HardLink(_))) {
        let message = format!("its entry {path:.200} is a hard link, which Tauri's updater cannot unpack");
        package.fault(FaultCode::BrokenApp, message, "make it a file of its own");
    }
    mac::adopt_version(package, &app.info);
    mac::adopt_min_os(package, &app.info)
}

/// The updater takes the first entry with that extension, and keeps its mode.
fn check_wrapped_app_image(package: &mut Package, contents: &Contents) {
    let images = Vec::from_iter(contents.files().filter(|(path, _)| path.ends_with(".AppImage")));
    let attributes = contents.attribute_files.iter().find(|path| path.ends_with(".AppImage"));
    let ([(path, image)], None) = (&images[..], attributes) else {
        let message = "Tauri's updater needs it to hold exactly one file whose name ends in .AppImage";
        return package.fault(FaultCode::WrongLayout, message, "stage the AppImage itself");
    };
    let platforms =
        Vec::from_iter(package.platforms.iter().copied().filter(|platform| platform.os() == Os::Linux));
    runs::check_entry(package, path, image, &platforms);
    runs::check_execute_bit(package, path, image);
}

/// The updater runs whichever installer it finds at the top, and reads only a zip that is not compressed.
fn check_wrapped_installer(package: &mut Package, contents: &Contents) {
    let is_installer = |path: &str| !path.contains('/') && (path.ends_with(".exe") || path.ends_with(".msi"));
    let found = Vec::from_iter(contents.files().filter(|(path, _)| is_installer(path)));
    let [(path, installer)] = found[..] else {
        let message = "Tauri's updater needs it to hold exactly one .exe or .msi, at its top";
        return package.fault(FaultCode::WrongLayout, message, "stage the installer itself");
    };
    if path.ends_with(".exe") {
        let platforms =
            Vec::from_iter(package.platforms.iter().copied().filter(|platform| platform.os() == Os::Windows));
        runs::check_entry(package, path, installer, &platforms);
    } else if installer.look != Look::Msi {
        let message = format!("its {path:.200} is not an MSI installer, but {}", installer.look);
        package.fault(FaultCode::WrongForm, message, installer.look.remedy());
    }
    if is_deflated(package) {
        package.doubt(
            "it is compressed, and Tauri's updater is built to read only a zip that is stored; use zip -0",
        );
    }
    // The feed tells the bundle type by this.
    package.details.executable = Some(path.clone());
}

fn is_deflated(package: &Package) -> bool {
    let Ok(zip) = flotilla_archive::open_zip(package.spool.read()) else { return false };
    let mut entries = (0..zip.len()).filter_map(|index| zip.by_index_data(index).ok());
    entries.any(|entry| entry.compression() != zip::CompressionMethod::Stored)
}

/// It holds no time, so that staging the same file again changes nothing.
pub(crate) fn sign(
    package: &Package,
    version: &Version,
    key: &dyn Signer,
    progress: &dyn Progress,
) -> Result<String> {
    progress.begin(&format!("signing {} for Tauri", package.name), package.spool.size);
    let comment = format!("file:{}\tversion:{version}", package.name);
    Ok(sign_for_tauri(key, Counted(package.spool.read(), progress), &comment)?)
}
