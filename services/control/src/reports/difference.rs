//! Where two channels offer different releases.

use std::fmt;

use flotilla_compat::{ChannelName, Name, Platform, Version};
use flotilla_workflows::{Percent, Result, State, Track};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Difference {
    pub left: ChannelName,
    pub right: ChannelName,
    /// Empty if they offer the same.
    pub components: Vec<Differing>,
}

/// A component, on the platforms where it differs alike.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Differing {
    pub component: Name,
    pub platforms: Vec<Platform>,
    pub left: Offer,
    pub right: Offer,
    /// The channel with the higher baseline. `None` where only a rollout or a hold differs.
    pub ahead: Option<ChannelName>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Offer {
    /// The baseline.
    pub version: Option<Version>,
    /// Whether that is only for the clients that show that it fits.
    #[serde(default)]
    pub is_held: bool,
    pub rolling_out: Option<Version>,
    pub percent: Option<Percent>,
}

impl Offer {
    fn of(state: &State, channel: &ChannelName, name: &Name, platform: Platform) -> Self {
        let track = state.track(channel, name, platform);
        let version = track.and_then(Track::baseline).map(|offering| offering.version.clone());
        let rolling = track.and_then(Track::rolling);
        Self {
            is_held: version != state.open_baseline(channel, name, platform),
            version,
            rolling_out: rolling.map(|offering| offering.version.clone()),
            percent: rolling.map(|offering| offering.share.percent),
        }
    }
}

impl fmt::Display for Offer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.version.as_ref().map_or("nothing", Version::as_str))?;
        f.write_str(if self.is_held { " (held)" } else { "" })?;
        let rollout = self.rolling_out.as_ref().zip(self.percent);
        rollout.iter().try_for_each(|(version, percent)| write!(f, ", and {version} to {percent}"))
    }
}

pub(crate) fn difference(state: &State, left: &ChannelName, right: &ChannelName) -> Result<Difference> {
    state.check_channel(left)?;
    state.check_channel(right)?;
    let mut components: Vec<Differing> = Vec::new();
    for (name, component) in &state.config().components {
        for &platform in &component.platforms {
            let ours = Offer::of(state, left, name, platform);
            let theirs = Offer::of(state, right, name, platform);
            if ours == theirs {
                continue;
            }
            let is_alike =
                |row: &&mut Differing| (&row.component, &row.left, &row.right) == (name, &ours, &theirs);
            if let Some(row) = components.iter_mut().find(is_alike) {
                row.platforms.push(platform);
                continue;
            }
            let higher = if ours.version > theirs.version { left } else { right };
            components.push(Differing {
                component: name.clone(),
                platforms: vec![platform],
                ahead: (ours.version != theirs.version).then(|| higher.clone()),
                left: ours,
                right: theirs,
            });
        }
    }
    Ok(Difference { left: left.clone(), right: right.clone(), components })
}
