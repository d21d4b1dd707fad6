//! The folder for writes in progress and probes. What Flotilla leaves there after a crash is garbage.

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
