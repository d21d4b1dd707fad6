//! Planning a request on the newest state and appending it, until no other writer comes first.

use flotilla_signing::{Digest, Progress};
use flotilla_store::{Appended, pauses};
use flotilla_workflows::plan::{Plan, Request, submit};
use flotilla_workflows::{Author, Code, Event, Problem, Result, State};

use super::Terms;
use super::named_blobs::{check_added_files, check_not_swept, check_promoted_files};
use super::prepare::Prepared;
use super::reach::Reach;
use super::signing::{self, Signatures};
use super::site::first_site;
use super::timed::{check_clock, compare_clocks};
use crate::archive;
use crate::control::Control;

/// Every lost race is another writer's success, so this bounds only a writer that is starved.
const MAX_RACES: usize = 200;

pub(super) struct Committed {
    /// `None` if there was nothing to change.
    pub(super) entry: Option<u64>,
    pub(super) plan: Plan,
    pub(super) signatures: Signatures,
    /// The state that the entry changed.
    pub(super) before: State,
}

pub(super) fn append(
    control: &mut Control,
    prepared: &Prepared,
    terms: Terms,
    author: &Author,
    progress: &dyn Progress,
) -> Result<Committed> {
    let request = &prepared.request;
    compare_clocks(control, request);
    // Reading files back is slow, so it is not repeated for the same plan.
    let mut files_checked_for = None;
    for pause in pauses().take(MAX_RACES) {
        control.ledger.catch_up()?;
        control.ledger.check_not_sealed()?;
        let before = control.state().clone();
        if let Some(seq) = author.retry_key.and_then(|key| before.answer_to(key)) {
            let plan = Plan::of_entry(&before, control.ledger.entry(seq)?);
            return Ok(Committed { entry: Some(seq), plan, signatures: Signatures::MayLag, before });
        }

        let plan = match archive::answer(control, request, author)? {
            Some(plan) => plan,
            None => submit(control.world(author), request, terms.at)?,
        };
        plan.check()?;
        check_clock(control, request, &plan)?;
        // A renewal's only events come from signing.
        if plan.events.is_empty() && !matches!(request, Request::Renew) {
            return Ok(Committed { entry: None, plan, signatures: Signatures::MayLag, before });
        }
        let digest = plan.digest();
        check_agreed(terms, digest)?;
        if files_checked_for != Some(digest) {
            check_promoted_files(control, request, &plan, progress)?;
            files_checked_for = Some(digest);
        }

        let signer = control.keyring.require_ledger(&before)?;
        // Saved before the commit, so that the ledger never names a key or a file that nobody holds.
        prepared.save(control, &plan, progress)?;
        check_not_swept(control, &plan.events)?;
        check_added_files(control, &plan)?;

        let now = control.now();
        let mut whole = plan.clone();
        let signatures = match signing::add_to(&mut whole, control, request, now) {
            // What looks like a stranger's file may be the work of a writer who has just come first.
            Err(obstacle) if obstacle.is(Code::InTheWay) && control.ledger.advance()?.is_some() => continue,
            signed => signed?,
        };
        if whole.events.is_empty() {
            return Ok(Committed { entry: None, plan, signatures, before });
        }
        if Reach::once_planned(request, &plan) != Reach::Ledger {
            whole.events.extend(first_site(control, &whole.events));
        } else {
            // Only with a change that no client sees, so that a halt never carries one.
            whole.events.extend(archive::event_if_due(control, &whole.events));
        }
        whole.events.extend(author.retry_key.map(|retry_key| Event::Answered { retry_key }));
        match control.ledger.append(&whole, author, &signer, now)? {
            Appended::Entry(seq) => return Ok(Committed { entry: Some(seq), plan, signatures, before }),
            Appended::LostRace => std::thread::sleep(pause),
        }
    }
    Err(Problem::environment("contended", format!("other writers came first {MAX_RACES} times"))
        .hint("try again"))
}

fn check_agreed(terms: Terms, digest: Digest) -> Result<()> {
    if terms.agreed.is_some_and(|agreed| agreed != digest) {
        let message = "this plan is no longer the same, as another change came first or time has passed";
        return Err(
            Problem::refused("plan_changed", message).hint("run the command again, and read the new plan")
        );
    }
    Ok(())
}
