//! Holding the site against the ledger.

use flotilla_feeds::StaticFeed;
use flotilla_signing::{Counted, Digest, Progress, copy_hashed};
use flotilla_store::Ledger;
use flotilla_workflows::{Outline, Problem, Result};

use super::owner::{Found, Owner};
use super::record::Last;
use super::wanted::Wanted;
use super::{Publisher, confirm, key, leftovers};

impl Publisher {
    /// Whether the last finished publication shows something else than the ledger does. It fails if the site is ahead.
    pub(crate) fn lags(&self, ledger: &Ledger) -> Result<bool> {
        let Last { checkpoint, record, .. } = Last::read(&self.site)?;
        checkpoint.iter().try_for_each(|seen| confirm(ledger, seen))?;
        Ok(!record.shows(&Wanted::of(ledger.state())?))
    }

    /// Reads every byte of the site, and names each path that is missing, wrong or left over.
    pub(crate) fn faults(&self, ledger: &Ledger, progress: &dyn Progress) -> Result<Vec<Problem>> {
        let wanted = Wanted::of(ledger.state())?;
        let Last { checkpoint, record, .. } = Last::read(&self.site)?;
        // A site that is ahead is right, and it is the ledger that differs.
        checkpoint.iter().try_for_each(|seen| confirm(ledger, seen))?;
        let mut faults = Vec::new();
        let fault = |path: &str, what: &str| {
            Problem::environment("site_differs", format!("{path} {what}")).hint("run: flotilla publish")
        };

        let files = || wanted.artifacts.iter().chain(&wanted.aliases);
        progress.begin("verifying the site", files().map(|(_, artifact)| artifact.size).sum());
        // No client reads the outline, so a site that has yet to be given one is whole.
        let is_due =
            |feed: &&StaticFeed| feed.path != Outline::PATH || record.paths.contains_key(Outline::PATH);
        let documents = wanted.documents.iter().filter(is_due);
        let feeds = wanted.feeds.iter().chain(documents).map(|feed| (&feed.path, Digest::of(&feed.marked)));
        for (path, expected) in feeds.chain(files().map(|(path, artifact)| (path, artifact.sha256))) {
            let found = self
                .site
                .open(key(path), None)?
                .map(|stream| copy_hashed(Counted(stream, progress), |_| Ok(())));
            match found.transpose().map_err(Problem::io(format!("read {path} on the site")))? {
                None => faults.push(fault(path, "is missing from the site")),
                Some((digest, _)) if digest != expected && !record.leaves_alone(&wanted, path) => {
                    faults.push(fault(path, "on the site is not what the ledger says"))
                }
                Some(_) => {}
            }
        }
        for path in leftovers(&self.site, &record, &wanted)? {
            let found = Found::leftover(&self.site, &path)?;
            if found.is_some_and(|found| found.owner(&record, &path, None) == Owner::Flotilla) {
                faults.push(fault(&path, "should no longer be on the site"));
            }
        }
        for (path, digest) in &wanted.taken_down {
            if self.site.digest(key(path))? == Some(*digest) {
                faults.push(fault(path, "was taken down, and is still on the site"));
            }
        }
        Ok(faults)
    }
}
