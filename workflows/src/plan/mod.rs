//! Turns a request into a [`Plan`]: what would be recorded, what clients would see, what blocks it.
//!
//! A request that names something unknown is an error. One that breaks a rule still gives a plan,
//! which lists every blocker, not only the first.

mod advance;
mod cascade;
mod configure;
mod draft;
mod expire;
mod halt;
mod promote;
mod record;
mod retire;
mod rollback;
mod sequence;
mod skew;
mod stage;

use flotilla_compat::{ChannelName, Name, Platform, Version};
use flotilla_signing::Digest;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use configure::{Apply, SetKey, initialize};
pub use draft::Scope;
pub use expire::Expire;
pub use halt::{Halt, Resume, Selector};
pub use promote::Promote;
pub use record::Record;
pub use retire::{Retire, Versions};
pub use rollback::Rollback;
pub use stage::Stage;

use crate::{Clients, Event, Problem, Result, State, Waiver};

/// Something that a person or a pipeline asks for.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Request {
    Apply(Apply),
    SetKey(SetKey),
    Stage(Stage),
    Promote(Promote),
    Halt(Halt),
    Resume(Resume),
    Rollback(Rollback),
    Retire(Retire),
    Record(Record),
    Expire(Expire),
}

/// What a plan is made from, besides the request.
#[derive(Debug, Clone, Copy)]
pub struct World<'a> {
    pub state: &'a State,
    pub clients: Clients,
    pub now: Timestamp,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Plan {
    pub action: String,
    pub summary: String,
    pub channel: Option<ChannelName>,
    /// How the channel's baselines move.
    pub changes: Vec<Change>,
    pub blockers: Vec<Problem>,
    pub waivers: Vec<Waiver>,
    /// What a person should know before agreeing.
    pub notes: Vec<String>,
    /// What the ledger entry would hold. Empty when there is nothing to do.
    pub events: Vec<Event>,
}

/// A baseline that moves, on the platforms where it moves alike.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub component: Name,
    pub platforms: Vec<Platform>,
    pub from: Option<Version>,
    pub to: Option<Version>,
}

/// Plans a request against the present state.
pub fn plan(world: World, request: &Request) -> Result<Plan> {
    match request {
        Request::Apply(request) => configure::apply(world.state, request),
        Request::SetKey(request) => configure::set_key(world.state, request),
        Request::Stage(request) => stage::plan(world, request),
        Request::Promote(request) => promote::plan(world, request),
        Request::Halt(request) => halt::halt(world, request),
        Request::Resume(request) => halt::resume(world, request),
        Request::Retire(request) => retire::plan(world, request),
        Request::Expire(request) => expire::plan(world.state, request),
        Request::Record(request) => record::plan(world, request),
        Request::Rollback(request) => rollback::plan(world, request),
    }
}

impl Plan {
    fn new(action: &str, summary: String) -> Self {
        Self { action: action.to_owned(), summary, ..Self::default() }
    }

    /// Identifies what was agreed to. It covers no count, time or entry number, so it survives
    /// other people's unrelated commits.
    pub fn digest(&self) -> Digest {
        let agreed = (&self.action, &self.events, &self.changes, &self.blockers, &self.waivers);
        // These types hold no map with a non-text key, which is the only way that this can fail.
        Digest::of(serde_json::to_vec(&agreed).unwrap_or_default())
    }

    /// Fails with the first blocker, if there is one.
    pub fn check(&self) -> Result<()> {
        self.blockers.first().cloned().map_or(Ok(()), Err)
    }

    /// Adds a blocker, or a waiver of it if the request gave the flag that sets it aside.
    fn block(&mut self, problem: Problem, pass: Pass) {
        let reason = match pass {
            Pass::None => return self.blockers.push(problem),
            Pass::Flag => None,
            Pass::Reason(reason) => Some(reason.to_owned()),
        };
        self.waivers.push(Waiver { code: problem.code.into(), message: problem.message, reason });
    }
}

/// What a request brings to get past a rule.
#[derive(Debug, Clone, Copy)]
enum Pass<'a> {
    None,
    Flag,
    Reason(&'a str),
}

impl<'a> Pass<'a> {
    fn flag(given: bool) -> Self {
        if given { Self::Flag } else { Self::None }
    }

    fn reason(given: Option<&'a str>) -> Self {
        given.filter(|reason| !reason.trim().is_empty()).map_or(Self::None, Self::Reason)
    }
}

/// Gathers findings that are the same on several platforms, so that each is said once.
#[derive(Debug)]
struct ByPlatform<T>(Vec<(T, Vec<Platform>)>);

impl<T: PartialEq> FromIterator<(T, Platform)> for ByPlatform<T> {
    fn from_iter<I: IntoIterator<Item = (T, Platform)>>(findings: I) -> Self {
        let mut groups: Vec<(T, Vec<Platform>)> = Vec::new();
        for (finding, platform) in findings {
            match groups.iter_mut().find(|(known, _)| *known == finding) {
                Some((_, platforms)) if platforms.contains(&platform) => {}
                Some((_, platforms)) => platforms.push(platform),
                None => groups.push((finding, vec![platform])),
            }
        }
        Self(groups)
    }
}

/// Adds where a finding holds to its sentence.
fn located(message: &str, platforms: &[Platform]) -> String {
    format!("{message} [{}]", Platform::describe(platforms))
}
