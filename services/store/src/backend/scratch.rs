//! The folder for writes in progress and probes. What Flotilla leaves there after a crash is garbage.

use flotilla_workflows::{Code, Problem, Result};
use jiff::Timestamp;

use super::Store;

pub const SCRATCH: &str = ".tmp";
pub(crate) const WRITE_PREFIX: &str = "flotilla-";
const PROBE_PREFIX: &str = "probe-";
const PROBE_DIGITS: usize = 32;

pub(crate) fn probe_key() -> String {
    format!("{SCRATCH}/{PROBE_PREFIX}{:0PROBE_DIGITS$x}", fastrand::u128(..))
}

/// Whether Flotilla names its scratch files so. A site's `.tmp` may hold other people's too.
pub fn is_own_scratch(key: &str) -> bool {
    let Some(name) = key.strip_prefix(SCRATCH).and_then(|rest| rest.strip_prefix('/')) else { return false };
    let is_probe = name.strip_prefix(PROBE_PREFIX).is_some_and(|digits| digits.len() == PROBE_DIGITS);
    is_probe || name.starts_with(WRITE_PREFIX)
}

/// The time by the clock that dates the store's objects, which need not agree with this machine's.
pub fn time_in(store: &Store) -> Result<Timestamp> {
    let key = probe_key();
    let _fresh_key = store.create(&key, key.as_bytes())?;
    let stat = store.stat(&key)?;
    store.delete(&key)?;
    // A store that dates nothing must not make everything look old.
    let time = stat.map(|stat| stat.modified).filter(|time| *time != Timestamp::MAX);
    time.ok_or_else(|| {
        Problem::environment(Code::Io, format!("{store} does not say when an object was written"))
    })
}
