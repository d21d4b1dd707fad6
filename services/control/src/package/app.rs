//! Apps: what Sparkle and WinSparkle ask of a file.

use flotilla_compat::{Os, Version};
use flotilla_workflows::plan::FaultCode;
use flotilla_workflows::{Problem, Result, Role};

use super::contents::Contents;
use super::form::{Archive, Form, Installer, TAR_GZ};
use super::input::StageFile;
use super::mac::{self, MacApp};
use super::{Inspection, Package, bad_package, installers, open, runs};

/// Sparkle matches most of them with their case.
const SPARKLE_EXTENSIONS: &str =
    ".zip .dmg .pkg .mpkg .aar .yaa .tar .tar.gz .tgz .tar.bz2 .tbz .tar.xz .txz .tar.lzma";

/// The forms that an update usually has on a system, the best one first.
pub(super) fn forms(os: Os) -> &'static [Form] {
    match os {
        Os::Macos => &[
            Form::Archive(Archive::Zip),
            Form::Archive(TAR_GZ),
            Form::Installer(Installer::Dmg),
            Form::Installer(Installer::Pkg),
        ],
        Os::Windows => &[
            Form::Installer(Installer::Exe),
            Form::Installer(Installer::Msi),
            Form::Installer(Installer::Msix),
        ],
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
    package.details.build = input.build.as_deref().map(checked_build).transpose()?;
    package.details.app = inspection.app.clone();
    installers::check(&mut package, Role::Update)?;
    let is_installer = matches!(package.form(), Some(Form::Installer(_)));
    if package.is_for(Os::Windows) && !is_installer {
        package.doubt("WinSparkle goes by a file's extension, and installs only an exe, an msi or an msix");
    }
    match &contents {
        Some(contents) if package.is_for(Os::Macos) => look_inside(inspection, &mut package, contents)?,
        Some(contents) => runs::survey(&mut package, contents),
        None => {}
    }
    let is_for_sparkle =
        SPARKLE_EXTENSIONS.split(' ').any(|extension| package.name.as_str().ends_with(extension));
    if package.is_for(Os::Macos) && !is_for_sparkle && package.faults.is_empty() {
        let message = "Sparkle goes by a file's extension, in small letters, and cannot install this one";
        package.fault(FaultCode::WrongForm, message, "stage a zip, a tar.xz, a dmg or a pkg");
    }
    package.contents = contents;
    Ok(package)
}

fn look_inside(inspection: &Inspection, package: &mut Package, contents: &Contents) -> Result<()> {
    let is_package = |part: &str| part.ends_with(".pkg") || part.ends_with(".mpkg");
    let has_app = contents.bundles.keys().any(|path| path.ends_with(".app"));
    if !has_app && contents.items.keys().any(|path| path.split('/').any(is_package)) {
        package.details.app.installs_package = true;
        return Ok(());
    }
    let Some(app) = mac::required_app(inspection, package, contents, mac::HOW_TO_ZIP)? else { return Ok(()) };
    if package.details.app.installs_package {
        let message = format!("--installs-package was given, but it holds the app {}", app.path);
        return Err(Problem::input("package_mismatch", message).hint("leave that flag out"));
    }
    adopt_build(package, &app)?;
    mac::adopt_version(package, &app.info);
    mac::adopt_min_os(package, &app.info)?;
    check_key(inspection, package, contents, &app);
    check_signed_feed(inspection, package, &app)
}

fn adopt_build(package: &mut Package, app: &MacApp) -> Result<()> {
    let build = app.info.build.as_ref().map_or("", |build| &build.text);
    if checked_build(build).ok().as_deref() != Some(build) {
        let message = format!("its Info.plist has no usable CFBundleVersion ({build:.100?})");
        package.fault(FaultCode::BrokenApp, message, "Sparkle needs one that starts with a digit");
        return Ok(());
    }
    if let Some(declared) = package.details.build.as_deref().filter(|declared| *declared != build) {
        let message = format!("the build was given as {declared}, but its Info.plist says {build}");
        return Err(Problem::input("package_mismatch", message)
            .hint("clients would update for ever; leave --build out to use the package's"));
    }
    if app.info.build.as_ref().is_some_and(|build| !build.is_string) {
        package.doubt(
            "its CFBundleVersion is a number, which some versions of Sparkle do not read; make it a string",
        );
    }
    package.details.build = Some(build.to_owned());
    Ok(())
}

