//! Holding the site against the ledger.

use flotilla_signing::{Counted, Digest, copy_hashed};
use flotilla_store::Ledger;
use flotilla_workflows::{Problem, Result, State};

use super::{Publisher, Wanted, key, record};
use crate::Progress;

impl Publisher {
    /// Whether the last finished publication shows something else than `state` does.
    pub(crate) fn lags(&self, state: &State) -> Result<bool> {
        Ok(record::read(&self.site)?.paths() != Wanted::of(state)?.mutable())
    }

    /// Reads every byte of the site, and names each path that is missing, wrong or left over.
    pub(crate) fn faults(&self, ledger: &Ledger, progress: &dyn Progress) -> Result<Vec<Problem>> {
        let (wanted, last) = (Wanted::of(ledger.state())?, record::read(&self.site)?);
        let mut faults = Vec::from_iter(
            last.record.as_ref().and_then(|seen| ledger.confirm(&seen.checkpoint, "the site").err()),
        );
        let fault = |path: &str, what: &str| {
            Problem::environment("site_differs", format!("{path} {what}")).hint("run: flotilla publish")
        };

        let files = || wanted.artifacts.iter().chain(&wanted.aliases);
        progress.begin("verifying the site", files().map(|(_, artifact)| artifact.size).sum());
        let feeds = wanted.feeds.iter().chain(&wanted.tuf).map(|feed| (&feed.path, Digest::of(&feed.marked)));
        for (path, expected) in feeds.chain(files().map(|(path, artifact)| (path, artifact.sha256))) {
            let found = self
                .site
                .open(key(path), None)?
                .map(|stream| copy_hashed(Counted(stream, progress), |_| Ok(())));
            match found.transpose().map_err(Problem::io(format!("read {path} on the site")))? {
                None => faults.push(fault(path, "is missing from the site")),
                Some((digest, _)) if digest != expected => {
                    faults.push(fault(path, "on the site is not what the ledger says"))
                }
                Some(_) => {}
            }
        }
        let extra = self.unwanted(ledger.state(), &last.paths(), &wanted.mutable())?;
        faults.extend(extra.iter().map(|path| fault(path, "should no longer be on the site")));
        Ok(faults)
    }
}
