//! Submits requests as an admin plane would, and shows the oracle every entry that is committed.

use std::collections::BTreeMap;

use flotilla_signing::Digest;
use flotilla_workflows::plan::{
    Agenda, Approve, Cancel, IssueToken, Plan, Request, Settle, Signals, World, proposed_request, submit,
};
use flotilla_workflows::{Author, Kind, Problem, ProposalId, State};
use jiff::{SignedDuration, Timestamp};

use super::actions::{Action, Files, Flags, Pick, Place, Wish};
use super::oracle::{Failure, Oracle};
use super::setup::{CHANNELS, COMPONENTS, Start, first_entry};
use super::{advice, requests};
use crate::product::parsed;

const PROPOSER: &str = "alice";
const APPROVER: &str = "bob";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Review {
    Heeded,
    /// Requests of this kind are committed whatever blocks them, and their plans say nothing.
    IgnoredFor(&'static str),
}

/// How often each thing happened.
#[derive(Debug, Clone, Default)]
pub(super) struct Tally(BTreeMap<String, u32>);

impl Tally {
    pub(super) fn add(&mut self, what: impl ToString) {
        *self.0.entry(what.to_string()).or_default() += 1;
    }

    pub(super) fn absorb(&mut self, other: &Self) {
        for (what, count) in &other.0 {
            *self.0.entry(what.clone()).or_default() += count;
        }
    }

    pub(super) fn count(&self, what: &str) -> u32 {
        self.0.get(what).copied().unwrap_or(0)
    }
}

pub(super) enum Answer {
    /// It is committed, or there was nothing to do.
    Done,
    Proposed(ProposalId),
    /// There is no plan if the request names something unknown.
    Refused(Box<Problem>, Option<Box<Plan>>),
}

#[derive(Clone)]
pub(super) struct Machine {
    pub(super) state: State,
    pub(super) now: Timestamp,
    pub(super) tally: Tally,
    oracle: Oracle,
    review: Review,
    story: Vec<String>,
}

impl Machine {
    pub(super) fn new(start: &Start, review: Review) -> Self {
        let now = Timestamp::UNIX_EPOCH;
        let events = first_entry(start);
        let mut machine = Self {
            state: State::begin(&events, now).unwrap(),
            now,
            tally: Tally::default(),
            oracle: Oracle::new(&events, now),
            review: Review::Heeded,
            story: Vec::new(),
        };
        machine.issue_token(PROPOSER);
        machine.issue_token(APPROVER);
        machine.ship_first_releases(&COMPONENTS[..start.shipped]).unwrap();
        Self { review, tally: Tally::default(), story: Vec::new(), ..machine }
    }

    fn issue_token(&mut self, person: &str) {
        let founder = Author::direct("founder");
        let request = Request::IssueToken(IssueToken {
            name: parsed(person),
            person: parsed(person),
            grant: founder.grant.clone(),
            expires_in: parsed("300d"),
            sha256: Digest::of(person),
        });
        self.submit(&founder, &request, None).unwrap();
    }

    fn ship_first_releases(&mut self, components: &[&'static str]) -> Result<(), Failure> {
        for &component in components {
            self.wish(&Wish::Stage { component, files: Files::Any, terms: Vec::new() }, None, true)?;
        }
        for channel in CHANNELS {
            let promote = Wish::Promote {
                place: Place { channel, platform: None },
                releases: components.iter().copied().map(Pick::Newest).collect(),
                share: None,
                flags: Flags { accept_skew: false, skip_order: true, partial: false },
            };
            self.wish(&promote, None, true)?;
        }
        self.act(&Action::ApproveAll)
    }

    pub(super) fn story(&self) -> String {
        self.story.join("\n")
    }

    pub(super) fn act(&mut self, action: &Action) -> Result<(), Failure> {
        match action {
            Action::Ask { wish, in_hours, takes_advice } => self.wish(wish, *in_hours, *takes_advice)?,
            Action::Wait { hours } => {
                self.now += SignedDuration::from_hours(*hours);
                for proposal in self.open_proposals() {
                    self.settle(proposal)?;
                }
                let timer = Author::timer();
                let world =
                    World { state: &self.state, clients: Kind::abilities, author: &timer, now: self.now };
                for step in Vec::from_iter(Agenda::of(world, Signals::Assumed).unwrap().steps().cloned()) {
                    self.submit(&timer, &step, None)?;
                }
            }
            Action::ApproveAll => {
                for proposal in self.open_proposals() {
                    self.approve(proposal)?;
                }
            }
            Action::CancelOldest => {
                if let Some(&proposal) = self.open_proposals().first() {
                    self.ask(&Request::Cancel(Cancel { proposal }), None)?;
                }
            }
        }
        Ok(())
    }

    fn wish(&mut self, wish: &Wish, in_hours: Option<i64>, takes_advice: bool) -> Result<(), Failure> {
        let author = self.author(PROPOSER);
        let Some(request) = requests::request(self.world(&author), wish) else { return Ok(()) };
        let at = in_hours.filter(|_| request.can_wait());
        let at = at.map(|hours| self.now + SignedDuration::from_hours(hours));
        let Answer::Refused(problem, plan) = self.ask(&request, at)? else { return Ok(()) };
        if problem.advice.is_empty() {
            return Ok(());
        }
        // Advice is always tried, but on a copy, so that some histories go on with their stops in place.
        let mut copy = self.clone();
        let result = advice::follow(&mut copy, &request, plan.as_deref(), &problem.advice);
        if takes_advice || result.is_err() {
            *self = copy;
        }
        self.tally.add(format!("followed advice for {}", problem.code));
        result
    }

    pub(super) fn ask(&mut self, request: &Request, at: Option<Timestamp>) -> Result<Answer, Failure> {
        self.submit(&self.author(PROPOSER), request, at)
    }

    pub(super) fn approve(&mut self, proposal: ProposalId) -> Result<Answer, Failure> {
        self.submit(&self.author(APPROVER), &Request::Approve(Approve { proposal }), None)
    }

    pub(super) fn settle(&mut self, proposal: ProposalId) -> Result<Answer, Failure> {
        self.submit(&Author::timer(), &Request::Settle(Settle { proposal }), None)
    }

    fn open_proposals(&self) -> Vec<ProposalId> {
        self.state.open_proposals().map(|proposal| proposal.id).collect()
    }

    fn author(&self, person: &str) -> Author {
        let holder = self.state.holder(Digest::of(person), self.now).unwrap();
        Author { reason: Some("because".to_owned()), ..holder }
    }

    fn world<'a>(&'a self, author: &'a Author) -> World<'a> {
        World { state: &self.state, clients: Kind::abilities, author, now: self.now }
    }

    fn submit(
        &mut self,
        author: &Author,
        request: &Request,
        at: Option<Timestamp>,
    ) -> Result<Answer, Failure> {
        let mut plan = match submit(self.world(author), request, at) {
            Ok(plan) => plan,
            Err(problem) => return Ok(self.refuse(request, problem, None)),
        };
        let kind = kind(request, &plan);
        if matches!(self.review, Review::IgnoredFor(ignored) if ignored == kind) {
            plan.blockers.clear();
            plan.notes.clear();
        }
        if let Err(problem) = plan.check() {
            return Ok(self.refuse(request, problem, Some(plan)));
        }
        if !plan.events.is_empty() {
            self.tally.add(if plan.takes_effect() { kind } else { plan.action.clone() });
            self.commit(request, &plan)?;
        }
        Ok(plan.waiting.map_or(Answer::Done, |waiting| Answer::Proposed(waiting.proposal)))
    }

    fn refuse(&mut self, request: &Request, problem: Problem, plan: Option<Plan>) -> Answer {
        self.tally.add(format!("refused as {}", problem.code));
        self.story.push(format!("refused: {}\n     {problem} {:?}", brief(request), problem.advice));
        Answer::Refused(problem.into(), plan.map(Box::new))
    }

    fn commit(&mut self, request: &Request, plan: &Plan) -> Result<(), Failure> {
        let proposal = plan.approval.as_ref().map(|approval| self.state.proposal(approval.proposal).unwrap());
        let proposed = proposal.map(|proposal| proposed_request(proposal).unwrap());
        self.state.apply(&plan.events, self.now).unwrap();
        self.story.push(format!("{}: {}\n     {}", self.state.seq(), brief(request), plan.summary));
        let carried_out = proposed.as_ref().unwrap_or(request);
        self.oracle.judge(carried_out, plan, &self.state, self.now, &mut self.tally)
    }
}

/// The name of a request, with what sets its forms apart.
fn kind(request: &Request, plan: &Plan) -> String {
    let name = match request {
        Request::Rollout(_) if !plan.sends_more() && plan.waiting.is_none() => "narrow",
        Request::Rollout(_) => "widen",
        Request::Halt(halt) if halt.everywhere => "halt everywhere",
        Request::Halt(halt) if halt.components.is_empty() => "bare halt",
        Request::Resume(resume) if resume.components.is_empty() => "bare resume",
        Request::Rollback(rollback) if rollback.to.is_some() => "rollback to",
        Request::Rollback(rollback) if rollback.components.is_empty() => "bare rollback",
        Request::Rescue(_) => "rescue",
        Request::Stage(stage) if stage.restores.is_some() => "stage a rebuild",
        Request::Approve(_) => "carry out on approval",
        Request::Settle(_) if plan.approval.is_some() => "carry out on time",
        _ => &plan.action,
    };
    name.to_owned()
}

/// A request in one line, without what every request of its kind has.
fn brief(request: &Request) -> String {
    match request {
        Request::Stage(stage) => {
            let targets = Vec::from_iter(stage.files.iter().map(|file| file.platform.to_string()));
            let restores = stage.restores.as_ref().map(|version| format!("restores {version}"));
            format!("stage {} {targets:?} {} {}", stage.release, stage.contract, restores.unwrap_or_default())
        }
        _ => {
            let mut json = serde_json::to_value(request).unwrap();
            let is_said = |value: &serde_json::Value| !value.is_null() && value != false;
            json.as_object_mut().unwrap().retain(|_, value| is_said(value));
            json.to_string()
        }
    }
}
