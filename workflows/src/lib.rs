//! The release process as values: ledger events, the state that they fold into, plans that propose
//! new events, and the one function that decides what a client is offered.
//!
//! This crate does no I/O and reads no clock.

mod abilities;
mod catalogue;
mod config;
mod event;
mod file;
mod fit;
mod knowledge;
mod matrix;
mod offer;
pub mod plan;
mod problem;
mod release;
mod resolve;
mod state;
mod track;

pub use abilities::{Abilities, Clients};
pub use catalogue::{Catalogue, Listing};
pub use config::{BaseUrl, Component, Config, Kind, Policy};
pub use event::{Entry, Event, Move, Step, Waiver};
pub use file::{Details, File, FileName, FileRef, Role};
pub use knowledge::Finding;
pub use matrix::{Cell, Grid, Verdict};
pub use offer::{Client, Offered, Withheld, offer, offered};
pub use problem::{Class, Problem, Result};
pub use release::{Notes, Release};
pub use resolve::resolve;
pub use state::State;
pub use track::{Offering, Status, Track};
