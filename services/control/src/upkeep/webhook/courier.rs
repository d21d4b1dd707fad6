//! Taking the ledger's entries to one webhook, in order.

use flotilla_workflows::{Entry, Problem, Result};
use jiff::Timestamp;

use super::answer::Answer;
use super::place::Place;
use super::{Delivery, Webhook, message};
use crate::control::Control;

/// Not every receiver says 413 to a body that is too large: some say 400, or hang up. After so many
/// failures of one entry, each further one is followed by the short body.
const FAILURES_BEFORE_SHORT: u32 = 3;

/// Why nothing is being sent.
#[derive(Clone, Copy)]
enum Hold {
    Until(Timestamp),
    Gone,
}

pub struct Courier {
    hook: Webhook,
    /// How far it has come, while the store does not take that.
    unstored: Option<u64>,
    /// Of the entry that is next.
    failures: u32,
    hold: Option<Hold>,
}

impl Courier {
    /// A new webhook starts from the present.
    pub fn new(control: &Control, hook: Webhook) -> Self {
        let store = control.ledger.store();
        let present = control.state().seq();
        // If the store fails here, `deliver` meets the failure again, and reports it.
        let new = Place::read(store, &hook.name).ok().filter(|place| place.entry.is_none());
        let unstored = new.and_then(|place| place.advance_to(present).is_err().then_some(present));
        Self { hook, unstored, failures: 0, hold: None }
    }

    /// Hands `send` each entry that the webhook has not taken, and stops at one that must be tried again.
    /// `passed_over` is told of each entry that the receiver refuses even in its short form.
    pub fn deliver(
        &mut self,
        control: &Control,
        mut send: impl FnMut(Delivery) -> Answer,
        mut passed_over: impl FnMut(u64),
    ) -> Result<()> {
        let last = control.state().seq();
        let name = self.hook.name.clone();
        loop {
            let place = Place::read(control.ledger.store(), &name)?;
            let mut reached = place.entry.max(self.unstored).unwrap_or(last);
            if reached < last {
                reached += 1;
                let entry = control.ledger.entry(reached)?;
                if self.hook.wants(&entry) {
                    self.tell(control, &entry, &mut send, &mut passed_over)?;
                }
            }
            // A place that cannot be stored neither repeats this entry, nor holds up the next.
            let stored = place.advance_to(reached);
            self.unstored = stored.is_err().then_some(reached);
            if reached >= last {
                return stored;
            }
        }
    }

    fn tell(
        &mut self,
        control: &Control,
        entry: &Entry,
        send: &mut impl FnMut(Delivery) -> Answer,
        passed_over: &mut impl FnMut(u64),
    ) -> Result<()> {
        match self.hold {
            Some(Hold::Until(end)) if end <= control.now() => self.hold = None,
            Some(hold) => return Err(hold.problem()),
            None => {}
        }
        let product = &control.state().config().product;
        let format = self.hook.format;
        let mut post = |body| send(self.hook.delivery(entry, body, control.now()));
        let answer = match post(message::whole(format, product, entry)) {
            Answer::TooLarge => post(message::short(format, product, entry)),
            Answer::Failed(_) if self.failures >= FAILURES_BEFORE_SHORT => {
                post(message::short(format, product, entry))
            }
            answer => answer,
        };
        match answer {
            Answer::Taken => {}
            Answer::TooLarge => passed_over(entry.seq),
            Answer::Gone => return Err(self.hold.insert(Hold::Gone).problem()),
            Answer::Busy(pause) => {
                return Err(self.hold.insert(Hold::Until(control.now() + pause)).problem());
            }
            Answer::Failed(cause) => {
                self.failures = self.failures.saturating_add(1);
                return Err(cause);
            }
        }
        self.failures = 0;
        Ok(())
    }
}

impl Hold {
    fn problem(self) -> Problem {
        match self {
            Self::Until(end) => {
                Problem::environment("receiver_busy", format!("the receiver is busy until {end:.0}"))
            }
            Self::Gone => Problem::environment(
                "receiver_gone",
                "the receiver answered 410, so nothing is sent to it until this plane is restarted",
            ),
        }
    }
}
