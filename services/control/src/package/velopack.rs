//! Velopack apps: the full and the delta packages that `vpk pack` makes.

use flotilla_compat::{Os, Version, listed};
use flotilla_signing::{Counted, sha1_hex};
use flotilla_workflows::plan::FaultCode;
use flotilla_workflows::{Result, Role, VelopackPackage};

use super::contents::Contents;
use super::form::Archive;
use super::input::StageFile;
use super::nuspec::Nuspec;
use super::spool::scratch_failed;
use super::{Inspection, Package, bad_package, open, runs};

pub(super) fn inspect(inspection: &Inspection, input: &StageFile) -> Result<Package> {
    let mut package = Package::copy(inspection, input)?;
    // The updater tells the packages on its disk apart by these.
    let ending = if input.role == Role::Delta { "-delta.nupkg" } else { "-full.nupkg" };
    if !package.name.as_str().ends_with(ending) {
        return Err(bad_package(format!("Velopack takes only a package whose name ends in {ending}"))
            .hint("stage the output folder of vpk with --from; a delta goes with --delta, and an installer with --download"));
    }
    let Some(contents) = open::as_archive(inspection, input, &mut package, Archive::Zip)? else {
        return Ok(package);
    };
    let nuspec = Nuspec::of(package.spool.read())?;
    // It does not download a package whose name it has seen, and all of them lie in one folder.
    if !package.name.as_str().contains(nuspec.version.as_str().split('+').next().unwrap_or_default()) {
        return Err(bad_package(format!("its name lacks its version, {}", nuspec.version))
            .hint("keep the name that vpk gave it"));
    }
    check_platform(&mut package, &nuspec);
    if input.role == Role::Update {
        check_layout(&mut package, &contents, &nuspec);
    }
    let base = input.delta_from.as_deref().map(str::parse::<Version>).transpose()?;
    package.details.delta_from = base.map(|base| base.to_string());

    inspection.progress.begin(&format!("hashing {}", package.name), package.spool.size);
    let sha1 = sha1_hex(Counted(package.spool.read(), inspection.progress)).map_err(scratch_failed)?;
    let system =
        nuspec.os.or(package.systems().first().copied()).map_or("", VelopackPackage::default_feed_name);
    let own = VelopackPackage::new(&nuspec.id, nuspec.channel.as_deref().unwrap_or(system), sha1)?;
    compare_with_earlier(inspection, &mut package, &own);
    package.details.velopack = Some(own);
    package.version = Some(nuspec.version);
    package.notes = nuspec.notes;
    Ok(package)
}

fn check_platform(package: &mut Package, nuspec: &Nuspec) {
    let unserved = listed(package.platforms.iter().filter(|platform| !nuspec.runs_on(**platform)));
    if let Some(own) = nuspec.platform().filter(|_| !unserved.is_empty()) {
        let message = format!("it was packed for {own}, and does not run on {unserved}");
        package.fault(
            FaultCode::WrongPlatform,
            message,
            format!("name its platform, like --file {own}=PATH"),
        );
    }
}

fn check_layout(package: &mut Package, contents: &Contents, nuspec: &Nuspec) {
    let inside = |path: &str| Some(path.strip_prefix("lib/")?.split_once('/')?.1.to_owned());
    let files = Vec::from_iter(contents.files().filter_map(|(path, item)| Some((inside(path)?, item))));
    let is_program = |path: &str| match nuspec.os {
        Some(Os::Linux) => path.ends_with(".AppImage"),
        Some(Os::Macos) => path.starts_with("Contents/MacOS/"),
        Some(Os::Windows) | None => {
            nuspec.main_program.as_ref().is_some_and(|main| main.eq_ignore_ascii_case(path))
        }
    };
    match files.iter().find(|(path, _)| is_program(path)) {
        Some((path, item)) if nuspec.os != Some(Os::Macos) => {
            let platforms = package.platforms.clone();
            runs::check_entry(package, path, item, &platforms);
        }
        Some(_) => runs::survey(package, contents),
        None => package.fault(
            FaultCode::WrongLayout,
            "the app's program is not in its folder lib/app, so the update would install nothing that starts",
            "pack it again with vpk, and check its --mainExe",
        ),
    }
}

/// The updater installs a package of any app that its feed lists.
fn compare_with_earlier(inspection: &Inspection, package: &mut Package, own: &VelopackPackage) {
    let Some(platform) = package.platforms.last().copied() else { return };
    let mut earlier = inspection.state.releases(inspection.component).rev();
    let Some(last) = earlier.find_map(|release| release.payload(platform)?.details.velopack.as_ref()) else {
        return;
    };
    if last.app_id != own.app_id {
        let message = format!("it is of the app {}, and earlier releases are of {}", own.app_id, last.app_id);
        package.fault(FaultCode::WrongLayout, message, "check the --packId of vpk");
    }
}
