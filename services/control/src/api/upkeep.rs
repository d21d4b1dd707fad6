//! Staging, and looking after the store and the site.

use flotilla_store::Checkpoint;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::commit::site::{note_site, publish_site};
use crate::commit::stale::check_before_commit;
use crate::doctor::{Checkup, check_opened};
use crate::keys::tuf::expiries;
use crate::publish::{Depth, Published};
use crate::stage::{Staged, Staging, stage};
use crate::upkeep::background::renew;
use crate::upkeep::gc::{Collected, Sweep, collect_garbage};
use crate::upkeep::metadata;
use crate::upkeep::recover::{Loss, recover};
use crate::upkeep::verify::{Verified, verify};

operation!(Staging => Staged, Post "stage", Stager, "Check, sign and store a release", |staging, control, author, progress| {
    stage(control, &staging, author, progress)
});

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Publish {
    /// Take over files that Flotilla did not write, and keep a copy of each. Without `paths`, also
    /// go on from entries which the site has seen and the ledger has lost. An admin only.
    pub overwrite: bool,
    /// With `overwrite`, take over only these files.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
}

operation!(Publish => Published, Post "publish", Manager, "Renew what expires, and finish or repair the static site", |publish, control, author, progress| {
    if publish.overwrite {
        author.check_role(flotilla_workflows::TeamRole::Admin)?;
    }
    control.ledger.check_not_sealed()?;
    let is_in_git = control.settings.store_is_in_git;
    let notes = match publish.overwrite && publish.paths.is_empty() {
        // What a clone lacks is not lost, but waits to be pulled.
        true if is_in_git => check_before_commit(control).map(|()| Vec::new())?,
        true => recover(control, Loss::IfSeen, author)?.notes,
        false => Vec::new(),
    };
    let (depth, kept) = match control.publisher.as_ref().filter(|_| publish.overwrite) {
        Some(site) if publish.paths.is_empty() => (Depth::Overwrite, site.take_over_all(&control.ledger)?),
        Some(site) => (Depth::Files, site.take_over(&control.ledger, &publish.paths)?),
        None => (Depth::Files, Default::default()),
    };
    let repaired = metadata::repair(control)?;
    // The site comes first: it may show that the ledger has lost entries, and then nothing should be added.
    let mut published = publish_site(control, depth, progress)?.unwrap_or_default();
    published.kept.extend(kept);
    published.notes.extend(notes);
    note_site(control, author)?;
    // The job that builds the site from a clone has no key, and pushes nothing.
    if !is_in_git || control.check_can_commit().is_ok() {
        published.renewed = renew(control)?;
    }
    if published.renewed.is_some() {
        published.paths.extend(publish_site(control, Depth::Feeds, progress)?.unwrap_or_default().paths);
    }
    metadata::check_newest(control)?;
    published.repaired = repaired;
    published.entry = control.state().seq();
    published.expiries = expiries(control.state(), control.now());
    Ok(published)
});

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Verify {
    /// Also check that the ledger still holds this.
    pub checkpoint: Option<Checkpoint>,
}

operation!(Verify => Verified, Post "verify", Manager, "Check the ledger, every file and the site", |asked, control, _, progress| {
    verify(&control.settings, asked.checkpoint, progress)
});

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Doctor {}

operation!(Doctor => Checkup, Get "doctor", Manager, "Check the deployment, and say how to fix each finding", |_, control, _, _| {
    Ok(check_opened(control))
});

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Collect {
    /// How many releases below each baseline stay as rollback targets.
    pub keep: usize,
    /// Without it, this only lists.
    #[serde(default)]
    pub delete: bool,
}

operation!(Collect => Collected, Post "gc", Admin, "List, or delete, what nothing needs any more", |gc, control, author, _| {
    collect_garbage(control, gc.keep, if gc.delete { Sweep::Delete } else { Sweep::DryRun }, author)
});
