//! Committing a request: plan it, sign what it outdates, append it, and publish.

mod append;
mod named_blobs;
mod prepare;
pub(crate) mod preview;
mod reach;
pub(crate) mod renewal;
pub(crate) mod signing;
pub(crate) mod site;
pub(crate) mod stale;
mod timed;

use flotilla_signing::{Digest, Progress, Silent};
use flotilla_workflows::plan::{Plan, Request, ShipmentReport};
use flotilla_workflows::{Author, Code, Problem, ProposalId, Result};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::control::Control;
use crate::keys::new_keys::NewKeys;
use crate::publish::Published;
use append::{Committed, append};
use prepare::Prepared;
use preview::Preview;
use reach::Reach;
use renewal::sign_if_stale;
use signing::Signatures;
use site::{publish_after, standing};

/// The conditions on which a request is committed.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Terms {
    /// Commit this plan or none. Without it, whatever the request comes to is committed, which
    /// suits a halt, or a change that no client sees.
    pub(crate) agreed: Option<Digest>,
    pub(crate) at: Option<Timestamp>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Outcome {
    /// The entry written, or `None` if there was nothing to change.
    pub entry: Option<u64>,
    /// Set if the change still waits, for approvals or for its time.
    pub proposal: Option<ProposalId>,
    /// What was done to the site, if there is one.
    pub published: Option<Published>,
    pub plan: Plan,
    /// Set if the change made private keys.
    #[serde(default)]
    pub new_keys: Option<NewKeys>,
    /// For a shipment, the steps that were taken at once.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Taken>,
    /// How that shipment stands after them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shipment: Option<ShipmentReport>,
}

/// An entry that Flotilla has made by itself.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Taken {
    pub entry: u64,
    pub action: String,
    pub summary: String,
}

impl Outcome {
    pub(crate) fn taken(&self) -> Option<Taken> {
        Some(Taken {
            entry: self.entry?,
            action: self.plan.action.clone(),
            summary: self.plan.summary.clone(),
        })
    }
}

impl Control {
    pub(crate) fn preview(
        &self,
        request: Request,
        at: Option<Timestamp>,
        author: &Author,
    ) -> Result<Preview> {
        preview::preview(self, request, at, author)
    }

    /// Plans against the newest state and commits, again after each lost race. Then it publishes,
    /// even if there was nothing to commit, so that repeating a command finishes its job.
    pub(crate) fn commit(
        &mut self,
        request: Request,
        terms: Terms,
        author: &Author,
        progress: &dyn Progress,
    ) -> Result<Outcome> {
        self.publisher.iter_mut().for_each(|publisher| publisher.pace_purge_for(&request));
        if request.is_public() && !request.is_retreat() {
            stale::check_before_commit(self)?;
        }
        let prepared = Prepared::new(request, self, author)?;
        let done = append(self, &prepared, terms, author, progress)
            .and_then(|committed| finish(self, &prepared.request, committed, progress));
        let new_keys = prepared.saved_keys();
        match done {
            Ok(outcome) => Ok(Outcome { new_keys, ..outcome }),
            Err(problem)
                if problem.is(Code::SignerDown)
                    && self.keyring.hsm.is_some()
                    && prepared.request.is_retreat() =>
            {
                Err(with_way_to_halt(problem))
            }
            Err(problem) => Err(NewKeys::added_to(new_keys, problem)),
        }
    }
}

/// Commits a request, and leaves publishing to the caller.
pub(crate) fn commit_only(
    control: &mut Control,
    request: Request,
    author: &Author,
) -> Result<(Option<u64>, Plan)> {
    let prepared = Prepared::new(request, control, author)?;
    let Committed { entry, plan, .. } = append(control, &prepared, Terms::default(), author, &Silent)?;
    Ok((entry, plan))
}

/// Everything that follows the entry. The change stands, whatever fails here.
fn finish(
    control: &mut Control,
    request: &Request,
    committed: Committed,
    progress: &dyn Progress,
) -> Result<Outcome> {
    let Committed { entry, plan, signatures, before } = committed;
    let reach = Reach::once_planned(request, &plan);
    let signed = match (reach, signatures) {
        (Reach::SignedDocuments, Signatures::MayLag) => sign_if_stale(control).map(drop),
        (Reach::SignedDocuments, Signatures::Settled) | (Reach::Ledger | Reach::Site, _) => Ok(()),
    };
    // The stock feeds are published even if signing has failed.
    let published = match reach {
        Reach::Ledger => None,
        Reach::Site | Reach::SignedDocuments => {
            publish_after(control, entry, entry.and(Some(&before)), progress)?
        }
    };
    signed.map_err(|cause| signing_failed(entry, &cause))?;
    if entry.is_some() {
        // A snapshot only saves time, and the next writer tries again.
        drop(snapshot_if_due(control));
    }
    let proposal = plan.waiting.map(|waiting| waiting.proposal);
    Ok(Outcome { entry, proposal, published, plan, new_keys: None, steps: Vec::new(), shipment: None })
}

/// Nothing is committed without the ledger key, and a bad release spreads meanwhile.
fn with_way_to_halt(problem: Problem) -> Problem {
    let remedy = problem.hint.clone().unwrap_or_default();
    let last_resort = "if it cannot be mended in time, take the ledger over with a key in a file, which \
        means restarting every server; where the key folder is, run: flotilla keys rotate ledger --lost --to-file";
    problem.about("nothing was stopped").hint(format!("{remedy}\n  {last_resort}"))
}

fn signing_failed(entry: Option<u64>, cause: &Problem) -> Problem {
    let message = format!("{}, but /tuf/ or a signed feed does not show it yet: {cause}", standing(entry));
    Problem::environment("signing_failed", message)
        .hint("where the keys are, run: flotilla publish; an admin plane does that by itself")
}

fn snapshot_if_due(control: &mut Control) -> Result<()> {
    let signer = control.keyring.require_ledger(control.state())?;
    control.ledger.snapshot_if_due(&signer)
}
