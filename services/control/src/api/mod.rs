//! Everything that can be asked of a product, as values that travel.
//!
//! An [`Operation`] is run on the spot by the CLI, or sent to the admin plane, which runs the same
//! code. The plane's routes, their roles and its OpenAPI document are all made from these types.

/// Implements [`Operation`] from a route and a body, which is given the operation, the control, the
/// author and the progress.
macro_rules! operation {
    ($type:ty => $reply:ty, $method:ident $path:literal, $role:ident, $summary:literal, $run:expr) => {
        impl $crate::api::Operation for $type {
            type Reply = $reply;

            fn route() -> $crate::api::Route {
                let role = ::flotilla_workflows::TeamRole::$role;
                $crate::api::Route::new($crate::api::Method::$method, $path, role, $summary)
            }

            fn run(
                self,
                control: &mut $crate::control::Control,
                author: &::flotilla_workflows::Author,
                progress: &dyn ::flotilla_signing::Progress,
            ) -> ::flotilla_workflows::Result<$reply> {
                let run: fn(
                    Self,
                    &mut $crate::control::Control,
                    &::flotilla_workflows::Author,
                    &dyn ::flotilla_signing::Progress,
                ) -> ::flotilla_workflows::Result<$reply> = $run;
                run(self, control, author, progress)
            }
        }
    };
}

mod amend;
mod browse;
mod candidates;
mod changes;
mod clients;
mod reads;
mod sessions;
mod shipments;
mod tokens;
mod upkeep;

use flotilla_signing::Progress;
use flotilla_workflows::{Author, Result, TeamRole};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::control::Control;
pub use amend::Amend;
pub use browse::{ChannelList, GetDiff, GetFile, ListChannels, ListReleases, ReleaseList};
pub use candidates::{
    CandidateList, CandidateReply, ExportEvidence, GetCandidate, ListCandidates, RunGate, gate_outlook,
};
pub use changes::{Action, Change, ListProposals, PlanOf, ProposalList, Rollback};
pub use clients::{Explain, Explanation, Fleet, GetFleet, Resolve};
pub use reads::{
    GetCheckpoint, GetConfig, GetFeed, GetMatrix, GetPolicy, GetRelease, GetRoot, GetStatus, ListKeys, Log,
    Matrices,
};
pub use sessions::{BeginLogin, FinishLogin, LoginBegun, Logout, Opening};
pub use shipments::{ListShipments, ShipmentList, Tick, Ticked};
pub use tokens::{Caller, CreateToken, IssuedToken, ListTokens, Revocation, Revoke, TokenList, WhoAmI};
pub use upkeep::{Collect, Doctor, Publish, Verify};

/// What can cross the wire, and be described.
pub trait Message: Serialize + DeserializeOwned + JsonSchema + Send + 'static {}
impl<T: Serialize + DeserializeOwned + JsonSchema + Send + 'static> Message for T {}

pub trait Operation: Message {
    type Reply: Message;

    fn route() -> Route;

    /// Changes check their author's rights in full. For reads, the route's role is the only check.
    fn run(self, control: &mut Control, author: &Author, progress: &dyn Progress) -> Result<Self::Reply>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Method {
    /// The operation is the query string.
    Get,
    /// The operation is a JSON body, which may also have a `reason`.
    Post,
}

#[derive(Debug, Clone)]
pub struct Route {
    pub method: Method,
    pub path: String,
    /// The least role that may call it.
    pub role: TeamRole,
    pub summary: String,
}

impl Route {
    fn new(method: Method, tail: &str, role: TeamRole, summary: &str) -> Self {
        Self { method, path: format!("/api/v1/{tail}"), role, summary: summary.to_owned() }
    }
}
