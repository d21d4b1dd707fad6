//! Keeping a release from the version of the operating system that this machine runs.

use flotilla_compat::{Os, Platform, ReleaseId, Version};
use flotilla_workflows::{Catalogue, Exclusion};
use sysinfo::System;

/// For one who fills a folder that another machine will use.
const VARIABLE: &str = "FLOTILLA_OS_VERSION";

/// macOS's own number, Windows's with its build, or the Linux kernel's. `None` for another system than this one.
fn version(os: Os) -> Option<Version> {
    let given = std::env::var(VARIABLE).ok().filter(|text| !text.trim().is_empty());
    let text = given.or_else(|| match os {
        _ if os.as_str() != std::env::consts::OS => None,
        Os::Macos => System::os_version().ok(),
        Os::Linux => System::kernel_version().ok(),
        Os::Windows => System::kernel_version().ok().map(|build| format!("10.0.{build}")),
    });
    flotilla_feeds::system_version(&text?)
}

/// The listed releases that are not for this machine, each with the reason.
pub(crate) fn excluded(catalogue: &Catalogue, platform: Platform) -> Vec<(ReleaseId, Exclusion)> {
    let Some(own) = version(platform.os()) else { return Vec::new() };
    let listings = catalogue.components.values();
    let releases =
        listings.flat_map(|listing| listing.versions().filter_map(|version| listing.release(version)));
    let found = releases.filter_map(|release| {
        let exclusion = release.amendment.exclusions(platform.os()).find(|one| one.versions.covers(&own))?;
        Some((release.id.clone(), exclusion.clone()))
    });
    found.collect()
}
