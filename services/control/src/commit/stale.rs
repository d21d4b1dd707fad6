//! Keeping an old copy of the store, such as a stale checkout, from undoing what the live site shows.

use std::time::Duration;

use flotilla_workflows::{Code, Outline, Problem, Result};

use crate::control::Control;
use crate::publish::live::{Live, is_known};

/// A halt waits no longer for a site that may be down.
const PATIENCE_FOR_A_STOP: Duration = Duration::from_secs(3);

/// A bucket, or a folder that has been published to, knows by its own record what it has seen.
fn must_ask(control: &Control) -> Result<bool> {
    let Some(publisher) = control.publisher.as_ref().filter(|publisher| !publisher.site.is_remote()) else {
        return Ok(false);
    };
    Ok(control.settings.store_is_in_git || publisher.is_blank()?)
}

fn check_is_known(control: &Control, outline: &Outline) -> Result<()> {
    if is_known(&control.ledger, outline)? {
        return Ok(());
    }
    let state = control.state();
    let ours = match outline.entry > state.seq() {
        true => format!("this ledger ends at entry {}", state.seq()),
        false => "this ledger has another of that number".to_owned(),
    };
    let message = format!(
        "{}{} shows entry {}, and {ours}, so publishing from it could offer again what has been stopped",
        state.config().base_url,
        Outline::PATH,
        outline.entry
    );
    Err(Problem::refused(Code::StaleStore, message).hint(
        "run the command again in a new clone, or with the newest store; only if those entries are gone for good, run: flotilla repair --lost-entries",
    ))
}

/// Refuses a change that could never be published. If the site does not answer, publishing says so.
pub(crate) fn check_before_commit(control: &Control) -> Result<()> {
    let live = Live { base: &control.state().config().base_url, patience: PATIENCE_FOR_A_STOP };
    let is_asked = control.settings.store_is_in_git && must_ask(control)?;
    let outline = is_asked.then(|| live.outline().ok().flatten()).flatten();
    outline.map_or(Ok(()), |outline| check_is_known(control, &outline))
}

/// Fails if the live site is ahead of the ledger. Returns a warning if it goes on without knowing.
pub(super) fn check_before_publishing(control: &Control) -> Result<Option<String>> {
    if !must_ask(control)? {
        return Ok(None);
    }
    let is_stop = control.state().has_just_stopped(control.now());
    let patience = if is_stop { PATIENCE_FOR_A_STOP } else { Live::PATIENCE };
    match (Live { base: &control.state().config().base_url, patience }).outline() {
        Ok(outline) => outline.iter().try_for_each(|outline| check_is_known(control, outline)).map(|()| None),
        Err(unread) if is_stop || !control.settings.store_is_in_git => {
            Ok(Some(format!("{}; deploy this site only if the store is the newest", unread.message)))
        }
        Err(unread) => Err(Problem::environment(Code::SiteUnreached, unread.message)
            .hint("once it answers, run: flotilla publish; or if you know that this checkout is the newest: flotilla publish --overwrite")),
    }
}
