//! Taking the ledger's entries to one webhook, in order.

use flotilla_workflows::{Code, Entry, Problem, Result};
use jiff::Timestamp;

use super::answer::Answer;
use super::place::Place;
use super::{Delivery, Webhook, message};
use crate::config::webhook::Format;
use crate::control::Control;

/// Not every receiver says 413 to a body that is too large: some say 400, or hang up. After so many
/// failures of one entry, each further one is followed by the short body.
const FAILURES_BEFORE_SHORT: u32 = 3;
/// Further tries at one entry go without a claim, or a chat that is down would cost writes without end.
const CLAIMED_TRIES: u32 = 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Delivered {
    All,
    /// Another plane is sending the next entry, and may yet fail.
    LeftToAnother,
}

/// Why nothing is being sent.
#[derive(Clone, Copy)]
enum Hold {
    Until(Timestamp),
    Gone,
}

/// This plane's tries at one entry.
#[derive(Default)]
struct Tries {
    entry: u64,
    made: u32,
    /// Without those that found the receiver busy.
    failed: u32,
}

pub struct Courier {
    hook: Webhook,
    /// How far it has come, while the store does not take that.
    unstored: Option<u64>,
    tries: Tries,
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
        Self { hook, unstored, tries: Tries::default(), hold: None }
    }

    /// Hands `send` each entry that the webhook has not taken, and stops at one that must be tried again.
    /// `passed_over` is told of each entry that the receiver refuses even in its short form.
    pub fn deliver(
        &mut self,
        control: &Control,
        mut send: impl FnMut(Delivery) -> Answer,
        mut passed_over: impl FnMut(u64),
    ) -> Result<Delivered> {
        let last = control.state().seq();
        let name = self.hook.name.clone();
        loop {
            let mut place = Place::read(control.ledger.store(), &name)?;
            let mut reached = place.entry.max(self.unstored).unwrap_or(last);
            if reached < last {
                reached += 1;
                let entry = control.ledger.entry(reached)?;
                if self.hook.wants(&entry) {
                    self.check_hold(control.now())?;
                    if self.tries.entry != reached {
                        self.tries = Tries { entry: reached, ..Tries::default() };
                    }
                    let has_claim = self.must_claim();
                    if has_claim {
                        let Some(claimed) = place.claim(control.now())? else {
                            return Ok(Delivered::LeftToAnother);
                        };
                        place = claimed;
                    }
                    if let Err(cause) = self.tell(control, &entry, &mut send, &mut passed_over) {
                        if has_claim {
                            place.give_back();
                        }
                        return Err(cause.about(format!("entry {reached}")));
                    }
                }
            }
            // A place that cannot be stored neither repeats this entry, nor holds up the next.
            let stored = place.advance_to(reached);
            self.unstored = stored.is_err().then_some(reached);
            if reached >= last {
                return stored.map(|()| Delivered::All);
            }
        }
    }

    fn check_hold(&self, now: Timestamp) -> Result<()> {
        match self.hold {
            Some(Hold::Until(end)) if end <= now => Ok(()),
            Some(hold) => Err(hold.problem()),
            None => Ok(()),
        }
    }

    /// A chat cannot drop repeats.
    fn must_claim(&self) -> bool {
        self.hook.format != Format::Json && self.tries.made < CLAIMED_TRIES && self.unstored.is_none()
    }

    fn tell(
        &mut self,
        control: &Control,
        entry: &Entry,
        send: &mut impl FnMut(Delivery) -> Answer,
        passed_over: &mut impl FnMut(u64),
    ) -> Result<()> {
        self.tries.made = self.tries.made.saturating_add(1);
        let product = &control.state().config().product;
        let format = self.hook.format;
        let mut post = |body| send(self.hook.delivery(entry, body, control.now()));
        let has_long_failed = self.tries.failed >= FAILURES_BEFORE_SHORT;
        let mut answer = post(message::whole(format, product, entry));
        let tries_short = match answer {
            Answer::TooLarge => true,
            Answer::BadRequest => format != Format::Json || has_long_failed,
            Answer::Failed(_) => format == Format::Json && has_long_failed,
            Answer::Taken | Answer::Gone | Answer::Busy(_) => false,
        };
        if tries_short {
            answer = post(message::short(format, product, entry));
        }
        match answer {
            Answer::Taken => {}
            Answer::TooLarge => passed_over(entry.seq),
            Answer::Gone => return Err(self.hold.insert(Hold::Gone).problem()),
            Answer::Busy(pause) => {
                return Err(self.hold.insert(Hold::Until(control.now() + pause)).problem());
            }
            Answer::BadRequest => {
                return Err(self.count(Problem::environment(Code::Io, "the receiver answered 400")));
            }
            Answer::Failed(cause) => return Err(self.count(cause)),
        }
        Ok(())
    }

    fn count(&mut self, failure: Problem) -> Problem {
        self.tries.failed = self.tries.failed.saturating_add(1);
        failure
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
