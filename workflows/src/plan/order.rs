//! The order of channels: what one offers must have held up on the one before.

use flotilla_compat::{Platform, ReleaseId};

use super::draft::Draft;
use crate::{Offering, Problem, Result, Status};

/// Blocks a release that is not live on the channel before. `files` is what a promotion would
/// offer; a resumption offers nothing new, so only a halt or rollback there counts against it.
pub(super) fn check(
    draft: &mut Draft,
    id: &ReleaseId,
    platform: Platform,
    files: Option<&[crate::FileRef]>,
) -> Result<()> {
    let state = draft.world.state;
    let Some(earlier) = state.config().channels_before(&draft.scope.channel)?.last() else { return Ok(()) };
    let there = state.track(earlier, &id.component, platform).and_then(|track| track.offering(&id.version));
    let what = match there.map(Offering::status) {
        Some(Status::Live) if there.zip(files).is_some_and(|(there, files)| there.files != files) => {
            "has files that have not been on"
        }
        Some(Status::Live) if files.is_some() && there.is_some_and(|there| there.share.percent.0 == 0) => {
            "is at 0% on"
        }
        Some(Status::Live) => {
            if let Some(there) = there.filter(|there| there.is_partial()) {
                draft.note(platform, format!("{id} has reached only {} of {earlier}", there.share.percent));
            }
            let soak = state.config().policy(&draft.scope.channel).soak;
            let ripe =
                there.filter(|_| files.is_some() && !soak.is_zero()).map(|there| soak.after(there.live_at));
            if let Some(ripe) = ripe.filter(|ripe| *ripe > draft.world.now) {
                let hint = format!(
                    "wait until {ripe:.0}, or schedule it with --at; or for a hotfix, add --skip-order REASON"
                );
                draft.block(
                    platform,
                    Problem::refused("soak", format!("{id} has not been on {earlier} for {soak} yet"))
                        .hint(hint),
                );
            }
            return Ok(());
        }
        None if files.is_none() => return Ok(()),
        Some(Status::Halted) => "is halted on",
        Some(Status::Withdrawn) => "was withdrawn from",
        None => "has not been on",
    };
    let hint = format!("run: flotilla promote {earlier} {id}; or for a hotfix, add --skip-order REASON");
    draft.block(platform, Problem::refused("channel_order", format!("{id} {what} {earlier}")).hint(hint));
    Ok(())
}

/// Blocks a release that is stopped on the channel before, unless that was so by the entry `accepted`.
pub(super) fn check_not_stopped(
    draft: &mut Draft,
    id: &ReleaseId,
    platform: Platform,
    accepted: Option<u64>,
) {
    let state = draft.world.state;
    let Some(earlier) = state.config().channels_before(&draft.scope.channel).ok().and_then(<[_]>::last)
    else {
        return;
    };
    let there = state.track(earlier, &id.component, platform).and_then(|track| track.offering(&id.version));
    if let Some(there) =
        there.filter(|there| there.status() != Status::Live && Some(there.since()) > accepted)
    {
        let problem =
            Problem::refused("channel_order", format!("entry {} stopped {id} on {earlier}", there.since()));
        draft.block(
            platform,
            problem.hint("halt it here too; or to go on, run flotilla rollout with --skip-order REASON"),
        );
    }
}
