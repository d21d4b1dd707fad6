//! Importing a `release.json`: the facts of a release on one system, and the files that no appcast lists.

use flotilla_compat::{Os, Platform, ReleaseId, Target};
use flotilla_workflows::plan::Imported;
use flotilla_workflows::{Component, File, Metadata, Outside, Problem, Result, Role};
use serde_json::Value;

use super::{absolute, outside_file};

/// It is stored with each file.
const MAX_BYTES: usize = 64 << 10;

/// Adds the record to what the feeds gave of this release. It offers a release only where no updater could: on Linux.
pub(super) fn add(
    text: &str,
    release: &ReleaseId,
    component: &Component,
    os: Os,
    files: &mut Vec<Imported>,
) -> Result<()> {
    let record = serde_json::from_str::<Metadata>(text)
        .ok()
        .filter(|record| record.contains_key("artifacts") && text.len() <= MAX_BYTES);
    let record = record.ok_or_else(|| {
        Problem::input("bad_feed", "it is no release.json of up to 64 KiB, with its artifacts")
    })?;
    let mut artifacts = Vec::from_iter(record["artifacts"].as_object().into_iter().flatten());
    artifacts.sort_by_key(|(key, _)| !key.ends_with("appimage"));
    for platform in component.platforms.iter().copied().filter(|platform| platform.os() == os) {
        let is_here = |one: &Imported| one.release == *release && one.file.platform.serves(platform);
        let processor = if platform.is_arm() { "arm64" } else { "x64" };
        let own = artifacts
            .iter()
            .filter(|(key, _)| *key == "universal" || key.split('_').next() == Some(processor));
        for mut file in own.filter_map(|(_, artifact)| file_of(artifact, platform)) {
            let is_known = |one: &Imported| is_here(one) && one.file.name == file.name;
            let is_on_system = |one: &Imported| {
                one.release == *release && one.file.platform.platforms().any(|own| own.os() == os)
            };
            if files.iter().any(is_known) || (os != Os::Linux && !files.iter().any(is_on_system)) {
                continue;
            }
            let is_first = os == Os::Linux && !files.iter().any(is_here);
            file.role = if is_first { Role::Update } else { Role::Download };
            files.push(Imported::new(release.clone(), file));
        }
        for one in files.iter_mut().filter(|one| is_here(one) && one.file.role == Role::Update) {
            one.file.details.metadata.clone_from(&record);
        }
    }
    Ok(())
}

fn file_of(artifact: &Value, platform: Platform) -> Option<File> {
    let outside = Outside::at(absolute(artifact["url"].as_str()?, None)?.into());
    let mut file = outside_file(Target::Only(platform), outside, Some(&artifact["size"].to_string())).ok()?;
    file.sha256 = artifact["sha256"].as_str().and_then(|text| text.parse().ok()).unwrap_or(file.sha256);
    file.signature = artifact["sparkle_signature"].as_str().and_then(|text| text.parse().ok());
    Some(file)
}
