//! The output folder of `vpk`, which holds earlier releases too, and a list of them for each channel.

use std::fs::File;
use std::path::{Path, PathBuf};

use flotilla_compat::{Target, Version};
use flotilla_feeds::VelopackFeed;
use flotilla_workflows::{Result, Role};
use serde_json::Value;

use super::{Output, Wanted};
use crate::package::input::StageFile;
use crate::package::nuspec::Nuspec;
use crate::text::{read_json, unreadable};

/// One `releases.NAME.json`.
struct List<'a> {
    path: &'a Path,
    name: &'a str,
    feed: VelopackFeed,
}

pub(super) fn read(paths: &[PathBuf], wanted: &Wanted) -> Result<Output> {
    let mut lists = Vec::new();
    for path in paths {
        let name =
            path.file_name().and_then(|name| name.to_str()?.strip_prefix("releases.")?.strip_suffix(".json"));
        let Some(name) = name else { continue };
        let feed = VelopackFeed::read(&read_json(path, "a list of releases")?);
        lists.extend(feed.map(|feed| List { path, name, feed }));
    }
    let highest = lists.iter().flat_map(|list| &list.feed.assets).filter_map(|asset| asset.version()).max();
    let mut output =
        Output { version: wanted.version.cloned().or(highest), files: Vec::new(), remarks: Vec::new() };
    if let Some(version) = output.version.clone() {
        lists.iter().try_for_each(|list| list.add(&version, wanted, &mut output))?;
    }
    Ok(output)
}

impl List<'_> {
    /// A list names only files that lie beside it.
    fn beside(&self, name: &str) -> PathBuf {
        self.path.with_file_name(Path::new(name).file_name().unwrap_or_default())
    }

    fn package(&self, version: &Version, role: Role) -> Option<PathBuf> {
        let mut assets = self.feed.assets.iter();
        let asset =
            assets.find(|asset| asset.version().as_ref() == Some(version) && asset.role() == Some(role))?;
        Some(self.beside(asset.file_name()))
    }

    fn add(&self, version: &Version, wanted: &Wanted, output: &mut Output) -> Result<()> {
        let Some(full) = self.package(version, Role::Update) else { return Ok(()) };
        let nuspec = Nuspec::of(File::open(&full).map_err(unreadable(&full))?);
        let platform = nuspec.map_err(|problem| problem.about(full.display()))?.platform();
        let Some(target) = platform.filter(|platform| wanted.platforms.contains(platform)).map(Target::Only)
        else {
            output.remarks.push(format!(
                "left out, as it names no platform that {} is shipped for: {}",
                wanted.name,
                full.display()
            ));
            return Ok(());
        };
        if let Some((delta, base)) = self.package(version, Role::Delta).zip(self.feed.base_of(version)) {
            let mut file = StageFile::new(delta, target, Role::Delta);
            file.delta_from = Some(base.to_string());
            output.files.push(file);
        }
        output.files.extend(
            self.downloads(&full).into_iter().map(|path| StageFile::new(path, target, Role::Download)),
        );
        output.files.insert(0, StageFile::new(full, target, Role::Update));
        Ok(())
    }

    /// The installers of the last build, if `full` is of that build. Their names hold no version.
    fn downloads(&self, full: &Path) -> Vec<PathBuf> {
        let built: Vec<Value> =
            read_json(&self.beside(&format!("assets.{}.json", self.name)), "a list").unwrap_or_default();
        let paths = Vec::from_iter(
            built.iter().filter_map(|asset| Some(self.beside(asset["RelativeFileName"].as_str()?))),
        );
        let is_last_build = paths.iter().any(|path| path == full);
        let is_for_people =
            |path: &PathBuf| path.is_file() && path.extension().is_some_and(|extension| extension != "nupkg");
        paths.into_iter().filter(|path| is_last_build && is_for_people(path)).collect()
    }
}
