//! The manifest inside a package of Velopack.

use std::io::{Read, Seek};

use flotilla_compat::{Comparator, Os, Platform, Version};
use flotilla_workflows::Result;

use super::bad_package;
use super::contents::MAX_MANIFEST_BYTES;
use crate::text::{decode, read_limited};

pub(crate) struct Nuspec {
    pub(super) id: String,
    pub(super) version: Version,
    /// Which feed the app polls once it runs this package.
    pub(super) channel: Option<String>,
    pub(super) os: Option<Os>,
    processor: Option<String>,
    pub(super) main_program: Option<String>,
    pub(super) notes: Option<String>,
}

impl Nuspec {
    pub(crate) fn of(package: impl Read + Seek) -> Result<Self> {
        let unusable = |why: &str| bad_package(why).hint("stage a package as `vpk pack` writes it");
        let mut zip = flotilla_archive::open_zip(package)?;
        let is_it = |index: &usize| {
            zip.by_index_data(*index).is_ok_and(|entry| entry.name_raw().ends_with(b".nuspec"))
        };
        let index = (0..zip.len()).find(is_it).ok_or_else(|| unusable("it has no .nuspec"))?;
        let bytes = zip.by_index(index).ok().and_then(|entry| read_limited(entry, MAX_MANIFEST_BYTES).ok());
        let text = bytes.and_then(|bytes| decode(&bytes).ok()).unwrap_or_default();
        let xml = flotilla_feeds::check_xml_limits(&text)
            .ok()
            .and_then(|()| roxmltree::Document::parse(&text).ok());
        let xml = xml.ok_or_else(|| unusable("its .nuspec is not XML of up to 4 MiB"))?;
        let field = |name: &str| {
            let element = xml.descendants().find(|node| node.tag_name().name() == name)?;
            Some(element.text()?.to_owned()).filter(|text| !text.trim().is_empty())
        };
        let version = field("version").filter(|text| Comparator::Semver.reads(text));
        Ok(Self {
            id: field("id").ok_or_else(|| unusable("its .nuspec has no id"))?,
            version: version
                .and_then(|text| text.parse().ok())
                .ok_or_else(|| unusable("its .nuspec has no version that is semver with three numbers"))?,
            channel: field("channel"),
            os: field("os").and_then(|os| format!("{os}-x64").parse().ok()).map(Platform::os),
            processor: field("machineArchitecture").map(|text| text.to_lowercase()),
            main_program: field("mainExe"),
            notes: field("releaseNotes"),
        })
    }

    /// The platform that it was packed for. One that names no processor is taken to be for x64.
    pub(crate) fn platform(&self) -> Option<Platform> {
        let is_arm = self.processor.as_deref() == Some("arm64");
        Platform::ALL
            .iter()
            .copied()
            .find(|platform| Some(platform.os()) == self.os && platform.is_arm() == is_arm)
    }

    /// Macs and Windows run x64 programs on ARM too.
    pub(super) fn runs_on(&self, platform: Platform) -> bool {
        let Some(own) = self.platform() else { return true };
        let fits = self.processor.is_none() || own == platform || (!own.is_arm() && own.os() != Os::Linux);
        own.os() == platform.os() && fits
    }
}
