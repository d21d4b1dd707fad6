//! Moving a folder from one set to the next: fetch, unpack, check, and only then switch.

use std::time::Duration;

use flotilla_compat::{ReleaseId, listed};
use flotilla_workflows::{Class, Deltas, Problem, Result};

use crate::folder::Set;
use crate::folder::memory::this_platform;
use crate::job::Job;
use crate::lock::Lock;
use crate::progress::Step;
use crate::{fetch, health, machine, own, patch, reports};

pub(crate) struct Switch<'a> {
    pub(crate) old: Option<&'a Set>,
    pub(crate) new: &'a Lock,
    /// For each check.
    pub(crate) patience: Duration,
}

impl Switch<'_> {
    fn arriving(&self) -> Vec<ReleaseId> {
        self.new.beyond(self.old.map(|old| &old.lock))
    }

    fn runs_here(&self) -> bool {
        this_platform().is_ok_and(|here| here == self.new.platform)
    }

    /// Does all that needs the host. Nothing that runs is touched.
    pub(crate) fn prepare(&self, job: &mut Job, deltas: &Deltas) -> Result<()> {
        for (id, package) in self.new.packages().filter(|(id, package)| !job.folder.has_part(id, package)) {
            if let Some(bytes) = patch::add_part(job, deltas, &id, package) {
                job.memory.note_saving(id, bytes);
                continue;
            }
            // A bad download is not held against a release. A package that cannot be unpacked is.
            let archive = fetch::obtain(job, &id, package)?;
            match fetch::add_part(job, &archive, &id, package) {
                Err(problem) if problem.class == Class::Refused => return self.blame(job, vec![id], problem),
                added => added?,
            }
        }

        let is_new = |own: &own::OwnRelease| self.runs_here() && self.arriving().contains(&own.id);
        let is_rehearsed = job.memory.waiting.as_ref() == Some(self.new);
        let Some(own) = own::find(job.folder, self.new).filter(|own| is_new(own) && !is_rehearsed) else {
            return Ok(());
        };
        job.progress.step(&Step::HealthCheck { release: own.id.clone() }, 0);
        let Some(why) = own::rehearse(job, &own, self.new, self.patience)? else { return Ok(()) };
        // If this installer can no longer do the same, the network is at fault.
        job.catalogue(None)?;
        let problem = Problem::environment("unhealthy", format!("{} cannot look for updates: {why}", own.id));
        self.rule_out_machine(job, &problem)?;
        self.blame(job, vec![own.id], problem)
    }

    /// Checks a set that is prepared, and switches to it. It needs no host.
    pub(crate) fn finish(&self, job: &mut Job) -> Result<Set> {
        // Every component is checked, since one that stays may not work with one that changes.
        for (id, _) in self.new.packages().filter(|_| self.runs_here()) {
            self.check(job, &id)?;
        }
        job.progress.step(&Step::Switch, 0);
        let new = job.folder.add(self.old, self.new)?;
        job.memory.note_switch(self.new, self.arriving(), job.folder.shelf()?.as_ref());
        job.switch(self.old, &new)?;
        reports::send(job);
        Ok(new)
    }

    fn check(&self, job: &mut Job, id: &ReleaseId) -> Result<()> {
        job.progress.step(&Step::HealthCheck { release: id.clone() }, 0);
        let Some(why) = health::check(job.folder, self.new, id, self.patience)? else { return Ok(()) };
        let problem = Problem::environment("unhealthy", format!("{id} failed its health check: {why}"));

        let old_release = self.old.and_then(|old| Some((&old.lock, old.lock.release(&id.component)?)));
        let old_failure = match &old_release {
            Some((old, release)) if !job.folder.lacks_files_of(old) => {
                health::check(job.folder, old, release, self.patience)?
            }
            Some(_) | None => None,
        };
        let arriving = self.arriving();
        match (arriving.contains(id), old_failure) {
            // What was broken before says nothing about the update, which may even be its cure.
            (false, Some(_)) => Ok(()),
            (true, Some(why)) => Err(machine_fault(
                &problem,
                Problem::environment(
                    "unhealthy",
                    format!("the installed release fails its check too: {why}"),
                ),
            )),
            (is_new, None) => {
                self.rule_out_machine(job, &problem)?;
                self.blame(job, if is_new { vec![id.clone()] } else { arriving }, problem)
            }
        }
    }

    fn rule_out_machine(&self, job: &Job, failure: &Problem) -> Result<()> {
        machine::check(job.folder, self.new).map_err(|cause| machine_fault(failure, cause))?;
        if machine::speaks_of_full_disk(&failure.message) {
            let full = Problem::io("go on")("a disk is full").hint("free some space, and run it again");
            return Err(machine_fault(failure, full));
        }
        Ok(())
    }

    /// Remembers and reports that the releases do not work here. It always returns an error.
    fn blame(&self, job: &mut Job, releases: Vec<ReleaseId>, problem: Problem) -> Result<()> {
        job.memory.blame(&releases);
        job.memory.waiting = None;
        job.remember()?;
        reports::send(job);
        let kept = if self.old.is_some() { "the installed set stays" } else { "nothing is installed" };
        Err(problem
            .hint(format!("{kept}; later runs pass over {}, unless you add --retry", listed(releases))))
    }
}

fn machine_fault(failure: &Problem, cause: Problem) -> Problem {
    let message = format!("{failure}; it is not held against the release, as this machine may be at fault");
    let hint = cause.hint.clone().unwrap_or_else(|| "mend that, and run it again".to_owned());
    Problem { causes: vec![cause], ..Problem::environment("machine_fault", message).hint(hint) }
}
