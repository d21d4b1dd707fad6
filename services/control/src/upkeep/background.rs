//! What the admin plane does by itself.

use flotilla_signing::Silent;
use flotilla_store::read_counts;
use flotilla_workflows::plan::{Request, Settle, StepRamp};
use flotilla_workflows::{Author, Class, Result, TeamRole, Via};
use jiff::Timestamp;

use crate::commit::{Outcome, Terms};
use crate::control::Control;

impl Control {
    /// Carries out the proposals whose time has come, and ends those that are void. Any number of
    /// planes may do so at once: the ledger takes each step once.
    pub fn settle_proposals(&mut self) -> Vec<Result<Outcome>> {
        let open: Vec<_> = self.state().open_proposals().map(|proposal| proposal.id).collect();
        let requests = open.into_iter().map(|proposal| Request::Settle(Settle { proposal }));
        requests.filter_map(|request| self.attend(request).transpose()).collect()
    }

    /// Takes the ramp steps that are due. One that a rule blocks waits, and `status` says why.
    pub fn step_ramps(&mut self) -> Vec<Result<Outcome>> {
        let due = StepRamp::due(self.state(), Timestamp::now()).into_iter();
        let stepped = due.filter_map(|step| self.attend(Request::StepRamp(step)).transpose());
        stepped
            .filter(|outcome| outcome.as_ref().err().is_none_or(|problem| problem.class != Class::Refused))
            .collect()
    }

    /// Halts each release that the fleet counts tell against, on the channels whose policy asks for that.
    pub fn halt_on_alarms(&mut self) -> Result<Vec<Result<Outcome>>> {
        let watched = Vec::from_iter(
            self.state().config().policy.iter().filter(|(_, policy)| policy.halt_failure_percent.is_some()),
        );
        let mut alarms = Vec::new();
        if !watched.is_empty() {
            let (tally, _) = read_counts(self.ledger.store())?;
            for (channel, policy) in watched {
                alarms.extend(tally.alarms(&self.state().catalogue(channel)?, policy, Timestamp::now()));
            }
        }
        Ok(alarms
            .into_iter()
            .filter_map(|alarm| self.attend(Request::HaltOnAlarm(alarm)).transpose())
            .collect())
    }

    /// Signs what is stale or due: the root too, if enough of its keys are here. Returns the last entry written.
    pub fn renew(&mut self) -> Result<Option<u64>> {
        let mut entry = None;
        if self.state().tuf().is_root_due(&self.state().config().tuf, Timestamp::now()) {
            match self.submit_root(&self.draft_root(&Default::default(), &[])?, &Author::timer()) {
                Ok(outcome) => entry = outcome.entry,
                // Its keys are offline, and `status` says so; or another plane was quicker.
                Err(problem) if problem.class == Class::Refused => {}
                Err(problem) => return Err(problem),
            }
        }
        Ok(self.sign_again(true)?.or(entry))
    }

    /// Commits a request of the timer's, unless there is nothing to it, or another plane was quicker.
    fn attend(&mut self, request: Request) -> Result<Option<Outcome>> {
        let author = Author::timer();
        let plan = self.plan(&request, &author)?;
        plan.check()?;
        if plan.events.is_empty() {
            return Ok(None);
        }
        let outcome = self.commit(request, Terms::default(), &author, &Silent)?;
        Ok(outcome.entry.map(|_| outcome))
    }

    /// Records the first use of an admin token, which ends the free making of tokens on the store.
    pub fn note_use(&mut self, author: &Author) -> Result<()> {
        if matches!(author.via, Via::Token { .. })
            && author.grant.role == TeamRole::Admin
            && !self.state().admin_token_used()
        {
            self.commit(Request::NoteAdminToken, Terms::default(), author, &Silent)?;
        }
        Ok(())
    }
}
