//! What the site should hold for one state.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use flotilla_compat::{Platform, ReleaseId};
use flotilla_feeds::{Artifact, Site, StaticFeed, outline_document, target_copy_path};
use flotilla_signing::Digest;
use flotilla_workflows::{Result, State, is_usable_path};

/// Feeds and aliases by path, each with the digest of what clients see there.
pub(super) type Contents = BTreeMap<String, Digest>;

pub(super) struct Wanted {
    pub(super) state: State,
    pub(super) feeds: Vec<StaticFeed>,
    /// The outline, and the TUF metadata. That names every file, so it comes after them.
    pub(super) documents: Vec<StaticFeed>,
    pub(super) artifacts: BTreeMap<String, Artifact>,
    pub(super) aliases: BTreeMap<String, Artifact>,
    /// The aliases of imported files that were not fetched, each with the path where a kept site has that file.
    pub(super) borrowed: BTreeMap<String, (String, Artifact)>,
    /// The paths whose contents can change.
    pub(super) mutable: Contents,
    /// The files that must not be there.
    pub(super) taken_down: Contents,
    /// Those of them that a channel has offered.
    pub(super) once_public: BTreeSet<String>,
    placeholders: OnceCell<Contents>,
}

fn bodies<'a>(feeds: impl IntoIterator<Item = &'a StaticFeed>) -> Contents {
    feeds.into_iter().map(|feed| (feed.path.clone(), Digest::of(&feed.body))).collect()
}

impl Wanted {
    pub(super) fn of(state: &State) -> Result<Self> {
        let site = Site::for_clients(state)?;
        let feeds = site.static_feeds();
        let documents = Vec::from_iter([outline_document(state)].into_iter().chain(site.tuf_documents(1)));
        let artifacts = BTreeMap::from_iter(site.artifacts().into_iter().chain(site.tuf_files(1)));
        let (aliases, unfetched): (BTreeMap<_, _>, BTreeMap<_, _>) =
            site.all_aliases().into_iter().partition(|(_, file)| file.is_stored);
        let with_source = |(path, file): (String, Artifact)| {
            let source =
                state.config().base_url.path_of(&file.url).filter(|source| is_usable_path(source))?;
            Some((path, (source, file)))
        };
        let borrowed = unfetched.into_iter().filter_map(with_source).collect();

        let mut mutable = bodies(feeds.iter().chain(documents.first()).chain(documents.last()));
        mutable.extend(aliases.iter().map(|(path, artifact)| (path.clone(), artifact.sha256)));
        let mut taken_down = Contents::new();
        let mut once_public = BTreeSet::new();
        for (release, file) in state.files_taken_down().filter(|(_, file)| file.elsewhere().is_none()) {
            for path in [file.public_path(release), target_copy_path(&state.first_name(release), file)] {
                once_public.extend(state.was_promoted(release).then(|| path.clone()));
                taken_down.insert(path, file.sha256);
            }
        }
        taken_down.retain(|path, _| !artifacts.contains_key(path));
        let state = state.clone();
        Ok(Self {
            state,
            feeds,
            documents,
            artifacts,
            aliases,
            borrowed,
            mutable,
            taken_down,
            once_public,
            placeholders: OnceCell::new(),
        })
    }

    /// Whether the feed at `path` says no more than it did before anything was promoted.
    pub(super) fn is_placeholder(&self, path: &str) -> bool {
        let placeholders = self.placeholders.get_or_init(|| {
            let blank = Site::for_clients(&self.state.without_offers());
            blank.map(|site| bodies(&site.static_feeds())).unwrap_or_default()
        });
        placeholders.get(path).is_some_and(|blank| self.mutable.get(path) == Some(blank))
    }

    /// Whether a file that the publisher's own tools have written at `path` is better than ours.
    pub(super) fn yields(&self, path: &str) -> bool {
        self.feeds.iter().any(|feed| feed.yields && feed.path == path)
    }

    /// The paths of the files that a site which shows `entry` may not have been given yet.
    pub(super) fn files_since(&self, entry: u64) -> BTreeSet<&String> {
        let is_newly_promoted = |id: &ReleaseId| {
            let channels = self.state.channels_for(id);
            let places = channels
                .iter()
                .flat_map(|channel| Platform::ALL.iter().map(move |platform| (channel, *platform)));
            let tracks =
                places.filter_map(|(channel, platform)| self.state.track(channel, &id.component, platform));
            tracks.filter_map(|track| track.offering(&id.version)).any(|offering| offering.promoted > entry)
        };
        let tuf = self.state.tuf();
        let is_newly_signed =
            tuf.editions().next().is_some_and(|edition| tuf.entry_of(edition.version) > entry);
        let is_new =
            |artifact: &Artifact| artifact.release.as_ref().map_or(is_newly_signed, is_newly_promoted);
        self.artifacts.iter().filter(|(_, artifact)| is_new(artifact)).map(|(path, _)| path).collect()
    }
}
