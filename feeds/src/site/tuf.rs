//! The TUF repository: its targets, and the paths of everything in it.
//!
//! Target names hold no slash, because clients differ on where the digest goes in a name that does.

use std::collections::BTreeMap;

use flotilla_compat::{ChannelName, ReleaseId};
use flotilla_signing::Digest;
use flotilla_workflows::{Blob, Catalogue, Edition, File, Follower, InstallerCatalogue, Role, Status};

use super::static_feeds::StaticFeed;
use super::{Artifact, Site};
use crate::protocols::feed::JSON;
use crate::urls::url_of;

/// The name of the target that holds a channel's catalogue.
pub fn catalogue_target(channel: &ChannelName) -> String {
    format!("catalogue-v{}.{channel}.json", InstallerCatalogue::FORMAT)
}

fn file_target(release: &ReleaseId, file: &File) -> String {
    let name = format!("{}_{}_{}_{}", release.component, release.version, file.platform, file.name);
    // Clients put the name in a URL and in a file name as it is.
    let mut name = name.replace(|c: char| !c.is_ascii_alphanumeric() && !"-._".contains(c), "_");
    name.drain(..name.len().saturating_sub(180));
    name
}

fn target_path(name: &str, blob: Blob) -> String {
    format!("/tuf/targets/{}.{name}", blob.sha256)
}

/// Where the second copy of a file lies while it is on offer.
pub fn target_copy_path(release: &ReleaseId, file: &File) -> String {
    target_path(&file_target(release, file), Blob { sha256: file.sha256, size: file.size })
}

fn edition_blobs(edition: &Edition) -> impl Iterator<Item = (String, Blob)> {
    let catalogues = edition.catalogues.iter();
    let catalogues =
        catalogues.map(|(channel, blob)| (target_path(&catalogue_target(channel), *blob), *blob));
    catalogues.chain([(format!("/tuf/{}.targets.json", edition.version), edition.targets)])
}

/// The files of one edition that never change, each with its digest.
pub fn edition_paths(edition: &Edition) -> impl Iterator<Item = (String, Digest)> {
    let snapshot = (format!("/tuf/{}.snapshot.json", edition.version), Digest::of(&edition.snapshot));
    edition_blobs(edition).map(|(path, blob)| (path, blob.sha256)).chain([snapshot])
}

/// What the targets of one state should be.
#[derive(Debug)]
pub struct Targets {
    /// Each main channel's, and each group of followers.
    pub catalogues: BTreeMap<ChannelName, String>,
    /// The files on offer, by target name.
    pub files: BTreeMap<String, Artifact>,
}

impl Site {
    /// Installers know a channel by its old names too, and each component by its first name.
    fn installer_catalogues(&self) -> BTreeMap<ChannelName, InstallerCatalogue> {
        let first_named = self.state.for_installers();
        let state = first_named.as_ref().unwrap_or(&self.state);
        let main =
            self.catalogues.keys().chain(Follower::with_catalogues(state)).map(|channel| (channel, channel));
        let served = main.chain(&self.renamed().channels).filter(|_| state.config().tuf.enabled);
        let published = |(known_as, channel): (&ChannelName, &ChannelName)| {
            let mut catalogue = state.catalogue(channel).ok()?;
            catalogue.channel = known_as.clone();
            Some((known_as.clone(), InstallerCatalogue::of(&catalogue)))
        };
        served.filter_map(published).collect()
    }

    pub fn targets(&self) -> Targets {
        let mut targets = self.main_targets();
        if self.state.config().tuf.enabled {
            targets
                .catalogues
                .extend(Follower::groups(self.state.for_installers().as_ref().unwrap_or(&self.state)));
        }
        targets
    }

    /// The same, without the groups of followers.
    pub fn main_targets(&self) -> Targets {
        let published = self.installer_catalogues();
        let catalogues =
            published.iter().map(|(channel, catalogue)| (channel.clone(), catalogue.to_json())).collect();
        Targets { catalogues, files: self.target_files(published.into_values()) }
    }

    /// Whether it is time to sign the metadata anew. A root that is due is signed along with it.
    pub fn is_renewal_due(&self, now: jiff::Timestamp) -> bool {
        self.state.tuf().is_due(&self.state.config().tuf, now)
    }

    fn target_files(
        &self,
        published: impl IntoIterator<Item = InstallerCatalogue>,
    ) -> BTreeMap<String, Artifact> {
        let mut files = BTreeMap::new();
        for catalogue in published.into_iter().map(Catalogue::from) {
            for listing in catalogue.components.values() {
                let offerings = listing.tracks().flat_map(|track| track.offerings());
                for offering in offerings.filter(|offering| offering.status() == Status::Live) {
                    let Some(release) = listing.release(&offering.version) else { continue };
                    for file in release
                        .files_in(offering)
                        .filter(|file| file.role != Role::Delta && file.hosted_at.is_none())
                    {
                        files
                            .entry(file_target(&release.id, file))
                            .or_insert_with(|| self.artifact(&release.id, file));
                    }
                }
            }
        }
        files
    }

    /// The blobs under `/tuf/`, by path: the files on offer, and those of the newest few editions.
    pub fn tuf_files(&self, editions: usize) -> BTreeMap<String, Artifact> {
        let mut files = BTreeMap::new();
        for (name, artifact) in self.target_files(self.installer_catalogues().into_values()) {
            let path = target_path(&name, Blob { sha256: artifact.sha256, size: artifact.size });
            files.insert(path.clone(), Artifact { path, copy_of: Some(artifact.path.clone()), ..artifact });
        }
        for edition in self.state.tuf().editions().take(editions) {
            for (path, Blob { sha256, size }) in edition_blobs(edition) {
                let url = url_of(self.base_url(), &path);
                files.insert(
                    path.clone(),
                    Artifact {
                        path,
                        url,
                        release: None,
                        sha256,
                        size,
                        content_type: JSON,
                        is_stored: true,
                        copy_of: None,
                        metadata: Vec::new(),
                    },
                );
            }
        }
        files
    }

    /// The metadata that the ledger itself holds, in an order that is safe to write it in.
    pub fn tuf_documents(&self, editions: usize) -> Vec<StaticFeed> {
        let roots = self.state.tuf().roots();
        let tuf = self.state.tuf();
        let documents = (tuf
            .editions()
            .take(editions)
            .map(|edition| (format!("{}.snapshot", edition.version), &edition.snapshot)))
        .chain(roots.iter().map(|root| (format!("{}.root", root.version), &root.text)))
        .chain(tuf.editions().take(1).map(|edition| ("timestamp".to_owned(), &edition.timestamp)));
        let feed =
            |(name, text): (String, &String)| StaticFeed::document(format!("/tuf/{name}.json"), text.clone());
        documents.map(feed).collect()
    }
}
