//! One poll of one feed, and the ways in which a protocol asks `offer` about it.

use std::cell::RefCell;
use std::collections::BTreeMap;

use flotilla_compat::{ChannelName, Name, Platform, Version};
use flotilla_workflows::fleet::Served;
use flotilla_workflows::{Catalogue, Client, Config, Listing, Offered, offered};

use super::feed::Feed;
use crate::request::Poll;
use crate::urls::artifact_url;

/// A poll of one feed, with all that a protocol needs to answer it.
pub(crate) struct Asked<'a> {
    pub(crate) config: &'a Config,
    /// The main channels, for the protocols that look beyond the feed's own.
    pub(crate) catalogues: &'a BTreeMap<ChannelName, Catalogue>,
    /// Finds any channel, by its name or an old one.
    pub(crate) find_channel: &'a dyn Fn(&str) -> Option<&'a Catalogue>,
    pub(crate) feed: &'a Feed,
    pub(crate) catalogue: &'a Catalogue,
    pub(crate) listing: &'a Listing,
    pub(crate) poll: &'a Poll,
    /// Each question that was put to `offer`, for counting and explaining.
    pub(crate) served: RefCell<Vec<Served>>,
}

impl<'a> Asked<'a> {
    /// What `client` may take of the feed's own component.
    pub(crate) fn offered<'c>(&self, client: &'c Client) -> impl Iterator<Item = Offered<'a>> + use<'a, 'c> {
        let name = &self.feed.component;
        self.offered_of(self.catalogue, name, client, self.poll.client.have.get(name))
    }

    /// The only way for a protocol to learn what to offer.
    pub(crate) fn offered_of<'c>(
        &self,
        catalogue: &'a Catalogue,
        name: &'a Name,
        client: &'c Client,
        installed: Option<&Version>,
    ) -> impl Iterator<Item = Offered<'a>> + use<'a, 'c> {
        let window = &self.feed.window;
        let mut all = offered(catalogue, name, client)
            .filter(move |one| window.shows(&one.release.id.version))
            .peekable();
        self.served.borrow_mut().push(Served {
            channel: catalogue.channel.clone(),
            component: name.clone(),
            client: client.clone(),
            installed: installed.cloned(),
            offer: all.peek().map(|first| first.release.id.version.clone()),
        });
        all
    }

    /// A file's signature, by the key that this feed's clients trust.
    pub(crate) fn signature(&self, file: &flotilla_workflows::File) -> Option<flotilla_signing::Signature> {
        file.signature_by(self.feed.key.unwrap_or(0))
    }

    pub(crate) fn url(&self, offered: Offered, file: &flotilla_workflows::File) -> String {
        artifact_url(&self.catalogue.base_url, &offered.release.id, file)
    }

    /// What each platform is offered.
    pub(crate) fn current(&self, platforms: impl Iterator<Item = Platform>) -> Vec<(Platform, Offered<'a>)> {
        platforms
            .filter_map(|platform| Some((platform, self.offered(&self.poll.client.on(platform)).next()?)))
            .collect()
    }

    /// For a document with room for one version: the newest, with the platforms that are offered it.
    pub(crate) fn newest(
        &self,
        platforms: impl Iterator<Item = Platform>,
    ) -> Option<(Offered<'a>, Vec<(Platform, Offered<'a>)>)> {
        let mut current = self.current(platforms);
        let newest =
            current.iter().map(|(_, offered)| *offered).max_by_key(|offered| &offered.release.id.version)?;
        current.retain(|(_, offered)| offered.release.id == newest.release.id);
        Some((newest, current))
    }

    /// Like [`Asked::newest`], but the newest that every one of them may take. A platform that
    /// the channel does not ship for holds nobody back.
    pub(crate) fn common(
        &self,
        platforms: impl Iterator<Item = Platform>,
    ) -> Option<(Offered<'a>, Vec<(Platform, Offered<'a>)>)> {
        let name = &self.feed.component;
        let on = |platform| self.poll.client.on(platform);
        let platforms = Vec::from_iter(platforms);
        let used =
            Vec::from_iter(platforms.iter().filter(|one| self.listing.ships_for(**one)).map(|one| on(*one)));
        let versions = |client| offered(self.catalogue, name, client).map(|one| &one.release.id.version);
        let is_common = |version: &&Version| {
            self.feed.window.shows(version)
                && used.iter().all(|client| versions(client).any(|own| own == *version))
        };
        let common = used.first().and_then(|first| versions(first).find(is_common));
        let current = Vec::from_iter(platforms.into_iter().filter_map(|platform| {
            let found = self.offered(&on(platform)).find(|one| Some(&one.release.id.version) == common);
            self.served.borrow_mut().last_mut()?.offer = found.map(|one| one.release.id.version.clone());
            Some((platform, found?))
        }));
        Some((current.first()?.1, current))
    }

    /// The platforms that a feed shared by all of them should show to this poll.
    pub(crate) fn platforms(&self) -> impl Iterator<Item = Platform> + use<'a> {
        self.platforms_of(self.listing)
    }

    pub(crate) fn platforms_of(&self, listing: &'a Listing) -> impl Iterator<Item = Platform> + use<'a> {
        let asked = self.poll.client.platform;
        listing.platforms.iter().copied().filter(move |platform| asked.is_none_or(|asked| asked == *platform))
    }
}
