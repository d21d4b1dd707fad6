//! Committing a request: plan it, sign what it outdates, append it, and publish.

use flotilla_feeds::Site;
use flotilla_signing::Digest;
use flotilla_store::Appended;
use flotilla_workflows::plan::{Plan, Request, submit};
use flotilla_workflows::{Author, Event, Problem, ProposalId, Result, Step};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::prepare::Prepared;
use crate::tuf::Signing;
use crate::{Control, Depth, Progress, Published, Silent};

/// Every lost race is another writer's success, so this bounds only a writer that is starved.
const MAX_RACES: u32 = 1000;

struct Committed {
    entry: Option<u64>,
    plan: Plan,
    /// Whether the signed documents are known to show the new state.
    is_signed: bool,
}

/// gc may have no right to write blobs, and withdraws only what no client needs. The next signer catches up.
fn wants_signing(request: &Request) -> bool {
    request.is_public() && !matches!(request, Request::Expire(_))
}

fn standing(entry: Option<u64>) -> String {
    entry.map_or("the ledger needed no change".to_owned(), |entry| {
        format!("the change is committed as entry {entry}")
    })
}

/// The conditions on which a request is committed.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Terms {
    /// Commit this plan or none. Without it, whatever the request comes to is committed, which
    /// suits a halt, or a change that no client sees.
    pub(crate) agreed: Option<Digest>,
    pub(crate) at: Option<Timestamp>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Outcome {
    /// The entry written, or `None` if there was nothing to change.
    pub entry: Option<u64>,
    /// Set if the change still waits, for approvals or for its time.
    pub proposal: Option<ProposalId>,
    /// What was done to the site, if there is one.
    pub published: Option<Published>,
    pub plan: Plan,
}

/// As the ledger records times.
pub(crate) fn now() -> Timestamp {
    let now = Timestamp::now();
    Timestamp::from_millisecond(now.as_millisecond()).unwrap_or(now)
}

