//! The promoted files, and their public paths.

use std::collections::{BTreeMap, BTreeSet};

use aho_corasick::AhoCorasick;
use flotilla_compat::ReleaseId;
use flotilla_signing::Digest;
use flotilla_workflows::{File, Release};

use super::Site;
use super::static_feeds::StaticFeed;
use crate::urls::{artifact_url, disguised, encoded};

/// A promoted file, or a signed document that is kept as a blob.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Artifact {
    /// Under the base URL, not percent-encoded.
    pub path: String,
    pub url: String,
    pub release: Option<ReleaseId>,
    pub sha256: Digest,
    pub size: u64,
    pub content_type: &'static str,
    /// False for a file that only its `url` serves.
    pub is_stored: bool,
    /// Set if this is a second path of the file that is at that one.
    pub copy_of: Option<String>,
    /// What a bucket keeps with its object.
    pub metadata: Vec<(String, String)>,
}

impl Artifact {
    /// The ways in which a feed's text may point to this file.
    fn spellings(&self) -> Vec<String> {
        if self.release.is_none() {
            return Vec::new();
        }
        // The base URL is left out: it is the only part that a feed might have had to escape.
        let path = match self.is_stored {
            true => encoded(&self.path),
            false => self.url.split(['?', '&', '\'']).next().unwrap_or_default().to_owned(),
        };
        let words = ["arm64", "x64"].into_iter().filter(|word| path.contains(word));
        words.map(|word| disguised(&path, word)).chain([path.clone()]).collect()
    }
}

/// Those of `files` that one of `feeds` points to. Each feed is read once, however many files there are.
pub fn named_files<'a>(files: &[&'a Artifact], feeds: &[&StaticFeed]) -> Vec<&'a Artifact> {
    let spelt = files
        .iter()
        .enumerate()
        .flat_map(|(index, file)| file.spellings().into_iter().map(move |text| (index, text)));
    let (owners, texts): (Vec<usize>, Vec<String>) = spelt.unzip();
    // It fails only with billions of them, and to take all for named is safe.
    let Ok(finder) = AhoCorasick::new(texts) else { return files.to_vec() };
    let found = feeds.iter().flat_map(|feed| finder.find_overlapping_iter(&feed.body));
    let named = BTreeSet::from_iter(found.map(|one| owners[one.pattern().as_usize()]));
    named.into_iter().map(|index| files[index]).collect()
}

impl Site {
    pub(crate) fn artifact(&self, release: &ReleaseId, file: &File) -> Artifact {
        let known = [
            ("crx", "application/x-chrome-extension"),
            ("zip", "application/zip"),
            ("gz", "application/gzip"),
        ];
        let found = known.iter().find(|(extension, _)| file.name.has_extension(extension));
        let component = self.state.config().components.get(&release.component);
        let metadata = component.into_iter().flat_map(|component| component.metadata_of(release, file));
        Artifact {
            metadata: metadata.filter_map(|(field, value)| Some((field.to_owned(), value?))).collect(),
            path: file.public_path(release),
            url: artifact_url(self.base_url(), release, file),
            is_stored: file.elsewhere().is_none(),
            copy_of: None,
            release: Some(release.clone()),
            sha256: file.sha256,
            size: file.size,
            content_type: found.map_or("application/octet-stream", |(_, content_type)| content_type),
        }
    }

    /// Every stored file ever promoted, by path. A withdrawn one stays, unless it has expired or was taken down.
    pub fn artifacts(&self) -> BTreeMap<String, Artifact> {
        self.artifacts_where(|file| file.elsewhere().is_none())
    }

    /// The promoted file at a standard path, found without listing them all.
    pub fn artifact_at(&self, path: &str) -> Option<Artifact> {
        let mut parts = path.strip_prefix("/artifacts/")?.split('/');
        let id = ReleaseId { component: parts.next()?.parse().ok()?, version: parts.next()?.parse().ok()? };
        let ReleaseId { component, version } = &id;
        let sides = self.state.followers().filter(|(_, side)| side.has_own_release(&id));
        let sides = sides.filter_map(|(name, _)| self.catalogue(name.as_str()));
        let catalogues = self.catalogues.values().chain(sides);
        catalogues.filter_map(|catalogue| catalogue.components.get(component)).find_map(|listing| {
            let release = listing.release(version).filter(|release| release.is_available())?;
            let offerings = listing.tracks().filter_map(|track| track.offering(version));
            let pinned = listing
                .pinned_release()
                .filter(|pinned| pinned.id == release.id)
                .into_iter()
                .flat_map(|pinned| &pinned.files);
            let mut files = offerings.flat_map(|offering| release.files_in(offering)).chain(pinned);
            files
                .find(|file| !file.is_unread() && file.public_path(&release.id) == path)
                .map(|file| self.artifact(&release.id, file))
        })
    }

    pub fn artifacts_where(&self, is_wanted: impl Fn(&File) -> bool) -> BTreeMap<String, Artifact> {
        let mut artifacts = BTreeMap::new();
        let mut add = |release: &Release, file: &File| {
            if release.is_available() && !file.is_unread() && is_wanted(file) {
                artifacts
                    .entry(file.public_path(&release.id))
                    .or_insert_with(|| self.artifact(&release.id, file));
            }
        };
        for listing in self.catalogues.values().flat_map(|catalogue| catalogue.components.values()) {
            for offering in listing.tracks().flat_map(|track| track.offerings()) {
                let Some(release) = listing.release(&offering.version) else { continue };
                release.files_in(offering).for_each(|file| add(release, file));
            }
            if let Some(release) = listing.pinned_release() {
                release.files.iter().for_each(|file| add(release, file));
            }
        }
        for (id, offering) in self.state.follower_offerings() {
            let Some(release) = self.state.find(&id) else { continue };
            release.files_in(offering).for_each(|file| add(release, file));
        }
        artifacts
    }
}
