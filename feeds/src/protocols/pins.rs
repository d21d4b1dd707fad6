//! `bundled-manifest.xml`: the one version of each extension that a browser's builds embed. No client polls it.

use flotilla_compat::{Name, Version};
use flotilla_workflows::{Client, File, Listing, Release, Status, offered};

use super::asked::Asked;
use super::chromium::{extensions, gupdate};
use super::feed::Reply;
use crate::urls::artifact_url;

pub(super) fn render(asked: &Asked) -> Option<Reply> {
    let mut xml = gupdate();
    for (id, name, listing) in extensions(asked.catalogue) {
        xml.open("app", &[("appid", &id.to_string())]);
        match pinned(asked, name, listing) {
            Some((release, file)) => {
                let url = artifact_url(&asked.catalogue.base_url, &release.id, file);
                xml.empty("updatecheck", &[("codebase", &url), ("version", release.id.version.as_str())]);
            }
            None => xml.empty("updatecheck", &[("status", "noupdate")]),
        }
        xml.close();
    }
    Some(xml.finish().into())
}

/// The config's pin holds. An imported one gives way to a newer release that was promoted here, on
/// any channel, but not to what an import brought to a channel.
fn pinned<'a>(asked: &Asked<'a>, name: &'a Name, listing: &'a Listing) -> Option<(&'a Release, &'a File)> {
    let usable = |version: &Version| {
        let release = listing
            .release(version)
            .filter(|release| release.is_available() && !is_stopped(asked, release))?;
        Some((release, release.payload(*listing.platforms.first()?)?))
    };
    if let Some(held) = asked.config.components.get(name)?.pin.as_ref().and_then(usable) {
        return Some(held);
    }
    let anyone = Client::default();
    let newest = |catalogue| offered(catalogue, name, &anyone).next().map(|one| (one.release, one.payload));
    let start = listing.pinned.as_ref().and_then(usable).or_else(|| newest(asked.catalogue));
    let promoted = asked.catalogues.values().filter_map(newest).filter(|(_, file)| file.outside.is_none());
    start.into_iter().chain(promoted).max_by_key(|(release, _)| &release.id.version)
}

fn is_stopped(asked: &Asked, release: &Release) -> bool {
    let listings =
        asked.catalogues.values().filter_map(|catalogue| catalogue.components.get(&release.id.component));
    let mut offerings =
        listings.flat_map(Listing::tracks).filter_map(|track| track.offering(&release.id.version));
    offerings.any(|offering| offering.status() != Status::Live)
}
