//! Rollback: withdrawing releases so that a channel returns to an earlier sound set.

use std::collections::BTreeSet;

use flotilla_compat::{Name, Platform, ReleaseId, listed};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::cascade::{self, Kin};
use super::draft::Draft;
use super::elsewhere;
use super::intent::Intent;
use super::scope::Scope;
use super::selector::{Picked, Selector, is_repack, select_to_stop};
use super::shipment_control;
use crate::channel::{Offering, Share, Status, Step, Track};
use crate::config::Percent;
use crate::plan::review::issue::Issue;
use crate::plan::world::World;
use crate::problem::{Problem, Result};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rollback {
    pub scope: Scope,
    /// Empty for the whole channel.
    #[serde(default)]
    pub components: Vec<Selector>,
    /// Withdraw all that came after this entry, instead of undoing the latest promotion.
    pub to: Option<u64>,
}

impl Rollback {
    pub fn new(scope: Scope, components: Vec<Selector>) -> Self {
        Self { scope, components, to: None }
    }
}

/// A rollback's moves, to which a rescue adds its own.
pub(super) struct Withdrawal<'a> {
    pub(super) draft: Draft<'a>,
    /// This entry, and the earlier ones that did some of its work.
    pub(super) entries: BTreeSet<u64>,
    /// The releases that were asked for, without those that go with them.
    meant: BTreeSet<ReleaseId>,
}

pub(super) fn intent(world: World, request: &Rollback) -> Result<Intent> {
    let mut withdrawal = withdraw(world, request)?;
    let draft = &mut withdrawal.draft;
    for (id, platform) in draft.intent.stopped_before.clone().into_iter().filter(|_| request.to.is_none()) {
        draft.note(platform, format!("{id} is already withdrawn; to go further back, name a release, or use --to ENTRY (see: flotilla log)"));
    }
    draft.note_stayers(&Step::Withdraw, "--rescue moves them");
    withdrawal.finish(request)
}

pub(super) fn withdraw<'a>(world: World<'a>, request: &Rollback) -> Result<Withdrawal<'a>> {
    let mut draft = Draft::new(world, "rollback", &request.scope)?;
    let mut entries = BTreeSet::from([world.state.seq() + 1]);
    for selector in Selector::each(&request.components) {
        entries.extend(match (request.to, selector) {
            (None, _) => undo(&mut draft, selector)?,
            (Some(_), Some(named @ Selector { version: Some(_), .. })) => {
                let problem =
                    Problem::input("bad_input", format!("{named} and --to both say how far to go back"));
                return Err(problem.hint("leave out the version, or --to").in_field("to"));
            }
            (Some(entry), _) => return_to(&mut draft, selector.map(|named| &named.component), entry)?,
        });
    }
    let withdrawn = draft.moves.iter().filter(|one| one.step == Step::Withdraw);
    let meant = withdrawn.map(|one| one.release.clone()).collect();
    let kin = if request.to.is_some() { Kin::AreSettled(&request.components) } else { Kin::GoToo };
    cascade::settle(&mut draft, &Step::Withdraw, kin)?;
    shipment_control::stop(&mut draft, &request.components);
    Ok(Withdrawal { draft, entries, meant })
}

impl Withdrawal<'_> {
    pub(super) fn finish(self, request: &Rollback) -> Result<Intent> {
        let Self { draft, meant, .. } = self;
        let channel = &request.scope.channel;
        let withdrawn = draft.moved(|step| *step == Step::Withdraw);
        let mut steps = Vec::new();
        let mut summary = match request.to {
            None if withdrawn.is_empty() && !draft.moves.is_empty() => {
                let begun = BTreeSet::from_iter(draft.intent.stopped_before.iter().map(|(id, _)| id));
                format!("finish the rollback of {} on {channel}", listed(begun))
            }
            None => draft.summary("roll back", &Step::Withdraw),
            Some(entry) => {
                steps.push(("withdraw", withdrawn));
                steps.push(("halt", draft.moved(|step| *step == Step::Halt)));
                steps.push(("narrow", draft.moved(|step| matches!(step, Step::Roll(_)))));
                format!("roll {channel} back to entry {entry}")
            }
        };
        steps.push(("rescue with", draft.moved(|step| matches!(step, Step::Promote(_)))));
        steps.push(("recall", draft.moved(|step| matches!(step, Step::Recall { .. }))));
        for (verb, moved) in steps.iter().filter(|(_, moved)| !moved.is_empty()) {
            summary += &format!("; {verb} {moved}");
        }
        summary += &shipment_control::summary(&draft);
        let world = draft.world;
        let mut intent = draft.finish(summary);
        elsewhere::note(world, &request.scope, &meant, &mut intent)?;
        Ok(intent)
    }
}

/// Withdraws a release, or the latest promotion. Returns the entries that have withdrawn some of it already.
fn undo(draft: &mut Draft, selector: Option<&Selector>) -> Result<Vec<u64>> {
    let latest = select_to_stop(draft, selector.map_or(&[][..], std::slice::from_ref))?;
    if latest.is_empty() {
        let what = selector.map_or("nothing has been".to_owned(), |name| format!("{name} has never been"));
        draft.note_once(&format!("{what} promoted to {}", draft.scope.channel));
    }
    if selector.is_none() {
        refuse_a_whole_import(draft, &latest)?;
    }
    let mut done = Vec::new();
    for (id, platform, offering) in latest {
        if offering.status() == Status::Withdrawn {
            done.push(offering.since());
            draft.intent.stopped_before.insert((id, platform));
        } else {
            draft.push(&id, platform, Step::Withdraw);
        }
    }
    Ok(done)
}

