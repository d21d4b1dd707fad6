//! The step of a shipment that sets some of its releases going.

use flotilla_compat::{Platform, ReleaseId, listed};
use serde::{Deserialize, Serialize};

use super::draft::Draft;
use super::intent::Intent;
use super::promote::promote_on;
use super::scope::Scope;
use crate::channel::{Cargo, Progress, Share, Shipment, ShipmentId, Step};
use crate::config::Percent;
use crate::plan::review::issue::Issue;
use crate::plan::review::policy::{Flag, Purpose};
use crate::plan::world::World;
use crate::problem::Result;
use crate::release::Release;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Advance {
    pub(crate) shipment: ShipmentId,
    pub(crate) releases: Vec<ReleaseId>,
}

pub(super) fn intent(world: World, request: &Advance) -> Result<Intent> {
    let Some(shipment) = world.state.shipment(request.shipment).filter(|one| one.end.is_none()) else {
        return Ok(Intent::default());
    };
    let cargo = &shipment.cargo;
    let mut draft = Draft::new(world, "promote", &Scope::whole(&cargo.channel))?;
    for id in request.releases.iter().filter(|id| shipment.has(id)) {
        start(&mut draft, shipment, &shipment.agreed(world.state.release(id)?))?;
    }
    draft.enter_field()?;
    // Whoever accepts skew wants the release to go to everyone now.
    if cargo.accept_skew.is_none() {
        draft.hold_newcomers()?;
    }
    draft.intent.granted.extend(granted(cargo));
    let is_gated = request.releases.iter().all(|id| cargo.gated.contains(id));
    draft.intent.purpose = Some(Purpose::ShipStep { is_gated });

    let is_rolled = draft.moves.iter().any(|one| matches!(one.step, Step::Roll(_)));
    let ramp = cargo.ramp.as_ref().filter(|ramp| is_rolled && ramp.first < Percent::ALL);
    let at = ramp.map(|ramp| format!(" at {}", ramp.first)).unwrap_or_default();
    let held = Some(draft.moved(|step| *step == Step::Hold)).filter(|held| !held.is_empty());
    let held = held.map(|held| format!(", with {held} held")).unwrap_or_default();
    let summary =
        format!("promote {} to {}{at}{held}, for {}", listed(&request.releases), cargo.channel, shipment.id);
    Ok(draft.finish(summary))
}

fn start(draft: &mut Draft, shipment: &Shipment, release: &Release) -> Result<()> {
    let cargo = &shipment.cargo;
    let stops = shipment.stops(&draft.before);
    let progress = shipment.progress(&draft.before, &release.id);
    let is_pending = |platform: &Platform| progress.contains(&(*platform, Progress::Pending));
    for platform in draft.platforms(&release.id.component)? {
        if !cargo.platforms.contains(&platform) || stops.contains_key(&platform) {
            continue;
        }
        if release.payload(platform).is_none() {
            draft.report(platform, Issue::MissingPlatform { release: release.id.clone() });
        } else if is_pending(&platform) {
            let present = draft.before.offering(&release.id, platform).map(|offering| offering.share.percent);
            let track = draft.before.track(&release.id.component, platform);
            // A component has one rollout at a time, so a fix beneath one goes to everyone else at once.
            let is_beneath = track.is_some_and(|track| track.has_room_beneath_rollout(&release.id.version));
            let ramp = cargo.ramp.as_ref().filter(|_| !is_beneath);
            let ramp = ramp.map(|ramp| ramp.above(present.unwrap_or(Percent(0))));
            let share = ramp
                .map_or(Share::fixed(Percent::ALL), |ramp| Share::ramping(&ramp, cargo.accept_skew.as_ref()));
            match present {
                Some(Percent::ALL) => {}
                Some(_) => draft.push(&release.id, platform, Step::Roll(share)),
                None => promote_on(draft, release, platform, &share),
            }
            if cargo.accept_skew.is_some() && !draft.before.holds(&release.id, platform).is_empty() {
                draft.push(&release.id, platform, Step::Open);
            }
        }
    }
    Ok(())
}

fn granted(cargo: &Cargo) -> impl Iterator<Item = (Flag, Option<String>)> {
    let switches = [(Flag::Partial, cargo.partial), (Flag::AllowJump, cargo.allow_jump)];
    let reasons = [
        (Flag::SkipOrder, cargo.skip_order.clone()),
        (Flag::AcceptSkew, cargo.accept_skew.clone()),
        (Flag::AcceptPermissions, cargo.accept_permissions.clone()),
    ];
    let switched = switches.into_iter().filter(|(_, is_given)| *is_given).map(|(flag, _)| (flag, None));
    switched.chain(reasons.into_iter().filter(|(_, reason)| reason.is_some()))
}
