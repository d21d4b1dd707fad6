//! A side channel as people and scripts get it.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_compat::{ChannelName, ReleaseId};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::wording;
use crate::channel::{Pace, SideChannel, SideEnd};
use crate::config::Period;
use crate::plan::commands::follow::coming;
use crate::plan::shipping::sides::next_step;
use crate::plan::world::World;
use crate::problem::Result;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SideReport {
    pub name: ChannelName,
    pub parent: ChannelName,
    pub delay: Option<Period>,
    pub pinned: bool,
    #[schemars(with = "String")]
    pub created_at: Timestamp,
    #[schemars(with = "Option<String>")]
    pub expires: Option<Timestamp>,
    /// `None` while it is open.
    pub end: Option<SideEnd>,
    /// What it offers to everyone, or is rolling out, that its parent does not.
    pub differs: Vec<ReleaseId>,
    /// For a delayed channel, what it is to take.
    pub coming: Vec<Arrival>,
    /// Why it has not taken what is due.
    pub blocked: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Arrival {
    pub release: ReleaseId,
    #[schemars(with = "String")]
    pub at: Timestamp,
}

impl SideReport {
    pub fn of(world: World, name: &ChannelName, side: &SideChannel) -> Result<Self> {
        let state = world.state;
        let mut differs = BTreeSet::new();
        for (component, tracks) in state.own_tracks(name).into_iter().flatten() {
            for &platform in tracks.keys() {
                let top = |channel| Some(&state.track(channel, component, platform)?.top()?.version);
                let own = top(name).filter(|own| Some(*own) != top(&side.parent));
                differs.extend(own.map(|version| ReleaseId::new(component, version)));
            }
        }
        let mut times = BTreeMap::new();
        for ((release, _), coming) in coming(state, name)? {
            times.entry(release).or_insert(coming.at);
        }
        let refusal = next_step(world, name)?.map(|(_, decision)| decision);
        let blocked = refusal
            .and_then(|refusal| Some(wording::problem(world, &refusal, refusal.blockers.first()?).message));
        let blocked = blocked.map(|why| {
            format!("{why}; for the way past, run: flotilla promote {name} --from {} --dry-run", side.parent)
        });
        Ok(Self {
            name: name.clone(),
            parent: side.parent.clone(),
            delay: if let Pace::Delayed(delay) = side.pace { Some(delay) } else { None },
            pinned: side.pace == Pace::Pinned,
            created_at: side.created_at,
            expires: side.expires,
            end: side.end,
            differs: differs.into_iter().collect(),
            coming: times.into_iter().map(|(release, at)| Arrival { release, at }).collect(),
            blocked,
        })
    }

    /// Like `follows stable after 14d`.
    pub fn relation(&self) -> String {
        let parent = &self.parent;
        match (self.end, self.delay) {
            (Some(SideEnd::Forgotten), _) => "no longer answers".to_owned(),
            (Some(SideEnd::Closed), _) => format!("has ended, and answers as {parent}"),
            (None, Some(delay)) => format!("follows {parent} after {delay}"),
            (None, None) if self.pinned => format!("is pinned, from {parent}"),
            (None, None) => format!("follows {parent}"),
        }
    }

    /// Whether it leaves something for a tick to do.
    pub fn needs_ticks(&self) -> bool {
        self.end.is_none() && (self.expires.is_some() || self.delay.is_some())
    }
}
