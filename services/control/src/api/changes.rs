//! Changes that are planned, read, and then committed.

use flotilla_signing::{Digest, Progress};
use flotilla_workflows::plan::{
    self, Apply, Approve, Cancel, CancelShipment, CreateChannel, DeleteChannel, Discard, Halt, Import,
    ImportAll, Promote, Record, Request, Rescue, Resume, Retire, Rollout, Scope, Selector, Ship,
    ShipmentReport, Takedown,
};
use flotilla_workflows::{Author, Problem, Proposal, Result, ShipmentId, TeamRole};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Message, Method, Operation, Route};
use crate::commit::preview::Preview;
use crate::commit::{Outcome, Terms};
use crate::control::Control;
use crate::upkeep::ticker::start_shipment;

/// A request that has a plan worth reading.
pub trait Action: Message + Clone {
    const NAME: &str;
    const ROLE: TeamRole;
    const SUMMARY: &str;

    fn into_request(self, control: &Control) -> Result<Request>;
}

macro_rules! actions {
    ($($type:ident $name:literal $role:ident $summary:literal,)+) => {$(
        impl Action for $type {
            const NAME: &str = $name;
            const ROLE: TeamRole = TeamRole::$role;
            const SUMMARY: &str = $summary;

            fn into_request(self, _: &Control) -> Result<Request> {
                Ok(Request::$type(self))
            }
        }
    )+};
}

actions! {
    Ship "ship" Manager "Take releases to 100% of a channel, each step when it is safe",
    CancelShipment "cancel-shipment" Manager "End a shipment or a ramp where it is",
    Promote "promote" Manager "Offer releases on a channel",
    Rollout "rollout" Manager "Change who is offered the releases that are rolling out",
    Halt "halt" Responder "Stop offering releases now",
    Resume "resume" Manager "Offer halted releases again",
    Takedown "takedown" Manager "Withdraw a release everywhere, and end public access to its files",
    Discard "discard" Manager "Remove a release that was never offered, and free its version",
    Retire "retire" Manager "Declare that no supported client runs some versions",
    CreateChannel "create-channel" Manager "Create a side channel",
    DeleteChannel "delete-channel" Manager "End a side channel",
    Record "record" Stager "Record a pair as tested; as bad or unknown, a manager only",
    Approve "approve" Manager "Approve a proposal",
    Cancel "cancel" Manager "Cancel a proposal",
    Import "import" Admin "Take over a live feed, and leave its files where they are",
    ImportAll "import-all" Admin "Take over every feed of an old host, and leave their files where they are",
    Apply "apply" Admin "Record a config",
}

/// A rollback, or the rescue that begins with one.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rollback {
    pub scope: Scope,
    /// Empty for the whole channel.
    #[serde(default)]
    pub components: Vec<Selector>,
    /// Withdraw all that came after this entry, instead of undoing the latest promotion.
    pub to: Option<u64>,
    /// Also move the clients that already updated.
    #[serde(default)]
    pub rescue: bool,
}

impl Action for Rollback {
    const NAME: &str = "rollback";
    const ROLE: TeamRole = TeamRole::Manager;
    const SUMMARY: &str = "Withdraw a promotion";

    fn into_request(self, _: &Control) -> Result<Request> {
        let Self { scope, components, to, rescue } = self;
        let rollback = plan::Rollback { scope, components, to };
        Ok(if rescue { Request::Rescue(Rescue::after(rollback)) } else { Request::Rollback(rollback) })
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "PlanOf{A}")]
pub struct PlanOf<A> {
    #[serde(flatten)]
    pub request: A,
    /// Plan it for this time.
    #[schemars(with = "Option<String>")]
    pub at: Option<Timestamp>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "{A}Change")]
pub struct Change<A> {
    #[serde(flatten)]
    pub request: A,
    /// Refuse the change unless its plan has this digest.
    pub digest: Option<Digest>,
    /// Let it take effect at this time.
    #[schemars(with = "Option<String>")]
    pub at: Option<Timestamp>,
}

impl<A: Action> Operation for PlanOf<A> {
    type Reply = Preview;

    fn route() -> Route {
        Route::new(
            Method::Post,
            &format!("plans/{}", A::NAME),
            TeamRole::Viewer,
            &format!("Plan {}, and change nothing", A::NAME),
        )
    }

    fn run(self, control: &mut Control, author: &Author, _: &dyn Progress) -> Result<Preview> {
        control.preview(self.request.into_request(control)?, self.at, author)
    }
}

impl<A: Action> Operation for Change<A> {
    type Reply = Outcome;

    fn route() -> Route {
        Route::new(Method::Post, A::NAME, A::ROLE, A::SUMMARY)
    }

    fn run(self, control: &mut Control, author: &Author, progress: &dyn Progress) -> Result<Outcome> {
        let request = self.request.into_request(control)?;
        if self.at.is_some() && !request.can_wait() {
            return Err(Problem::input("bad_input", format!("{} cannot be scheduled", A::NAME)));
        }
        let mut outcome =
            control.commit(request, Terms { agreed: self.digest, at: self.at }, author, progress)?;
        match outcome.entry {
            Some(entry) if outcome.plan.opens_shipment() => {
                start(control, ShipmentId::of_entry(entry), &mut outcome)?
            }
            // Repeating the command finishes its job.
            None if let Some(id) = outcome.plan.under_way => start(control, id, &mut outcome)?,
            Some(_) | None => {}
        }
        Ok(outcome)
    }
}

/// Takes the first steps of a shipment, and adds them to the outcome of storing it.
fn start(control: &mut Control, id: ShipmentId, outcome: &mut Outcome) -> Result<()> {
    let steps = start_shipment(control, id).map_err(|cause| {
        cause.about(format!("{id} is stored, and a tick goes on with it, but a step failed"))
    })?;
    outcome.steps =
        steps.iter().filter(|step| step.plan.action != "wait").filter_map(Outcome::taken).collect();
    for published in steps.into_iter().filter_map(|step| step.published) {
        let earlier = outcome.published.replace(published);
        if let Some((all, earlier)) = outcome.published.as_mut().zip(earlier) {
            all.paths.extend(earlier.paths);
        }
    }
    let timer = Author::timer();
    let world = control.world(&timer);
    let mut reports =
        ShipmentReport::open(world, &Default::default())?.into_iter().chain(ShipmentReport::ended(world));
    outcome.shipment = reports.find(|report| report.id == id.to_string());
    Ok(())
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ListProposals {
    /// Those that have ended, too.
    pub all: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ProposalList {
    pub proposals: Vec<Proposal>,
}

operation!(ListProposals => ProposalList, Get "proposals", Viewer, "List the changes that wait", |list, control, _, _| {
    let proposals = match list.all {
        true => control.state_with_archives()?.proposals().cloned().collect(),
        false => control.state().open_proposals().cloned().collect(),
    };
    Ok(ProposalList { proposals })
});
