//! Rollback: withdrawing releases so that a channel returns to an earlier sound set.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_compat::{Name, Platform, ReleaseId, listed};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::cascade::{self, Kin};
use super::draft::Draft;
use super::selector::select;
use super::{Plan, Repack, Scope, Selector, World, aftermath, rescue};
use crate::{Catalogue, File, Offering, Percent, Problem, Release, Result, Share, Status, Step, Track};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rollback {
    pub scope: Scope,
    /// Empty for the whole channel.
    #[serde(default)]
    pub components: Vec<Selector>,
    /// Return to the state just after this entry, instead of undoing the latest promotion.
    pub to: Option<u64>,
    /// Also move the clients that already updated.
    #[serde(default)]
    pub rescue: bool,
    /// The packages that [`Rollback::repacks`] asks for. Whoever holds the keys fills it in.
    #[schemars(skip)]
    #[serde(default)]
    pub repacked: BTreeMap<ReleaseId, File>,
}

impl Rollback {
    pub fn new(scope: Scope, components: Vec<Selector>) -> Self {
        Self { scope, components, to: None, rescue: false, repacked: BTreeMap::new() }
    }

    /// The packages that must be made before this can be planned.
    pub fn repacks(&self, world: World) -> Result<Vec<Repack>> {
        Ok(if self.rescue { withdraw(world, self)?.2 } else { Vec::new() })
    }
}

fn withdraw<'a>(world: World<'a>, request: &'a Rollback) -> Result<(Draft<'a>, Catalogue, Vec<Repack>)> {
    let mut draft = Draft::new(world, "rollback", &request.scope)?;
    // A rescue may follow the plain rollback, so it also covers the entries that did this one's work.
    let mut entries = BTreeSet::from([world.state.seq() + 1]);
    for selector in Selector::each(&request.components) {
        entries.extend(match (request.to, selector) {
            (None, _) => undo(&mut draft, selector, request.rescue)?,
            (Some(_), Some(named @ Selector { version: Some(_), .. })) => {
                let problem =
                    Problem::input("bad_input", format!("{named} and --to both say how far to go back"));
                return Err(problem.hint("leave out the version, or --to"));
            }
            (Some(entry), _) => return_to(&mut draft, selector.map(|named| &named.component), entry)?,
        });
    }
    let kin = if request.to.is_some() { Kin::AreSettled(&request.components) } else { Kin::GoToo };
    let after = cascade::settle(&mut draft, &Step::Withdraw, kin)?;
    let repacks = if request.rescue { rescue::survey(&mut draft, &after, &entries)? } else { Vec::new() };
    Ok((draft, after, repacks))
}

pub(super) fn plan(world: World, request: &Rollback) -> Result<Plan> {
    let (mut draft, mut after, repacks) = withdraw(world, request)?;
    if request.rescue {
        after = rescue::carry_out(&mut draft, &after, repacks, &request.repacked)?;
    } else {
        aftermath::note_stayers(&mut draft, &Step::Withdraw, "--rescue moves them");
    }

    let (mut summary, mut steps) = match request.to {
        None if draft.moved(|step| *step == Step::Withdraw).is_empty() && !draft.moves.is_empty() => {
            let begun = BTreeSet::from_iter(draft.plan.already_stopped.iter().map(|(id, _)| id));
            (format!("finish the rollback of {} on {}", listed(begun), request.scope.channel), Vec::new())
        }
        None => (draft.summary("roll back", &Step::Withdraw), Vec::new()),
        Some(entry) => {
            let steps = [("withdraw", Step::Withdraw), ("halt", Step::Halt), ("restore", Step::Resume)];
            let mut steps = steps.map(|(verb, wanted)| (verb, draft.moved(|step| *step == wanted))).to_vec();
            steps.push(("reset the rollout of", draft.moved(|step| matches!(step, Step::Roll(_)))));
            (format!("roll {} back to entry {entry}", request.scope.channel), steps)
        }
    };
    steps.push(("rescue with", draft.moved(|step| matches!(step, Step::Promote(_)))));
    steps.push(("recall", draft.moved(|step| matches!(step, Step::Recall { .. }))));
    summary.extend(
        steps.iter().filter(|(_, moved)| !moved.is_empty()).map(|(verb, moved)| format!("; {verb} {moved}")),
    );
    Ok(draft.finish(&after, summary))
}

/// Whether a rollback made it. A rebuild also restores older code, but a person promoted that.
fn is_repack(world: World, release: &Release) -> bool {
    let is_packed_here = |platform: &Platform| (world.clients)(release.kind, *platform).can_be_repacked;
    release.restores.is_some() && Platform::ALL.iter().any(is_packed_here)
}

