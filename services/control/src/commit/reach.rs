//! How far a request must be carried before it is done.

use flotilla_workflows::plan::{Plan, Request};

/// Each includes those before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    /// No client can see it.
    Ledger,
    /// The site must show it. The next signer catches up.
    Site,
    /// The TUF metadata and the signed feeds must show it too.
    SignedDocuments,
}

impl Reach {
    pub(super) fn of(request: &Request) -> Self {
        if !request.is_public() {
            Self::Ledger
        } else if matches!(request, Request::Expire(_)) {
            // gc may have no right to write blobs, and withdraws only what no client needs.
            Self::Site
        } else {
            Self::SignedDocuments
        }
    }

    /// A change that waits, for approvals or for its time, shows nowhere yet.
    pub(super) fn once_planned(request: &Request, plan: &Plan) -> Self {
        // Even a rescue that only waits may be the repeat of one that failed to publish its withdrawal.
        if plan.waiting.is_some() && !matches!(request, Request::Rescue(_)) {
            return Self::Ledger;
        }
        Self::of(request)
    }
}
