//! Electron apps: a file that electron-updater installs, the digest that it checks, and a blockmap.

use flotilla_compat::Os;
use flotilla_signing::{Counted, sha512_base64};
use flotilla_workflows::{Result, Role};

use super::form::{Archive, Form, Installer};
use super::input::StageFile;
use super::spool::scratch_failed;
use super::{Inspection, Package, Spool, blockmap, installers, mac, open};

/// What the updater installs on a system, the usual form first.
pub(super) fn forms(os: Os) -> &'static [Form] {
    match os {
        Os::Macos => &[Form::Archive(Archive::Zip)],
        Os::Windows => &[Form::Installer(Installer::Exe)],
        Os::Linux => &[
            Form::Installer(Installer::AppImage),
            Form::Installer(Installer::Deb),
            Form::Installer(Installer::Rpm),
            Form::Installer(Installer::Pacman),
        ],
    }
}

pub(super) fn inspect(inspection: &Inspection, input: &StageFile) -> Result<Package> {
    let (mut package, contents) = open::by_name(inspection, input)?;
    let progress = inspection.progress;
    let is_update = input.role == Role::Update;
    if !is_update || open::check_form(&mut package, "electron-updater", forms) {
        installers::check(&mut package, input.role)?;
    }
    if let Some(contents) = contents.as_ref().filter(|_| is_update && package.is_for(Os::Macos))
        && let Some(app) = mac::required_app(inspection, &mut package, contents, mac::HOW_TO_ZIP)?
    {
        mac::adopt_version(&mut package, &app.info);
        mac::adopt_min_os(&mut package, &app.info)?;
    }
    package.contents = contents;

    progress.begin(&format!("hashing {}", package.name), package.spool.size);
    package.details.sha512 =
        Some(sha512_base64(Counted(package.spool.read(), progress)).map_err(scratch_failed)?);
    if package.form() == Some(Form::Installer(Installer::AppImage)) {
        package.details.blockmap_size = blockmap::embedded_size(&package.spool);
        if package.details.blockmap_size.is_none() {
            package.doubt("it does not end in a blockmap, so every update downloads all of it");
        }
    } else if is_update && !package.is_for(Os::Linux) {
        let map = Spool::fill(&blockmap::make(&package.spool, progress).map_err(scratch_failed)?[..])?;
        package
            .derived
            .push((Role::Blockmap, Package::new(map, format!("{}.blockmap", package.name).parse()?)));
    }
    Ok(package)
}
