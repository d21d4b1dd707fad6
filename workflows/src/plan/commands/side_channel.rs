//! Creating a side channel, and ending one.

use std::collections::BTreeSet;

use flotilla_compat::{ChannelName, Platform, ReleaseId, listed, listed_briefly};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::intent::Intent;
use crate::channel::{Catalogue, Pace, ShipmentEnd, SideChannel, SideEnd, Status};
use crate::config::Period;
use crate::installer_catalogue::Follower;
use crate::ledger::{Event, State};
use crate::plan::world::World;
use crate::problem::{Problem, Result};

const MOST_SIDES: usize = 10_000;
const MOST_ANCESTORS: usize = 8;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CreateChannel {
    pub channel: ChannelName,
    /// Its parent.
    pub from: ChannelName,
    /// From then on, its addresses answer as its parent's.
    #[schemars(with = "Option<String>")]
    pub expires: Option<Timestamp>,
    /// Take each release only once all of the parent's clients have been offered it for so long.
    pub delay: Option<Period>,
    /// Take nothing more from the parent, but its halts.
    #[serde(default)]
    pub pinned: bool,
    /// If such a channel exists already, only set when it expires.
    #[serde(default)]
    pub renew: bool,
}

impl CreateChannel {
    pub fn new(channel: ChannelName, from: ChannelName) -> Self {
        Self { channel, from, expires: None, delay: None, pinned: false, renew: false }
    }

