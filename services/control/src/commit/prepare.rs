//! The keys and packages that a request needs before it can be planned.

use std::path::PathBuf;

use flotilla_signing::{Progress, Silent};
use flotilla_workflows::plan::{Plan, Request, Rescue, proposed_request};
use flotilla_workflows::{Author, Event, File, Problem, Result};

use crate::config::git;
use crate::control::Control;
use crate::keys::fresh::{self, Fresh};
use crate::keys::new_keys::NewKeys;
use crate::keys::tuf_role::TufRole;
use crate::package::{self, Inspection, Package};

/// A request, and what was made for it. That is saved only if it is committed, or is in an HSM already.
pub(crate) struct Prepared {
    pub(crate) request: Request,
    keys: Fresh,
    /// The keys of TUF that are yet to be made, if the request turns that on.
    tuf_keys: Vec<PathBuf>,
    packages: Vec<Package>,
}

impl Prepared {
    pub(crate) fn new(mut request: Request, control: &Control, author: &Author) -> Result<Self> {
        let (mut keys, mut packages) = (Fresh::new(), Vec::new());
        let mut tuf_keys = Vec::new();
        match &mut request {
            Request::Apply(apply) => {
                tuf_keys.extend(
                    TufRole::ALL
                        .map(|role| control.keyring.tuf(role).source.file)
                        .into_iter()
                        .filter(|file| !file.exists()),
                );
                let starts_tuf = apply.config.tuf.enabled && control.state().tuf().roots().is_empty();
                if starts_tuf || fresh::needs_new_keys(apply, control.state(), &control.keyring)? {
                    check_keys_would_last(control)?;
                }
                keys = fresh::fill_in_keys(apply, Some(control.state()), &control.keyring)?;
                apply.site = control.site_to_apply();
            }
            Request::Import(import) => flotilla_feeds::read_import(control.state(), import)?,
            Request::ImportAll(import) => flotilla_feeds::read_import_all(control.state(), import)?,
            Request::Rescue(rescue) => packages = control.repack(rescue, author)?,
            // Packing gives the same bytes again, and gc may have taken those of the proposal.
            Request::Approve(approve) => {
                if let Ok(proposal) = control.state().proposal(approve.proposal)
                    && proposal.end.is_none()
                    && let Some(Request::Rescue(mut rescue)) = proposed_request(proposal)
                {
                    packages = control.repack(&mut rescue, author)?;
                }
            }
            _ => {}
        }
        Ok(Self { request, keys, tuf_keys, packages })
    }

    /// The keys that were made for the request, once they have been saved.
    pub(crate) fn saved_keys(&self) -> Option<NewKeys> {
        let files = self.keys.iter().map(|(place, _)| place.source.file.clone());
        NewKeys::of(files.chain(self.tuf_keys.clone()).filter(|file| file.exists()))
    }

    pub(crate) fn save(&self, control: &Control, plan: &Plan, progress: &dyn Progress) -> Result<()> {
        fresh::save(&self.keys)?;
        for event in &plan.events {
            if let Event::Renamed { renamed } = event {
                renamed
                    .components
                    .iter()
                    .try_for_each(|(old, new)| control.keyring.copy_to_name(old, new))?;
            }
        }
        if control.settings.store_is_in_git {
            git::add_rules(control.ledger.store())?;
        }
        self.packages.iter().try_for_each(|package| package.store(&control.blobs, true, progress).map(drop))
    }
}

/// A clone with no key folder is most likely a CI job's, whose disk is thrown away.
fn check_keys_would_last(control: &Control) -> Result<()> {
    let folder = &control.settings.keys;
    if !control.settings.store_is_in_git || folder.exists() {
        return Ok(());
    }
    let message =
        format!("this config needs new private keys, and there is no key folder {}", folder.display());
    Err(Problem::refused("no_key_folder", message)
        .hint("run it where your keys are, and then renew the secrets of CI; only if this machine will last, make that folder"))
}

impl Control {
    fn repack(&self, rescue: &mut Rescue, author: &Author) -> Result<Vec<Package>> {
        rescue.repacked.clear();
        let mut packages = Vec::new();
        for wanted in rescue.repacks(self.world(author))? {
            let inspection = Inspection::new(self, &wanted.rescue.component, &Silent)?;
            let made = package::repack(&inspection, &self.blobs, &wanted.source, &wanted.rescue.version);
            let package =
                made.map_err(|problem| problem.about(format!("cannot pack the rescue {}", wanted.rescue)))?;
            let File { platform, role, details, .. } = wanted.source;
            let mut file =
                File::new(platform, role, package.name.clone(), package.spool.sha256, package.spool.size);
            file.details = details;
            rescue.repacked.insert(wanted.rescue, file);
            packages.push(package);
        }
        Ok(packages)
    }
}
