//! What each channel offers now.

use flotilla_compat::{ChannelName, Name, Platform, ReleaseId, Version};
use flotilla_feeds::Site;
use flotilla_workflows::plan::{Request, StepRamp, channel_problems};
use flotilla_workflows::{
    Author, BaseUrl, Catalogue, Incident, Kind, Offering, Percent, Proposal, RampStep, Result,
};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::counting::counts_problem;
use crate::commit::signing::signatures_lag;
use crate::commit::site::{check_folder_is_there, check_site_is_reached};
use crate::control::Control;
use crate::keys::tuf::{Expiry, expiries};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Status {
    pub product: String,
    pub base_url: BaseUrl,
    /// The last entry of the ledger.
    pub entry: u64,
    pub channels: Vec<ChannelStatus>,
    /// Releases that no channel has ever offered.
    pub staged: Vec<ReleaseId>,
    /// Changes that wait for approvals, or for their time.
    pub proposals: Vec<Proposal>,
    /// Rescues that wait for a new build.
    pub incidents: Vec<Incident>,
    /// What is wrong with the site, if there is one: it lags, cannot be read, or is not in this config.
    pub site_problem: Option<String>,
    /// Set while a change that was committed without the keys has yet to be signed.
    pub signing_problem: Option<String>,
    /// Set while this machine's clock, or the admin plane's, differs from the store's.
    #[serde(default)]
    pub clock_problem: Option<String>,
    /// Set while fleet counts do not reach the store.
    #[serde(default)]
    pub counts_problem: Option<String>,
    pub expiries: Vec<Expiry>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ChannelStatus {
    pub name: ChannelName,
    pub components: Vec<TrackStatus>,
    pub feeds: Vec<String>,
    /// Rules that what is offered now breaks.
    pub problems: Vec<String>,
}

/// A component, on the platforms where it stands alike.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TrackStatus {
    pub name: Name,
    pub platforms: Vec<Platform>,
    /// The baseline.
    pub version: Option<Version>,
    pub rollout: Option<RolloutStatus>,
    pub halted: Vec<Version>,
    /// The versions that clients may be running.
    pub field: Vec<Version>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RolloutStatus {
    pub version: Version,
    pub percent: Percent,
    /// The steps to come.
    pub ramp: Vec<RampStep>,
    #[schemars(with = "Option<String>")]
    pub next_at: Option<Timestamp>,
    /// Why a step that is due has not been taken.
    pub blocked: Option<String>,
}

fn rollout_status(control: &Control, channel: &ChannelName, offering: &Offering) -> RolloutStatus {
    let next_at = offering.next_step_at();
    let now = control.now();
    let blocked = next_at.filter(|at| *at <= now).and_then(|at| {
        let step = control.plan(&Request::StepRamp(StepRamp::of(channel, offering)), &Author::timer());
        let overdue = || {
            (now.duration_since(at).as_secs() > 60).then(|| "no admin plane seems to be running".to_owned())
        };
        step.and_then(|plan| plan.check()).err().map(|problem| problem.message).or_else(overdue)
    });
    RolloutStatus {
        version: offering.version.clone(),
        percent: offering.share.percent,
        ramp: offering.share.ramp.clone(),
        next_at,
        blocked,
    }
}

fn site_problem(control: &Control) -> Option<String> {
    let lags = || control.publisher.as_ref().map_or(Ok(false), |publisher| publisher.lags(&control.ledger));
    match check_site_is_reached(control).and_then(|()| check_folder_is_there(control)).and_then(|()| lags()) {
        Ok(lags) => lags.then(|| "the site lags behind the ledger; run: flotilla publish".to_owned()),
        Err(cause) => Some(cause.message),
    }
}

pub(crate) fn status(control: &Control) -> Result<Status> {
    let state = control.state();
    let config = state.config();
    let site = Site::new(state)?;
    let catalogues = config.channels.iter().filter_map(|channel| site.catalogue(channel.as_str()));
    let unpromoted =
        state.all_releases().filter(|release| release.is_available() && !state.was_shown(&release.id));
    let clock_problem = control.check_clock().err().map(|problem| problem.message);
    // Each is a request to a bucket, so neither waits for the other.
    let (site_problem, counts_problem) = std::thread::scope(|scope| {
        let counts = scope.spawn(|| counts_problem(control));
        (site_problem(control), counts.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    Ok(Status {
        product: config.product.clone(),
        base_url: config.base_url.clone(),
        entry: state.seq(),
        proposals: state.open_proposals().cloned().collect(),
        site_problem,
        clock_problem,
        counts_problem,
        signing_problem: signatures_lag(state, &site).then(|| {
            "the signed metadata lags behind the ledger; where the keys are, run: flotilla publish".to_owned()
        }),
        expiries: expiries(state, control.now()),
        incidents: catalogues.clone().flat_map(Catalogue::incidents).collect(),
        channels: catalogues.map(|catalogue| channel(control, &site, catalogue)).collect(),
        staged: unpromoted.map(|release| release.id.clone()).collect(),
    })
}

fn channel(control: &Control, site: &Site, catalogue: &Catalogue) -> ChannelStatus {
    let mut components: Vec<TrackStatus> = Vec::new();
    for (name, listing) in &catalogue.components {
        for &platform in &listing.platforms {
            let track = listing.track(platform);
            let version = track.and_then(|track| track.baseline()).map(|offering| offering.version.clone());
            let halted: Vec<_> = track
                .iter()
                .flat_map(|track| track.standing_halts())
                .map(|halt| halt.version.clone())
                .collect();
            let field: Vec<_> = track.iter().flat_map(|track| track.field()).cloned().collect();
            let rollout = track
                .and_then(|track| track.rolling())
                .map(|offering| rollout_status(control, &catalogue.channel, offering));
            let is_alike = |row: &&mut TrackStatus| {
                (&row.name, &row.version, &row.rollout, &row.halted, &row.field)
                    == (name, &version, &rollout, &halted, &field)
            };
            match components.iter_mut().find(is_alike) {
                Some(row) => row.platforms.push(platform),
                None => components.push(TrackStatus {
                    name: name.clone(),
                    platforms: vec![platform],
                    version,
                    rollout,
                    halted,
                    field,
                }),
            }
        }
    }
    let feeds = site.feeds().filter(|feed| feed.channel == catalogue.channel && !feed.is_for_one_version());
    ChannelStatus {
        name: catalogue.channel.clone(),
        components,
        feeds: feeds.map(|feed| format!("{}{}", catalogue.base_url, feed.path)).collect(),
        problems: channel_problems(control.state(), catalogue, Kind::abilities),
    }
}