/// The key in this build is the one that the updates after it must be signed with.
fn check_key(inspection: &Inspection, package: &mut Package, contents: &Contents, app: &MacApp) {
    let name = inspection.component;
    let ours = inspection.key.to_string();
    let Some(theirs) = app.info.public_key.as_ref().map(|key| &key.text) else {
        if app.info.feed_url.is_some() || app.has_framework(contents, "Sparkle") {
            package.doubt(format!(
                "it has no SUPublicEDKey, and Sparkle refuses an update that drops its key; set it to {ours}"
            ));
        }
        return;
    };
    if *theirs == ours {
        package.details.holds_key = true;
        return;
    }
    if inspection.state.keys(name).any(|earlier| earlier.to_string() == *theirs) {
        return package.doubt(format!(
            "its SUPublicEDKey is an earlier key of {name}, so it is no bridge to the present one, {ours}"
        ));
    }
    package.fault(
        FaultCode::WrongAppKey,
        format!(
            "its SUPublicEDKey is not the key of {name}, so this build would refuse every update after it"
        ),
        format!(
            "set it to {ours}; or if installed apps trust the other, run: flotilla keys import {name} FILE"
        ),
    );
}

fn check_signed_feed(inspection: &Inspection, package: &mut Package, app: &MacApp) -> Result<()> {
    if !app.info.requires_signed_feed {
        return Ok(());
    }
    if !inspection.component()?.signed_feed {
        package.fault(
            FaultCode::UnsignedFeed,
            "its Info.plist has SURequireSignedFeed, so this build would refuse our appcasts, which are not signed",
            format!("set signed_feed = true for {} in flotilla.toml, and run: flotilla apply", inspection.component),
        );
    }
    if !app.info.verifies_before_extraction {
        package.doubt("it has SURequireSignedFeed, with which Sparkle starts only if SUVerifyUpdateBeforeExtraction is set too");
    }
    Ok(())
}

/// Only a Mac can make or apply one, so it is taken as it is.
pub(super) fn inspect_delta(inspection: &Inspection, input: &StageFile) -> Result<Package> {
    let mut package = Package::copy(inspection, input)?;
    if !package.name.has_extension("delta") || package.systems().iter().any(|os| *os != Os::Macos) {
        return Err(bad_package("a delta is a .delta file for a Mac")
            .hint("write --delta macos-arm64=FROM_BUILD=PATH"));
    }
    package.details.delta_from = input.delta_from.as_deref().map(checked_build).transpose()?;
    Ok(package)
}

/// Gives the file the build that the config has for its version, and says what could not be read from it.
pub(super) fn settle_build(inspection: &Inspection, package: &mut Package, version: &Version) -> Result<()> {
    match (&package.details.build, inspection.component()?.build_of(version)) {
        (Some(build), Some(expected)) if *build != expected => {
            let message =
                format!("it has the build {build}, but flotilla.toml gives this version {expected}");
            return Err(Problem::input("package_mismatch", message));
        }
        (None, expected) => package.details.build = expected,
        _ => {}
    }
    let is_read = package.contents.is_some() && !package.details.app.installs_package;
    if is_read || !(package.is_for(Os::Macos) || package.is_for(Os::Windows)) {
        return Ok(());
    }
    let details = &package.details;
    let mut facts = vec![format!("the build {}", details.build.as_deref().unwrap_or(version.as_str()))];
    facts.push(
        details.min_os.as_ref().map_or("no minimum OS".to_owned(), |os| format!("the minimum OS {os}")),
    );
    facts.push(format!("the key of {}", inspection.component));
    if package.form() == Some(Form::Installer(Installer::Dmg)) && !details.app.installs_package {
        facts.push("an app in it, not a pkg".to_owned());
    }
    let assumed =
        format!("{} cannot be looked into, so it is assumed to have {}", package.name, facts.join(", "));
    package.assumed = Some(assumed);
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
