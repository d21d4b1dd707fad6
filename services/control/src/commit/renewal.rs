//! Entries that only sign the documents anew. Each function returns the entry, if it wrote one.

use flotilla_feeds::Site;
use flotilla_workflows::plan::Request;
use flotilla_workflows::{Author, Result};

use super::commit_only;
use super::signing::signatures_lag;
use crate::control::Control;

pub(super) fn sign_if_stale(control: &mut Control) -> Result<Option<u64>> {
    if signatures_lag(control.state(), &Site::new(control.state())?) { sign(control) } else { Ok(None) }
}

pub(crate) fn sign_if_stale_or_due(control: &mut Control) -> Result<Option<u64>> {
    let state = control.state();
    if state.tuf().is_due(&state.config().tuf, control.now()) {
        sign(control)
    } else {
        sign_if_stale(control)
    }
}

fn sign(control: &mut Control) -> Result<Option<u64>> {
    Ok(commit_only(control, Request::Renew, &Author::timer())?.0)
}
