//! The release process as values: ledger events, the state that they fold into, plans that propose
//! new events, and the one function that decides what a client is offered.
//!
//! This crate does no I/O and reads no clock.

#[macro_use]
mod words;

mod abilities;
mod abridge;
mod access;
mod app_terms;
mod candidate;
mod catalogue;
mod cohort;
mod config;
mod event;
mod file;
mod filter;
mod fit;
pub mod fleet;
mod freeze;
mod incident;
mod knowledge;
mod layout;
mod matrix;
mod network;
mod offer;
mod outside;
mod period;
pub mod plan;
mod policy;
mod problem;
mod proposal;
mod release;
mod resolve;
mod rollout;
mod state;
mod successor;
mod team;
mod track;
mod transit;
mod trust;
mod tuf;
mod update_url;

pub use abilities::{Abilities, Clients, PlacedBy, Sharing};
pub use access::{Author, Grant, Label, TeamRole, Token, Via, checked_reason};
pub use app_terms::{AppTerms, Audience};
pub use candidate::{
    Attestation, Built, Candidate, Commit, Evidence, Identity, LaneResult, OsSigning, Passed, STATEMENT_TYPE,
};
pub use catalogue::{Catalogue, Listing};
pub use cohort::{Cohort, InstallKey, OWN_GROUPS, Rollouts};
pub use config::{BaseUrl, Component, Config, Kind, is_web};
pub use event::{Entry, Event, Move, Step, Waiver};
pub use file::{Details, File, FileName, FileRef, Role};
pub use filter::Filter;
pub use freeze::Freeze;
pub use incident::Incident;
pub use knowledge::Finding;
pub use layout::is_usable_path;
pub use matrix::{Cell, Grid, Verdict};
pub use network::Network;
pub use offer::{Client, Offered, Withheld, offer, offered};
pub use outside::{Custody, Element, Outside};
pub use period::Period;
pub use policy::Policy;
pub use problem::{Class, Code, Problem, Result, printable};
pub use proposal::{Approval, End, Party, Proposal, ProposalId, Waiting};
pub use release::{Notes, Release};
pub use resolve::resolve;
pub use rollout::{Percent, Ramp, RampStep, Share};
pub use state::State;
pub use track::{Offering, Status, Track};
pub use transit::{PlainHttp, Transit};
pub use trust::Trust;
pub use tuf::{Blob, Edition, Lifetimes, Tuf, TufRoot};
