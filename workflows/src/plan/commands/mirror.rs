//! Making a channel offer what an imported feed lists, without undoing what was stopped here.
//!
//! Releases never change, so an item that its publisher has edited is a new release of the same
//! build. It takes the place of the old one, and inherits a halt or a rollback.

use std::collections::BTreeSet;

use flotilla_compat::{Name, Platform, ReleaseId, Version};

use super::draft::Draft;
use super::import::Imported;
use crate::channel::{Offering, Share, Status, Step, Track};
use crate::config::Percent;
use crate::plan::review::stops::stop_on;
use crate::problem::Result;
use crate::release::{File, Release, Role};

/// `items` are the feed's, each with the release that holds it.
pub(super) fn offer(draft: &mut Draft, items: &[Imported], url: &str) -> Result<()> {
    let untouched = Track::default();
    for name in BTreeSet::from_iter(items.iter().map(|item| &item.release.component)) {
        for platform in draft.platforms(name)? {
            let track = draft.world.state.track(&draft.scope.channel, name, platform).unwrap_or(&untouched);
            let is_here = |item: &&Imported| {
                item.release.component == *name
                    && (item.file.platform.serves(platform) || is_stray(item, platform, items))
            };
            let items = Vec::from_iter(items.iter().filter(is_here));
            offer_on(draft, name, platform, track, &items, url);
        }
    }
    Ok(())
}

/// Whether it is a download for the system's other processor, where its release is not on offer.
/// It becomes public with this platform's files, since the release's record links to it.
fn is_stray(item: &Imported, platform: Platform, items: &[Imported]) -> bool {
    let is_offered_on = |own: Platform| {
        let mut updates = items.iter().filter(|other| other.file.role == Role::Update);
        updates.any(|other| other.release == item.release && other.file.platform.serves(own))
    };
    item.file.role == Role::Download
        && item.file.platform.platforms().all(|own| own.os() == platform.os() && !is_offered_on(own))
}

/// How each release of a track stands. An opt-in item that was taken off counts as withdrawn.
fn standings(track: &Track) -> impl Iterator<Item = (&Version, Status)> {
    let opt_ins = track
        .opt_ins
        .iter()
        .map(|(version, file)| (version, if file.is_some() { Status::Live } else { Status::Withdrawn }));
    track.offerings().iter().map(|offering| (&offering.version, offering.status())).chain(opt_ins)
}

/// Whether an item that the track has never had is one more way to a build that is stopped: on
/// the channel's other platforms, or under another name.
fn is_stopped(draft: &Draft, id: &ReleaseId, file: &File, platform: Platform, track: &Track) -> bool {
    let state = draft.world.state;
    let is_same_build = |offering: &&Offering| {
        let other = state.find(&ReleaseId::new(&id.component, &offering.version));
        let payload = other.and_then(|other| other.payload_in(offering));
        payload.is_some_and(|payload| payload.compared(&offering.version) == file.compared(&id.version))
    };
    let has_stops = track.offerings().iter().any(|offering| offering.status() != Status::Live);
    let mut same = track.offerings().iter().filter(|_| has_stops).filter(is_same_build).peekable();
    let is_stopped_by_name = same.peek().is_some() && same.all(|offering| offering.status() != Status::Live);
    is_stopped_by_name || stop_on(state, &draft.scope.channel, id, platform).is_some()
}

/// A rollout narrows with its feed's. It is not widened, since it may have been narrowed here on purpose.
fn follow_percent(
    draft: &mut Draft,
    id: &ReleaseId,
    platform: Platform,
    track: &Track,
    feeds: Option<Percent>,
) {
    let Some(ours) = track.offering(&id.version).map(|offering| offering.share.percent) else { return };
    let theirs = feeds.unwrap_or(Percent::ALL);
    if theirs < ours {
        draft.push(id, platform, Step::Roll(Share::fixed(theirs)));
    } else if theirs > ours {
        let rollout = format!("flotilla rollout {} {id} --percent {theirs}", draft.scope.channel);
        draft.note_once(&format!(
            "the feed has {id} at {theirs}, and it is at {ours} here; to follow, run: {rollout}"
        ));
    }
}

