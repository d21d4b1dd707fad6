//! The version and the lowest system that an app states.

use flotilla_compat::{Os, Platform, Version};
use flotilla_workflows::{Problem, Result};

use super::InfoPlist;
use crate::package::Package;

/// Apps also write versions like `2.1 (340)` and `2.1b3`. Only a whole one can stand for the release's.
pub(crate) fn adopt_version(package: &mut Package, info: &InfoPlist) {
    let Some(stated) = &info.version else { return };
    let without_build = stated.text.strip_suffix(')').and_then(|text| text.split_once('('));
    package.version = without_build.map_or(stated.text.as_str(), |(version, _)| version).parse().ok();
    if stated.text.contains("$(") || stated.text.contains("${") {
        package.doubt(format!(
            "its CFBundleShortVersionString is {:.100?}, which the build did not fill in",
            stated.text
        ));
    }
}

/// `package.details.min_os` holds what was declared, if anything was.
pub(crate) fn adopt_min_os(package: &mut Package, info: &InfoPlist) -> Result<()> {
    let declared = package.details.min_os.clone();
    let macs =
        Vec::from_iter(package.platforms.iter().copied().filter(|platform| platform.os() == Os::Macos));
    // ARM is the first platform of a universal file.
    let minimums =
        Vec::from_iter(macs.into_iter().filter_map(|platform| minimum_on(package, info, platform)));
    let (Some(on_arm), Some(found)) = (minimums.first(), minimums.last()) else { return Ok(()) };
    let is_higher_on_arm = on_arm != found && declared.as_ref().is_none_or(|declared| declared < on_arm);
    package.details.min_os_arm64 = is_higher_on_arm.then(|| on_arm.clone());
    match declared {
        Some(declared) if declared < *found => {
            let message = format!("the minimum OS was given as {declared}, but its Info.plist says {found}");
            return Err(Problem::input("package_mismatch", message).hint("leave --min-os out to use the package's"));
        }
        Some(declared) if declared > *found => package.doubt(format!(
            "its Info.plist says that it runs on macOS {found}, but with --min-os {declared} the Macs in between get no update"
        )),
        Some(_) => {}
        None => package.details.min_os = Some(found.clone()),
    }
    Ok(())
}

fn minimum_on(package: &mut Package, info: &InfoPlist, platform: Platform) -> Option<Version> {
    let own = info.min_os_by_architecture.get(if platform.is_arm() { "arm64" } else { "x86_64" });
    let text = &own.or(info.min_os.as_ref())?.text;
    let minimum = text.trim_end_matches('.').parse().ok();
    if minimum.is_none() && package.details.min_os.is_none() {
        package.doubt(format!(
            "its LSMinimumSystemVersion is {text:.100?}, which is no version, so every Mac is offered it; add --min-os"
        ));
    }
    minimum
}
