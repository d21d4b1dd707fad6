//! The loop of `run`. Four times a second it looks at the folder, the program and the check for updates.

use std::ops::ControlFlow::{self, Break, Continue};
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use flotilla_compat::ReleaseId;
use flotilla_workflows::{Problem, Result};

use super::checks::Errand;
use super::program::{Crash, Program};
use super::retreat::Retreat;
use super::rules::{self, AfterCrash, STEADY};
use super::service::{Event, Service, Updates};
use super::signals::Signal;
use super::stint::Stint;
use super::updater::Updater;
use super::waiter::Waiter;
use crate::folder::marks::Mark;
use crate::folder::shelf::Shelf;
use crate::folder::{Folder, Set};
use crate::{machine, own, trial};

const TICK: Duration = Duration::from_millis(250);

/// `Break` ends `run`, with that exit code or error.
type Step<T = ()> = ControlFlow<Result<i32>, T>;

fn or_end<T>(result: Result<T>) -> Step<T> {
    result.map_or_else(|problem| Break(Err(problem)), Continue)
}

pub(super) struct Supervisor<'a> {
    folder: &'a Folder,
    service: &'a Service,
    tell: &'a dyn Fn(Event),
    waiter: Waiter,
    updater: Updater<'a>,
    /// What `current` led to at the last look. The program runs another set while a retreat is not recorded.
    followed: Set,
    stint: Stint,
    program: Option<Program>,
    /// Until it is recorded, and the earlier set has shown whose fault it was.
    retreat: Option<Retreat>,
    last_crash: Option<Crash>,
    /// The signal that was passed on just now.
    forwarded: Option<(Signal, Instant)>,
    /// The check after a retreat must not switch straight back to a set that nothing is held against.
    has_just_retreated: bool,
    /// Whether it has looked for an update as a last resort, since the program last ran steadily.
    has_sought_a_fix: bool,
}

impl<'a> Supervisor<'a> {
    pub(super) fn new(folder: &'a Folder, service: &'a Service, tell: &'a dyn Fn(Event)) -> Result<Self> {
        let current = folder.installed()?.current;
        let mut updater = Updater::new(folder, service, tell);
        updater.hasten();
        Ok(Self {
            folder,
            service,
            tell,
            waiter: Waiter::new()?,
            updater,
            followed: current.clone(),
            stint: Stint::begin(folder, current),
            program: None,
            retreat: None,
            last_crash: None,
            forwarded: None,
            has_just_retreated: false,
            has_sought_a_fix: false,
        })
    }

    pub(super) fn run(mut self) -> Result<i32> {
        loop {
            if let Break(end) = self.tick() {
                return end;
            }
        }
    }

    fn tick(&mut self) -> Step {
        self.follow_folder()?;
        self.start_program()?;
        self.look_for_updates()?;
        if let Some(signal) = self.waiter.wait(TICK) {
            self.pass_on(signal)?;
        }
        self.watch_program()?;
        self.judge()
    }

    fn warn(&self, result: Result<()>) {
        if let Err(error) = result {
            (self.tell)(Event::Warning { error });
        }
    }

    /// Whoever switches the folder, the program follows. A folder that cannot be read changes nothing.
    fn follow_folder(&mut self) -> Step {
        if let Ok(Some(current)) = self.folder.current()
            && current != self.followed
        {
            self.followed = current.clone();
            if current != self.stint.set {
                self.retreat = None;
                self.move_to(current)?;
                self.updater.hasten();
            }
        }
        if !self.stint.is_confirmed
            && self.folder.has_mark(self.stint.set.number, Mark::Confirmed) == Ok(true)
        {
            self.stint.is_confirmed = true;
            (self.tell)(Event::Confirmed { releases: self.stint.set.lock.releases() });
            self.updater.hasten();
        }
        Continue(())
    }

    fn move_to(&mut self, set: Set) -> Step {
        self.stint = Stint::begin(self.folder, set);
        let Some(program) = self.program.take() else { return Continue(()) };
        match or_end(program.stop(Signal::MAKE_WAY, self.service.stop_timeout, &mut self.waiter))? {
            (status, true) => Break(Ok(Signal::exit_code(status))),
            (_, false) => Continue(()),
        }
    }

