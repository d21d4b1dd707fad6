//! Bringing a folder up to date, now or at the next start.

use std::time::Duration;

use flotilla_compat::ReleaseId;
use flotilla_workflows::{Catalogue, Class, Deltas, InstallerCatalogue, Result};

use crate::folder::Set;
use crate::folder::sweep::Sweeper;
use crate::job::Job;
use crate::lock::Lock;
use crate::outcome::Outcome;
use crate::switch::Switch;
use crate::{choose, repair, system};

/// More than the stepping stones of any one answer of the resolver.
const MAX_SWITCHES: usize = 64;
/// How long a start waits to hear whether a downloaded set has been stopped since.
const START_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Options {
    /// Install exactly this set, instead of the newest. It cannot bring back a stopped release.
    pub lock: Option<Lock>,
    /// Forget which releases failed here.
    pub retry: bool,
    /// Verify and resolve, and change no set.
    pub dry_run: bool,
    /// Fetch and unpack the next set, and leave the switch to [`Installer::apply`](crate::Installer::apply).
    pub download_only: bool,
    /// Stop at a stepping stone, so that it can run before the release that needs it.
    pub one_step: bool,
    /// For each health check.
    pub health_timeout: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            lock: None,
            retry: false,
            dry_run: false,
            download_only: false,
            one_step: false,
            health_timeout: Duration::from_secs(60),
        }
    }
}

/// What the host offers this folder, and what its user should know of that.
struct Offers {
    catalogue: Catalogue,
    deltas: Deltas,
    critical: Vec<ReleaseId>,
    notes: Vec<String>,
}

impl Offers {
    fn read(job: &mut Job, mut published: InstallerCatalogue, options: &Options) -> Result<Self> {
        let shelf = job.folder.shelf()?;
        let present = shelf.as_ref().map(|shelf| &shelf.current.lock);
        let memory = &mut job.memory;
        if options.retry {
            memory.bad.clear();
        }

        // The catalogue forgets old releases before a machine does.
        memory.terms.retain(|id, _| shelf.iter().flat_map(|shelf| shelf.sets()).any(|set| set.lock.has(id)));
        published.add_terms(&memory.terms);
        memory.terms = published.terms();

        let stops = published.unlisted_stops(memory.platform);
        let deltas = published.deltas();
        let critical = published.critical();
        let mut catalogue = Catalogue::from(published);
        if let Some(lock) = &options.lock {
            let notes = choose::check_lock(&catalogue, &stops, memory, present, lock)?;
            return Ok(Self { catalogue, deltas, critical, notes });
        }
        let mut notes = Vec::new();
        for (id, exclusion) in system::excluded(&catalogue, memory.platform) {
            catalogue.shun(&id, memory.platform);
            if present.is_none_or(|present| present.is_below(&id)) {
                notes.push(format!(
                    "{id} is not for {exclusion}, which this machine runs, and is passed over"
                ));
            }
        }
        for id in &memory.bad {
            catalogue.shun(id, memory.platform);
            if present.is_none_or(|present| present.is_below(id)) {
                notes.push(format!(
                    "{id} failed here or was rolled back, and is passed over; --retry tries it again"
                ));
            }
        }
        Ok(Self { catalogue, deltas, critical, notes })
    }

    /// `None` if `present` is where it should be.
    fn next(&self, job: &Job, options: &Options, present: Option<&Lock>) -> Result<Option<Lock>> {
        let next = match &options.lock {
            Some(lock) => lock.clone(),
            None => choose::next(&self.catalogue, &job.memory, present)?,
        };
        Ok(present.is_none_or(|present| present.components != next.components).then_some(next))
    }
}