    fn pace(&self) -> Result<Pace> {
        match (self.delay, self.pinned) {
            (Some(delay), _) if delay.is_zero() => {
                Err(Problem::input("bad_input", "a delay of nothing is none").hint("leave out --delay"))
            }
            (Some(_), true) => Err(Problem::input("bad_input", "a channel is delayed or pinned, not both")),
            (Some(delay), false) => Ok(Pace::Delayed(delay)),
            (None, true) => Ok(Pace::Pinned),
            (None, false) => Ok(Pace::AtOnce),
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DeleteChannel {
    pub channel: ChannelName,
    /// Also stop answering at its addresses, so that its installs get no more updates.
    #[serde(default)]
    pub forget: bool,
}

pub(super) fn create(world: World, request: &CreateChannel) -> Result<Intent> {
    let CreateChannel { channel, from: parent, expires, .. } = request.clone();
    let state = world.state;
    let pace = request.pace().map_err(|problem| problem.in_field("delay"))?;
    if expires.is_some_and(|at| at <= world.now) {
        let problem =
            Problem::input("bad_input", format!("that expiry has passed; it is {:.0} now", world.now));
        return Err(problem.hint("a time with no offset is read as UTC").in_field("expires"));
    }
    let until = expires.map(|at| format!(", until {at:.0}")).unwrap_or_default();
    let is_alike = |side: &&SideChannel| side.is_open() && side.parent == parent && side.pace == pace;
    let twin = state.side(&channel).filter(is_alike);
    if let Some(twin) = twin.filter(|_| request.renew) {
        let mut intent = about(&channel, format!("keep {channel} open{until}"));
        intent.events.extend((twin.expires != expires).then(|| Event::SideRenewed { channel, expires }));
        return Ok(intent);
    }
    check_parent(state, &channel, &parent)?;
    check_name(state, &channel, twin.is_some()).map_err(|problem| problem.in_field("channel"))?;

    let how = match pace {
        Pace::AtOnce => format!("which follows {parent}"),
        Pace::Delayed(delay) => format!("which follows {parent} after {delay}"),
        Pace::Pinned => format!("pinned to what {parent} offers now"),
    };
    let mut intent = about(&channel, format!("create the side channel {channel}, {how}{until}"));
    let opened =
        |as_of| Event::SideOpened { channel: channel.clone(), parent: parent.clone(), pace, expires, as_of };
    let mut as_of = None;
    if let Pace::Delayed(delay) = pace {
        let then = last_arrival_by(&state.catalogue(&parent)?, delay.before(world.now));
        let start = state.with(&[opened(Some(then))], world.now)?.catalogue(&channel)?;
        let is_sound = Platform::ALL.iter().all(|platform| start.violations(*platform).is_empty());
        if is_sound && !heads(&start).is_empty() {
            as_of = Some(then);
        } else {
            intent.notes.push(format!("nothing that {parent} has offered for {delay} makes a working set, so it takes the present one"));
        }
    }
    intent.events.push(opened(as_of));
    if let Some(old) = state.side(&channel).filter(|old| old.is_follower()) {
        intent.notes.push(format!(
            "installs of the earlier {channel}, which follow {} now, are on this channel again",
            old.parent
        ));
    }

    let start = state.with(&intent.events, world.now)?.catalogue(&channel)?;
    let heads = heads(&start);
    intent.notes.push(match heads.is_empty() {
        true => format!("it starts with nothing, as {parent} does"),
        false => format!("it starts with {}", listed(heads)),
    });
    intent.notes.push(format!("its feeds are under {}/feeds/{channel}/", state.config().base_url));
    if expires.is_some() {
        intent.notes.push(format!(
            "once it expires, its addresses answer as those of {parent}; an install that is ahead by then keeps its version until {parent} offers a higher one"
        ));
    }
    Ok(intent)
}

fn about(channel: &ChannelName, summary: String) -> Intent {
    Intent { channel: Some(channel.clone()), ..Intent::new("channel", summary) }
}

fn heads(channel: &Catalogue) -> BTreeSet<&ReleaseId> {
    Platform::ALL
        .iter()
        .flat_map(|platform| channel.heads(*platform))
        .map(|(release, _)| &release.id)
        .collect()
}

/// The last time, up to `limit`, at which a release reached everyone. Unlike `limit`, it is the same
/// when a plan is shown and when it is committed.
fn last_arrival_by(channel: &Catalogue, limit: Timestamp) -> Timestamp {
    let offerings =
        channel.components.values().flat_map(|listing| listing.tracks()).flat_map(|track| track.offerings());
    offerings
        .map(|offering| offering.shared_at)
        .filter(|at| *at <= limit)
        .max()
        .unwrap_or(Timestamp::UNIX_EPOCH)
}

fn check_parent(state: &State, channel: &ChannelName, parent: &ChannelName) -> Result<()> {
    let above = state.ancestors(parent);
    if parent == channel || above.contains(&channel) {
        let why = if parent == channel {
            "itself".to_owned()
        } else {
            format!("{parent}, which follows {channel}")
        };
        return Err(Problem::refused("cycle", format!("{channel} cannot follow {why}"))
            .hint("choose another name, or another parent"));
    }
    if let Some(side) = state.side(parent).filter(|side| !side.is_open()) {
        return Err(Problem::refused(
            "channel_ended",
            format!("{parent} has ended, so nothing new can follow it"),
        )
        .hint(format!("use --from {}", side.parent)));
    }
    state.check_channel(parent)?;
    if above.len() >= MOST_ANCESTORS {
        let message = format!("side channels go at most {MOST_ANCESTORS} deep");
        return Err(Problem::refused("too_many", message).hint("choose a parent further up"));
    }
    Ok(())
}

fn check_name(state: &State, channel: &ChannelName, has_twin: bool) -> Result<()> {
    let config = state.config();
    let owner = if config.channels.contains(channel) {
        "a channel of the config"
    } else if config.renamed.channels.contains_key(channel) {
        "the old name of a channel"
    } else if channel.as_str().starts_with(Follower::GROUP_PREFIX) {
        "a name that Flotilla uses itself"
    } else if state.side(channel).is_some_and(SideChannel::is_open) {
        "a side channel already"
    } else if state.sides().filter(|(_, side)| side.end != Some(SideEnd::Forgotten)).count() >= MOST_SIDES {
        return Err(Problem::refused("too_many", format!("{MOST_SIDES} side channels answer already")).hint(
            "find those that have ended with: flotilla channel list --all; then delete them with --forget",
        ));
    } else {
        return Ok(());
    };
    let hint =
        if has_twin { "to keep it and set when it expires, add --renew" } else { "choose another name" };
    Err(Problem::refused("name_taken", format!("{channel} is {owner}")).hint(hint))
}

pub(super) fn delete(world: World, request: &DeleteChannel) -> Result<Intent> {
    let DeleteChannel { channel, forget } = request;
    let state = world.state;
    let Some(side) = state.side(channel) else {
        state.check_channel(channel)?;
        return Err(Problem::input("bad_input", format!("{channel} is a channel of the config"))
            .hint("remove it from flotilla.toml, and run: flotilla apply"));
    };
    let depends = |child: &SideChannel| child.is_open() || (*forget && child.is_follower());
    let children = state.sides().filter(|(_, child)| child.parent == *channel && depends(child));
    let children = Vec::from_iter(children.map(|(name, _)| name));
    if !children.is_empty() {
        let deletion = |child: &&ChannelName| {
            let words = ["channel", "delete", child.as_str()].into_iter().chain(forget.then_some("--forget"));
            words.map(str::to_owned).collect()
        };
        let message = format!("{channel} is the parent of {}", listed_briefly(&children));
        return Err(
            Problem::refused("in_use", message).advise("first run", children.iter().map(deletion).collect())
        );
    }
    let (verb, end) = if *forget { ("forget", SideEnd::Forgotten) } else { ("delete", SideEnd::Closed) };
    let intent = about(channel, format!("{verb} the side channel {channel}"));
    if side.end == Some(end) || side.end == Some(SideEnd::Forgotten) {
        return Ok(intent);
    }
    close(state, channel, side, end, intent)
}

/// It does nothing if the channel has been renewed or deleted since.
pub(super) fn expire(world: World, channel: &ChannelName) -> Result<Intent> {
    let is_due = |side: &&SideChannel| side.is_open() && side.expires.is_some_and(|at| at <= world.now);
    let Some(side) = world.state.side(channel).filter(is_due) else { return Ok(Intent::default()) };
    let intent = about(channel, format!("end the side channel {channel}, which has expired"));
    close(world.state, channel, side, SideEnd::Closed, intent)
}

fn close(
    state: &State,
    channel: &ChannelName,
    side: &SideChannel,
    end: SideEnd,
    mut intent: Intent,
) -> Result<Intent> {
    let cancelled = |shipment| Event::ShipmentEnded { shipment, end: ShipmentEnd::Cancelled };
    intent.events.extend(state.open_shipments(channel).map(|shipment| cancelled(shipment.id)));
    intent.events.push(Event::SideEnded { channel: channel.clone(), end });
    match end {
        SideEnd::Forgotten => {
            intent.notes.push(
                "its addresses stop answering, so whatever still polls them gets no more updates".to_owned(),
            );
        }
        SideEnd::Closed => {
            intent.notes.push(format!("its addresses answer as those of {} from now on", side.parent));
            intent.notes.extend(fates(&state.catalogue(channel)?, &state.catalogue(&side.parent)?));
        }
    }
    Ok(intent)
}

/// What becomes of the installs of a side channel that do not run what its parent offers.
fn fates(side: &Catalogue, parent: &Catalogue) -> BTreeSet<String> {
    let mut fates = BTreeSet::new();
    let name = &parent.channel;
    for &platform in Platform::ALL {
        for component in side.components.keys() {
            let Some(track) = side.track(component, platform) else { continue };
            let theirs = parent.track(component, platform).and_then(|track| track.top());
            let theirs = theirs.map(|offering| &offering.version);
            let Some(highest) = track.offerings().last().map(|offering| &offering.version) else { continue };
            if Some(highest) > theirs
                && parent.offering(&ReleaseId::new(component, highest), platform).is_none()
            {
                fates.insert(format!(
                    "installs that have {component}@{highest} are ahead of {name}: none goes down, so they keep it until {name} offers a higher version"
                ));
            }
            let Some(theirs) = theirs else { continue };
            match track.offering(theirs).map(|offering| offering.status()) {
                Some(Status::Live) => {}
                Some(Status::Halted | Status::Withdrawn) => {
                    fates.insert(format!("its installs are offered {component}@{theirs}, which was stopped here but not on {name}"));
                }
                None if theirs > highest => {
                    fates.insert(format!("its installs are offered {component}@{theirs} at once"));
                }
                None => {}
            }
        }
    }
    fates
}
