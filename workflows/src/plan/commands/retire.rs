//! Retiring: asserting that no supported client runs some versions any more, or taking that back.

use std::fmt;
use std::str::FromStr;

use flotilla_compat::{
    ChannelName, Constraint, Name, ParseError, Platform, ReleaseId, Version, listed, serde_as_text,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::draft::Draft;
use super::intent::Intent;
use super::scope::Scope;
use crate::channel::{Status, Step};
use crate::fleet::Usage;
use crate::plan::world::World;
use crate::problem::Result;

/// `COMPONENT RANGE`, or `COMPONENT@VERSION` for one release alone.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Versions {
    Within(Box<Constraint>),
    Exactly(ReleaseId),
}

impl Versions {
    pub(crate) fn component(&self) -> &Name {
        match self {
            Self::Within(constraint) => &constraint.name,
            Self::Exactly(id) => &id.component,
        }
    }

    pub(crate) fn include(&self, version: &Version) -> bool {
        match self {
            Self::Within(constraint) => constraint.range.covers(version),
            Self::Exactly(id) => id.version == *version,
        }
    }
}

impl FromStr for Versions {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        match text.parse() {
            Ok(id) if text.contains('@') => Ok(Self::Exactly(id)),
            _ => text.parse().map(|constraint| Self::Within(Box::new(constraint))),
        }
    }
}

impl fmt::Display for Versions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Within(constraint) => constraint.fmt(f),
            Self::Exactly(id) => id.fmt(f),
        }
    }
}

serde_as_text!(Versions);

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Retire {
    pub scope: Scope,
    pub versions: Vec<Versions>,
    /// Put retired versions back in the field instead.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub undo: bool,
}

impl Retire {
    pub fn new(scope: Scope, versions: Vec<Versions>) -> Self {
        Self { scope, versions, undo: false }
    }
}

/// Retires the versions of one component whose support windows have closed.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EndSupport {
    pub(crate) channel: ChannelName,
    pub(crate) releases: Vec<(ReleaseId, Platform)>,
    /// The installs that still run them. `None` where that has not been counted.
    pub(crate) left_behind: Option<Usage>,
}

pub(super) fn intent(world: World, request: &Retire) -> Result<Intent> {
    let mut draft = Draft::new(world, "retire", &request.scope)?;
    let step = if request.undo { Step::Enter } else { Step::Retire };
    for versions in &request.versions {
        world
            .state
            .config()
            .component(versions.component())
            .map_err(|problem| problem.in_field("versions"))?;
        for (name, platform, track) in draft.tracks(Some(versions.component()))? {
            let all =
                if request.undo { Vec::from_iter(track.retired()) } else { Vec::from_iter(track.field()) };
            for version in all.into_iter().filter(|version| versions.include(version)) {
                draft.push(&ReleaseId::new(name, version), platform, step.clone());
            }
        }
    }
    if draft.moves.is_empty() {
        let what = if request.undo { "is retired" } else { "can be retired" };
        draft.note_once(&format!("nothing that {what} matches {}", listed(&request.versions)));
    }
    let summary = match request.undo {
        true => draft.summary("undo the retirement of", &step) + &hold_again(&mut draft)?,
        false => draft.summary("retire", &step) + &open(&mut draft)?,
    };
    Ok(draft.finish(summary))
}

pub(super) fn end_support(world: World, request: &EndSupport) -> Result<Intent> {
    let mut draft = Draft::new(world, "retire", &Scope::whole(&request.channel))?;
    let support = world.state.policy(&request.channel).support;
    for (id, platform) in &request.releases {
        let is_in_field = draft
            .before
            .track(&id.component, *platform)
            .is_some_and(|track| track.field().contains(&id.version));
        let ends =
            support.window(&id.component).and_then(|window| draft.before.support_ends(id, *platform, window));
        if is_in_field && ends.is_some_and(|ends| ends <= world.now) {
            draft.push(id, *platform, Step::Retire);
        }
    }
    let left = match request.left_behind {
        Some(usage) if usage.known + usage.unknown > 0 => format!(", leaving behind {usage}"),
        Some(_) => ", leaving behind an unknown number of installs, since none has been counted".to_owned(),
        None => String::new(),
    };
    let summary =
        format!("{} as its support ends{left}{}", draft.summary("retire", &Step::Retire), open(&mut draft)?);
    Ok(draft.finish(summary))
}

/// Records that the releases which the retirement frees now go to everyone. Returns that part of the summary.
fn open(draft: &mut Draft) -> Result<String> {
    let held = draft.before.held();
    if held.is_empty() {
        return Ok(String::new());
    }
    let after = draft.after()?;
    for (id, platform, _) in
        held.into_iter().filter(|(id, platform, _)| after.holds(id, *platform).is_empty())
    {
        draft.push(&id, platform, Step::Open);
    }
    let opened = draft.moved(|step| *step == Step::Open);
    Ok(if opened.is_empty() { opened } else { format!("; no longer hold {opened}") })
}

/// Holds the later releases that do not work with the versions which come back. Returns that part of the summary.
fn hold_again(draft: &mut Draft) -> Result<String> {
    // A hold brings back the release before it, which may call for a hold in its turn.
    let mut count = 0;
    while draft.moves.len() > count {
        count = draft.moves.len();
        hold_against_returning(draft)?;
        draft.enter_field()?;
    }
    let held = draft.moved(|step| *step == Step::Hold);
    Ok(if held.is_empty() { held } else { format!("; hold {held}") })
}

fn hold_against_returning(draft: &mut Draft) -> Result<()> {
    let after = draft.after()?;
    let returning = Vec::from_iter(draft.moves.iter().filter(|one| one.step == Step::Enter).cloned());
    for (name, platform, track) in draft.tracks(None)? {
        let is_back = |component: &Name, version: &Version| {
            let id = ReleaseId::new(component, version);
            returning.iter().any(|one| one.platform == platform && one.release == id)
        };
        let offerings =
            track.offerings().iter().filter(|one| one.status() != Status::Withdrawn && !one.may_be_held);
        for id in offerings.map(|offering| ReleaseId::new(name, &offering.version)) {
            let holds = after.would_hold(&id, platform);
            if holds.iter().any(|hold| hold.versions.iter().any(|version| is_back(&hold.component, version)))
            {
                draft.push(&id, platform, Step::Hold);
            }
        }
    }
    Ok(())
}
