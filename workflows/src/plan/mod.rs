//! Turns a request into a [`Plan`]: what would be recorded, what clients would see, what blocks it.
//!
//! A command only says which events it wants (`commands`). One review finds the issues of any such
//! change, and one table says which of them block (`review`). Words and advice are made last, and
//! nothing reads them (`explain`). A change that must wait becomes a proposal (`approval`).
//! One search finds an order of safe requests (`search`), and one agenda holds all that waits (`shipping`).
//!
//! A request that names something unknown is an error. One that breaks a rule still gives a plan,
//! which lists every blocker, not only the first.

mod approval;
mod commands;
mod explain;
mod review;
mod search;
mod shipping;
mod world;

pub use approval::stored::proposed_request;
pub use approval::submit::{plan, plan_for, plan_proposed, submit};
pub use commands::amend::Amend;
pub use commands::candidate::Attest;
pub use commands::configure::{Apply, MoveSite};
pub use commands::decision::Change;
pub use commands::discard::Discard;
pub use commands::expire::{Expire, Sweep};
pub use commands::gate::Gate;
pub use commands::halt::Halt;
pub use commands::import::{Import, Imported};
pub use commands::import_all::{ImportAll, OldFeed};
pub use commands::promote::Promote;
pub use commands::record::Record;
pub use commands::recover::Recover;
pub use commands::request::{Approve, Cancel, Rebind, Request, Settle};
pub use commands::rescue::{Repack, Rescue};
pub use commands::resume::Resume;
pub use commands::retire::{Retire, Versions};
pub use commands::revoke::RevokeToken;
pub use commands::rollback::Rollback;
pub use commands::rollout::Rollout;
pub use commands::scope::Scope;
pub use commands::selector::Selector;
pub use commands::session::{SignIn, SignOut};
pub use commands::set_key::SetKey;
pub use commands::ship::Ship;
pub use commands::shipment_control::CancelShipment;
pub use commands::side_channel::{CreateChannel, DeleteChannel};
pub use commands::stage::{FaultCode, FoundSecret, Owner, PackageFault, Stage, hosted_url};
pub use commands::takedown::Takedown;
pub use commands::token::IssueToken;
pub use explain::keys::key_problem;
pub use explain::plan::{Plan, initialize};
pub use explain::shipments::{ExpectedStep, ShipmentReport, ShipmentState};
pub use explain::sides::{Arrival, SideReport};
pub use explain::wording::channel_problems;
pub use review::policy::Flag;
pub use shipping::agenda::{Agenda, Signals};
pub use shipping::checks::{Question, Readings};
pub use world::World;
