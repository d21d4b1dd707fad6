//! Where the time comes from.

use jiff::Timestamp;

/// A program picks one, and hands it to everything that needs to know the time.
#[derive(Debug, Clone, Copy)]
pub struct Clock(pub fn() -> Timestamp);

impl Clock {
    pub const SYSTEM: Self = Self(Timestamp::now);

    /// To the millisecond, as the ledger records times.
    pub fn now(self) -> Timestamp {
        let now = self.0();
        Timestamp::from_millisecond(now.as_millisecond()).unwrap_or(now)
    }
}
