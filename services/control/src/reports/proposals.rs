//! The proposals that will not happen, though somebody may be counting on them.

use flotilla_workflows::plan::{Request, plan_proposed, proposed_request};
use flotilla_workflows::{Author, Proposal, ProposalId};
use jiff::SignedDuration;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::control::Control;

const VOID_SHOWN: usize = 3;
const VOID_SHOWN_FOR: SignedDuration = SignedDuration::from_hours(72);

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct BlockedProposal {
    pub proposal: ProposalId,
    pub why: String,
}

/// The scheduled changes that the review would refuse at their time.
pub(super) fn blocked_proposals(control: &Control) -> Vec<BlockedProposal> {
    let timer = Author::timer();
    let blocked = |open: &Proposal| {
        let why = plan_proposed(control.world(&timer), open).ok()?.check().err()?.message;
        Some(BlockedProposal { proposal: open.id, why })
    };
    // A shipment waits out a freeze by itself, and its plan takes a whole forecast.
    let is_shipment = |open: &Proposal| matches!(proposed_request(open), Some(Request::Ship(_)));
    let scheduled = control.state().open_proposals().filter(|open| open.at.is_some() && !is_shipment(open));
    scheduled.filter_map(blocked).collect()
}

/// Those that became void lately, and have not been proposed again. The latest comes first.
pub(super) fn void_proposals(control: &Control) -> Vec<Proposal> {
    let state = control.state();
    let recent = state.lately_void().filter(|(_, at)| control.now().duration_since(*at) < VOID_SHOWN_FOR);
    let is_replaced =
        |void: &Proposal| state.proposals().any(|later| later.id > void.id && later.summary == void.summary);
    let void = recent.filter_map(|(id, _)| state.proposal(id).ok());
    void.filter(|void| !is_replaced(void)).take(VOID_SHOWN).cloned().collect()
}