/// `published` is what [`Job::catalogue`] gave.
pub(crate) fn update(job: &mut Job, published: InstallerCatalogue, options: &Options) -> Result<Outcome> {
    let first = job.folder.current()?;
    let offers = Offers::read(job, published, options)?;
    let mut outcome = if options.dry_run {
        plan(job, &offers, options, first.as_ref())?
    } else {
        Outcome::of_sweeping(job.folder, |sweeper| carry_out(job, &offers, options, first.as_ref(), sweeper))?
    };

    outcome.mark_critical(&offers.critical);
    let is_lacking = |name: &&_| !outcome.components.iter().any(|installed| installed.name == **name);
    let lacking = Vec::from_iter(job.memory.components.iter().filter(is_lacking));
    let mut notes = offers.notes;
    for name in lacking {
        notes.push(format!("{name} is not installed, as {} does not offer it here yet", job.memory.channel));
    }
    outcome.notes.splice(..0, notes);
    Ok(outcome)
}

fn plan(job: &Job, offers: &Offers, options: &Options, first: Option<&Set>) -> Result<Outcome> {
    let mut present = first.map(|set| set.lock.clone());
    for _ in 0..MAX_SWITCHES {
        let Some(next) = offers.next(job, options, present.as_ref())? else { break };
        present = Some(next);
    }
    Ok(Outcome::planned(job.folder, first, &present.ok_or_else(|| job.folder.not_installed())?))
}

fn carry_out(
    job: &mut Job,
    offers: &Offers,
    options: &Options,
    first: Option<&Set>,
    sweeper: &mut Sweeper,
) -> Result<Outcome> {
    let mut present = first.cloned();
    let mut next = offers.next(job, options, first.map(|set| &set.lock));
    // A set that was downloaded may have been stopped since.
    job.memory.waiting.take_if(|waiting| !matches!(&next, Ok(Some(next)) if next == waiting));
    if next.is_ok() || first.is_some() {
        job.remember()?;
    }
    sweeper.sweep(&job.memory)?;

    // A set with files missing would fail its checks, whatever arrives.
    let repairs = first.map(|set| repair::put_back_missing(job, set)).transpose();
    for _ in 0..MAX_SWITCHES {
        let Some(new) = next? else { break };
        let switch = Switch { old: present.as_ref(), new: &new, patience: options.health_timeout };
        switch.prepare(job, &offers.deltas)?;
        if options.download_only {
            job.memory.waiting = Some(new);
            job.remember()?;
            break;
        }
        present = Some(switch.finish(job)?);
        next = if options.one_step { Ok(None) } else { offers.next(job, options, Some(&new)) };
    }

    let mut outcome = match (&job.memory.waiting, &present) {
        (Some(waiting), _) => Outcome { waiting: true, ..Outcome::planned(job.folder, first, waiting) },
        (None, Some(present)) => Outcome::moved(job.folder, first, present),
        (None, None) => return Err(job.folder.not_installed()),
    };
    outcome.notes = match (repairs, &present) {
        // The release that could not be repaired may have been replaced.
        (Err(_), Some(present)) if outcome.changed => repair::put_back_missing(job, present)?,
        (repairs, _) => repairs?.unwrap_or_default(),
    };
    sweeper.sweep(&job.memory)?;
    sweeper.sweep_downloads(&job.memory)?;
    Ok(outcome)
}

/// Switches to the set that was downloaded, unless the host says in time that it is no longer the next.
pub(crate) fn apply(job: &mut Job, options: &Options) -> Result<Outcome> {
    let current = job.folder.installed()?.current;
    let unchanged = Outcome::moved(job.folder, Some(&current), &current);
    let Some(waiting) = job.memory.waiting.clone() else { return Ok(unchanged) };

    let is_wanted = match job.catalogue(Some(START_PATIENCE)) {
        Ok(published) => {
            let offers = Offers::read(job, published, options)?;
            choose::is_still_offered(&offers.catalogue, &job.memory, &current.lock, &waiting)
        }
        Err(problem) if problem.class == Class::Refused => return Err(problem),
        Err(_) => true,
    };
    if !is_wanted || job.folder.lacks_files_of(&waiting) {
        job.memory.waiting = None;
        job.remember()?;
        let why = if is_wanted { "has lost files" } else { "is no longer offered" };
        return Ok(Outcome { notes: vec![format!("the set that was downloaded {why}")], ..unchanged });
    }
    let switch = Switch { old: Some(&current), new: &waiting, patience: options.health_timeout };
    let new = switch.finish(job)?;
    Ok(Outcome::moved(job.folder, Some(&current), &new))
}
