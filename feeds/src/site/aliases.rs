//! Download links that always lead to the current release.

use std::collections::BTreeMap;

use flotilla_compat::{Name, Platform, Target};
use flotilla_workflows::{Catalogue, Client, File, Role, offered};

use super::{Artifact, Follower, Site};
use crate::protocols::feed::Feed;

impl Site {
    /// The download aliases, by path: `/download/{channel}/{component}/{platform}` for the current
    /// update payload, the same with `.{extension}` for each of the release's files, and own paths.
    ///
    /// These are the main channels'.
    pub fn aliases(&self) -> BTreeMap<String, Artifact> {
        self.aliases_of(self.catalogues.values(), self.feeds())
    }

    /// Empty for a main channel.
    pub fn aliases_of_follower(&self, name: &str) -> BTreeMap<String, Artifact> {
        let aliases = |own: &Follower| self.aliases_of([&own.catalogue], own.feeds.values());
        self.follower(name).map(aliases).unwrap_or_default()
    }

    /// Those of every channel.
    pub fn all_aliases(&self) -> BTreeMap<String, Artifact> {
        let followers = self.followers.keys().flat_map(|name| self.aliases_of_follower(name.as_str()));
        self.aliases().into_iter().chain(followers).collect()
    }

    fn aliases_of<'a>(
        &self,
        catalogues: impl IntoIterator<Item = &'a Catalogue>,
        feeds: impl Iterator<Item = &'a Feed>,
    ) -> BTreeMap<String, Artifact> {
        let mut aliases = BTreeMap::new();
        for catalogue in catalogues {
            for (name, listing) in &catalogue.components {
                for &platform in &listing.platforms {
                    self.add_aliases(&mut aliases, catalogue, name, platform);
                }
            }
        }
        let mut own = BTreeMap::new();
        for (path, standard) in self.state.config().own_paths() {
            let is_meant = |alias: &str| {
                alias.strip_prefix(standard).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
            };
            for (_, artifact) in aliases.iter().filter(|(alias, _)| is_meant(alias)) {
                own.insert(
                    path.replace("{name}", artifact.path.rsplit('/').next().unwrap_or_default()),
                    artifact.clone(),
                );
            }
        }
        for (path, artifact) in &aliases {
            own.extend(
                self.state.config().renamed.old_paths(path).into_iter().map(|old| (old, artifact.clone())),
            );
        }
        aliases.extend(own);
        feeds.for_each(|feed| self.add_files_beside(&mut aliases, feed));
        aliases
    }

    fn add_files_beside(&self, aliases: &mut BTreeMap<String, Artifact>, feed: &Feed) {
        let listing = self
            .catalogue(feed.channel.as_str())
            .and_then(|catalogue| catalogue.components.get(&feed.component));
        let folder = feed.path.rsplit_once('/').map_or("", |(folder, _)| folder);
        for (release, file) in listing.into_iter().flat_map(|listing| (feed.beside)(feed, listing)) {
            let (path, artifact) = (format!("{folder}/{}", file.name), self.artifact(&release.id, file));
            if self.base_url().path_of(&artifact.url).as_ref() != Some(&path) {
                aliases.entry(path).or_insert(artifact);
            }
        }
    }

    fn add_aliases(
        &self,
        aliases: &mut BTreeMap<String, Artifact>,
        catalogue: &Catalogue,
        name: &Name,
        platform: Platform,
    ) {
        let is_file = |file: &File| !file.is_page() && file.elsewhere().is_none_or(|url| url.contains("://"));
        let client = Client::default().on(platform);
        let Some(current) = offered(catalogue, name, &client).find(|one| is_file(one.payload)) else {
            return;
        };
        let files = current.release.files_in(current.offering).filter(|file| file.platform.serves(platform));
        let files = Vec::from_iter(files.filter(|file| matches!(file.role, Role::Update | Role::Download)));
        // An imported file has only its name to say so.
        let is_universal = |file: &File| {
            file.platform == Target::MacosUniversal
                || (Target::MacosUniversal.serves(platform)
                    && file.name.as_str().to_lowercase().contains("universal"))
        };
        let mut add = |target: Target, ending: &str, file: &File| {
            let path = format!("/download/{}/{name}/{target}{}", catalogue.channel, ending.to_lowercase());
            aliases.entry(path).or_insert_with(|| self.artifact(&current.release.id, file));
        };
        add(Target::Only(platform), "", current.payload);
        let (universal, own): (Vec<&File>, Vec<&File>) =
            files.into_iter().partition(|file| is_universal(file));
        for file in own.iter().chain(&universal) {
            add(Target::Only(platform), file.name.extension(), file);
        }
        for file in universal {
            add(Target::MacosUniversal, "", file);
            add(Target::MacosUniversal, file.name.extension(), file);
        }
    }
}
