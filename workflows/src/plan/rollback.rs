//! Rollback: withdrawing releases so that a channel returns to an earlier sound set.

use flotilla_compat::{Name, ReleaseId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::draft::Draft;
use super::{Plan, Scope, World, cascade};
use crate::{Problem, Result, Status, Step};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Rollback {
    pub scope: Scope,
    /// Empty for the whole channel.
    #[serde(default)]
    pub components: Vec<Name>,
    /// Return to the state just after this entry, instead of undoing the latest promotion.
    pub to: Option<u64>,
}

impl Rollback {
    pub fn new(scope: Scope, components: Vec<Name>) -> Self {
        Self { scope, components, to: None }
    }
}

pub(super) fn plan(world: World, request: &Rollback) -> Result<Plan> {
    let mut draft = Draft::new(world, "rollback", &request.scope)?;
    let named = request.components.iter().map(Some);
    for component in named.chain(request.components.is_empty().then_some(None)) {
        match request.to {
            Some(entry) => return_to(&mut draft, component, entry)?,
            None => undo_latest(&mut draft, component)?,
        }
    }
    let after = cascade::settle(&mut draft, &Step::Withdraw)?;
    let summary = match request.to {
        None => draft.summary("roll back", &Step::Withdraw),
        Some(entry) => {
            let steps = [("withdraw", Step::Withdraw), ("halt", Step::Halt), ("restore", Step::Resume)];
            let done = steps
                .iter()
                .map(|(verb, step)| (verb, draft.moved(step)))
                .filter(|(_, moved)| !moved.is_empty());
            let done: String = done.map(|(verb, moved)| format!("; {verb} {moved}")).collect();
            format!("roll {} back to entry {entry}{done}", request.scope.channel)
        }
    };
    Ok(draft.finish(&after, summary))
}

fn undo_latest(draft: &mut Draft, component: Option<&Name>) -> Result<()> {
    // A withdrawn release still counts as the latest, so that a retried command goes no further back.
    let latest = draft.latest_promotion(component, |_| true)?;
    if latest.is_empty() {
        let what = component.map_or("nothing has been".to_owned(), |name| format!("{name} has never been"));
        draft.plan.notes.push(format!("{what} promoted to {}", draft.scope.channel));
    }
    for (id, platform, offering) in latest {
        if offering.status() == Status::Withdrawn {
            let note =
                format!("{id} is already withdrawn; to go further back, use --to ENTRY (see: flotilla log)");
            draft.note(platform, note);
        } else {
            draft.push(&id, platform, Step::Withdraw);
        }
    }
    Ok(())
}

fn return_to(draft: &mut Draft, component: Option<&Name>, entry: u64) -> Result<()> {
    let last = draft.world.state.seq();
    if !(1..=last).contains(&entry) {
        let problem = Problem::input(
            "unknown_entry",
            format!("there is no entry {entry}; the ledger runs from 1 to {last}"),
        );
        return Err(problem.hint("run: flotilla log"));
    }
    for (name, platform, track) in draft.tracks(component)? {
        let baseline_then =
            track.offerings().iter().rfind(|offering| offering.status_after(entry) == Some(Status::Live));
        for offering in track.offerings() {
            let id = ReleaseId::new(name, &offering.version);
            // A fallback whose files are gone is no reason to refuse; the baseline's loss is.
            if Some(offering) != baseline_then
                && draft.world.state.find(&id).is_some_and(|release| release.expired)
            {
                continue;
            }
            match (offering.status_after(entry), offering.status()) {
                (Some(Status::Live), Status::Live) | (Some(Status::Halted), Status::Halted) => {}
                (Some(Status::Live), _) => {
                    draft.note(
                        platform,
                        format!("{id} was stopped by entry {}, and is offered again", offering.since()),
                    );
                    draft.push(&id, platform, Step::Resume);
                }
                (_, Status::Withdrawn) => {}
                (Some(Status::Halted), _) => draft.push(&id, platform, Step::Halt),
                (Some(Status::Withdrawn) | None, _) => draft.push(&id, platform, Step::Withdraw),
            }
        }
    }
    Ok(())
}