/// Withdraws a release, or the latest promotion. Returns the entries that have withdrawn some of it already.
fn undo(draft: &mut Draft, selector: Option<&Selector>, is_rescue: bool) -> Result<Vec<u64>> {
    // A withdrawn release still counts as the latest, and a live repack does not, so that a retried
    // command goes no further back. A repack that made way for a lower release does not count either.
    let world = draft.world;
    let counts = |name: &Name, track: &Track, offering: &Offering| {
        let release = world.state.find(&ReleaseId::new(name, &offering.version));
        let has_made_way = || {
            let mut lower = track.offerings().iter().take_while(|other| other.version < offering.version);
            offering.status() == Status::Withdrawn
                && lower.any(|other| other.was_offered_from(offering.since()))
        };
        release.is_some_and(|one| !is_repack(world, one))
            || (offering.status() != Status::Live && !has_made_way())
    };
    let named = selector.map_or(&[][..], std::slice::from_ref);
    let latest = select(draft, named, |component| draft.latest_promotion(component, counts))?;
    if latest.is_empty() {
        let what = selector.map_or("nothing has been".to_owned(), |name| format!("{name} has never been"));
        draft.plan.notes.push(format!("{what} promoted to {}", draft.scope.channel));
    }
    let mut done = Vec::new();
    for (id, platform, offering) in latest {
        if offering.status() != Status::Withdrawn {
            draft.push(&id, platform, Step::Withdraw);
            continue;
        }
        done.push(offering.since());
        draft.plan.already_stopped.insert((id.clone(), platform));
        aftermath::note_holders(draft, &id, platform);
        if !is_rescue {
            draft.note(
                platform,
                format!("{id} is already withdrawn; to go further back, use --to ENTRY (see: flotilla log)"),
            );
        }
    }
    Ok(done)
}

/// Returns the entries that have done some of it already.
fn return_to(draft: &mut Draft, component: Option<&Name>, entry: u64) -> Result<Vec<u64>> {
    let (state, mut done) = (draft.world.state, Vec::new());
    let last = state.seq();
    if !(1..=last).contains(&entry) {
        let problem = Problem::input(
            "unknown_entry",
            format!("there is no entry {entry}; the ledger runs from 1 to {last}"),
        );
        return Err(problem.hint("run: flotilla log"));
    }
    for (name, platform, track) in draft.tracks(component)? {
        let release = |offering: &Offering| state.find(&ReleaseId::new(name, &offering.version));
        let baseline_then = track
            .offerings()
            .iter()
            .rfind(|offering| offering.after(entry) == Some((Status::Live, Percent::ALL)));
        let top_then = track
            .offerings()
            .iter()
            .rfind(|offering| matches!(offering.after(entry), Some((Status::Live, _))));
        // A later repack of that baseline may stay, unless it would hide the rollout above it.
        let code_then = baseline_then
            .filter(|_| top_then == baseline_then)
            .and_then(release)
            .map(|one| one.part().seen_as);
        for (offering, release) in
            track.offerings().iter().filter_map(|offering| Some((offering, release(offering)?)))
        {
            let (id, then) = (&release.id, offering.after(entry));
            // A fallback whose files are gone is no reason to refuse; the baseline's loss is.
            let is_lost = Some(offering) != baseline_then && !release.is_available();
            let restores_it =
                then.is_none() && is_repack(draft.world, release) && release.restores.as_ref() == code_then;
            if is_lost || restores_it {
                continue;
            }
            let count = draft.moves.len();
            match (then.map(|(status, _)| status), offering.status()) {
                (Some(Status::Live), Status::Live) | (Some(Status::Halted), Status::Halted) => {}
                (Some(Status::Live), _) => {
                    draft.note(
                        platform,
                        format!("{id} was stopped by entry {}, and is offered again", offering.since()),
                    );
                    draft.push(id, platform, Step::Resume);
                }
                (_, Status::Withdrawn) if offering.since() > entry => {
                    draft.plan.already_stopped.insert((id.clone(), platform));
                }
                (_, Status::Withdrawn) => {}
                (Some(Status::Halted), _) => draft.push(id, platform, Step::Halt),
                (Some(Status::Withdrawn) | None, _) => draft.push(id, platform, Step::Withdraw),
            }
            // A ramp does not come back: it would soon undo this.
            if let Some((Status::Live, percent)) = then
                && offering.share != Share::fixed(percent)
            {
                draft.push(id, platform, Step::Roll(Share::fixed(percent)));
            }
            // The entry that put it back, even by a halt or a smaller share, may have withdrawn its dependants.
            done.extend(Some(offering.since()).filter(|since| *since > entry && draft.moves.len() == count));
        }
    }
    let is_restored = |id: &ReleaseId| draft.moves.iter().any(|one| one.step.offers() && one.release == *id);
    draft.plan.already_stopped.retain(|(id, _)| !is_restored(id));
    Ok(done)
}
