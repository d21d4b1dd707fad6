//! Promotion: offering exact releases on a channel.

use std::collections::BTreeSet;

use flotilla_compat::{ChannelName, Platform, ReleaseId, listed};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::draft::Draft;
use super::gate;
use super::intent::Intent;
use super::scope::Scope;
use super::source::{Taking, taken_from};
use crate::channel::{Share, Status, Step, Track};
use crate::config::{Percent, Ramp};
use crate::plan::review::issue::Issue;
use crate::plan::world::World;
use crate::problem::{Problem, Result};
use crate::release::{File, Release};
use crate::team::Label;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Promote {
    pub scope: Scope,
    /// With a candidate, empty for all of its releases.
    #[serde(default)]
    pub releases: Vec<ReleaseId>,
    /// For each component that is not named, also promote what this channel offers to everyone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<ChannelName>,
    /// Move exactly the files that passed this candidate's gate.
    pub candidate: Option<Label>,
    /// Offer them to only this much of the fleet.
    pub percent: Option<Percent>,
    /// In place of `percent`, like `1:1h,10:6h,50:1d,100`.
    pub ramp: Option<Ramp>,
    /// Go ahead on the platforms that have a file.
    #[serde(default)]
    pub partial: bool,
    /// Why the channel before this one may be passed over.
    pub skip_order: Option<String>,
    #[serde(default)]
    pub allow_jump: bool,
    /// Why skew is acceptable.
    pub accept_skew: Option<String>,
    /// Why an extension may ask for permissions that make Chromium disable it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub accept_permissions: Option<String>,
}

impl Promote {
    pub fn new(scope: Scope, releases: Vec<ReleaseId>) -> Self {
        Self {
            scope,
            releases,
            from: None,
            candidate: None,
            percent: None,
            ramp: None,
            partial: false,
            skip_order: None,
            allow_jump: false,
            accept_skew: None,
            accept_permissions: None,
        }
    }
}

pub(super) fn intent(world: World, request: &Promote) -> Result<Intent> {
    let mut draft = Draft::new(world, "promote", &request.scope)?;
    let share = Share::asked(request.percent, request.ramp.as_ref(), request.accept_skew.as_ref())?
        .unwrap_or(Share::fixed(Percent::ALL));
    let gated = request
        .candidate
        .as_ref()
        .map(|id| gate::gated_releases(world.state, id, &request.releases))
        .transpose()?;
    let mut releases = match &gated {
        Some(all) => all.iter().collect(),
        None if request.releases.is_empty() && request.from.is_some() => Vec::new(),
        None => named_releases(world, &request.releases)?,
    };
    if let Some(source) = &request.from {
        for id in taken_from(&mut draft, source, Taking::WhatIsThere)? {
            if releases.iter().all(|named| named.id.component != id.component) {
                releases.push(world.state.release(&id)?);
            }
        }
    }
    for release in &releases {
        let platforms = draft.platforms(&release.id.component)?;
        if platforms.iter().all(|platform| release.payload(*platform).is_none()) {
            let message = format!("{} has no file for {}", release.id, Platform::describe(&platforms));
            draft.intent.refuse(Problem::refused("missing_platform", message).hint("stage one first"));
            continue;
        }
        for platform in platforms {
            promote_on(&mut draft, release, platform, &share);
        }
    }
    draft.enter_field()?;
    let from = request.candidate.as_ref().map(|id| format!(" from {id}")).unwrap_or_default();
    let at = if share.percent < Percent::ALL { format!(" at {share}") } else { String::new() };
    let what =
        if releases.is_empty() { "nothing".to_owned() } else { listed(releases.iter().map(|one| &one.id)) };
    let summary = format!("promote {what}{from} to {}{at}", request.scope.channel);
    Ok(draft.finish(summary))
}

fn named_releases<'a>(world: World<'a>, ids: &[ReleaseId]) -> Result<Vec<&'a Release>> {
    let ids: Vec<&ReleaseId> = ids.iter().collect::<BTreeSet<_>>().into_iter().collect();
    if let Some(pair) = ids.windows(2).find(|pair| pair[0].component == pair[1].component) {
        return Err(Problem::input(
            "bad_input",
            format!("{} and {} cannot both be promoted at once", pair[0], pair[1]),
        ));
    }
    if ids.is_empty() {
        return Err(Problem::input("bad_input", "name at least one release to promote"));
    }
    ids.into_iter().map(|id| world.state.release(id).map(AsRef::as_ref)).collect()
}

pub(super) fn promote_on(draft: &mut Draft, release: &Release, platform: Platform, share: &Share) {
    let id = &release.id;
    if release.payload(platform).is_none() {
        return draft.report(platform, Issue::MissingPlatform { release: id.clone() });
    }
    let files: Vec<_> = release.files_for(platform).into_iter().map(File::reference).collect();
    let track = draft.world.state.track(&draft.scope.channel, &id.component, platform);
    let highest = track.and_then(|track| track.offerings().last());
    let beneath = track.filter(|track| track.has_room_beneath_rollout(&id.version)).and_then(Track::baseline);
    let present = highest.into_iter().chain(beneath).find(|one| one.version == id.version);
    let present = present.filter(|top| top.status() == Status::Live);
    // A promotion never narrows a rollout, so that repeating it does not undo what came after.
    let kept = present.map(|top| &top.share).filter(|present| present.percent >= share.percent);
    if let Some(kept) = kept.filter(|kept| *kept != share) {
        draft.note(platform, format!("{id} stays at {kept}; to change that, use: flotilla rollout"));
    }
    // A promotion is for everyone, so one of a held release is made afresh, and judged as that.
    let is_held = !draft.before.holds(id, platform).is_empty();
    if let Some(top) = present.filter(|top| top.files == files && !is_held) {
        if kept.is_none() {
            super::rollout::roll(draft, id, platform, top, share);
        }
        return;
    }
    if let Some(other) = track.and_then(Track::rolling).filter(|other| other.version < id.version) {
        let note = format!("{id} overtakes {}, whose rollout ends at {}", other.version, other.share.percent);
        draft.note(platform, note);
    }
    draft.push(id, platform, Step::Promote(files));
    if let Some(share) = Some(kept.unwrap_or(share)).filter(|share| share.percent < Percent::ALL) {
        draft.push(id, platform, Step::Roll(share.clone()));
    }
}
