//! The route table. The router, the role checks and the OpenAPI document are all made from it.

use flotilla_control::api::{
    Amend, BeginLogin, Collect, CreateToken, Doctor, Explain, ExportEvidence, FinishLogin, GetCandidate,
    GetCheckpoint, GetConfig, GetDiff, GetFeed, GetFleet, GetMatrix, GetPolicy, GetRelease, GetRoot,
    GetStatus, ListCandidates, ListChannels, ListKeys, ListProposals, ListReleases, ListShipments,
    ListTokens, Logout, Publish, Resolve, Revoke, Rollback, RunGate, Tick, Verify, WhoAmI,
};
use flotilla_workflows::plan::{
    Apply, Approve, Attest, Cancel, CancelShipment, CreateChannel, DeleteChannel, Discard, Halt, Import,
    ImportAll, Promote, Record, Resume, Retire, Rollout, Ship, Takedown,
};
use flotilla_workflows::{Filter, Identity};

use super::table::Table;

pub(super) fn all() -> Table {
    Table::new()
        .opening::<BeginLogin>()
        .opening::<FinishLogin>()
        .operation::<Logout>()
        .operation::<WhoAmI>()
        .operation::<GetStatus>()
        .operation::<GetConfig>()
        .operation::<ListChannels>()
        .operation::<GetDiff>()
        .operation::<ListReleases>()
        .operation::<GetRelease>()
        .download()
        .operation::<GetMatrix>()
        .operation::<Resolve>()
        .operation::<Explain>()
        .operation::<GetFleet>()
        .operation::<GetPolicy>()
        .operation::<ListKeys>()
        .operation::<GetRoot>()
        .operation::<Filter>()
        .operation::<GetFeed>()
        .operation::<GetCheckpoint>()
        .staging()
        .operation::<Identity>()
        .operation::<Attest>()
        .operation::<RunGate>()
        .operation::<ListCandidates>()
        .operation::<GetCandidate>()
        .operation::<ExportEvidence>()
        .action::<Ship>()
        .operation::<ListShipments>()
        .action::<CancelShipment>()
        .operation::<Tick>()
        .action::<Promote>()
        .action::<Rollout>()
        .action::<Halt>()
        .action::<Resume>()
        .action::<Rollback>()
        .action::<Takedown>()
        .action::<Discard>()
        .action::<Retire>()
        .action::<Amend>()
        .action::<CreateChannel>()
        .action::<DeleteChannel>()
        .action::<Record>()
        .action::<Import>()
        .action::<ImportAll>()
        .action::<Apply>()
        .operation::<ListProposals>()
        .action::<Approve>()
        .action::<Cancel>()
        .operation::<ListTokens>()
        .operation::<CreateToken>()
        .operation::<Revoke>()
        .operation::<Publish>()
        .operation::<Verify>()
        .operation::<Doctor>()
        .operation::<Collect>()
        .metrics()
}
