//! Download links that always lead to the current release.

use std::collections::BTreeMap;

use flotilla_compat::{Name, Platform, Target};
use flotilla_workflows::{Catalogue, Client, File, Role, offered};

use super::{Artifact, Site};
use crate::protocols::feed::Feed;

impl Site {
    /// The download aliases, by path: `/download/{channel}/{component}/{platform}` for the current
    /// update payload, the same with `.{extension}` for each of the release's files, and own paths.
    pub fn aliases(&self) -> BTreeMap<String, Artifact> {
        let mut aliases = BTreeMap::new();
        for catalogue in self.catalogues.values() {
            for (name, listing) in &catalogue.components {
                for &platform in &listing.platforms {
                    self.add_aliases(&mut aliases, catalogue, name, platform);
                }
            }
        }
        let mut own = BTreeMap::new();
        for (path, standard) in self.config.own_paths() {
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
            own.extend(self.config.renamed.old_paths(path).into_iter().map(|old| (old, artifact.clone())));
        }
        aliases.extend(own);
        self.feeds().for_each(|feed| self.add_files_beside(&mut aliases, feed));
        aliases
    }

    fn add_files_beside(&self, aliases: &mut BTreeMap<String, Artifact>, feed: &Feed) {
        let listing = self
            .catalogues
            .get(&feed.channel)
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
