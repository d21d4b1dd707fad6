//! The release process as values: ledger events, the state that they fold into, plans that propose
//! new events, and the one function that decides what a client is offered.
//!
//! This crate does no I/O and reads no clock.

mod channel;
mod config;
pub mod fleet;
mod installer_catalogue;
mod ledger;
mod offer;
pub mod plan;
mod problem;
mod release;
mod team;
mod words;

pub use channel::{
    Cargo, Catalogue, Fix, Hold, Incident, Judgement, Listing, Move, Offering, Pace, Share, Shipment,
    ShipmentEnd, ShipmentId, SideChannel, SideEnd, Status, Step, Track,
};
pub use config::{
    Abilities, BaseUrl, ChannelScope, Check, Clients, Component, Config, Excluding, Freeze, Grant, Install,
    Kind, Lane, Lifetimes, Network, OlderSystems, OnFailure, OsSigning, Percent, Period, PlacedBy, PlainHttp,
    Policy, Ramp, RampOn, RampStep, Reading, Renamed, Sharing, SignOn, Support, TeamRole, Transit, Trust,
    Urging, is_usable_path, is_web,
};
pub use installer_catalogue::{Chain, Deltas, Follower, HowStopped, InstallerCatalogue, ReleaseTerms};
pub use ledger::{
    Archive, Blob, Cell, Edition, Entry, Event, Filter, Grid, KeyStanding, Outline, State, Tuf, TufRoot,
    Verdict, Waiver,
};
pub use offer::{
    Client, Cohort, InstallKey, OWN_GROUPS, Offered, Rollouts, Withheld, offer, offered, resolve,
    resolve_with,
};
pub use problem::{Class, Code, Problem, Result, commands_ending, is_unprintable, printable};
pub use release::{
    Amendment, AppTerms, Audience, BundleType, Custody, Details, Element, Exclusion, File, FileName, FileRef,
    Finding, Metadata, Notes, Outside, Release, Role, Span, Systems, VelopackPackage,
};
pub use team::{
    Approval, Attestation, Author, Built, Candidate, Commit, End, Evidence, Identity, Label, LaneResult,
    Party, Passed, Proposal, ProposalId, STATEMENT_TYPE, Token, Via, Vouched, Waiting, checked_reason,
};
