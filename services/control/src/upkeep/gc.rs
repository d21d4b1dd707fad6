//! Freeing what nothing needs any more.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use flotilla_compat::ReleaseId;
use flotilla_feeds::{Site, named_files};
use flotilla_signing::{Digest, Silent};
use flotilla_store::{SCRATCH, Stat, Store, is_own_scratch};
use flotilla_workflows::plan::{self, Expire, Request};
use flotilla_workflows::{Author, Event, Result, State};
use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::commit::Terms;
use crate::control::Control;

/// A blob younger than this may belong to a staging that has not committed yet.
const GRACE: SignedDuration = SignedDuration::from_hours(24);
/// One entry must hold their digests. The next run takes the rest.
const MAX_BLOBS: usize = 100_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sweep {
    DryRun,
    Delete,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Collected {
    pub deleted: bool,
    /// The releases that expire.
    pub releases: Vec<ReleaseId>,
    pub blobs: Vec<Digest>,
    /// Left behind by writers that died, and the site's TUF files that are served no longer.
    pub scratch: Vec<String>,
    pub bytes: u64,
}

/// Judges the age of a store's objects by that store's clock, which it asks once.
struct Ages<'a> {
    store: &'a Store,
    now: OnceCell<Result<Timestamp>>,
}

impl<'a> Ages<'a> {
    fn new(store: &'a Store) -> Self {
        Self { store, now: OnceCell::new() }
    }

    /// The size of an object that is past its grace.
    fn size_if_old(&self, stat: Option<Stat>) -> Result<Option<u64>> {
        let Some(stat) = stat else { return Ok(None) };
        let now = self.now.get_or_init(|| self.store.time()).clone()?;
        Ok((now.duration_since(stat.modified) > GRACE).then_some(stat.size))
    }

    /// Lists those of `keys` that are old, and deletes them unless it is a dry run.
    fn collect(&self, keys: Vec<String>, found: &mut Collected) -> Result<()> {
        for key in keys {
            let Some(size) = self.size_if_old(self.store.stat(&key)?)? else { continue };
            if found.deleted {
                self.store.delete(&key)?;
            }
            found.scratch.push(key);
            found.bytes += size;
        }
        Ok(())
    }
}

/// The request that expires old releases, but none that a feed lists, as it may for older systems.
fn expiry(state: &State, keep: usize) -> Result<Request> {
    let site = Site::new(state)?;
    let mut feeds = site.main_static_feeds();
    feeds.retain(|feed| !feed.names_extras);
    let artifacts = site.artifacts_where(|_| true);
    let named = named_files(&Vec::from_iter(artifacts.values()), &Vec::from_iter(&feeds));
    Ok(Request::Expire(Expire {
        keep,
        spare: named.into_iter().filter_map(|artifact| artifact.release.clone()).collect(),
    }))
}

/// Expires old releases, keeping `keep` rollback targets, and then deletes the blobs that no
/// release needs. The ledger says so first, so that no feed can come to name what is deleted.
pub(crate) fn collect_garbage(
    control: &mut Control,
    keep: usize,
    sweep: Sweep,
    author: &Author,
) -> Result<Collected> {
    control.ledger.catch_up()?;
    let request = expiry(control.state(), keep)?;
    let plan = control.plan(&request, author)?;
    let expiring = plan.events.iter().filter_map(|event| {
        if let Event::Expired { release } = event { Some(release.clone()) } else { None }
    });
    let mut found =
        Collected { deleted: sweep == Sweep::Delete, releases: expiring.collect(), ..Collected::default() };

    let mut state = control.state().with(&plan.events, control.now())?;
    if found.deleted {
        control.commit(request, Terms { agreed: Some(plan.digest()), at: None }, author, &Silent)?;
        state = control.state().clone();
    }
    collect_site(control, &state, &mut found)?;

    let store = control.ledger.store().clone();
    let ages = Ages::new(&store);
    let mut blobs = unused_blobs(control, &state, &ages)?;
    if found.deleted {
        blobs = delete_blobs(control, blobs, author)?;
    }
    found.bytes += blobs.values().sum::<u64>();
    found.blobs = blobs.into_keys().collect();
    ages.collect(store.list(SCRATCH, "")?, &mut found)?;
    Ok(found)
}

fn collect_site(control: &Control, state: &State, found: &mut Collected) -> Result<()> {
    let Some(publisher) = &control.publisher else { return Ok(()) };
    if found.deleted {
        publisher.expired_files(state)?.iter().try_for_each(|key| publisher.site.delete(key))?;
    }
    let mut keys = publisher.old_tuf_files(&control.ledger, state)?;
    keys.extend(publisher.site.list(SCRATCH, "")?.into_iter().filter(|key| is_own_scratch(key)));
    Ages::new(&publisher.site).collect(keys, found)
}

/// The old blobs that `state` does not name, with their sizes.
fn unused_blobs(control: &Control, state: &State, ages: &Ages) -> Result<BTreeMap<Digest, u64>> {
    let in_use = state.blobs();
    let mut unused = BTreeMap::new();
    for digest in control.blobs.list()?.into_iter().filter(|digest| !in_use.contains_key(digest)) {
        unused.extend(ages.size_if_old(control.blobs.stat(digest)?)?.map(|size| (digest, size)));
        if unused.len() == MAX_BLOBS {
            break;
        }
    }
    Ok(unused)
}

/// Deletes blobs between two entries that keep every other entry from naming them. Returns
/// those that it deleted: one that was named in the meantime stays.
fn delete_blobs(
    control: &mut Control,
    blobs: BTreeMap<Digest, u64>,
    author: &Author,
) -> Result<BTreeMap<Digest, u64>> {
    let announce = |control: &mut Control, blobs| {
        control.commit(Request::Sweep(plan::Sweep { blobs }), Terms::default(), author, &Silent).map(drop)
    };
    announce(control, blobs.keys().copied().collect())?;
    let mut deleted = BTreeMap::new();
    for (digest, size) in blobs {
        // Another run of gc may have ended the announcement.
        control.refresh()?;
        if control.state().sweeping().contains(&digest) {
            control.blobs.delete(digest)?;
            deleted.insert(digest, size);
        }
    }
    announce(control, Default::default()).map(|()| deleted)
}
