//! Previewing and committing plans.

use flotilla_feeds::{FeedDiff, Site, abilities, diff};
use flotilla_signing::Digest;
use flotilla_store::{Appended, Author, Blobs, Ledger};
use flotilla_workflows::plan::{Plan, Request, World, plan};
use flotilla_workflows::{Entry, Event, Problem, Result, State, Step};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::keyring::Keyring;
use crate::publish::Publisher;
use crate::{Depth, Progress, Published, Settings};

/// Every lost race is another writer's success, so this bounds only a writer that is starved.
const MAX_RACES: u32 = 1000;

/// A product's store and keys, opened.
#[derive(Clone)]
pub struct Control {
    pub(crate) ledger: Ledger,
    pub(crate) blobs: Blobs,
    pub(crate) keyring: Keyring,
    pub(crate) publisher: Option<Publisher>,
}

/// A plan, with what it would do to the feeds.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Preview {
    #[serde(flatten)]
    pub plan: Plan,
    /// Give this to [`Control::commit`] to run this plan and no other.
    pub digest: Digest,
    pub feeds: Vec<FeedDiff>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Outcome {
    /// The entry written, or `None` if there was nothing to change.
    pub entry: Option<u64>,
    /// What was done to the site, if there is one.
    pub published: Option<Published>,
    pub plan: Plan,
}

impl Control {
    pub fn open(settings: &Settings) -> Result<Self> {
        Self::new(Ledger::open(settings.store()?, settings.trusted_key()?.as_ref())?, settings)
    }

    pub(crate) fn new(ledger: Ledger, settings: &Settings) -> Result<Self> {
        Ok(Self {
            blobs: Blobs::new(ledger.store().clone()),
            ledger,
            keyring: settings.keyring(),
            publisher: settings.publisher()?,
        })
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// Brings the site up to date. `None` if there is no site.
    pub fn publish(&mut self, depth: Depth, progress: &dyn Progress) -> Result<Option<Published>> {
        self.publisher
            .as_ref()
            .map(|publisher| publisher.publish(&mut self.ledger, depth, progress))
            .transpose()
    }

    /// Publishes after `entry`. A failure says that the change itself stands.
    pub(crate) fn publish_after(
        &mut self,
        entry: Option<u64>,
        progress: &dyn Progress,
    ) -> Result<Option<Published>> {
        self.publish(Depth::Feeds, progress).map_err(|cause| {
            let standing = entry.map_or("the ledger needed no change".to_owned(), |entry| {
                format!("the change is committed as entry {entry}")
            });
            let problem = Problem::environment(
                "publish_failed",
                format!("{standing}, but publishing to the site failed: {cause}"),
            );
            problem.hint(format!(
                "{}then run: flotilla publish",
                cause.hint.map_or("mend that, ".to_owned(), |hint| hint + "; ")
            ))
        })
    }

    pub fn state(&self) -> &State {
        self.ledger.state()
    }

    pub(crate) fn plan(&self, request: &Request) -> Result<Plan> {
        plan(World { state: self.state(), clients: abilities, now: Timestamp::now() }, request)
    }

    pub fn preview(&self, request: &Request) -> Result<Preview> {
        let plan = self.plan(request)?;
        let after = self.state().with(&plan.events, Timestamp::now())?;
        let feeds = diff(&Site::new(self.state())?, &Site::new(&after)?);
        Ok(Preview { digest: plan.digest(), plan, feeds })
    }

    /// Plans against the newest state and commits, again after each lost race. Then it publishes,
    /// even if there was nothing to commit, so that repeating a command finishes its job.
    ///
    /// With `agreed`, it commits that plan or none. Without, it commits whatever the request comes
    /// to, which suits a halt, or a change that no client sees.
    pub fn commit(
        &mut self,
        request: &Request,
        agreed: Option<Digest>,
        author: &Author,
        progress: &dyn Progress,
    ) -> Result<Outcome> {
        let (entry, plan) = self.append(request, agreed, author)?;
        let published =
            if matches!(request, Request::Stage(_)) { None } else { self.publish_after(entry, progress)? };
        if entry.is_some() {
            // A snapshot only saves time, and the next writer tries again.
            drop(self.keyring.require_ledger().and_then(|key| self.ledger.snapshot_if_due(&key)));
        }
        Ok(Outcome { entry, published, plan })
    }

    fn append(
        &mut self,
        request: &Request,
        agreed: Option<Digest>,
        author: &Author,
    ) -> Result<(Option<u64>, Plan)> {
        for _ in 0..MAX_RACES {
            self.ledger.catch_up()?;
            let plan = self.plan(request)?;
            plan.check()?;
            if plan.events.is_empty() {
                return Ok((None, plan));
            }
            if agreed.is_some_and(|agreed| agreed != plan.digest()) {
                let problem = Problem::refused(
                    "plan_changed",
                    "another change came first, and this plan is no longer the same",
                );
                return Err(problem.hint("run the command again, and read the new plan"));
            }
            self.expect_promoted_files(&plan)?;
            if let Appended::Entry(seq) =
                self.ledger.append(&plan, author, &self.keyring.require_ledger()?)?
            {
                return Ok((Some(seq), plan));
            }
        }
        Err(Problem::environment("contended", format!("other writers came first {MAX_RACES} times"))
            .hint("try again"))
    }

    /// No feed may come to name a file that the store has lost.
    fn expect_promoted_files(&self, plan: &Plan) -> Result<()> {
        let moves = plan
            .events
            .iter()
            .flat_map(|event| if let Event::Moved { moves, .. } = event { &moves[..] } else { &[] });
        for one in moves {
            let (Step::Promote(files), Some(release)) = (&one.step, self.state().find(&one.release)) else {
                continue;
            };
            for file in files.iter().filter_map(|file| release.file(file)) {
                self.blobs.expect(file.sha256, file.size).map_err(|problem| problem.about(&release.id))?;
            }
        }
        Ok(())
    }

    /// The last `limit` entries, oldest first.
    pub fn log(&self, limit: u64) -> Result<Vec<Entry>> {
        let last = self.state().seq();
        (last.saturating_sub(limit) + 1..=last).map(|seq| self.ledger.entry(seq)).collect()
    }
}
