//! All that waits: shipments, ramps, scheduled changes and support windows.
//!
//! One agenda says which of their steps are due, and what the rest wait for. Timers take those
//! steps, and a forecast takes the same ones on a copy of the state, so the way that a plan shows
//! is the way that is taken.

pub(crate) mod agenda;
pub(crate) mod checks;
pub(crate) mod forecast;
mod ramps;
pub(crate) mod route;
mod shipments;
pub(crate) mod sides;
pub(crate) mod wait;
mod windows;