    fn start_program(&mut self) -> Step {
        if self.program.is_some() || self.stint.start_at.is_none_or(|at| at > Instant::now()) {
            return Continue(());
        }
        let set = &self.stint.set.lock;
        match Program::start(self.folder, set, self.service) {
            Ok(program) => {
                if let Some(release) = set.release(&self.service.component) {
                    (self.tell)(Event::Started {
                        release,
                        pid: program.pid(),
                        on_trial: self.stint.is_on_trial(),
                    });
                }
                self.program = Some(program);
                Continue(())
            }
            Err(crash) => self.crashed(crash, Duration::ZERO),
        }
    }

    fn pass_on(&mut self, signal: Signal) -> Step {
        if !signal.is_stop() {
            self.program.iter().for_each(|program| program.forward(signal));
            self.forwarded = Some((signal, Instant::now()));
            return Continue(());
        }
        self.updater.cancel();
        let Some(program) = self.program.take() else {
            return Break(Ok(self
                .last_crash
                .take()
                .and_then(|crash| crash.status)
                .map_or(0, Signal::exit_code)));
        };
        let stopped = program.stop(Some(signal), self.service.stop_timeout, &mut self.waiter);
        Break(stopped.map(|(status, _)| Signal::exit_code(status)))
    }

    fn watch_program(&mut self) -> Step {
        let is_judged = self.stint.is_on_trial() || self.retreat.is_some();
        let Some(program) = &mut self.program else { return Continue(()) };
        let Some(status) = or_end(program.look(self.service, &self.waiter, is_judged))? else {
            self.has_sought_a_fix &= program.life.age < STEADY || self.stint.is_on_trial();
            return Continue(());
        };
        let life = program.life;
        self.program = None;

        let was_never_ready = self.service.ready.is_some() && is_judged && !life.was_ever_ready();
        let has_finished = status.success() && !self.service.restart_always && !was_never_ready;
        if has_finished || self.was_asked_for(status) {
            return Break(Ok(Signal::exit_code(status)));
        }
        let reason = format!("{} ended with {status}", self.service.program);
        self.crashed(Crash { reason, status: Some(status), is_machines_fault: false }, life.age)
    }

    /// As when a terminal closes, and the program does not handle that.
    fn was_asked_for(&self, status: ExitStatus) -> bool {
        self.forwarded.is_some_and(|(signal, at)| signal.has_caused(status) && at.elapsed() < STEADY)
    }

    fn crashed(&mut self, crash: Crash, age: Duration) -> Step {
        (self.tell)(Event::Crashed { reason: crash.reason.clone() });
        self.stint.note_crash(age);
        self.last_crash = Some(crash.clone());
        let shelf = self.shelf_to_fall_back_on();
        match (rules::after_crash(self.stint.crashes, shelf.is_some()), shelf) {
            (AfterCrash::Restart(pause), _) => self.stint.start_at = Some(Instant::now() + pause),
            (AfterCrash::FallBack, Some(shelf)) => {
                let blamed = if crash.is_machines_fault { Vec::new() } else { self.suspects(&shelf) };
                self.fall_back(shelf, crash.reason, blamed)?;
            }
            (AfterCrash::GiveUp | AfterCrash::FallBack, _) => {
                self.stint.start_at = None;
                self.clear_suspects();
                if !std::mem::replace(&mut self.has_sought_a_fix, true) {
                    self.updater.hasten();
                }
            }
        }
        Continue(())
    }

    /// `None` unless the set is on trial, and there is another to return to.
    fn shelf_to_fall_back_on(&self) -> Option<Shelf> {
        let shelf = self.folder.shelf().ok()??;
        let is_on_trial = shelf.current == self.stint.set && !shelf.is_confirmed && !self.stint.has_run_well;
        (is_on_trial && trial::way_back(self.folder, &shelf).is_ok()).then_some(shelf)
    }

    /// The program's own release if that is new, and otherwise all that changed around it.
    fn suspects(&self, shelf: &Shelf) -> Vec<ReleaseId> {
        let newcomers = shelf.newcomers();
        match newcomers.iter().find(|id| id.component == self.service.component) {
            Some(own) => vec![own.clone()],
            None => newcomers,
        }
    }

