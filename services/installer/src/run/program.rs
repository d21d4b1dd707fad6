//! One start of the program that `run` keeps running.

use std::env::consts::EXE_SUFFIX;
use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::{Duration, Instant};

use flotilla_workflows::{Problem, Result};

use super::hand_over::HANDED_OVER;
use super::rules::Life;
use super::service::Service;
use super::signals::Signal;
use super::waiter::{Probe, Waiter};
use crate::child::{self, Child};
use crate::folder::Folder;
use crate::lock::Lock;
use crate::machine;

pub(super) struct Program {
    child: Child,
    started: Instant,
    probe: Option<Probe>,
    pub(super) life: Life,
}

/// Why a program has ended, or did not start.
#[derive(Debug, Clone)]
pub(super) struct Crash {
    pub(super) reason: String,
    pub(super) status: Option<ExitStatus>,
    pub(super) is_machines_fault: bool,
}

/// The program's name in `part`, where `.exe` may have been left off.
pub(super) fn name_in(part: &Path, program: &str) -> String {
    let with_suffix = format!("{program}{EXE_SUFFIX}");
    if part.join(&with_suffix).is_file() { with_suffix } else { program.to_owned() }
}

impl Program {
    pub(super) fn start(folder: &Folder, set: &Lock, service: &Service) -> Result<Self, Crash> {
        let failure = |cause: &dyn std::fmt::Display, is_machines_fault| Crash {
            reason: format!("{} did not start: {cause}", service.program),
            status: None,
            is_machines_fault,
        };
        let Some((id, package)) = set.release(&service.component).zip(set.package(&service.component)) else {
            return Err(failure(&format!("this set has no package of {}", service.component), false));
        };
        let part = folder.part(&id, package);
        let mut command = child::command(folder, set, &part, &name_in(&part, &service.program))
            .map_err(|problem| failure(&problem, true))?;
        command.args(&service.arguments).env_remove(HANDED_OVER);
        command.env("FLOTILLA_INSTALL_DIR", &folder.0).env("FLOTILLA_INSTALLER", &service.installer);
        // A terminal stops a program of another process group that reads from it.
        if cfg!(unix) && io::stdin().is_terminal() {
            command.stdin(Stdio::null());
        }
        if service.divert_output {
            command.stdout(io::stderr());
        }
        let child =
            Child::start(command).map_err(|cause| failure(&cause, !machine::is_programs_fault(&cause)))?;
        Ok(Self { child, started: Instant::now(), probe: None, life: Life::default() })
    }

    pub(super) fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Brings `life` up to date, and returns the status if it has ended. It is probed only while `is_judged`.
    pub(super) fn look(
        &mut self,
        service: &Service,
        waiter: &Waiter,
        is_judged: bool,
    ) -> Result<Option<ExitStatus>> {
        match (&service.ready, &self.probe) {
            (Some(url), None) if is_judged => self.probe = Some(waiter.probe(url.clone())?),
            _ if !is_judged => self.probe = None,
            _ => {}
        }
        let status = self.child.status().map_err(Problem::io("wait for the program"))?;
        let is_ready = status.is_none() && self.probe.as_ref().is_none_or(Probe::is_ready);
        self.life.observe(self.started.elapsed(), is_ready);
        Ok(status)
    }

    pub(super) fn forward(&self, signal: Signal) {
        signal.forward(&self.child);
    }

    /// Asks it to end, if there is a way to, and kills it after `patience`. Also returns whether `run`
    /// was told to stop meanwhile.
    pub(super) fn stop(
        mut self,
        ask: Option<Signal>,
        patience: Duration,
        waiter: &mut Waiter,
    ) -> Result<(ExitStatus, bool)> {
        let mut is_told_to_stop = false;
        if let Some(signal) = ask {
            self.forward(signal);
            let asked = Instant::now();
            while !self.child.is_over() && asked.elapsed() < patience {
                if let Some(signal) = waiter.wait(Duration::from_millis(10)) {
                    is_told_to_stop |= signal.is_stop();
                    self.forward(signal);
                }
            }
        }
        Ok((self.child.kill().map_err(Problem::io("end the program"))?, is_told_to_stop))
    }
}
