//! Freeing what nothing needs any more.

use std::collections::BTreeSet;

use flotilla_compat::ReleaseId;
use flotilla_feeds::Site;
use flotilla_signing::Digest;
use flotilla_store::{SCRATCH, Stat};
use flotilla_workflows::plan::{Expire, Request};
use flotilla_workflows::{Author, Event, Result};
use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::commit::Terms;
use crate::{Control, Silent};

/// A blob younger than this may belong to a staging that has not committed yet.
const GRACE: SignedDuration = SignedDuration::from_hours(24);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sweep {
    DryRun,
    Delete,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Collected {
    pub deleted: bool,
    /// The releases that expire.
    pub releases: Vec<ReleaseId>,
    pub blobs: Vec<Digest>,
    /// Left behind by writers that died, and the site's TUF files that are served no longer.
    pub scratch: Vec<String>,
    pub bytes: u64,
}

impl Control {
    /// Expires old releases, keeping `keep` rollback targets, and then deletes the blobs that no
    /// release needs. The ledger says so first, so that no feed can come to name what is deleted.
    pub(crate) fn collect(&mut self, keep: usize, sweep: Sweep, author: &Author) -> Result<Collected> {
        self.ledger.catch_up()?;
        let site = Site::new(self.state())?;
        let (feeds, artifacts) = (site.static_feeds(), site.artifacts());
        let named =
            artifacts.values().filter(|artifact| feeds.iter().any(|feed| artifact.is_named_in(&feed.body)));
        let request = Request::Expire(Expire {
            keep,
            spare: named.filter_map(|artifact| artifact.release.clone()).collect(),
        });
        let plan = self.plan(&request, author)?;
        let expiring = plan.events.iter().filter_map(|event| {
            if let Event::Expired { release } = event { Some(release.clone()) } else { None }
        });
        let mut found = Collected {
            deleted: sweep == Sweep::Delete,
            releases: expiring.collect(),
            ..Collected::default()
        };

        let mut state = self.state().with(&plan.events, Timestamp::now())?;
        if found.deleted {
            self.commit(request, Terms { agreed: Some(plan.digest()), at: None }, author, &Silent)?;
            state = self.state().clone();
        }
        let is_old = |stat: &Stat| Timestamp::now().duration_since(stat.modified) > GRACE;
        let in_use = state.blobs();
        if let Some(publisher) = &self.publisher {
            let site = Site::new(&state)?;
            if found.deleted {
                let (kept, expired) =
                    (site.artifacts(), state.all_releases().filter(|release| release.expired));
                let paths = expired.flat_map(|release| {
                    release.files.iter().map(|file| flotilla_feeds::artifact_path(&release.id, file))
                });
                publisher.remove(paths.filter(|path| !kept.contains_key(path)))?;
            }
            let documents = site.tuf_documents(usize::MAX).into_iter().map(|document| document.path);
            let served = BTreeSet::from_iter(site.tuf_files(usize::MAX).into_keys().chain(documents));
            for key in
                publisher.site.list("tuf", "")?.into_iter().filter(|key| !served.contains(&format!("/{key}")))
            {
                let Some(stat) = publisher.site.stat(&key)?.filter(is_old) else { continue };
                found.deleted.then(|| publisher.site.delete(&key)).transpose()?;
                found.scratch.push(key);
                found.bytes += stat.size;
            }
        }
        for digest in self.blobs.list()?.into_iter().filter(|digest| !in_use.contains_key(digest)) {
            // Staging writes its blob afresh before it commits, so the age is read at the last moment.
            let Some(stat) = self.blobs.stat(digest)?.filter(is_old) else { continue };
            found.deleted.then(|| self.blobs.delete(digest)).transpose()?;
            found.blobs.push(digest);
            found.bytes += stat.size;
        }
        for store in
            [self.ledger.store()].into_iter().chain(self.publisher.as_ref().map(|publisher| &publisher.site))
        {
            for key in store.list(SCRATCH, "")? {
                let Some(stat) = store.stat(&key)?.filter(is_old) else { continue };
                found.deleted.then(|| store.delete(&key)).transpose()?;
                found.scratch.push(key);
                found.bytes += stat.size;
            }
        }
        Ok(found)
    }
}
