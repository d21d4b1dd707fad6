//! When the signed metadata expires, and whether a person must act before then.

use flotilla_workflows::State;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::keys::tuf_role::TufRole;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Expiry {
    /// Like `tuf-root`.
    pub what: String,
    #[schemars(with = "String")]
    pub at: Timestamp,
    pub warning: Option<String>,
}

pub(crate) fn expiries(state: &State, now: Timestamp) -> Vec<Expiry> {
    TufRole::ALL.into_iter().filter_map(|role| expiry(state, role, now)).collect()
}

fn expiry(state: &State, role: TufRole, now: Timestamp) -> Option<Expiry> {
    let tuf = state.tuf();
    let lifetimes = &state.config().tuf;
    let (at, remedy) = match role {
        TufRole::Root => {
            let at = tuf.roots().last()?.expires;
            (at, tuf.is_root_due(lifetimes, now).then_some("run: flotilla root renew"))
        }
        TufRole::Targets | TufRole::Snapshot | TufRole::Timestamp => {
            let at = tuf.editions().next()?.expires;
            let is_half_gone = at.duration_since(now).as_secs() * 2 < lifetimes.expires.seconds();
            let remedy = "keep flotilla serve running with the keys, or run from cron: flotilla publish";
            (at, is_half_gone.then_some(remedy))
        }
    };
    let verb = if at <= now { "expired" } else { "expires" };
    let warning = remedy.map(|remedy| {
        format!("the TUF {role} {verb} at {at:.0}, and from then installers refuse every update; {remedy}")
    });
    Some(Expiry { what: format!("tuf-{role}"), at, warning })
}
