//! Picking entries out of the ledger.

use flotilla_compat::{ChannelName, Name, Platform};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::event::{Entry, Event};
use super::state::State;
use crate::channel::Cargo;
use crate::problem::Result;
use crate::team::Proposal;

/// Every condition that is given must hold.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Filter {
    pub channel: Option<ChannelName>,
    pub component: Option<Name>,
    /// Like `promote`.
    pub action: Option<String>,
    /// Someone who made, proposed or approved the change.
    pub actor: Option<String>,
    #[schemars(with = "Option<String>")]
    pub since: Option<Timestamp>,
    #[schemars(with = "Option<String>")]
    pub until: Option<Timestamp>,
    /// Only entries with a lower number, for paging.
    pub before: Option<u64>,
    /// Only the last so many that match.
    pub limit: Option<u64>,
}

fn proposal_of<'a>(state: &'a State, event: &Event) -> Option<&'a Proposal> {
    match event {
        Event::Proposed { proposal } => state.proposal(proposal.id).ok(),
        Event::Approved { proposal, .. } | Event::ProposalEnded { proposal, .. } => {
            state.proposal(*proposal).ok()
        }
        _ => None,
    }
}

fn cargo_of<'a>(state: &'a State, event: &'a Event) -> Option<&'a Cargo> {
    match event {
        Event::ShipmentOpened { cargo } => Some(cargo),
        Event::ShipmentStopped { shipment, .. }
        | Event::ShipmentContinued { shipment, .. }
        | Event::ShipmentEnded { shipment, .. }
        | Event::Waiting { shipment, .. } => state.shipment(*shipment).map(|shipment| &shipment.cargo),
        _ => None,
    }
}

fn is_about_channel(state: &State, event: &Event, wanted: &ChannelName) -> bool {
    let is_meant = match event {
        Event::Moved { channel, .. }
        | Event::Waiting { channel, .. }
        | Event::SideOpened { channel, .. }
        | Event::SideRenewed { channel, .. }
        | Event::SideEnded { channel, .. } => channel == wanted,
        Event::Amended { release, .. } => {
            Platform::ALL.iter().any(|platform| state.own_offering(wanted, release, *platform).is_some())
        }
        _ => false,
    };
    is_meant
        || cargo_of(state, event).is_some_and(|cargo| cargo.channel == *wanted)
        || proposal_of(state, event)
            .is_some_and(|proposal| proposal.request["scope"]["channel"] == *wanted.as_str())
}

fn is_about_component(state: &State, event: &Event, wanted: &Name) -> bool {
    match event {
        Event::KeySet { component, .. } | Event::KeyRotated { component, .. } => component == wanted,
        Event::ReleaseCreated { release, .. }
        | Event::FileAdded { release, .. }
        | Event::FileFetched { release, .. }
        | Event::FileAmended { release, .. }
        | Event::Pinned { release }
        | Event::DeltaTakenDown { release, .. }
        | Event::NotesSet { release, .. }
        | Event::Amended { release, .. }
        | Event::TakenDown { release }
        | Event::Discarded { release }
        | Event::Expired { release } => release.component == *wanted,
        Event::Moved { moves, .. } => moves.iter().any(|one| one.release.component == *wanted),
        Event::PairRecorded { pair, .. } => pair.iter().any(|id| id.component == *wanted),
        Event::CandidateOpened { candidate, .. }
        | Event::LanesRaised { candidate, .. }
        | Event::LaneAttested { candidate, .. }
        | Event::GatePassed { candidate, .. } => state
            .candidate(candidate)
            .is_ok_and(|found| found.identity.releases.iter().any(|id| id.component == *wanted)),
        _ if let Some(cargo) = cargo_of(state, event) => {
            cargo.releases.keys().any(|id| id.component == *wanted)
        }
        _ => proposal_of(state, event).is_some_and(|proposal| may_move(proposal, wanted)),
    }
}

/// Whether a proposal names the component, or is for a whole channel and names none.
fn may_move(proposal: &Proposal, wanted: &Name) -> bool {
    let request = &proposal.request;
    let lists = ["releases", "components"].into_iter().filter_map(|field| request[field].as_array());
    let named = Vec::from_iter(
        lists.flatten().chain([&request["component"], &request["release"]]).filter_map(|name| name.as_str()),
    );
    let is_wanted = |name: &&str| name.split('@').next() == Some(wanted.as_str());
    named.iter().any(is_wanted) || (named.is_empty() && request["scope"].is_object())
}

impl Filter {
    /// Fails, with a suggestion, for a name that no entry can have. One that was removed from the config passes.
    pub fn check(&self, state: &State) -> Result<()> {
        let has_been = |channel| state.channels.contains_key(channel) || state.side(channel).is_some();
        if let Some(channel) = self.channel.as_ref().filter(|channel| !has_been(channel)) {
            state.check_channel(channel)?;
        }
        if let Some(component) = self.component.as_ref().filter(|component| state.key(component).is_none()) {
            state.config().component(component)?;
        }
        self.action.as_deref().map_or(Ok(()), Entry::check_action)
    }

    /// Whether an entry meets the conditions on its contents. `before` and `limit` are the reader's.
    pub fn accepts(&self, state: &State, entry: &Entry) -> bool {
        let is = |text: &str, wanted: &str| text.to_lowercase() == wanted.trim().to_lowercase();
        let approval = entry.approval.iter();
        let mut people = approval
            .flat_map(|approval| approval.approved_by.iter().chain([&approval.proposed_by]))
            .chain([&entry.actor]);
        let events = || entry.events.iter();
        self.since.is_none_or(|since| entry.at >= since)
            && self.until.is_none_or(|until| entry.at <= until)
            && self.action.as_ref().is_none_or(|action| entry.is_action(action))
            && self.actor.as_ref().is_none_or(|actor| people.any(|person| is(person, actor)))
            && self
                .channel
                .as_ref()
                .is_none_or(|name| events().any(|event| is_about_channel(state, event, name)))
            && self
                .component
                .as_ref()
                .is_none_or(|name| events().any(|event| is_about_component(state, event, name)))
    }
}
