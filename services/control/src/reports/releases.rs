//! Every release, and where it stands.

use flotilla_compat::{ChannelName, Name, Platform, ReleaseId, Version};
use flotilla_workflows::{Offering, Percent, Release, Result, Role, State, Status, Track};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ReleaseSummary {
    pub release: ReleaseId,
    #[schemars(with = "String")]
    pub staged_at: Timestamp,
    /// Those that it has a file for.
    pub platforms: Vec<Platform>,
    /// Of its largest update file.
    pub size: Option<u64>,
    pub critical: bool,
    pub expired: bool,
    pub taken_down: bool,
    /// Whether any channel has had it, even one that has ended.
    pub was_offered: bool,
    pub channels: Vec<Placing>,
}

/// How a release stands on some platforms of a channel.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Placing {
    pub channel: ChannelName,
    pub standing: Standing,
    pub percent: Percent,
    pub platforms: Vec<Platform>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// The highest release that every client is offered.
    Live,
    /// It is above that, and only for the clients that show that it fits.
    Held,
    RollingOut,
    /// A higher release is offered in its place.
    Superseded,
    Halted,
    Withdrawn,
}

impl Standing {
    /// `open` is what [`State::open_baseline`] gives for the track.
    pub(super) fn of(track: &Track, offering: &Offering, open: Option<&Version>) -> Self {
        match offering.status() {
            Status::Halted => Self::Halted,
            Status::Withdrawn => Self::Withdrawn,
            Status::Live if track.rolling() == Some(offering) => Self::RollingOut,
            Status::Live if open == Some(&offering.version) => Self::Live,
            Status::Live if track.baseline() == Some(offering) => Self::Held,
            Status::Live => Self::Superseded,
        }
    }

    /// A word for it, or the share of a rollout.
    pub fn word(self, percent: Percent) -> String {
        match self {
            Self::Live => "live".to_owned(),
            Self::Held => "held".to_owned(),
            Self::RollingOut => percent.to_string(),
            Self::Superseded => "superseded".to_owned(),
            Self::Halted => "halted".to_owned(),
            Self::Withdrawn => "withdrawn".to_owned(),
        }
    }
}

/// On the main channels, and on the side channels to which it was promoted.
pub fn placings(state: &State, id: &ReleaseId) -> Vec<Placing> {
    let mut placings: Vec<Placing> = Vec::new();
    for channel in state.channels_for(id) {
        for &platform in Platform::ALL {
            let Some(track) = state.track(&channel, &id.component, platform) else { continue };
            let Some(offering) = track.offering(&id.version) else { continue };
            let open = state.open_baseline(&channel, &id.component, platform);
            let standing = Standing::of(track, offering, open.as_ref());
            let percent = offering.share.percent;
            let is_alike = |one: &&mut Placing| {
                (&one.channel, one.standing, one.percent) == (&channel, standing, percent)
            };
            match placings.iter_mut().find(is_alike) {
                Some(alike) => alike.platforms.push(platform),
                None => placings.push(Placing {
                    channel: channel.clone(),
                    standing,
                    percent,
                    platforms: vec![platform],
                }),
            }
        }
    }
    placings
}

pub(crate) fn releases(state: &State, component: Option<&Name>) -> Result<Vec<ReleaseSummary>> {
    component.map(|name| state.config().component(name)).transpose()?;
    let names =
        state.config().components.keys().filter(|name| component.is_none_or(|wanted| wanted == *name));
    Ok(names.flat_map(|name| state.releases(name).rev()).map(|release| summary(state, release)).collect())
}

fn summary(state: &State, release: &Release) -> ReleaseSummary {
    let id = &release.id;
    let declared = state.config().components.get(&id.component).into_iter().flat_map(|own| &own.platforms);
    let payloads = release.files.iter().filter(|file| file.role == Role::Update);
    ReleaseSummary {
        release: id.clone(),
        staged_at: release.staged_at,
        platforms: declared.copied().filter(|platform| release.payload(*platform).is_some()).collect(),
        size: payloads.filter_map(|file| file.known_size()).max(),
        critical: release.is_critical(),
        expired: release.expired,
        taken_down: release.taken_down.is_some(),
        was_offered: state.was_shown(id),
        channels: placings(state, id),
    }
}
