//! Which check runs when, and by which installer.

use flotilla_compat::ReleaseId;
use flotilla_workflows::{Code, Problem};

use super::checks::{Answer, Check, Errand, Schedule};
use super::service::{Event, Service, Updates};
use crate::folder::{Folder, Set};
use crate::machine;
use crate::own::{self, OwnRelease};

pub(super) struct Updater<'a> {
    folder: &'a Folder,
    service: &'a Service,
    tell: &'a dyn Fn(Event),
    schedule: Schedule,
    /// With the set's own installer, if that is what runs it.
    running: Option<(Check, Option<OwnRelease>)>,
    /// The set's own installer that last gave no usable answer. The next check is made without it.
    distrusted: Option<OwnRelease>,
}

/// The set's own installer has crashed.
pub(super) struct InstallerCrash {
    pub(super) release: ReleaseId,
    pub(super) reason: String,
}

impl<'a> Updater<'a> {
    pub(super) fn new(folder: &'a Folder, service: &'a Service, tell: &'a dyn Fn(Event)) -> Self {
        let schedule = Schedule::new(service.check_every);
        Self { folder, service, tell, schedule, running: None, distrusted: None }
    }

    pub(super) fn hasten(&mut self) {
        if self.service.updates != Updates::Off {
            self.schedule.hasten();
        }
    }

    /// The next check is made by the set's own installer after all.
    pub(super) fn trust_again(&mut self) {
        self.distrusted = None;
    }

    pub(super) fn is_idle(&self) -> bool {
        self.running.is_none() && !self.schedule.is_due()
    }

    /// Kills a check that is under way, which frees the folder.
    pub(super) fn cancel(&mut self) {
        self.running = None;
    }

    /// Returns whether it started one.
    pub(super) fn start_if_due(&mut self, set: &Set, errand: Errand) -> bool {
        if self.running.is_some() || !self.schedule.is_due() {
            return false;
        }
        self.schedule.note_start();
        let own = own::find(self.folder, &set.lock).filter(|own| self.distrusted.as_ref() != Some(own));
        self.distrusted = None;
        let program = own.as_ref().map_or(&self.service.installer, |own| &own.program);
        match Check::start(program, self.folder, errand) {
            Ok(check) => self.running = Some((check, own)),
            Err(cause) => {
                let error = Problem::io(format!("start {}", program.display()))(&cause);
                self.distrusted = own.filter(|_| machine::is_programs_fault(&cause));
                self.take_in(Answer::Failed { error });
            }
        }
        true
    }

    /// Takes the answer of a check that has ended.
    pub(super) fn collect(&mut self) -> Option<InstallerCrash> {
        let (check, own) = self.running.take_if(|(check, _)| check.has_ended())?;
        let answer = check.answer();
        let crash = match (&answer, &own) {
            (Answer::Crashed(how), Some(own)) => {
                Some(InstallerCrash { release: own.id.clone(), reason: format!("{} {how}", own.id) })
            }
            _ => None,
        };
        // An app may bring an installer that is too old to know these options.
        let is_too_old =
            matches!(&answer, Answer::Failed { error } if error.is(Code::Usage)) && own.is_some();
        if crash.is_some() || is_too_old {
            self.distrusted = own;
            self.hasten();
        }
        if !is_too_old {
            self.take_in(answer);
        }
        crash
    }

    fn take_in(&mut self, answer: Answer) {
        self.schedule.note_end(&answer);
        match answer {
            Answer::Done { changed, waiting, critical } => {
                if critical {
                    (self.tell)(Event::Critical);
                }
                (self.tell)(Event::Checked { changed, waiting });
            }
            Answer::Failed { error } if error.is(Code::Busy) => {}
            Answer::Failed { error } => (self.tell)(Event::Warning { error }),
            Answer::Crashed(how) => {
                (self.tell)(Event::Warning {
                    error: Problem::io("look for updates")(format!("the installer {how}")),
                });
            }
        }
    }
}
