//! What a site says in public about the ledger that it was made from.
//!
//! A writer asks for it to learn that its own ledger is old, and a restore to learn what was stopped.
//! It is not signed, so it may only ever stop things.

use std::collections::BTreeMap;

use flotilla_compat::{ChannelName, Platform, ReleaseId};
use flotilla_signing::Digest;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::state::State;
use crate::channel::{Offering, Status, Track};
use crate::config::Percent;
use crate::release::Exclusion;

/// Readers pass over a field that they do not know.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Outline {
    format: u32,
    /// The last entry that clients could notice.
    pub entry: u64,
    /// The time of that entry, which tells it from another history's.
    pub at: Timestamp,
    /// The version of the newest TUF timestamp, or 0.
    pub(crate) tuf_version: u64,
    /// By the SHA-256 of each channel's name, which only its clients may know.
    channels: BTreeMap<Digest, Vec<Standing>>,
    pub(crate) taken_down: Vec<ReleaseId>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) excluded: BTreeMap<ReleaseId, Vec<Exclusion>>,
    /// How many keys each component has had that has had several, by the SHA-256 of its name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    keys: BTreeMap<Digest, usize>,
}

/// How a release stands on some platforms of a channel.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Standing {
    pub(crate) release: ReleaseId,
    pub(crate) status: Status,
    pub(crate) percent: Percent,
    pub(crate) platforms: Vec<Platform>,
}

impl Outline {
    pub const PATH: &str = "/feeds/ledger.json";
    const FORMAT: u32 = 1;

    pub fn of(state: &State) -> Self {
        let (entry, at) = state.last_shown;
        let main = state.main_channels().into_iter().map(|channel| (standings(state, &channel), channel));
        // There may be thousands of followers, so only what they have stopped is listed.
        let followers = state.followers().filter_map(|(name, _)| {
            let mut stops = standings(state, name);
            stops.retain(|standing| standing.status != Status::Live || standing.percent < Percent::ALL);
            (!stops.is_empty()).then(|| (stops, name.clone()))
        });
        let public = state
            .all_releases()
            .filter(|release| release.taken_down.is_some() && state.was_shown(&release.id));
        let keys = state
            .config()
            .components
            .keys()
            .map(|name| (Digest::of(name.as_str()), state.keys(name).count()));
        let excluding = state.all_releases().filter(|release| {
            !release.amendment.excluded.is_empty() && release.is_available() && state.was_shown(&release.id)
        });
        Self {
            excluded: excluding
                .map(|release| (release.id.clone(), release.amendment.excluded.clone()))
                .collect(),
            keys: keys.filter(|(_, count)| *count > 1).collect(),
            format: Self::FORMAT,
            entry,
            at,
            tuf_version: state.tuf().editions().next().map_or(0, |edition| edition.version),
            channels: main
                .chain(followers)
                .map(|(standings, channel)| (Digest::of(channel.as_str()), standings))
                .collect(),
            taken_down: public.map(|release| release.id.clone()).collect(),
        }
    }

    pub fn parse(bytes: &[u8]) -> Option<Self> {
        serde_json::from_slice::<Self>(bytes).ok().filter(|outline| outline.format == Self::FORMAT)
    }

    pub fn to_json(&self) -> String {
        format!("{}\n", serde_json::json!(self))
    }

    /// What [`State::has_recovered_from`] knows it by.
    pub fn witness(&self) -> Digest {
        Digest::of(format!("{} {}", self.entry, self.at))
    }

    pub(crate) fn keys_of(&self, component: &flotilla_compat::Name) -> usize {
        self.keys.get(&Digest::of(component.as_str())).copied().unwrap_or(1)
    }

    pub(crate) fn of_channel(&self, channel: &ChannelName) -> &[Standing] {
        self.channels.get(&Digest::of(channel.as_str())).map_or(&[], Vec::as_slice)
    }
}

/// What is stopped, what is rolling out, and the baseline.
fn standings(state: &State, channel: &ChannelName) -> Vec<Standing> {
    let mut found: Vec<Standing> = Vec::new();
    for (name, tracks) in state.own_tracks(channel).into_iter().flatten() {
        for (&platform, track) in tracks {
            for offering in track.offerings() {
                let is_plain = offering.status() == Status::Live && !offering.is_partial();
                if is_plain && !is_baseline(track, offering) {
                    continue;
                }
                let release = ReleaseId::new(name, &offering.version);
                if !has_only_aged(state, &release, offering) {
                    let (status, percent) = (offering.status(), offering.share.percent);
                    found.push(Standing { release, status, percent, platforms: vec![platform] });
                }
            }
        }
    }
    found.sort_by(|a, b| a.release.cmp(&b.release));
    found.dedup_by(|next, kept| {
        let is_alike =
            (&next.release, next.status, next.percent) == (&kept.release, kept.status, kept.percent);
        kept.platforms.extend(next.platforms.iter().filter(|_| is_alike));
        is_alike
    });
    found
}

fn is_baseline(track: &Track, offering: &Offering) -> bool {
    track.baseline().is_some_and(|baseline| baseline.version == offering.version)
}

/// Whether nobody stopped it before `gc` withdrew it.
fn has_only_aged(state: &State, release: &ReleaseId, offering: &Offering) -> bool {
    let before = state.expired_by(release).and_then(|entry| offering.after(entry - 1));
    before == Some((Status::Live, Percent::ALL))
}
