//! A dry run: the plan of a request, and what it would do to the feeds and the fleet.

use flotilla_compat::listed;
use flotilla_feeds::{FeedDiff, Site, diff};
use flotilla_signing::Digest;
use flotilla_store::read_counts;
use flotilla_workflows::fleet::{Impact, Part};
use flotilla_workflows::plan::{Plan, Request, plan_for, plan_proposed};
use flotilla_workflows::{Author, Proposal, Result};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::prepare::Prepared;
use crate::archive;
use crate::control::Control;
use crate::keys::fresh::fill_in_stand_ins;
use crate::watch::counting::counts_problem;
use crate::watch::ticking::Ticking;

/// A plan, with what it would do to the feeds.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Preview {
    #[serde(flatten)]
    pub plan: Plan,
    /// Send this with the change, to run this plan and no other.
    pub digest: Digest,
    pub feeds: Vec<FeedDiff>,
    /// `None` if no install of the channel has been counted.
    pub impact: Option<Impact>,
}

pub(super) fn preview(
    control: &Control,
    request: Request,
    at: Option<Timestamp>,
    author: &Author,
) -> Result<Preview> {
    let mut keyless = Vec::new();
    let request = if let Request::Apply(mut apply) = request {
        keyless = fill_in_stand_ins(&mut apply, control.state(), &control.keyring)?;
        apply.site = control.site_to_apply();
        Request::Apply(apply)
    } else {
        Prepared::new(request, control, author)?.request
    };
    let world = control.world(author);
    let mut plan = match archive::answer(control, &request, author)? {
        Some(plan) => plan,
        None => plan_for(world, &request, at)?,
    };
    if !keyless.is_empty() && plan.blockers.is_empty() {
        plan.notes.push(format!(
            "{} will get a new key, so any public key or extension id that this plan shows for it is a stand-in; afterwards, see: flotilla keys list",
            listed(keyless)
        ));
    }
    with_effects(control, plan, world.at(at).now)
}

/// What an open proposal would do, also for those who may not approve it.
pub fn preview_proposed(control: &Control, proposal: &Proposal, author: &Author) -> Result<Preview> {
    let world = control.world(author);
    with_effects(control, plan_proposed(world, proposal)?, world.at(proposal.at).now)
}

fn with_effects(control: &Control, mut plan: Plan, at: Timestamp) -> Result<Preview> {
    if plan.needs_ticks() && plan.blockers.is_empty() {
        let is_judged =
            plan.channel.as_ref().is_some_and(|channel| control.state().policy(channel).halts(true));
        let (ticking, counting) = control
            .ledger
            .store()
            .both(|| Ticking::read(control), || counts_problem(control, is_judged && plan.starts_rollout()));
        plan.notes.extend(ticking.problem(control).into_iter().chain(counting));
    }

    let events = [&plan.events[..], &plan.deferred].concat();
    let before = Site::new(control.state())?;
    let after = Site::new(&control.state().with(&events, at)?)?;
    let impact = impact(control, &plan, &before, &after);
    let mut feeds = diff(&before, &after, plan.channel.as_ref());
    // The feeds of a new side channel are its parent's, and would only fill the screen.
    feeds.retain(|feed| feed.existed || plan.action != "channel");
    Ok(Preview { digest: plan.digest(), plan, feeds, impact })
}

/// Counts only inform, so their absence must not stand in the way of a change.
fn impact(control: &Control, plan: &Plan, before: &Site, after: &Site) -> Option<Impact> {
    if plan.events.is_empty() {
        return None;
    }
    let channel = plan.channel.as_ref()?;
    let parts = [Part::Installs(channel.clone())];
    let (tally, _) = read_counts(control.ledger.store(), &parts, control.now()).ok()?;
    let channel = channel.as_str();
    tally.impact(before.catalogue(channel)?, after.catalogue(channel)?, control.now())
}
