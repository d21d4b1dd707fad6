//! Which releases and files a download page shows.

use std::collections::BTreeMap;

use flotilla_compat::{Name, Platform, Version};
use flotilla_workflows::{Catalogue, Client, File, Kind, Release, Role, offered};
use jiff::Timestamp;

use crate::protocols::feed::published;
use crate::urls::artifact_url;

/// How many releases of each platform are shown, the current one included.
const RELEASES: usize = 10;

pub(super) struct Component<'a> {
    pub(super) name: &'a Name,
    /// Both are highest first. Platforms may be on different versions.
    pub(super) current: Vec<Shown<'a>>,
    pub(super) earlier: Vec<Shown<'a>>,
}

pub(super) struct Shown<'a> {
    pub(super) release: &'a Release,
    pub(super) at: Timestamp,
    pub(super) downloads: Vec<Download<'a>>,
}

pub(super) struct Download<'a> {
    pub(super) file: &'a File,
    pub(super) url: String,
    pub(super) platforms: Vec<Platform>,
}

impl Component<'_> {
    pub(super) fn releases(&self) -> impl Iterator<Item = &Shown<'_>> {
        self.current.iter().chain(&self.earlier)
    }
}

/// It shows what a client that says nothing is offered, so nothing that is halted or still rolling out.
pub(super) fn components(catalogue: &Catalogue) -> Vec<Component<'_>> {
    let mut components = Vec::new();
    for (name, listing) in catalogue.components.iter().filter(|(_, listing)| listing.kind != Kind::Resource) {
        let mut current = BTreeMap::<&Version, Shown>::new();
        let mut earlier = BTreeMap::<&Version, Shown>::new();
        for &platform in &listing.platforms {
            let client = Client::default().on(platform);
            let available = offered(catalogue, name, &client).filter(|one| one.release.is_available());
            for (rank, one) in available.take(RELEASES).enumerate() {
                let group = if rank == 0 { &mut current } else { &mut earlier };
                let new = || Shown { release: one.release, at: published(one), downloads: Vec::new() };
                let shown = group.entry(&one.release.id.version).or_insert_with(new);
                let files = one.release.files_in(one.offering);
                for file in files.filter(|file| matches!(file.role, Role::Update | Role::Download)) {
                    shown.add(file, artifact_url(&catalogue.base_url, &one.release.id, file), platform);
                }
            }
        }
        if !current.is_empty() {
            let [current, earlier] = [current, earlier].map(|group| group.into_values().rev().collect());
            components.push(Component { name, current, earlier });
        }
    }
    // People come for an app, and seldom for the parts that it installs itself.
    components.sort_by_key(|component| rank(component.current[0].release.kind));
    components
}

fn rank(kind: Kind) -> u8 {
    match kind {
        Kind::App | Kind::Electron | Kind::Tauri | Kind::Velopack => 0,
        Kind::Cli => 1,
        Kind::Bundle | Kind::Crx | Kind::Resource => 2,
    }
}

impl<'a> Shown<'a> {
    fn add(&mut self, file: &'a File, url: String, platform: Platform) {
        // An imported feed may have given any text as an address.
        if !url.starts_with("https://") && !url.starts_with("http://") {
            return;
        }
        match self.downloads.iter_mut().find(|known| known.file == file) {
            Some(known) => known.platforms.push(platform),
            None => self.downloads.push(Download { file, url, platforms: vec![platform] }),
        }
    }
}
