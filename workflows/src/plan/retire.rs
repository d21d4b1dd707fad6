//! Retiring: asserting that no supported client runs some versions any more.

use std::fmt;
use std::str::FromStr;

use flotilla_compat::{Constraint, Name, ParseError, ReleaseId, Version, listed, serde_as_text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::draft::Draft;
use super::{Plan, Scope, World};
use crate::{Problem, Result, Step};

/// `COMPONENT RANGE`, or `COMPONENT@VERSION` for one release alone.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Versions {
    Within(Box<Constraint>),
    Exactly(ReleaseId),
}

impl Versions {
    fn component(&self) -> &Name {
        match self {
            Self::Within(constraint) => &constraint.name,
            Self::Exactly(id) => &id.component,
        }
    }

    pub(super) fn include(&self, version: &Version) -> bool {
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
}

pub(super) fn plan(world: World, request: &Retire) -> Result<Plan> {
    let mut draft = Draft::new(world, "retire", &request.scope)?;
    for versions in &request.versions {
        for (name, platform, track) in draft.tracks(Some(versions.component()))? {
            for version in track.field().iter().filter(|version| versions.include(version)) {
                let id = ReleaseId::new(name, version);
                if [track.baseline(), track.rolling()]
                    .into_iter()
                    .flatten()
                    .any(|offering| offering.version == *version)
                {
                    let problem = Problem::refused(
                        "still_offered",
                        format!("{id} is what {} offers now", request.scope.channel),
                    );
                    draft.block(
                        platform,
                        problem.hint("promote a newer release, and retire this one once clients have moved"),
                    );
                    continue;
                }
                let brings_it =
                    |carrier: &&crate::Release| carrier.contract.bundles.get(name) == Some(version);
                let carriers = listed(
                    draft.before.heads(platform).map(|(release, _)| release).filter(brings_it).map(|r| &r.id),
                );
                if !carriers.is_empty() {
                    draft.note(
                        platform,
                        format!("a new install of {carriers} runs {id} until its first update"),
                    );
                }
                draft.push(&id, platform, Step::Retire);
            }
        }
    }
    draft.plan.notes.push(match draft.moves.is_empty() {
        true => format!("nothing that can be retired matches {}", listed(&request.versions)),
        false => "retiring moves no client; later promotions may break any that still runs these versions"
            .to_owned(),
    });
    let (after, summary) = (draft.after()?, draft.summary("retire", &Step::Retire));
    for one in draft.moves.clone() {
        if after
            .components
            .get(&one.release.component)
            .is_some_and(|listing| listing.ahead_of_field(one.platform).contains(&one.release.version))
        {
            let problem = Problem::refused(
                "still_offered",
                format!("{} is a stepping stone for older versions in the field", one.release),
            );
            draft.block(one.platform, problem.hint("retire those with it, or before it"));
        }
    }
    Ok(draft.finish(&after, summary))
}
