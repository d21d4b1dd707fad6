//! Apps: a `.app` in a zip or tar.gz states its own build and minimum OS; anything else has them declared.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io::Cursor;

use flotilla_compat::{Os, Platform, Version};
use flotilla_workflows::{Code, Problem, Result};
use serde::Deserialize;

use super::archive::{MAX_MANIFEST_BYTES, checked_zip, walk_tar_gz};
use super::input::StageFile;
use super::metered::Metered;
use super::{Inspection, Package, bad_package};

/// A binary plist can name one value many times, at each of many levels, and each time it is read again.
const MAX_PLIST_READS: u64 = 16;
const FREE_PLIST_BYTES: u64 = 1 << 20;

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

impl InfoPlist {
    fn parse(path: &str, bytes: &[u8]) -> Result<Self> {
        let left = Cell::new(bytes.len() as u64 * MAX_PLIST_READS + FREE_PLIST_BYTES);
        plist::from_reader(Metered { reader: Cursor::new(bytes), left: &left }).map_err(|cause| {
            if left.get() == 0 {
                let message =
                    format!("its {path} repeats its values to over {MAX_PLIST_READS} times its size");
                return Problem::input(Code::TooLarge, message);
            }
            bad_package(format!("its {path} is not readable: {cause}"))
                .hint("CFBundleVersion and the other versions must be strings")
        })
    }
}

pub(super) fn inspect(inspection: &Inspection, input: &StageFile) -> Result<Package> {
    let mut package = Package::copy(input, inspection.progress)?;
    package.details.build = input.build.as_deref().map(checked_build).transpose()?;
    package.details.min_os = input.min_os.clone();
    let runs_on = |os| inspection.systems(input).any(|own| own == os);

    if let Some(contents) = look_inside(&package, inspection)?.filter(|_| runs_on(Os::Macos))
        && let Some(info) = contents.info_plist()?
    {
        adopt(&mut package, &info, inspection, input)?;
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

/// Only a Mac can make or apply one, so it is taken as it is.
pub(super) fn inspect_delta(inspection: &Inspection, input: &StageFile) -> Result<Package> {
    let mut package = Package::copy(input, inspection.progress)?;
    if !package.name.has_extension("delta") || inspection.systems(input).any(|os| os != Os::Macos) {
        return Err(bad_package("a delta is a .delta file for a Mac")
            .hint("write --delta macos-arm64=FROM_BUILD=PATH"));
    }
    package.details.delta_from = input.delta_from.as_deref().map(checked_build).transpose()?;
    Ok(package)
}

/// `expected` is the build that the config gives this version.
pub(super) fn settle_build(package: &mut Package, expected: Option<String>) -> Result<()> {
    match (&package.details.build, expected) {
        (Some(build), Some(expected)) if *build != expected => {
            let message = format!(
                "{} has the build {build}, but flotilla.toml gives this version {expected}",
                package.name
            );
            return Err(Problem::input("package_mismatch", message));
        }
        (None, expected) => package.details.build = expected,
        _ => {}
    }
    Ok(())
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

/// What an archive holds that Sparkle could install.
#[derive(Default)]
struct Contents {
    /// The Info.plist of each app that is not inside another, up to two.
    apps: Vec<(String, Vec<u8>)>,
    has_installer: bool,
}

impl Contents {
    fn see(&mut self, path: &str, read: impl FnOnce() -> Result<Vec<u8>>) -> Result<()> {
        let app = path.strip_suffix(".app/Contents/Info.plist");
        if self.apps.len() < 2
            && app.is_some_and(|app| !app.contains(".app/") && !app.starts_with("__MACOSX/"))
        {
            self.apps.push((path.to_owned(), read()?));
        }
        self.has_installer |= path.ends_with("pkg");
        Ok(())
    }

    /// `None` for an archived installer package.
    fn info_plist(&self) -> Result<Option<InfoPlist>> {
        match &self.apps[..] {
            [(path, bytes)] => InfoPlist::parse(path, bytes).map(Some),
            [] if self.has_installer => Ok(None),
            [] => Err(bad_package("it holds no NAME.app/Contents/Info.plist")
                .hint("zip the app itself: ditto -c -k --keepParent NAME.app NAME.zip")),
            [(first, _), (second, _), ..] => {
                Err(bad_package(format!("it holds more than one app: {first} and {second}")))
            }
        }
    }
}

/// Checks an archive whole. `None` for a form that cannot be opened here, such as a disk image.
fn look_inside(package: &Package, inspection: &Inspection) -> Result<Option<Contents>> {
    let mut contents = Contents::default();
    if package.name.has_extension("zip") {
        let mut zip = checked_zip(&package.spool, inspection.progress)?;
        std::mem::take(&mut zip.files).iter().try_for_each(|path| contents.see(path, || zip.read(path)))?;
    } else if package.name.is_tar_gz() {
        walk_tar_gz(&package.spool, inspection.progress, |member| {
            contents.see(&member.path, || {
                crate::text::read_limited(member.contents, MAX_MANIFEST_BYTES).map_err(bad_package)
            })
        })?;
    } else {
        return Ok(None);
    }
    Ok(Some(contents))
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
    // ARM is the first platform of a universal file.
    let on_arm = minimums.first().filter(|arm| minimums.iter().any(|other| other != *arm)).cloned();
    package.details.min_os_arm64 =
        on_arm.filter(|arm| input.min_os.as_ref().is_none_or(|declared| declared < arm));
    match (minimums.into_iter().last(), &input.min_os) {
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