    fn fall_back(&mut self, shelf: Shelf, reason: String, mut blamed: Vec<ReleaseId>) -> Step {
        let Some(earlier) = shelf.way_back else { return Continue(()) };
        self.updater.cancel();
        if let Err(error) = machine::check(self.folder, &shelf.current.lock) {
            blamed.clear();
            (self.tell)(Event::Warning { error });
        }
        (self.tell)(Event::FellBack {
            reason,
            passed_over: blamed.clone(),
            releases: earlier.lock.releases(),
        });

        // Two sets that fail in a row are both cleared, if the third does too.
        let earlier_suspects = self.retreat.take().map(|retreat| retreat.blamed).unwrap_or_default();
        let mut retreat =
            Retreat::new(shelf.current, [blamed, earlier_suspects].concat(), self.stint.longest_life);
        self.warn(retreat.record(self.folder));
        self.retreat = Some(retreat);
        self.move_to(earlier)
    }

    fn clear_suspects(&mut self) {
        let Some(retreat) = &mut self.retreat else { return };
        match retreat.clear(self.folder) {
            Ok(releases) if releases.is_empty() => {}
            Ok(releases) => (self.tell)(Event::Cleared { releases }),
            Err(error) => (self.tell)(Event::Warning { error }),
        }
        self.retreat.take_if(|retreat| retreat.is_recorded());
    }

    fn judge(&mut self) -> Step {
        let life = self.program.as_ref().map(|program| program.life).unwrap_or_default();
        let is_unready = life.time_not_ready() > self.service.ready_timeout;
        if let Some(mut retreat) = self.retreat.take() {
            self.warn(retreat.record(self.folder));
            if retreat.is_recorded() && retreat.is_borne_out_by(&life) {
                self.has_just_retreated = true;
                self.updater.hasten();
            } else {
                self.retreat = Some(retreat);
            }
        }

        if self.stint.is_on_trial()
            && life.has_run_well_for(self.service.trial)
            && !self.is_installer_on_trial()
        {
            let passed = self.stint.pass(self.folder);
            self.warn(passed);
        } else if self.stint.has_run_well && !self.stint.is_confirmed {
            let _warned_of_before = self.stint.confirm_if_last(self.folder);
        }

        if is_unready {
            let seconds = self.service.ready_timeout.as_secs();
            let reason = format!("{} was not ready for {seconds} seconds", self.service.program);
            match self.shelf_to_fall_back_on() {
                Some(shelf) => {
                    let blamed = self.suspects(&shelf);
                    self.fall_back(shelf, reason, blamed)?;
                }
                // A slow program is better than none.
                None => self.clear_suspects(),
            }
        }
        Continue(())
    }

    /// A set that brings a new installer is not confirmed before that has ended a check.
    fn is_installer_on_trial(&self) -> bool {
        let is_new =
            |id: &ReleaseId| self.shelf_to_fall_back_on().is_some_and(|shelf| shelf.newcomers().contains(id));
        !self.updater.is_idle()
            && self.retreat.is_none()
            && own::find(self.folder, &self.stint.set.lock).is_some_and(|own| is_new(&own.id))
    }

    fn look_for_updates(&mut self) -> Step {
        if let Some(crash) = self.updater.collect()
            && let Some(shelf) = self.shelf_to_fall_back_on()
            && shelf.newcomers().contains(&crash.release)
        {
            self.stint.installer_crashes += 1;
            if rules::after_crash(self.stint.installer_crashes, true) == AfterCrash::FallBack {
                self.stint.longest_life = Duration::ZERO;
                return self.fall_back(shelf, crash.reason, vec![crash.release]);
            }
            self.updater.trust_again();
        }

        let has_given_up = self.stint.start_at.is_none();
        // A check would send the report that a retreat holds back.
        if self.retreat.is_none() && self.updater.start_if_due(&self.stint.set, self.errand(has_given_up)) {
            self.has_just_retreated = false;
        }
        if !has_given_up || !(self.updater.is_idle() || self.retreat.is_some()) {
            return Continue(());
        }

        self.follow_folder()?;
        match self.last_crash.take_if(|_| self.stint.start_at.is_none()) {
            Some(Crash { status: Some(status), .. }) => Break(Ok(Signal::exit_code(status))),
            Some(Crash { reason, .. }) => Break(Err(Problem::environment("not_started", reason))),
            None => Continue(()),
        }
    }

    /// A set on trial is left to finish it, so each stepping stone gets to run.
    fn errand(&self, has_given_up: bool) -> Errand {
        let may_switch =
            self.service.updates == Updates::AtOnce && !self.stint.is_on_trial() && !self.has_just_retreated;
        if may_switch || has_given_up { Errand::Update } else { Errand::Download }
    }
}
