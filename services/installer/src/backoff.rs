//! How long to pause before trying again.

use std::time::Duration;

/// `first`, doubled for each earlier failure, and no more than `longest`.
pub(crate) fn doubled(first: Duration, earlier_failures: u32, longest: Duration) -> Duration {
    first.saturating_mul(2_u32.saturating_pow(earlier_failures)).min(longest)
}

/// Up to a quarter shorter or longer, so that machines which fail together do not return together.
pub(crate) fn jittered(pause: Duration) -> Duration {
    pause.mul_f64(0.75 + fastrand::f64() / 2.0)
}
