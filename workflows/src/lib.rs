//! The release process as values: ledger events, the state that they fold into, plans that propose
//! new events, and the one function that decides what a client is offered.
//!
//! This crate does no I/O and reads no clock.

#[macro_use]
mod words;

#[path = "config/abilities.rs"]
mod abilities;
#[path = "installer_catalogue/abridge.rs"]
mod abridge;
#[path = "team/access.rs"]
mod access;
#[path = "release/app_terms.rs"]
mod app_terms;
#[path = "team/candidate.rs"]
mod candidate;
#[path = "channel/catalogue.rs"]
mod catalogue;
#[path = "offer/cohort.rs"]
mod cohort;
#[path = "config/mod.rs"]
mod config;
#[path = "ledger/event.rs"]
mod event;
#[path = "release/file.rs"]
mod file;
#[path = "ledger/filter.rs"]
mod filter;
#[path = "offer/fit.rs"]
mod fit;
pub mod fleet;
#[path = "config/freeze.rs"]
mod freeze;
#[path = "channel/incident.rs"]
mod incident;
#[path = "release/pair_results.rs"]
mod knowledge;
#[path = "config/own_paths.rs"]
mod layout;
#[path = "ledger/matrix.rs"]
mod matrix;
#[path = "config/network.rs"]
mod network;
#[path = "offer/mod.rs"]
mod offer;
#[path = "release/outside.rs"]
mod outside;
#[path = "config/period.rs"]
mod period;
pub mod plan;
#[path = "config/policy.rs"]
mod policy;
mod problem;
#[path = "team/proposal.rs"]
mod proposal;
#[path = "release/mod.rs"]
mod release;
#[path = "offer/resolve.rs"]
mod resolve;
#[path = "channel/share.rs"]
mod rollout;
#[path = "ledger/state.rs"]
mod state;
#[path = "release/next_version.rs"]
mod successor;
#[path = "ledger/team.rs"]
mod team;
#[path = "channel/track.rs"]
mod track;
#[path = "config/transit.rs"]
mod transit;
#[path = "config/trust.rs"]
mod trust;
#[path = "ledger/tuf.rs"]
mod tuf;
#[path = "config/update_url.rs"]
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
pub use problem::{Class, Problem, Result, printable};
pub use proposal::{Approval, End, Party, Proposal, ProposalId, Waiting};
pub use release::{Notes, Release};
pub use resolve::resolve;
pub use rollout::{Percent, Ramp, RampStep, Share};
pub use state::State;
pub use track::{Offering, Status, Track};
pub use transit::{PlainHttp, Transit};
pub use trust::Trust;
pub use tuf::{Blob, Edition, Lifetimes, Tuf, TufRoot};