impl Control {
    /// Publishes after `entry`. A failure says that the change itself stands.
    pub(crate) fn publish_after(
        &mut self,
        entry: Option<u64>,
        progress: &dyn Progress,
    ) -> Result<Option<Published>> {
        self.publish(Depth::Feeds, progress).map_err(|cause| {
            let standing = standing(entry);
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

    /// Plans against the newest state and commits, again after each lost race. Then it publishes,
    /// even if there was nothing to commit, so that repeating a command finishes its job.
    pub(crate) fn commit(
        &mut self,
        request: Request,
        terms: Terms,
        author: &Author,
        progress: &dyn Progress,
    ) -> Result<Outcome> {
        let (is_public, wants_signing) = (request.is_public(), wants_signing(&request));
        // Even a rollback that only waits may be the repeat of one that failed to publish its withdrawal.
        let is_rollback = matches!(request, Request::Rollback(_));
        let Committed { entry, plan, is_signed } =
            self.append(&Prepared::new(request, self, author)?, terms, author, progress)?;
        let is_public = is_public && (plan.waiting.is_none() || is_rollback);
        let repaired = (is_public && !is_signed && wants_signing).then(|| self.sign_again(false)).transpose();
        let published = if is_public { self.publish_after(entry, progress)? } else { None };
        repaired.map_err(|cause| {
            let message =
                format!("{}, but /tuf/ or a signed feed does not show it yet: {cause}", standing(entry));
            Problem::environment("signing_failed", message)
                .hint("where the keys are, run: flotilla publish; an admin plane does that by itself")
        })?;
        if entry.is_some() {
            // A snapshot only saves time, and the next writer tries again.
            drop(self.keyring.require_ledger(self.state()).and_then(|key| self.ledger.snapshot_if_due(&key)));
        }
        Ok(Outcome { entry, proposal: plan.waiting.map(|waiting| waiting.proposal), published, plan })
    }

    /// Commits new signed documents if they are stale, or with `renew`, if they are due. Returns the entry.
    pub(crate) fn sign_again(&mut self, renew: bool) -> Result<Option<u64>> {
        let (author, state) = (Author::timer(), self.state());
        let is_due = renew && state.tuf().is_due(&state.config().tuf, now());
        if !is_due && !self.signatures_lag(&Site::new(state)?) {
            return Ok(None);
        }
        Ok(self
            .append(&Prepared::new(Request::Renew, self, &author)?, Terms::default(), &author, &Silent)?
            .entry)
    }

    pub(crate) fn signatures_lag(&self, site: &Site) -> bool {
        crate::tuf::is_stale(self.state(), site) || crate::signed_feeds::is_stale(self.state(), site)
    }

    /// The events that name the documents which `plan` outdates, signed anew and stored.
    fn sign(&self, plan: &Plan, renew: bool, now: Timestamp) -> Result<Vec<Event>> {
        let after = self.state().with(&plan.events, now)?;
        let site = Site::new(&after)?;
        let (feeds, tuf) = (
            crate::signed_feeds::sign(&after, &site, &self.keyring)?,
            Signing::of(&after, &site, &self.keyring, renew, now)?,
        );
        tuf.into_iter().map(|signing| signing.store(&self.blobs)).chain(feeds.map(Ok)).collect()
    }

    fn append(
        &mut self,
        prepared: &Prepared,
        terms: Terms,
        author: &Author,
        progress: &dyn Progress,
    ) -> Result<Committed> {
        let is_renewal = matches!(prepared.request, Request::Renew);
        let mut checked = None;
        for _ in 0..MAX_RACES {
            self.ledger.catch_up()?;
            if let Some(seq) = author.retry_key.and_then(|key| self.state().answer_to(key)) {
                return Ok(Committed {
                    entry: Some(seq),
                    plan: Plan::of_entry(self.state(), self.ledger.entry(seq)?),
                    is_signed: false,
                });
            }
            let plan = submit(self.world(author), &prepared.request, terms.at)?;
            plan.check()?;
            if plan.events.is_empty() && !is_renewal {
                return Ok(Committed { entry: None, plan, is_signed: false });
            }
            if terms.agreed.is_some_and(|agreed| agreed != plan.digest()) {
                let problem = Problem::refused(
                    "plan_changed",
                    "another change came first, and this plan is no longer the same",
                );
                return Err(problem.hint("run the command again, and read the new plan"));
            }
            if checked.replace(plan.digest()) != Some(plan.digest()) {
                self.check_promoted_files(&plan, progress)?;
            }
            let signer = self.keyring.require_ledger(self.state())?;
            // Saved before the commit, so that the ledger never names a key or a file that nobody holds.
            prepared.save(self, progress)?;
            let (now, is_seen) = (now(), wants_signing(&prepared.request) && plan.takes_effect());
            let signed = if is_seen { self.sign(&plan, is_renewal, now) } else { Ok(Vec::new()) };
            // A retreat needs only the ledger key: the stock feeds must not wait for another.
            let can_lag = !plan.sends_more(self.state())
                && !matches!(prepared.request, Request::Renew | Request::SetRoot(_));
            let (is_signed, mut whole) = (signed.is_ok(), plan.clone());
            whole.events.extend(if can_lag { signed.unwrap_or_default() } else { signed? });
            if whole.events.is_empty() {
                return Ok(Committed { entry: None, plan, is_signed });
            }
            whole.events.extend(author.retry_key.map(|retry_key| Event::Answered { retry_key }));
            if let Appended::Entry(seq) = self.ledger.append(&whole, author, &signer, now)? {
                return Ok(Committed { entry: Some(seq), plan, is_signed });
            }
        }
        Err(Problem::environment("contended", format!("other writers came first {MAX_RACES} times"))
            .hint("try again"))
    }

    /// No feed may come to name a file that the store has lost. One that passed a gate is read
    /// again, since the promise is that these very bytes ship.
    fn check_promoted_files(&self, plan: &Plan, progress: &dyn Progress) -> Result<()> {
        let mut seen = std::collections::BTreeSet::new();
        for one in plan.moves() {
            let (Step::Promote(files), Some(release)) = (&one.step, self.state().find(&one.release)) else {
                continue;
            };
            let is_gated = self.state().candidates().any(|candidate| candidate.gated(&release.id).is_some());
            for file in files
                .iter()
                .filter_map(|file| release.file(file))
                .filter(|file| file.elsewhere().is_none() && seen.insert(file.sha256))
            {
                let checked = if is_gated {
                    self.verify_file(&release.id, file, progress)
                } else {
                    self.blobs.expect(file.sha256, file.size).map_err(|problem| problem.about(&release.id))
                };
                checked?;
            }
        }
        Ok(())
    }
}
