//! How long a channel has offered each of its releases, and whether that is enough for the next.

use flotilla_compat::{ChannelName, Platform, ReleaseId};
use flotilla_workflows::{Catalogue, Percent, Period, State};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::releases::Standing;

/// A baseline, a rollout or a halted release, on the platforms where it stands alike.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ReleaseAge {
    pub release: ReleaseId,
    pub platforms: Vec<Platform>,
    pub standing: Standing,
    pub percent: Percent,
    /// When it was first promoted here.
    #[schemars(with = "String")]
    pub promoted_at: Timestamp,
    /// `None` where the next channel demands no soak, has it already, or it is halted.
    pub soak: Option<Soak>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Soak {
    /// The channel whose policy demands it.
    pub channel: ChannelName,
    pub needs: Period,
    #[schemars(with = "String")]
    pub until: Timestamp,
}

/// Where releases go from here: a side channel's parent, or the next in the config.
fn next<'a>(state: &'a State, channel: &ChannelName) -> Option<&'a ChannelName> {
    let parent = state.side(channel).map(|side| &side.parent);
    parent.or_else(|| state.config().channels.iter().skip_while(|own| *own != channel).nth(1))
}

pub(super) fn ages(state: &State, catalogue: &Catalogue) -> Vec<ReleaseAge> {
    let next = next(state, &catalogue.channel).map(|next| (next, state.policy(next).soak));
    let next = next.filter(|(_, needs)| needs.seconds() > 0);
    let mut ages: Vec<ReleaseAge> = Vec::new();
    for (name, listing) in &catalogue.components {
        for (platform, track) in listing.platforms.iter().filter_map(|on| Some((*on, listing.track(*on)?))) {
            let open = catalogue.open_baseline(name, platform);
            let beneath_held = open
                .as_ref()
                .and_then(|open| track.offering(open))
                .filter(|open| Some(*open) != track.baseline());
            for offering in
                track.standing_halts().chain(track.rolling()).chain(track.baseline()).chain(beneath_held)
            {
                let standing = Standing::of(track, offering, open.as_ref());
                let is_awaited = |(channel, _): &(&ChannelName, Period)| {
                    let there = state.track(channel, name, platform);
                    standing != Standing::Halted
                        && there.is_none_or(|there| there.offering(&offering.version).is_none())
                };
                let soak = next.filter(is_awaited).map(|(channel, needs)| {
                    let until = needs.after(offering.live_at);
                    Soak { channel: channel.clone(), needs, until }
                });
                let age = ReleaseAge {
                    release: ReleaseId::new(name, &offering.version),
                    platforms: vec![platform],
                    standing,
                    percent: offering.share.percent,
                    promoted_at: offering.at,
                    soak,
                };
                match ages
                    .iter_mut()
                    .find(|known| ReleaseAge { platforms: vec![platform], ..(**known).clone() } == age)
                {
                    Some(known) => known.platforms.push(platform),
                    None => ages.push(age),
                }
            }
        }
    }
    ages
}

/// Like `3d 4h`: the two largest units.
fn roughly(seconds: i64) -> String {
    match seconds {
        ..60 => "under a minute".to_owned(),
        60..3600 => format!("{}m", seconds / 60),
        3600..86_400 => format!("{}h {}m", seconds / 3600, seconds % 3600 / 60),
        _ => format!("{}d {}h", seconds / 86_400, seconds % 86_400 / 3600),
    }
}

impl ReleaseAge {
    pub fn age(&self, now: Timestamp) -> String {
        roughly(now.duration_since(self.promoted_at).as_secs())
    }
}

impl Soak {
    pub fn progress(&self, now: Timestamp) -> String {
        match self.until.duration_since(now).as_secs() {
            ..=0 => format!("ready for {}", self.channel),
            left => format!("{} left of the {} for {}", roughly(left), self.needs, self.channel),
        }
    }
}
