//! Reading and importing a CLI's manifest.

use std::collections::BTreeMap;

use flotilla_compat::{Comparator, Os, Platform, ReleaseId, Target, Version};
use flotilla_signing::Digest;
use flotilla_workflows::plan::Imported;
use flotilla_workflows::{Outside, Problem, Result};
use serde::Deserialize;
use serde_json::Value;

use super::document::unreadable;
use super::{Destination, Oddities, outside_file};

#[derive(Deserialize)]
pub(super) struct Manifest {
    pub(super) version: Version,
    #[serde(default)]
    published_at: Value,
    pub(super) assets: BTreeMap<String, Asset>,
}

/// One bad asset voids the manifest for its client too.
#[derive(Deserialize)]
pub(super) struct Asset {
    pub(super) url: url::Url,
    pub(super) sha256: Digest,
    archive_format: String,
    #[serde(default)]
    size: Value,
}

impl Manifest {
    pub(super) fn read(text: &str) -> Result<Self> {
        let manifest: Self = serde_json::from_str(text)
            .map_err(|cause| unreadable(format!("it is not a CLI manifest: {cause}")))?;
        if !Comparator::Semver.reads(manifest.version.as_str()) || manifest.assets.is_empty() {
            return Err(unreadable("a CLI manifest needs a semver version, and at least one asset"));
        }
        match manifest.assets.iter().find(|(_, asset)| {
            !flotilla_workflows::is_web(&asset.url)
                || !["zip", "tar.gz", "tar.xz", "tar.bz2", "tar.zst", "tar"]
                    .contains(&asset.archive_format.as_str())
        }) {
            Some((key, _)) => {
                Err(unreadable(format!("its asset {key:.40} is not a zip or a tar at an http(s) URL")))
            }
            None => Ok(manifest),
        }
    }

    pub(super) fn files(&self, into: &Destination, odd: &mut Oddities) -> Result<Vec<Imported>> {
        let mut files = Vec::new();
        let mut wanted = into.platforms.clone();
        for (key, asset) in &self.assets {
            let Some(platform) = key
                .parse::<Platform>()
                .ok()
                .and_then(|named| wanted.extract_if(.., |one| *one == named).next())
            else {
                odd.add(
                    format!("assets are left out whose platform is not among those of {}", into.name),
                    format!("{key:.40}"),
                );
                continue;
            };
            let mut outside = Outside::at(asset.url.to_string());
            outside.date = self.published_at.as_str().and_then(|text| text.parse().ok());
            let mut file = outside_file(Target::Only(platform), outside, Some(&asset.size.to_string()))?;
            if crate::protocols::cli::archive_format(&file) != asset.archive_format {
                file.name = format!("{}.{}", into.name, asset.archive_format).parse()?;
            }
            // Until the archive is fetched, its name is all there is to go by.
            let program =
                file.name.as_str().split_once('_').map_or(into.name.as_str(), |(program, _)| program);
            file.details.executable =
                Some(format!("{program}{}", if platform.os() == Os::Windows { ".exe" } else { "" }));
            file.sha256 = asset.sha256;
            files.push(Imported::new(ReleaseId::new(into.name, &self.version), file));
        }
        match files.is_empty() {
            true => Err(Problem::input(
                "wrong_platform",
                format!("no asset is for {}", Platform::describe(&into.platforms)),
            )),
            false => Ok(files),
        }
    }
}
