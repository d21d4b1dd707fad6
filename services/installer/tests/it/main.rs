//! The `flotilla-install` program, on every system that it is built for.
//!
//! These tests sign a site of their own, so they need neither `flotilla` nor a shell. They install
//! `examples/sample_app.rs`, which `cargo test` builds unless it is given `--test`.
#![allow(clippy::unwrap_used)]

mod archives;
mod events;
mod in_use;
mod network;
mod own;
mod run;
mod support;
mod trial;
#[cfg(unix)]
mod unix;
mod verify;
mod waiting;
#[cfg(windows)]
mod windows;
