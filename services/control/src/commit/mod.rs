//! Committing a request: plan it, sign what it outdates, append it, and publish.

mod named_blobs;
pub(crate) mod prepare;
pub(crate) mod site;

use flotilla_feeds::Site;
use flotilla_signing::{Digest, Progress, Silent};
use flotilla_store::Appended;
use flotilla_workflows::plan::{Plan, Request, submit};
use flotilla_workflows::{Author, Event, Problem, ProposalId, Result, State};
use jiff::Timestamp;
use prepare::Prepared;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::control::Control;
use crate::keys::new_keys::NewKeys;
use crate::keys::tuf::Signing;
use crate::publish::{IN_THE_WAY, Published};

/// Every lost race is another writer's success, so this bounds only a writer that is starved.
const MAX_RACES: u32 = 1000;

struct Committed {
    entry: Option<u64>,
    plan: Plan,
    /// Whether the signed documents are known to show the new state.
    is_signed: bool,
    /// The state that the entry changed.
    before: State,
}

/// gc may have no right to write blobs, and withdraws only what no client needs. The next signer catches up.
fn wants_signing(request: &Request) -> bool {
    request.is_public() && !matches!(request, Request::Expire(_))
}

pub(crate) fn standing(entry: Option<u64>) -> String {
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
pub struct Outcome {
    /// The entry written, or `None` if there was nothing to change.
    pub entry: Option<u64>,
    /// Set if the change still waits, for approvals or for its time.
    pub proposal: Option<ProposalId>,
    /// What was done to the site, if there is one.
    pub published: Option<Published>,
    pub plan: Plan,
    /// Set if the change made private keys.
    #[serde(default)]
    pub new_keys: Option<NewKeys>,
}

/// As the ledger records times.
pub(crate) fn now() -> Timestamp {
    let now = Timestamp::now();
    Timestamp::from_millisecond(now.as_millisecond()).unwrap_or(now)
}

impl Control {
    /// Plans against the newest state and commits, again after each lost race. Then it publishes,
    /// even if there was nothing to commit, so that repeating a command finishes its job.
    pub(crate) fn commit(
        &mut self,
        request: Request,
        terms: Terms,
        author: &Author,
        progress: &dyn Progress,
    ) -> Result<Outcome> {
        let prepared = Prepared::new(request, self, author)?;
        let done = self.commit_prepared(&prepared, terms, author, progress);
        let new_keys = prepared.saved_keys(self);
        match done {
            Ok(outcome) => Ok(Outcome { new_keys, ..outcome }),
            Err(problem) => Err(NewKeys::added_to(new_keys, problem)),
        }
    }

    fn commit_prepared(
        &mut self,
        prepared: &Prepared,
        terms: Terms,
        author: &Author,
        progress: &dyn Progress,
    ) -> Result<Outcome> {
        let request = &prepared.request;
        let (is_public, wants_signing) = (request.is_public(), wants_signing(request));
        // Even a rollback that only waits may be the repeat of one that failed to publish its withdrawal.
        let is_rollback = matches!(request, Request::Rollback(_));
        let Committed { entry, plan, is_signed, before } = self.append(prepared, terms, author, progress)?;
        let is_public = is_public && (plan.waiting.is_none() || is_rollback);
        let repaired = (is_public && !is_signed && wants_signing).then(|| self.sign_again(false)).transpose();
        let published =
            if is_public { self.publish_after(entry, entry.and(Some(&before)), progress)? } else { None };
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
        let proposal = plan.waiting.map(|waiting| waiting.proposal);
        Ok(Outcome { entry, proposal, published, plan, new_keys: None })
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
        crate::keys::tuf::is_stale(self.state(), site)
            || crate::keys::signed_feeds::is_stale(self.state(), site)
    }

    /// The events that name the documents which `plan` outdates, signed anew and stored.
    fn sign(&self, request: &Request, plan: &Plan, now: Timestamp) -> Result<Vec<Event>> {
        let after = self.state().with(&plan.events, now)?;
        let site = Site::new(&after)?;
        let feeds = crate::keys::signed_feeds::sign(&after, &site, &self.keyring)?;
        let tuf = Signing::of(&after, &site, &self.keyring, matches!(request, Request::Renew), now)?;
        let events = Vec::from_iter(tuf.iter().map(|signing| signing.event.clone()).chain(feeds));

        self.check_not_swept(&events)?;
        if !matches!(request, Request::Renew) {
            self.check_site_has_room(
                request,
                &self.state().with(&[&plan.events[..], &events].concat(), now)?,
            )?;
        }
        tuf.iter().try_for_each(|signing| signing.store(&self.blobs))?;
        Ok(events)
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
            let before = self.state().clone();
            if let Some(seq) = author.retry_key.and_then(|key| self.state().answer_to(key)) {
                return Ok(Committed {
                    entry: Some(seq),
                    plan: Plan::of_entry(self.state(), self.ledger.entry(seq)?),
                    is_signed: false,
                    before,
                });
            }
            let plan = submit(self.world(author), &prepared.request, terms.at)?;
            plan.check()?;
            if plan.events.is_empty() && !is_renewal {
                return Ok(Committed { entry: None, plan, is_signed: false, before });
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
            self.check_not_swept(&plan.events)?;
            self.check_added_files(&plan)?;
            let (now, is_seen) = (now(), wants_signing(&prepared.request) && plan.takes_effect());
            let signed = if is_seen { self.sign(&prepared.request, &plan, now) } else { Ok(Vec::new()) };
            // A retreat needs only the ledger key: the stock feeds must not wait for another.
            let can_lag = !plan.sends_more(self.state())
                && !matches!(prepared.request, Request::Renew | Request::SetRoot(_));
            let can_lag = can_lag && !signed.as_ref().is_err_and(|cause| cause.code == IN_THE_WAY);
            let (is_signed, mut whole) = (signed.is_ok(), plan.clone());
            whole.events.extend(if can_lag { signed.unwrap_or_default() } else { signed? });
            if whole.events.is_empty() {
                return Ok(Committed { entry: None, plan, is_signed, before });
            }
            whole.events.extend(self.first_site(&whole.events));
            whole.events.extend(author.retry_key.map(|retry_key| Event::Answered { retry_key }));
            if let Appended::Entry(seq) = self.ledger.append(&whole, author, &signer, now)? {
                return Ok(Committed { entry: Some(seq), plan, is_signed, before });
            }
        }
        Err(Problem::environment("contended", format!("other writers came first {MAX_RACES} times"))
            .hint("try again"))
    }
}
