//! The product as its users meet it: the real binary, real packages, and a server on loopback.
#![allow(clippy::unwrap_used)]

#[path = "../../src/commands/demo/packages.rs"]
mod packages;
mod support;

mod commands;
mod compatibility;
mod extensions;
mod feeds;
mod ledger;
mod manual;
mod mistakes;
mod releasing;
mod serving;
mod setup;
mod site;
mod upkeep;
