//! Taking the steps that are due. Any number of planes and ticks may do so at once: each step is
//! planned again on the newest state as it is committed, so the ledger takes it once.

use std::collections::BTreeMap;

use flotilla_store::{SampleWatch, TickNote};
use flotilla_workflows::fleet::Part;
use flotilla_workflows::plan::{Agenda, Question, Request, Signals};
use flotilla_workflows::{Author, Result, ShipmentId};
use jiff::{SignedDuration, Timestamp};

use super::background::{attend, carry_over_proposals};
use super::checks::Asker;
use crate::commit::Outcome;
use crate::control::Control;

/// How soon the counts and the checks are looked at again, while something waits for them.
const SIGNAL_PACE: SignedDuration = SignedDuration::from_secs(2);
const LONGEST_REST: SignedDuration = SignedDuration::from_secs(60);
const NOTE_INTERVAL: SignedDuration = SignedDuration::from_mins(5);

pub struct Ticker {
    /// How long after its last note it is taken to have stopped.
    missed_after: SignedDuration,
    counts: SampleWatch,
    asker: Asker,
    noted: Option<TickNote>,
    /// While the ledger ends at this entry, nothing is due before this time.
    rest: Option<(u64, Timestamp)>,
}

impl Ticker {
    /// For an admin plane, which runs all the time.
    pub fn for_plane() -> Self {
        Self::new(3 * NOTE_INTERVAL)
    }

    /// For a tick, which cron runs at least once an hour.
    pub fn for_cron() -> Self {
        Self::new(SignedDuration::from_mins(75))
    }

    fn new(missed_after: SignedDuration) -> Self {
        Self {
            missed_after,
            counts: SampleWatch::default(),
            asker: Asker::default(),
            noted: None,
            rest: None,
        }
    }

    /// Takes each step that is due, and those that it makes due. One that fails does not keep the others back.
    pub fn run(&mut self, control: &mut Control) -> Vec<Result<Outcome>> {
        if self.rest.is_some_and(|(entry, until)| entry == control.state().seq() && control.now() < until) {
            return Vec::new();
        }
        self.rest = None;
        let mut outcomes = Vec::new();
        if let Err(problem) = self.take_steps(control, &mut outcomes) {
            outcomes.push(Err(problem));
        }
        outcomes
    }

    fn take_steps(&mut self, control: &mut Control, outcomes: &mut Vec<Result<Outcome>>) -> Result<()> {
        let timer = Author::timer();
        let began = control.now();
        carry_over_proposals(control)?;
        for request in Agenda::settlements(control.world(&timer)) {
            outcomes.extend(attend(control, request).transpose());
        }
        let mut has_weighed = false;
        let look = |control: &Control| {
            let (agenda, used_signals) = self.agenda(control)?;
            has_weighed = used_signals;
            Ok(agenda)
        };
        let (agenda, entry) = follow(control, look, |_| true, outcomes)?;

        let now = control.now();
        self.leave_note(control, agenda.judged(control.world(&timer)))?;
        let scheduled = control.state().open_proposals().filter_map(|open| open.at).filter(|at| *at > began);
        let pause = if has_weighed { SIGNAL_PACE } else { LONGEST_REST };
        let until = scheduled.chain(agenda.next_time(began)).fold(now + pause, Timestamp::min);
        // What this run has committed may have made a proposal void.
        self.rest = outcomes.is_empty().then_some((entry, until));
        Ok(())
    }

    /// The counts are read, and the checks asked, only if something rests on them. Returns whether that was so.
    fn agenda(&mut self, control: &Control) -> Result<(Agenda, bool)> {
        let timer = Author::timer();
        let world = control.world(&timer);
        let foreseen = Agenda::of(world, Signals::Assumed)?;
        let questions = Question::all(world.state, world.now)?;
        if questions.is_empty() && !foreseen.steps().any(Request::rests_on_signals) {
            return Ok((foreseen, false));
        }
        let config = world.state.config();
        let readings = self.asker.ask(config, &questions, world.now);
        // A watch may add up a changed file twice, which alters only sums, and the agenda reads none.
        let tally = self.counts.refresh(
            control.ledger.store(),
            &Part::all(&world.state.busy_channels()),
            world.now,
        )?;
        Ok((Agenda::of(world, Signals::Known { tally, readings: &readings })?, true))
    }

    fn leave_note(&mut self, control: &Control, judged: BTreeMap<ShipmentId, String>) -> Result<()> {
        let now = control.now();
        let is_current =
            |noted: &TickNote| noted.judged == judged && now.duration_since(noted.at).abs() < NOTE_INTERVAL;
        if !self.noted.as_ref().is_some_and(is_current) {
            let note = TickNote::new(now, now + self.missed_after, judged);
            note.write(control.ledger.store())?;
            self.noted = Some(note);
        }
        Ok(())
    }
}

/// Takes the steps of a new shipment that need no waiting.
pub(crate) fn start_shipment(control: &mut Control, id: ShipmentId) -> Result<Vec<Outcome>> {
    let look = |control: &Control| {
        Ok(Agenda::of(control.world(&Author::timer()), Signals::Assumed)?.of_shipment(id))
    };
    let mut outcomes = Vec::new();
    follow(control, look, |request| !request.rests_on_signals(), &mut outcomes)?;
    outcomes.into_iter().collect()
}

/// Takes the first step on the agenda, and looks again, until only waits are left. Those that are new go
/// into the ledger. Returns the last agenda, and the entry at which it was made.
fn follow(
    control: &mut Control,
    mut look: impl FnMut(&Control) -> Result<Agenda>,
    may_take: fn(&Request) -> bool,
    outcomes: &mut Vec<Result<Outcome>>,
) -> Result<(Agenda, u64)> {
    let mut fruitless = Vec::new();
    loop {
        let entry = control.state().seq();
        let agenda = look(control)?;
        let is_untried =
            |request: &&Request| may_take(request) && !fruitless.contains(&serde_json::json!(request));
        let Some(request) = agenda.steps().find(is_untried).cloned() else {
            for request in agenda.news(control.world(&Author::timer())) {
                outcomes.extend(attend(control, request).transpose());
            }
            return Ok((agenda, entry));
        };
        let tried = serde_json::json!(request);
        let outcome = attend(control, request).transpose();
        if !matches!(outcome, Some(Ok(_))) {
            fruitless.push(tried);
        }
        outcomes.extend(outcome);
    }
}
