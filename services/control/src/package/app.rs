//! Apps: a zipped `.app` states its own build and minimum OS; anything else has them declared.

use std::collections::BTreeMap;
use std::io::Cursor;

use flotilla_compat::{Os, Platform, Version};
use flotilla_workflows::{Problem, Result};
use serde::Deserialize;

use super::archive::{Zip, checked_zip};
use super::{Inspection, Package, bad_package};
use crate::StageFile;

#[derive(Default, Deserialize)]
#[serde(default)]
struct InfoPlist {
    #[serde(rename = "CFBundleVersion")]
    build: String,
    #[serde(rename = "CFBundleShortVersionString")]
    version: String,
    #[serde(rename = "LSMinimumSystemVersion")]
    min_os: String,
    #[serde(rename = "LSMinimumSystemVersionByArchitecture")]
    min_os_by_architecture: BTreeMap<String, String>,
    #[serde(rename = "SUPublicEDKey")]
    key: String,
}

pub(super) fn inspect(inspection: &Inspection, input: &StageFile) -> Result<Package> {
    let mut package = Package::copy(input, inspection.progress)?;
    package.details.build = input.build.as_deref().map(checked_build).transpose()?;
    package.details.min_os = input.min_os.clone();
    let shipped = &inspection.state.config().component(inspection.component)?.platforms;
    let runs_on = |os| shipped.iter().any(|platform| platform.os() == os && input.platform.serves(*platform));

    if package.name.has_extension("zip") {
        let mut zip = checked_zip(&package.spool, inspection.progress)?;
        let info = if runs_on(Os::Macos) { info_plist(&mut zip)? } else { None };
        if let Some(info) = info {
            adopt(&mut package, &info, inspection, input)?;
        }
    }
    let updaters = [
        (Os::Macos, "Sparkle", "zip dmg pkg mpkg aar tar tgz tbz txz gz bz2 xz"),
        (Os::Windows, "WinSparkle", "exe msi msix msixbundle"),
    ];
    for (os, client, extensions) in updaters {
        if runs_on(os) && !extensions.split(' ').any(|extension| package.name.has_extension(extension)) {
            package
                .remarks
                .push(format!("{client} goes by a file's extension, and cannot install {}", package.name));
        }
    }
    Ok(package)
}

/// A build is compared as text by clients, and a stray space makes WinSparkle rank it below 1.0.
fn checked_build(text: &str) -> Result<String> {
    let text = text.trim();
    let build = text
        .strip_prefix(['v', 'V'])
        .filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
        .unwrap_or(text);
    if build.len() > 100
        || !build.starts_with(|c: char| c.is_ascii_digit())
        || !build.chars().all(|c| c == ' ' || c.is_ascii_graphic())
    {
        return Err(bad_package(format!(
            "{text:.100?} is not a build: use up to 100 ASCII characters, starting with a digit"
        )));
    }
    Ok(build.to_owned())
}

/// The Info.plist of the outermost app. `None` for a zipped installer package.
fn info_plist(zip: &mut Zip) -> Result<Option<InfoPlist>> {
    let is_outermost = |path: &&String| {
        let app = path.strip_suffix(".app/Contents/Info.plist");
        app.is_some_and(|app| !app.contains(".app/") && !app.starts_with("__MACOSX/"))
    };
    let path = match zip.files.iter().filter(is_outermost).collect::<Vec<_>>()[..] {
        [path] => path.clone(),
        [] if zip.files.iter().any(|path| path.ends_with("pkg")) => return Ok(None),
        [] => {
            return Err(bad_package("it holds no NAME.app/Contents/Info.plist")
                .hint("zip the app itself: ditto -c -k --keepParent NAME.app NAME.zip"));
        }
        [first, second, ..] => {
            return Err(bad_package(format!("it holds more than one app: {first} and {second}")));
        }
    };
    plist::from_reader(Cursor::new(zip.read(&path)?))
        .map(Some)
        .map_err(|cause| bad_package(format!("its {path} is not readable: {cause}")))
}

fn adopt(package: &mut Package, info: &InfoPlist, inspection: &Inspection, input: &StageFile) -> Result<()> {
    let mismatch = |what: &str, declared: &str, found: &str| {
        Problem::input(
            "package_mismatch",
            format!("the {what} was given as {declared}, but its Info.plist says {found}"),
        )
    };
    let build = info.build.trim();
    if checked_build(build).ok().as_deref() != Some(build) {
        return Err(bad_package(format!(
            "its Info.plist has no usable CFBundleVersion ({build:.100?}); Sparkle needs one that starts with a digit"
        )));
    }
    if let Some(declared) = package.details.build.as_deref().filter(|declared| *declared != build) {
        return Err(mismatch("build", declared, build)
            .hint("clients would update for ever; leave --build out to use the package's"));
    }
    package.details.build = Some(build.to_owned());

    let for_platform = |platform: Platform| {
        let own = info.min_os_by_architecture.get(if platform.is_arm() { "arm64" } else { "x86_64" });
        Some(own.unwrap_or(&info.min_os))
            .filter(|text| !text.trim().is_empty())
            .map(|text| text.parse::<Version>())
    };
    let minimums =
        input.platform.platforms().filter(|platform| platform.os() == Os::Macos).filter_map(for_platform);
    let minimums: Vec<Version> =
        minimums.collect::<Result<_, _>>().map_err(|cause| bad_package(format!("its minimum OS {cause}")))?;
    match (minimums.into_iter().min(), &input.min_os) {
        (Some(found), Some(declared)) if *declared < found => {
            return Err(mismatch("minimum OS", declared.as_str(), found.as_str()));
        }
        (Some(found), None) => package.details.min_os = Some(found),
        _ => {}
    }

    package.version = info.version.parse().ok();
    if !info.key.trim().is_empty() && info.key.trim() != inspection.key.to_string() {
        package.remarks.push(format!(
            "the SUPublicEDKey in {} is not the key of {}, so this build will refuse the updates after it",
            package.name, inspection.component
        ));
    }
    Ok(())
}
