//! What each channel offers now.

use std::collections::BTreeSet;

use flotilla_compat::{ChannelName, Name, Platform, ReleaseId, Version, listed};
use flotilla_feeds::Site;
use flotilla_store::{CertificateNote, read_counts};
use flotilla_workflows::fleet::{Part, Tally, Usage, Worry};
use flotilla_workflows::plan::{ShipmentReport, ShipmentState, SideReport, channel_problems, key_problem};
use flotilla_workflows::{
    Author, BaseUrl, Catalogue, Incident, Kind, Offering, Percent, Problem, Proposal, RampStep, Result, Via,
};
use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ages::{ReleaseAge, ages};
use super::incidents::with_staged_fix;
use super::proposals::{BlockedProposal, blocked_proposals, void_proposals};
use crate::certificate::certificate_expiry;
use crate::commit::signing::signatures_lag;
use crate::commit::site::{check_folder_is_there, check_site_is_reached};
use crate::commit::stale::check_before_commit;
use crate::control::Control;
use crate::keys::hsm::key::not_in_config;
use crate::keys::inventory::MissingKey;
use crate::keys::tuf::{Expiry, expiries};
use crate::watch::counting::counts_problem;
use crate::watch::ticking::Ticking;

const MOMENT: SignedDuration = SignedDuration::from_secs(1);

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Status {
    pub product: String,
    pub base_url: BaseUrl,
    /// The last entry of the ledger.
    pub entry: u64,
    pub channels: Vec<ChannelStatus>,
    /// Those that are open. For one channel, itself if it is one, and its own.
    #[serde(default)]
    pub side_channels: Vec<SideReport>,
    /// Releases that no channel has ever offered.
    pub staged: Vec<ReleaseId>,
    /// Changes that wait for approvals, or for their time.
    pub proposals: Vec<Proposal>,
    /// The scheduled changes that will be void when their time comes, unless something is mended.
    #[serde(default)]
    pub blocked_proposals: Vec<BlockedProposal>,
    /// The newest that have become void within three days, and have not been proposed again.
    #[serde(default)]
    pub void_proposals: Vec<Proposal>,
    /// The shipments, ramps and scheduled changes that wait.
    #[serde(default)]
    pub shipments: Vec<ShipmentReport>,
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
    /// Set while something waits or is to be judged, and no admin plane or tick is there to do that.
    #[serde(default)]
    pub ticking_problem: Option<String>,
    /// Set while a component may not sign, since its installed clients may trust another key.
    #[serde(default)]
    pub key_problem: Option<String>,
    /// Set while the HSM is away or locked, or its PIN is missing or known to be wrong.
    #[serde(default)]
    pub hsm_problem: Option<String>,
    /// The private keys that this machine, or the admin plane, does not have.
    #[serde(default)]
    pub missing_keys: Vec<MissingKey>,
    /// Set if this store is sealed, and the ledger goes on at that address.
    #[serde(default)]
    pub moved_to: Option<String>,
    pub expiries: Vec<Expiry>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ChannelStatus {
    pub name: ChannelName,
    pub components: Vec<TrackStatus>,
    #[serde(default)]
    pub releases: Vec<ReleaseAge>,
    pub feeds: Vec<String>,
    /// The address of its page for people, if it has one.
    #[serde(default)]
    pub download_page: Option<String>,
    /// Rules that what is offered now breaks.
    pub problems: Vec<String>,
    /// The components of which installs are known to run a retired version.
    #[serde(default)]
    pub retired: Vec<RetiredStatus>,
    /// The releases on offer that fail often enough to need a look.
    #[serde(default)]
    pub failing: Vec<Worry>,
    /// The halted releases that the evidence or a check stopped, and not a person.
    #[serde(default)]
    pub halted_automatically: Vec<ReleaseId>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RetiredStatus {
    pub component: Name,
    pub installs: Usage,
}

/// A release that goes only to clients which show that it fits.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct HeldStatus {
    pub version: Version,
    /// The versions in the field that it does not work with, like `agent-server 1.4.2`.
    pub by: Vec<String>,
    /// Whether `flotilla-install` waits for the end of the hold, whatever it runs.
    #[serde(default)]
    pub binds_installers: bool,
}

impl HeldStatus {
    /// It reads after the release's name.
    pub fn terms(&self) -> String {
        let installers = if self.binds_installers { ", and not to flotilla-install" } else { "" };
        format!(
            "goes only to clients that show that it fits{installers}, as long as the field has {}",
            listed(&self.by)
        )
    }
}

impl Status {
    pub fn tracks(&self) -> impl Iterator<Item = (&ChannelStatus, &TrackStatus)> {
        self.channels.iter().flat_map(|channel| channel.components.iter().map(move |track| (channel, track)))
    }

    /// The shipments and ramps that go on by themselves, or once something is retired.
    pub fn under_way(&self) -> impl Iterator<Item = &ShipmentReport> {
        self.begun_shipments().filter(|report| report.state != ShipmentState::Stopped)
    }

    /// The shipments without the scheduled changes, which are among the proposals too.
    pub(super) fn begun_shipments(&self) -> impl Iterator<Item = &ShipmentReport> {
        self.shipments
            .iter()
            .filter(|report| self.proposals.iter().all(|open| open.id.to_string() != report.id))
    }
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
    /// Highest first. The baseline and the rollout may be among them.
    #[serde(default)]
    pub held: Vec<HeldStatus>,
    /// Where the baseline is held, what the clients get that it is kept from.
    #[serde(default)]
    pub beneath_held: Option<Version>,
    /// The versions that clients may be running.
    pub field: Vec<Version>,
}

impl TrackStatus {
    fn stands_like(&self, other: &Self) -> bool {
        *self == Self { platforms: self.platforms.clone(), ..other.clone() }
    }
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

fn rollout_status(
    control: &Control,
    channel: &ChannelName,
    name: &Name,
    offering: &Offering,
    waiting: &[ShipmentReport],
) -> RolloutStatus {
    let next_at = offering.next_step_at();
    let release = ReleaseId::new(name, &offering.version);
    let own = waiting.iter().find(|one| one.channel == *channel && one.releases.contains(&release));
    // A step is taken a moment after its time.
    let is_overdue = next_at.is_some_and(|at| control.now().duration_since(at) > MOMENT);
    let blocked =
        own.filter(|_| is_overdue).and_then(|own| Some(format!("it waits for {}", own.waits_for.as_ref()?)));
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
    let checked = check_site_is_reached(control)
        .and_then(|()| check_folder_is_there(control))
        .and_then(|()| check_before_commit(control));
    match checked.and_then(|()| lags()) {
        Ok(lags) => lags.then(|| "the site lags behind the ledger; run: flotilla publish".to_owned()),
        Err(cause) => Some(cause.message),
    }
}

fn hsm_problem(control: &Control) -> Option<String> {
    let fault = match &control.keyring.hsm {
        Some(hsm) => Problem::from(hsm.look().err()?),
        None if control.keyring.names_hsm_keys() => {
            let held = control.keyring.held(control.state()).ok()?;
            held.iter().any(|one| one.key.is_in_hsm()).then(|| Problem::from(not_in_config()))?
        }
        None => return None,
    };
    Some(format!("{fault}, so its keys cannot sign; {}", fault.hint.as_deref().unwrap_or_default()))
}

pub(crate) fn status(control: &Control, only: Option<&ChannelName>) -> Result<Status> {
    let state = control.state();
    let config = state.config();
    let site = Site::new(state)?;
    only.map(|channel| state.check_channel(channel)).transpose()?;
    let channels = only.map_or_else(|| state.main_channels(), |channel| vec![channel.clone()]);
    let timer = Author::timer();
    let sides = state.sides().filter(|(name, side)| match only {
        Some(channel) => *name == channel || (side.is_open() && side.parent == *channel),
        None => side.is_open(),
    });
    let side_channels = sides
        .map(|(name, side)| SideReport::of(control.world(&timer), name, side))
        .collect::<Result<Vec<_>>>()?;
    let catalogues = channels.iter().filter_map(|channel| site.catalogue(channel.as_str()));
    let unpromoted =
        state.all_releases().filter(|release| release.is_available() && !state.was_shown(&release.id));
    let clock_problem = control.check_clock().err().map(|problem| problem.message);
    let is_judged = |catalogue: &Catalogue| catalogue.is_judged(&state.policy(&catalogue.channel));
    let halts_are_on =
        catalogues.clone().any(is_judged) || config.policy.values().any(|policy| policy.halts(false));
    // Each is a request to a bucket, so none waits for another.
    let store = control.ledger.store();
    let certificates = || CertificateNote::read(store, control.now()).unwrap_or_default();
    let ((site_problem, counts_problem), ((ticking, certificates), tally)) = store.both(
        || store.both(|| site_problem(control), || counts_problem(control, halts_are_on)),
        || {
            store.both(
                || store.both(|| Ticking::read(control), certificates),
                || counts(control, &channels, &site),
            )
        },
    );
    let mut shipments = ticking.waiting(control)?;
    shipments.retain(|report| only.is_none_or(|channel| report.channel == *channel));
    let has_window = config.policy.values().any(|policy| !policy.support.is_empty());
    let needs_ticks = !shipments.is_empty()
        || catalogues.clone().any(is_judged)
        || has_window
        || side_channels.iter().any(SideReport::needs_ticks);
    Ok(Status {
        product: config.product.clone(),
        base_url: config.base_url.clone(),
        entry: state.seq(),
        proposals: state.open_proposals().cloned().collect(),
        blocked_proposals: blocked_proposals(control),
        void_proposals: void_proposals(control),
        missing_keys: control.keyring.missing(state),
        moved_to: state.moved_to().map(str::to_owned),
        key_problem: key_problem(control.state()),
        ticking_problem: ticking.problem(control).filter(|_| needs_ticks),
        site_problem,
        clock_problem,
        counts_problem,
        signing_problem: signatures_lag(state, &site).then(|| {
            "the signed metadata lags behind the ledger; where the keys are, run: flotilla publish".to_owned()
        }),
        hsm_problem: hsm_problem(control),
        expiries: expiries(state, control.now())
            .into_iter()
            .chain(certificates.iter().map(|certificate| certificate_expiry(certificate, control.now())))
            .collect(),
        incidents: catalogues
            .clone()
            .flat_map(Catalogue::incidents)
            .map(|incident| with_staged_fix(state, incident))
            .collect(),
        channels: catalogues
            .map(|catalogue| channel(control, &site, catalogue, &shipments, &tally))
            .collect(),
        shipments,
        side_channels,
        staged: unpromoted.map(|release| release.id.clone()).collect(),
    })
}

fn has_retired_any(catalogue: &Catalogue) -> bool {
    catalogue
        .components
        .values()
        .flat_map(|listing| listing.tracks())
        .any(|track| track.retired().next().is_some())
}

/// The reports on these channels, and what their installs run if any version is retired.
/// `fleet` says if that cannot be read.
fn counts(control: &Control, channels: &[ChannelName], site: &Site) -> Tally {
    let has_retired = |channel: &&ChannelName| site.catalogue(channel.as_str()).is_some_and(has_retired_any);
    let mut parts = Part::for_alarms(channels);
    parts.extend(channels.iter().filter(has_retired).cloned().map(Part::Installs));
    read_counts(control.ledger.store(), &parts, control.now()).map(|(tally, _)| tally).unwrap_or_default()
}

fn halted_automatically(control: &Control, catalogue: &Catalogue) -> Vec<ReleaseId> {
    let mut halts = BTreeSet::new();
    for (name, listing) in &catalogue.components {
        let standing = listing.tracks().flat_map(|track| track.standing_halts());
        halts.extend(standing.map(|halt| (ReleaseId::new(name, &halt.version), halt.since())));
    }
    halts.retain(|(_, seq)| control.ledger.entry(*seq).is_ok_and(|entry| entry.via == Via::Timer));
    halts.into_iter().map(|(release, _)| release).collect()
}

fn channel(
    control: &Control,
    site: &Site,
    catalogue: &Catalogue,
    waiting: &[ShipmentReport],
    tally: &Tally,
) -> ChannelStatus {
    let all_held = catalogue.held();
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
                .map(|offering| rollout_status(control, &catalogue.channel, name, offering, waiting));
            let own_held = all_held.iter().filter(|(id, on, _)| id.component == *name && *on == platform);
            let held = Vec::from_iter(own_held.map(|(id, _, holds)| HeldStatus {
                version: id.version.clone(),
                by: holds.iter().map(ToString::to_string).collect(),
                binds_installers: holds.iter().any(|hold| hold.binds_installers()),
            }));
            let open = catalogue.open_baseline(name, platform);
            let beneath_held = open.filter(|open| Some(open) != version.as_ref());
            let platforms = vec![platform];
            let own = TrackStatus {
                name: name.clone(),
                platforms,
                version,
                rollout,
                halted,
                held,
                beneath_held,
                field,
            };
            match components.iter_mut().find(|row| row.stands_like(&own)) {
                Some(row) => row.platforms.push(platform),
                None => components.push(own),
            }
        }
    }
    let feeds = site.feeds_on(catalogue.channel.as_str()).filter(|feed| !feed.is_for_one_version());
    let retired = |name: &Name| RetiredStatus {
        component: name.clone(),
        installs: tally.on_retired(catalogue, name, control.now()),
    };
    ChannelStatus {
        retired: catalogue
            .components
            .keys()
            .map(retired)
            .filter(|retired| retired.installs.running > 0)
            .collect(),
        failing: tally.worries(catalogue, &control.state().policy(&catalogue.channel)),
        halted_automatically: halted_automatically(control, catalogue),
        name: catalogue.channel.clone(),
        components,
        releases: ages(control.state(), catalogue),
        download_page: site.page_url(&catalogue.channel),
        feeds: feeds.map(|feed| format!("{}{}", catalogue.base_url, feed.path)).collect(),
        problems: channel_problems(control.state(), catalogue, Kind::abilities),
    }
}
