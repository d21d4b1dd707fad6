//! Download links that always lead to the current release.

use std::collections::BTreeMap;

use flotilla_compat::{Name, Platform, Target};
use flotilla_workflows::{Catalogue, Client, File, Role, offered};

use super::{Artifact, Site};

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
        aliases.extend(own);
        aliases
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
        let files = current.release.files_in(current.offering);
        // The update payload comes first, so it is the one that gets the bare path.
        for file in files.filter(|file| matches!(file.role, Role::Update | Role::Download)) {
            let lower = file.name.as_str().to_lowercase();
            let extension = file.name.extension().to_lowercase();
            // An imported file has only its name to say so.
            let is_universal = file.platform == Target::MacosUniversal
                || (Target::MacosUniversal.serves(platform) && lower.contains("universal"));
            for target in
                [Target::Only(platform)].into_iter().chain(is_universal.then_some(Target::MacosUniversal))
            {
                for ending in ["", &extension] {
                    let path = format!("/download/{}/{name}/{target}{ending}", catalogue.channel);
                    aliases.entry(path).or_insert_with(|| self.artifact(&current.release.id, file));
                }
            }
        }
    }
}
