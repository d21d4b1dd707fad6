//! Whether an app would start once it is unpacked.

use std::collections::BTreeSet;

use flotilla_archive::EntryKind;
use flotilla_compat::{Os, Platform};
use flotilla_workflows::plan::FaultCode;

use super::{HOW_TO_ZIP, MacApp};
use crate::package::contents::Contents;
use crate::package::form::Look;
use crate::package::{Inspection, Package, runs};

pub(super) fn check(inspection: &Inspection, package: &mut Package, contents: &Contents, app: &MacApp) {
    if let Some(name) = &contents.backslashed {
        let message =
            format!("its entry {name:.200?} has Windows's separator, which a Mac takes for part of a name");
        package.fault(FaultCode::BrokenApp, message, HOW_TO_ZIP);
    }
    check_program(inspection, package, contents, app);
    check_helpers(package, contents, app);
    check_frameworks(package, contents, app);
}

fn check_program(inspection: &Inspection, package: &mut Package, contents: &Contents, app: &MacApp) {
    let bundle = app.path.rsplit('/').next().unwrap_or_default();
    let by_default = bundle.rsplit_once('.').map_or(bundle, |(stem, _)| stem);
    let name = app.info.executable.as_ref().map_or(by_default, |name| &name.text);
    let path = format!("{}/Contents/MacOS/{name}", app.path);
    let Some(program) = contents.file_at(Os::Macos, &path) else {
        let message = format!("it has no program at {path:.200}, so the app cannot start");
        return package.fault(
            FaultCode::BrokenApp,
            message,
            "CFBundleExecutable must name a file in Contents/MacOS",
        );
    };
    // With `--hardware arm64`, Sparkle keeps it from Intel Macs.
    let is_offered = |platform: &Platform| {
        platform.os() == Os::Macos && (platform.is_arm() || !inspection.app.needs_arm64)
    };
    let platforms = Vec::from_iter(package.platforms.iter().copied().filter(is_offered));
    runs::check_entry(package, &path, program, &platforms);
    // Any other bundle is loaded, not started.
    if app.path.ends_with(".app") {
        runs::check_execute_bit(package, &path, program);
    }
}

/// The programs of the apps and services inside it. A name with a dot is taken for a library.
fn check_helpers(package: &mut Package, contents: &Contents, app: &MacApp) {
    let inside = format!("{}/Contents/", app.path);
    let is_helper = |path: &str| {
        path[inside.len()..].rsplit_once("/Contents/MacOS/").is_some_and(|(bundle, name)| {
            (bundle.ends_with(".app") || bundle.ends_with(".xpc")) && !name.contains(['.', '/'])
        })
    };
    let mut helpers = contents
        .under(&inside)
        .filter(|(path, item)| is_helper(path) && matches!(item.look, Look::Program(_)));
    if let Some((path, item)) = helpers.find(|(_, item)| !item.is_executable()) {
        runs::check_execute_bit(package, path, item);
    }
}

/// A framework's signature covers its links, and many tools drop them or put copies in their places.
fn check_frameworks(package: &mut Package, contents: &Contents, app: &MacApp) {
    let inside = format!("{}/", app.path);
    let versioned =
        contents.under(&inside).filter_map(|(path, _)| Some(path.split_once(".framework/Versions/")?.0));
    let is_link =
        |path: &str| contents.items.get(path).is_some_and(|item| matches!(item.kind, EntryKind::Link(_)));
    for stem in BTreeSet::from_iter(versioned) {
        let current = format!("{stem}.framework/Versions/Current");
        let library = format!("{stem}.framework/{}", stem.rsplit('/').next().unwrap_or_default());
        let is_copy = contents.items.contains_key(&library) && !is_link(&library);
        let Some(lost) = (!is_link(&current)).then_some(current).or(is_copy.then_some(library)) else {
            continue;
        };
        let message = format!("{lost:.200} is not a symbolic link, so macOS takes the app for damaged");
        return package.fault(
            FaultCode::BrokenApp,
            message,
            format!("keep its links, with zip -y, or {HOW_TO_ZIP}"),
        );
    }
}
