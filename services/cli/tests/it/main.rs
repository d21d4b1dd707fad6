//! The product as its users meet it: the real binary, real packages, and a server on loopback.
#![allow(clippy::unwrap_used)]

#[path = "../../src/commands/demo/packages.rs"]
mod packages;
mod support;

mod admin;
mod app_files;
mod approvals;
mod archive;
mod browseros;
mod candidates;
mod commands;
mod compatibility;
mod console;
mod desktop;
mod extensions;
mod feeds;
mod frozen;
mod fuzz;
mod gc;
mod import;
mod init;
mod installer;
mod installer_history;
mod keyless;
mod ledger;
mod manual;
mod mistakes;
mod modules;
mod notes;
mod openapi;
mod plans;
mod privacy;
mod readiness;
mod releasing;
mod rescue;
mod retreats;
mod review;
mod rollouts;
mod rotation;
mod secrets;
mod serving;
mod setup;
mod shared_site;
mod site;
mod snapshot_cache;
mod sparkle;
mod stops;
mod takedown;
mod threats;
mod tokens;
mod unreached;
mod upkeep;
mod webhooks;