/// What a switch brought has shipped, and nothing lies beneath it. Nobody means all that by "the latest promotion".
fn refuse_a_whole_import(draft: &Draft, latest: &Picked) -> Result<()> {
    let is_imported = |(id, _, offering): &(ReleaseId, Platform, &Offering)| {
        let payload = draft.world.state.find(id).and_then(|release| release.payload_in(offering));
        payload.is_some_and(|file| file.outside.is_some())
    };
    let components = BTreeSet::from_iter(latest.iter().map(|(id, ..)| &id.component));
    if components.len() < 2 || !latest.iter().all(is_imported) {
        return Ok(());
    }
    let channel = &draft.scope.channel;
    let message = format!(
        "the last change to {channel} is the import of {}, which had shipped already",
        listed(components)
    );
    Err(Problem::input("bad_input", message)
        .hint(format!("name what is to go, like: flotilla rollback {channel} {}", latest[0].0)))
}

/// Returns the entries that have done some of it already.
fn return_to(draft: &mut Draft, component: Option<&Name>, entry: u64) -> Result<Vec<u64>> {
    let last = draft.world.state.seq();
    if !(1..=last).contains(&entry) {
        let problem = Problem::input(
            "unknown_entry",
            format!("there is no entry {entry}; the ledger runs from 1 to {last}"),
        );
        return Err(problem.hint("run: flotilla log").in_field("to"));
    }
    let mut done = Vec::new();
    for (name, platform, track) in draft.tracks(component)? {
        // Going on without the baseline's files would empty the feed.
        let baseline = track
            .offerings()
            .iter()
            .rfind(|offering| offering.after(entry) == Some((Status::Live, Percent::ALL)));
        let baseline =
            baseline.and_then(|offering| draft.world.state.find(&ReleaseId::new(name, &offering.version)));
        if let Some(lost) = baseline.filter(|release| release.expired) {
            draft.report(platform, Issue::Unavailable { release: lost.id.clone() });
        }
        let rescues = rescues_that_stay(draft.world, name, track, entry);
        for offering in track.offerings().iter().filter(|offering| !rescues.contains(offering)) {
            let count = draft.moves.len();
            return_one(draft, &ReleaseId::new(name, &offering.version), platform, offering, entry);
            // The entry that put it back, even by a halt or a smaller share, may have withdrawn its dependants.
            done.extend(Some(offering.since()).filter(|since| *since > entry && draft.moves.len() == count));
        }
    }
    Ok(done)
}

/// A later repack of the baseline that the track returns to may stay, unless it would hide a rollout.
fn rescues_that_stay<'a>(world: World, name: &Name, track: &'a Track, entry: u64) -> Vec<&'a Offering> {
    let release = |offering: &Offering| world.state.find(&ReleaseId::new(name, &offering.version));
    let top = track.live().find(|offering| matches!(offering.after(entry), Some((Status::Live, _))));
    let baseline = top.filter(|top| top.after(entry) == Some((Status::Live, Percent::ALL)));
    let code = baseline.and_then(release).map(|release| release.part().seen_as);
    let stays = |offering: &&Offering| {
        offering.after(entry).is_none()
            && release(offering)
                .is_some_and(|release| is_repack(world, release) && release.restores.as_ref() == code)
    };
    track.offerings().iter().filter(stays).collect()
}

/// Takes one release back as far as it stood at `entry`, but never further out: a stop stays a stop.
fn return_one(draft: &mut Draft, id: &ReleaseId, platform: Platform, offering: &Offering, entry: u64) {
    let then = offering.after(entry);
    match (then.map(|(status, _)| status), offering.status()) {
        (Some(Status::Live), Status::Halted | Status::Withdrawn) => {
            let is_available = draft.world.state.find(id).is_some_and(|release| release.is_available());
            let way = match is_available {
                true => format!("to offer it again, run: flotilla resume {} {id}", draft.scope.channel),
                false => "its files are no longer offered".to_owned(),
            };
            draft.note_once(&format!("{id} was stopped by entry {}, and stays so; {way}", offering.since()));
        }
        (_, Status::Withdrawn) if offering.since() > entry => {
            draft.intent.stopped_before.insert((id.clone(), platform));
        }
        (_, Status::Withdrawn)
        | (Some(Status::Live), Status::Live)
        | (Some(Status::Halted), Status::Halted) => {}
        (Some(Status::Halted), Status::Live) => draft.push(id, platform, Step::Halt),
        (Some(Status::Withdrawn) | None, _) => draft.push(id, platform, Step::Withdraw),
    }
    // A ramp does not go on: it would soon undo this.
    if let (Some((Status::Live, percent)), Status::Live) = (then, offering.status()) {
        let share = Share::fixed(percent.min(offering.share.percent));
        if offering.share != share {
            draft.push(id, platform, Step::Roll(share));
        }
    }
}
