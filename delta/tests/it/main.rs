//! Deltas are made between tars, and applied to what those unpack to.
#![allow(clippy::unwrap_used)]

mod programs;
mod support;
mod trees;
