//! Promotion: offering exact releases on a channel.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use flotilla_compat::{Platform, ReleaseId, Version, listed};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::draft::Draft;
use super::{Pass, Plan, Scope, World, advance, gate, order};
use crate::{File, Label, Offering, Percent, Problem, Ramp, Release, Result, Share, Status, Step, Track};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Promote {
    pub scope: Scope,
    /// With a candidate, empty for all of its releases.
    #[serde(default)]
    pub releases: Vec<ReleaseId>,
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
}

impl Promote {
    pub fn new(scope: Scope, releases: Vec<ReleaseId>) -> Self {
        Self {
            scope,
            releases,
            candidate: None,
            percent: None,
            ramp: None,
            partial: false,
            skip_order: None,
            allow_jump: false,
            accept_skew: None,
        }
    }
}

pub(super) fn plan(world: World, request: &Promote) -> Result<Plan> {
    let mut draft = Draft::new(world, "promote", &request.scope)?;
    draft.waive("missing_platform", Pass::flag(request.partial));
    draft.waive("channel_order", Pass::reason(request.skip_order.as_deref()));
    draft.waive("skew", Pass::reason(request.accept_skew.as_deref()));
    draft.waive("major_jump", Pass::flag(request.allow_jump));

    draft.waive("soak", Pass::reason(request.skip_order.as_deref()));

    let share = Share::asked(request.percent, request.ramp.as_ref(), request.accept_skew.as_ref())?
        .unwrap_or(Share::fixed(Percent::ALL));
    let gated = request
        .candidate
        .as_ref()
        .map(|id| gate::gated_releases(world.state, id, &request.releases))
        .transpose()?;
    let releases = gated
        .as_ref()
        .map_or_else(|| named_releases(world, &request.releases), |all| Ok(all.iter().collect()))?;
    for release in &releases {
        let platforms = draft.platforms(&release.id.component)?;
        if platforms.iter().all(|platform| release.payload(*platform).is_none()) {
            let message = format!("{} has no file for {}", release.id, Platform::describe(&platforms));
            draft.plan.blockers.push(Problem::refused("missing_platform", message).hint("stage one first"));
            continue;
        }
        for platform in platforms {
            promote_on(&mut draft, release, platform, &share)?;
        }
    }
    let channel = &request.scope.channel;
    if gated.is_none() && world.state.config().policy(channel).require_candidate {
        for one in draft.moves.clone().into_iter().filter(|one| matches!(one.step, Step::Promote(_))) {
            draft.block(one.platform, gate::demand(world.state, channel, &one.release));
        }
    }
    let after = advance::check(&mut draft)?;
    let from = request.candidate.as_ref().map(|id| format!(" from {id}")).unwrap_or_default();
    let at = if share.percent < Percent::ALL { format!(" at {share}") } else { String::new() };
    let summary = format!(
        "promote {}{from} to {}{at}",
        listed(releases.iter().map(|release| &release.id)),
        request.scope.channel
    );
    Ok(draft.finish(&after, summary))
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

fn promote_on(draft: &mut Draft, release: &Release, platform: Platform, share: &Share) -> Result<()> {
    let (state, id) = (draft.world.state, &release.id);
    let Some(payload) = release.payload(platform) else {
        let hint =
            format!("stage it with --file {platform}=PATH, or leave that platform as it is with --partial");
        draft.block(
            platform,
            Problem::refused("missing_platform", format!("{id} has no file for {platform}")).hint(hint),
        );
        return Ok(());
    };
    let files: Vec<_> = release.files_for(platform).into_iter().map(File::reference).collect();
    let track = state.track(&draft.scope.channel, &id.component, platform);
    let offerings = track.map_or(&[][..], Track::offerings);
    let present = offerings.last().filter(|top| top.version == id.version && top.status() == Status::Live);
    // A promotion never narrows a rollout, so that repeating it does not undo what came after.
    let kept = present.map(|top| &top.share).filter(|present| present.percent >= share.percent);
    if let Some(kept) = kept.filter(|kept| *kept != share) {
        draft.note(platform, format!("{id} stays at {kept}; to change that, use: flotilla rollout"));
    }
    if let Some(top) = present.filter(|top| top.files == files) {
        if kept.is_none() {
            super::rollout::roll(draft, id, platform, top, share);
        }
        return Ok(());
    }
    if let Some(original) = release.restores.as_ref().filter(|_| {
        (draft.world.clients)(release.kind, platform).can_be_repacked
            && track.is_none_or(|track| track.offering(&id.version).is_none())
    }) {
        let problem = Problem::refused(
            "is_rescue",
            format!("{id} is a rescue made elsewhere, and holds the code of {original}"),
        );
        draft.block(platform, problem.hint(rescue_here(draft, id, original, offerings)));
    }
    if let Some(other) = track.and_then(Track::rolling).filter(|other| other.version < id.version) {
        draft.note(
            platform,
            format!("{id} overtakes {}, whose rollout ends at {}", other.version, other.share.percent),
        );
    }

    order::check(draft, id, platform, Some(&files))?;
    if let Some(earlier) =
        track.and_then(|track| track.offering(&id.version)).filter(|o| o.status() != Status::Live)
    {
        draft.note(
            platform,
            format!("{id} was stopped here by entry {}, and this offers it again", earlier.since()),
        );
    }
    check_update_url(draft, id, payload, platform);
    for (name, version) in &release.contract.bundles {
        if let Some(inner) = state.find(&ReleaseId::new(name, version)).filter(|one| one.taken_down.is_some())
        {
            let problem =
                Problem::refused("taken_down", format!("{id} bundles {}, which was taken down", inner.id));
            draft.block(platform, problem.hint(format!("stage a new version that bundles another {name}")));
        }
    }
    let payload_of = |offering: &Offering| {
        state.find(&ReleaseId::new(&id.component, &offering.version))?.payload_in(offering)
    };
    let highest_other = offerings.iter().rev().find(|offering| offering.version != id.version);
    let rival = highest_other.and_then(|offering| Some((offering, payload_of(offering)?)));
    // Imported versions need not rank as their builds do.
    let imported = offerings.iter().filter(|other| {
        other.version < id.version
            && other.files.first().is_some_and(|file| file.sha256 == flotilla_signing::Digest::UNKNOWN)
    });
    let mut rivals = [rival].into_iter().chain(imported.map(|other| Some((other, payload_of(other)?))));
    if let Some(problem) =
        rivals.find_map(|rival| unwelcome(draft, id, payload, rival, platform).transpose()).transpose()?
    {
        draft.block(platform, problem);
    } else if let Some(top) = offerings.last()
        && id.version.numbers()[0] > top.version.numbers()[0].saturating_add(1)
    {
        let message = format!("{id} jumps from {}, and no client can be brought back down", top.version);
        draft.block(
            platform,
            Problem::refused("major_jump", message).hint("if it is no typo, add --allow-jump"),
        );
    }
    if let Some(previous) = track.and_then(Track::baseline).and_then(payload_of) {
        note_effects(draft, id, previous, payload, platform);
    }
    draft.push(id, platform, Step::Promote(files));
    if let Some(share) = Some(kept.unwrap_or(share)).filter(|share| share.percent < Percent::ALL) {
        draft.push(id, platform, Step::Roll(share.clone()));
    }
    Ok(())
}

/// What to do in place of promoting `rescue`, on a channel with these offerings.
fn rescue_here(draft: &Draft, rescue: &ReleaseId, original: &Version, offerings: &[Offering]) -> String {
    let (name, channel) = (&rescue.component, &draft.scope.channel);
    let is_bad = |version: &&Version| {
        let mut everywhere = draft.world.state.tracks(name).filter_map(|track| track.offering(version));
        original < *version
            && **version < rescue.version
            && everywhere.any(|one| one.status() == Status::Withdrawn)
    };
    let bad = offerings.iter().map(|one| &one.version).filter(is_bad);
    let bad: String = bad.map(|version| format!(" {name}@{version}")).collect();
    match bad.is_empty() {
        true => format!("{channel} never offered the release that it replaces, and needs no rescue from it"),
        false => format!("for one here, run: flotilla rollback {channel}{bad} --rescue"),
    }
}

/// An extension polls the address inside it from then on, wherever it was installed from.
fn check_update_url(draft: &mut Draft, id: &ReleaseId, payload: &File, platform: Platform) {
    let Some(url) = &payload.details.update_url else { return };
    let config = draft.world.state.config();
    match config.channel_polled_at(url) {
        None => {
            let message = format!(
                "{id} polls {url}, which this product does not serve, so its installs would never update again"
            );
            let hint = "stage it again under a higher version, which gets the present address";
            draft.block(platform, Problem::refused("wrong_update_url", message).hint(hint));
        }
        Some(channel) if Some(channel) != config.default_channel() => draft.note(
            platform,
            format!("{id} was staged under another default channel: its installs will poll {url}"),
        ),
        Some(_) => {}
    }
}

/// Why clients would not take the release, if they would not.
///
/// `rival` is the highest other release ever offered, withdrawn or not: some client runs it.
fn unwelcome(
    draft: &Draft,
    id: &ReleaseId,
    payload: &File,
    rival: Option<(&Offering, &File)>,
    platform: Platform,
) -> Result<Option<Problem>> {
    let channel = &draft.scope.channel;
    if let Some((rival, _)) = rival.filter(|(rival, _)| rival.version > id.version) {
        let message =
            format!("{id} is not above {}, the highest version ever offered on {channel}", rival.version);
        let hint =
            "some clients may run that one, and none goes down: stage this code under a higher version";
        return Ok(Some(Problem::refused("not_newer", message).hint(hint)));
    }
    let abilities =
        (draft.world.clients)(draft.world.state.config().component(&id.component)?.kind, platform);
    let (client, ours) = (abilities.client, payload.compared(&id.version));
    let Some(comparator) = abilities.comparator else { return Ok(None) };
    if !comparator.reads(ours) {
        let message = format!("{client} cannot read the version of {id}: {}", comparator.rule());
        return Ok(Some(
            Problem::refused("unreadable_version", message).hint("stage it under a version that it can read"),
        ));
    }
    let Some((rival, rival_file)) = rival else { return Ok(None) };
    let theirs = rival_file.compared(&rival.version);
    let verdict = match comparator.compare(ours, theirs) {
        Some(Ordering::Greater) | None => return Ok(None),
        Some(Ordering::Equal) => "equal to",
        Some(Ordering::Less) => "lower than",
    };
    let message = format!(
        "{client} would never update from {} to {id}: it ranks {ours} {verdict} {theirs} ({})",
        rival.version,
        comparator.rule()
    );
    Ok(Some(
        Problem::refused("not_newer", message)
            .hint(format!("stage a new version, with a build that {client} ranks above {theirs}")),
    ))
}

/// Says what users will notice beyond the update itself.
fn note_effects(draft: &mut Draft, id: &ReleaseId, old: &File, new: &File, platform: Platform) {
    let (old, new) = (&old.details, &new.details);
    let had_every_host = old.prompts.contains("<all_urls>");
    let added = listed(
        new.prompts.difference(&old.prompts).filter(|prompt| !(had_every_host && prompt.contains("://"))),
    );
    if !added.is_empty() {
        let note = format!(
            "{id} adds permissions with a warning ({added}): Chromium will disable the extension until the user agrees, unless a policy force-installs it"
        );
        draft.note(platform, note);
    }
    for (what, old, new) in
        [("OS", &old.min_os, &new.min_os), ("Chromium", &old.min_chromium, &new.min_chromium)]
    {
        if let Some(minimum) = new.as_ref().filter(|_| new > old) {
            draft.note(
                platform,
                format!(
                    "{id} needs {what} {minimum} or newer; older ones keep the last release that they can run"
                ),
            );
        }
    }
}