fn offer_on(
    draft: &mut Draft,
    name: &Name,
    platform: Platform,
    track: &Track,
    items: &[&Imported],
    url: &str,
) {
    let (state, listed) =
        (draft.world.state, BTreeSet::from_iter(items.iter().map(|item| &item.release.version)));
    let unlisted = standings(track).filter(|(version, _)| !listed.contains(version));
    let unlisted = Vec::from_iter(
        unlisted.filter_map(|(version, status)| Some((state.find(&ReleaseId::new(name, version))?, status))),
    );
    for Imported { release: id, file, percent, .. } in
        items.iter().filter(|item| item.file.role == Role::Update)
    {
        let is_earlier = |release: &Release| {
            file.details.build.as_ref().is_some_and(|build| release.is_imported_as(platform, build))
        };
        let earlier = Vec::from_iter(
            unlisted
                .iter()
                .filter(|(release, _)| is_earlier(release))
                .map(|(release, status)| (&release.id, *status)),
        );
        let some_is = |wanted| earlier.iter().any(|(_, status)| *status == wanted);
        let inherits_offer = some_is(Status::Live) && !some_is(Status::Halted);
        let is_opt_in = file.outside.as_ref().is_some_and(|outside| outside.opt_in.is_some());
        let others = items.iter().filter(|other| other.release == *id && other.file.role != Role::Update);
        let files =
            Vec::from_iter([file].into_iter().chain(others.map(|other| &other.file)).map(File::reference));
        let lacks_some = |offering: &Offering| {
            !offering.is_partial()
                && offering.files.iter().all(|known| files.contains(known))
                && offering.files.len() < files.len()
        };
        let has_gained_files = track.offering(&id.version).is_some_and(lacks_some);
        let step = if is_opt_in { Step::List(file.reference()) } else { Step::Promote(files) };
        match standings(track).find(|(version, _)| **version == id.version).map(|(_, status)| status) {
            Some(Status::Live) if has_gained_files => draft.push(id, platform, step),
            Some(Status::Live) => follow_percent(draft, id, platform, track, *percent),
            None if is_stopped(draft, id, file, platform, track) => {
                draft.note(platform, format!("{id} is of a build that was stopped here, and stays so"));
            }
            None if earlier.is_empty() => {
                draft.push(id, platform, step);
                if let Some(percent) = percent {
                    draft.push(id, platform, Step::Roll(Share::fixed(*percent)));
                }
            }
            None | Some(Status::Withdrawn) if inherits_offer => draft.push(id, platform, step),
            None => draft
                .note(platform, format!("{id} is an edited item whose build was stopped here, and stays so")),
            Some(_) => draft.note(platform, format!("{id} was stopped here, and stays so")),
        }
        for (old, _) in earlier.iter().filter(|(_, status)| *status == Status::Live) {
            draft.note(
                platform,
                format!("the item of {old} has been edited since it was imported, so it is replaced"),
            );
            draft.push(
                old,
                platform,
                if track.offering(&old.version).is_some() { Step::Withdraw } else { Step::Unlist },
            );
        }
    }

    // Feeds drop their old items all the time, but the newest only on purpose. One whose address has its version is of that alone.
    let lacks = |top: &Version, highest: &Version| highest < top && !url.contains(highest.as_str());
    let top = track.top().filter(|top| listed.last().is_some_and(|highest| lacks(&top.version, highest)));
    let top = top.and_then(|top| state.find(&ReleaseId::new(name, &top.version)));
    if let Some(top) = top.filter(|top| top.payload(platform).is_some_and(|file| file.outside.is_some()))
        && !draft.moves.iter().any(|one| one.release == top.id && one.platform == platform)
    {
        draft.note(
            platform,
            format!(
                "{} is no longer in the feed, but is still offered here; if it was pulled, halt it",
                top.id
            ),
        );
    }
}
