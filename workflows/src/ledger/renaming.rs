//! Giving channels and components other names, with all that is known of them.

use std::mem::take;
use std::sync::Arc;

use flotilla_compat::{Name, ReleaseId};

use super::state::State;
use crate::config::Renamed;
use crate::release::Release;

fn rename_release(release: &mut Release, renamed: &Renamed) {
    let id = renamed.release(&release.id);
    if id != release.id {
        // Feeds, caches and lock files have its address.
        for file in release.files.iter_mut().filter(|file| !file.is_unread()) {
            file.path = Some(file.public_path(&release.id));
        }
    }
    release.id = id;
    let contract = &mut release.contract;
    for constraint in contract.requires.iter_mut().chain(&mut contract.conflicts) {
        constraint.name = renamed.component(&constraint.name);
    }
    contract.bundles = renamed.keys(take(&mut contract.bundles));
    contract.normalize();
}

impl State {
    pub(super) fn rename(&mut self, renamed: &Renamed) {
        Arc::make_mut(&mut self.config).rename(renamed);
        for (old, new) in &renamed.components {
            let first = self.first_names.remove(old).unwrap_or_else(|| old.clone());
            self.first_names.extend((first != *new).then(|| (new.clone(), first)));
        }
        self.keys = renamed.keys(take(&mut self.keys));
        self.earlier_keys = renamed.keys(take(&mut self.earlier_keys));
        self.pins = renamed.keys(take(&mut self.pins));
        self.releases = renamed.keys(take(&mut self.releases));
        for releases in self.releases.values_mut() {
            Arc::make_mut(releases)
                .values_mut()
                .for_each(|release| rename_release(Arc::make_mut(release), renamed));
        }
        let channels = take(&mut self.channels).into_iter();
        self.channels =
            channels.map(|(channel, tracks)| (renamed.channel(&channel), renamed.keys(tracks))).collect();
        for components in self.providers.values_mut() {
            *components = components.iter().map(|name| renamed.component(name)).collect();
        }
        self.expired_by =
            Arc::new(self.expired_by.iter().map(|(id, entry)| (renamed.release(id), *entry)).collect());
        let losses = Arc::make_mut(&mut self.losses);
        losses.stopped = losses.stopped.iter().map(|id| renamed.release(id)).collect();
        self.pair_results = Arc::new(self.pair_results.renamed(renamed));
        self.team.rename(renamed);
        self.rename_sides(renamed);
        self.derived = Arc::default();
        // None is open, and the ledger has the ended ones.
        self.shipments = Default::default();
    }

    /// The same state under other names, without an entry.
    #[must_use]
    pub fn renamed(&self, renamed: &Renamed) -> Self {
        let mut state = self.clone();
        if !renamed.is_empty() {
            state.rename(renamed);
        }
        state
    }

    /// The state as installers know it. A component's name is that of a folder on their machines, and never changes there.
    pub fn for_installers(&self) -> Option<Self> {
        let back = Renamed { components: self.first_names.clone(), ..Renamed::default() };
        (!back.is_empty()).then(|| self.renamed(&back))
    }

    /// The name by which installers know a release.
    pub fn first_name(&self, id: &ReleaseId) -> ReleaseId {
        ReleaseId::new(self.first_names.get(&id.component).unwrap_or(&id.component), &id.version)
    }

    /// The component that installers know by this name, if it has another now.
    pub(crate) fn first_named(&self, name: &Name) -> Option<&Name> {
        self.first_names.iter().find(|(_, first)| *first == name).map(|(present, _)| present)
    }
}
