//! The words for each issue: its code, what is wrong, and a hint for when there is no advice.

use flotilla_compat::{Platform, ReleaseId, Rule, Version, Violation, counted, listed, listed_briefly};

use crate::channel::{Catalogue, Stop, Stopped};
use crate::config::Clients;
use crate::ledger::{State, Waiver};
use crate::plan::commands::decision::{Decision, Waived};
use crate::plan::commands::intent::located;
use crate::plan::review::issue::{Age, Cause, Found, Hazard, Issue, Standing, Stranding};
use crate::plan::review::policy::{Flag, Purpose};
use crate::plan::review::soundness::mixtures;
use crate::plan::world::World;
use crate::problem::{Code, Problem};

/// Every rule that some client of the channel is offered a set to break.
pub fn channel_problems(state: &State, catalogue: &Catalogue, clients: Clients) -> Vec<String> {
    let mut problems = std::collections::BTreeSet::new();
    for &platform in Platform::ALL {
        problems.extend(catalogue.violations(platform).iter().map(|one| violation(state, one)));
        let mixed = mixtures(catalogue, platform, clients);
        problems.extend(
            mixed.iter().map(|one| {
                format!("for clients inside only some of the rollouts, {}", violation(state, one))
            }),
        );
    }
    problems.into_iter().collect()
}

pub(super) fn waiver(world: World, decision: &Decision, waived: &Waived) -> Waiver {
    let Problem { code, message, .. } = problem(world, decision, &waived.found);
    let code =
        if waived.flag == Flag::BreakGlass { Code::BreakGlass.as_str().to_owned() } else { code.into() };
    Waiver { code, message, reason: waived.reason.clone() }
}

/// For an issue that does not block.
pub(super) fn warning(world: World, decision: &Decision, found: &Found) -> String {
    let message = problem(world, decision, found).message;
    match (&found.issue, &found.channel) {
        (Issue::Skew(_), _) => format!("left exposed: {message}"),
        (Issue::Broken { violation, .. }, Some(channel)) if decision.purpose == Purpose::Record => {
            format!(
                "{channel} offers this pair now; halt one of them: flotilla halt {channel} {}",
                violation.release
            )
        }
        _ => message,
    }
}

pub(super) fn problem(world: World, decision: &Decision, found: &Found) -> Problem {
    let problem = unlocated(world, decision, found);
    Problem { message: located(&problem.message, &found.platforms), ..problem }
}

fn unlocated(world: World, decision: &Decision, found: &Found) -> Problem {
    let state = &decision.after;
    let channel = found.channel.as_ref().map_or("", |channel| channel.as_str());
    let say = |code, message: String, hint: &str| Problem::refused(code, message).hint(hint);
    let client =
        |release: &ReleaseId| Some((world.clients)(state.find(release)?.kind, *found.platforms.first()?));
    let ranking = |release: &ReleaseId| {
        let abilities = client(release);
        let rule = abilities.and_then(|abilities| abilities.comparator).map(|comparator| comparator.rule());
        (abilities.map_or("", |abilities| abilities.client), rule.unwrap_or_default())
    };
    match &found.issue {
        Issue::Invalid(problem) => problem.clone(),
        Issue::Unavailable { release } => {
            let hint = "use a later release, or stage the code under a new version";
            match state.find(release).and_then(|release| release.taken_down) {
                Some(entry) => say("taken_down", format!("{release} was taken down by entry {entry}"), hint),
                None => say("expired", format!("the files of {release} were removed by gc"), hint),
            }
        }
        Issue::BundlesTakenDown { release, inner } => say(
            "taken_down",
            format!("{release} bundles {inner}, which was taken down"),
            &format!("stage a new version that bundles another {}", inner.component),
        ),
        Issue::StoppedAndLost { release } => say(
            "stopped",
            format!("{release} was promoted and then stopped, in entries that the ledger has lost"),
            "stage a higher version",
        ),
        Issue::Revived { release, stop } => say(
            "stopped",
            format!(
                "{release} {} on {channel}, and comes back only when it is asked for by name",
                stopped(*stop)
            ),
            "offer it again with resume or rollout, or stage a higher version",
        ),
        Issue::CarriesStopped { release, inner, stop } => {
            let how = if inner.component == release.component { "holds the code of" } else { "bundles" };
            let message =
                format!("{release} {how} {inner}, which {}, and would ship it again", stopped(*stop));
            say("stopped", message, &format!("stage a version without {inner}, or first offer that again"))
        }
        Issue::MissingPlatform { release } => say(
            "missing_platform",
            format!("{release} has no file for {}", listed(&found.platforms)),
            "stage one with --file PLATFORM=PATH, or leave what lacks one as it is with --partial",
        ),
        Issue::ForeignRescue { release, original } => say(
            "is_rescue",
            format!("{release} is a rescue made elsewhere, and holds the code of {original}"),
            &rescue_here(state, found, release, original),
        ),
        Issue::OutOfOrder { release, earlier, standing } => {
            let what = match standing {
                Standing::NeverOffered => "has not been on",
                Standing::OtherFiles => "has files that have not been on",
                Standing::AtZero => "is at 0% on",
                Standing::Halted => "is halted on",
                Standing::Withdrawn => "was withdrawn from",
            };
            let hint = format!("offer it on {earlier} first; or for a hotfix, add --skip-order REASON");
            say("channel_order", format!("{release} {what} {earlier}"), &hint)
        }
        Issue::StoppedEarlier { release, earlier, entry, .. } => say(
            "channel_order",
            format!("entry {entry} stopped {release} on {earlier}"),
            "halt it here too; or to go on, run flotilla rollout with --skip-order REASON",
        ),
        Issue::StillRamping { release, earlier } => say(
            "channel_order",
            format!("{release} has yet to finish its ramp on {earlier}"),
            "see what that waits for with: flotilla shipments; or for a hotfix, add --skip-order REASON",
        ),
        Issue::SoakAfterRamp { release, earlier, until } => say(
            "soak",
            format!("{release} has yet to soak at 100% on {earlier}"),
            &format!("wait until {until:.0}; or for a hotfix, add --skip-order REASON"),
        ),
        Issue::OpensStopped { release, shipment } => say(
            "stopped",
            format!("this offers {release} to everyone, although its shipment {shipment} is stopped"),
            "to keep it from them, halt it",
        ),
        Issue::Soak { release, earlier, until } => {
            let soak = found.channel.as_ref().map(|channel| world.state.policy(channel).soak);
            let ends_first =
                world.state.side(earlier).filter(|side| side.expires.is_some_and(|at| at <= *until));
            let renewal = ends_first.map(|side| {
                let expires = until.saturating_add(jiff::SignedDuration::from_hours(24)).unwrap_or(*until);
                format!(
                    ", and {earlier} expires first; to keep it, run: flotilla channel create {earlier} --from {} --renew --expires {expires:.0}",
                    side.parent
                )
            });
            say(
                "soak",
                format!(
                    "{release} has not been on {earlier} for {} yet{}",
                    soak.unwrap_or_default(),
                    renewal.unwrap_or_default()
                ),
                &format!(
                    "wait until {until:.0}, or schedule it for then; or for a hotfix, add --skip-order REASON"
                ),
            )
        }
        Issue::NeedsCandidate { release } => say(
            "needs_candidate",
            format!("{channel} takes {release} only from a candidate that passed the gate"),
            "build it through: flotilla candidate open, attest and gate",
        ),
        Issue::LacksLanes { release, lanes } => say(
            "needs_lanes",
            format!(
                "{channel} demands the lanes {} for {release}, and no candidate shows them for its files",
                listed(lanes)
            ),
            &add_lanes(state, release),
        ),
        Issue::UnprovedKey { component } => super::keys::unproved(state, component),
        Issue::WrongUpdateUrl { release, url } => say(
            "wrong_update_url",
            format!(
                "{release} polls {url}, which this product does not serve, so its installs would never update again"
            ),
            "stage it again under a higher version, which gets the present address",
        ),
        Issue::NotHighest { release, highest } => {
            let place = found.channel.as_ref().zip(found.platforms.first());
            let track = place.and_then(|(channel, on)| world.state.track(channel, &release.component, *on));
            let is_fix = track.is_some_and(|track| track.would_be_fix(&release.version));
            let hint = match is_fix {
                true => {
                    "a fix beneath a rollout goes to all other clients at once: leave out --percent and --ramp"
                }
                false => {
                    "some clients may run that one, and none goes down: stage this code under a higher version"
                }
            };
            say(
                "not_newer",
                format!("{release} is not above {highest}, the highest version ever offered on {channel}"),
                hint,
            )
        }
        Issue::UnreadableVersion { release } => {
            let (client, rule) = ranking(release);
            let message = format!("{client} cannot read the version of {release}: {rule}");
            say("unreadable_version", message, "stage it under a version that it can read")
        }
        Issue::NotRankedHigher { release, rival, ours, theirs, is_equal } => {
            let (client, rule) = ranking(release);
            let verdict = if *is_equal { "equal to" } else { "lower than" };
            say(
                "not_newer",
                format!(
                    "{client} would never update from {rival} to {release}: it ranks {ours} {verdict} {theirs} ({rule})"
                ),
                &format!("stage a new version, with a build that {client} ranks above {theirs}"),
            )
        }
        Issue::OutranksRollout { release, rollout, ours, theirs } => {
            let (client, rule) = ranking(release);
            say(
                "outranks_rollout",
                format!(
                    "{client} would never update from {release} to {rollout}: it does not rank {ours} below {theirs} ({rule})"
                ),
                &format!("stage the fix again, with a build that {client} ranks below {theirs}"),
            )
        }
        Issue::BreaksFollowers { followers, violation: broken } => say(
            "broken_set",
            format!(
                "this breaks the side {} {}, since {}; promote a release that fits there, or halt that one",
                if followers.len() == 1 { "channel" } else { "channels" },
                listed_briefly(followers),
                violation(state, broken)
            ),
            "",
        ),
        Issue::BrokenOnSystems { exclusion, violation: broken } => say(
            "broken_set",
            format!(
                "on {channel}, clients on {exclusion} end where {}; to keep that from them too, run: flotilla amend {} --exclude-os '{exclusion}'",
                violation(state, broken),
                broken.release
            ),
            "",
        ),
        Issue::TakesSideName { side } => say(
            "name_taken",
            format!("{side} is the name of a side channel"),
            &format!("choose another name, or first run: flotilla channel delete {side}"),
        ),
        Issue::DropsParent { side, parent } => say(
            "in_use",
            format!("the side channel {side} comes from {parent}, which this config lacks"),
            &format!("first run: flotilla channel delete {side}"),
        ),
        Issue::MajorJump { release, from } => say(
            "major_jump",
            format!("{release} jumps from {from}, and no client can be brought back down"),
            "if it is no typo, add --allow-jump",
        ),
        Issue::NewPermissions { release, permissions } => say(
            "new_permissions",
            format!(
                "{release} adds permissions with a warning ({}): Chromium will disable the extension until the user agrees, unless a policy force-installs it",
                listed(permissions)
            ),
            "make them optional permissions, or add --accept-permissions REASON",
        ),
        Issue::Broken { violation: broken, age } => say(
            "broken_set",
            format!("{channel} would be broken: {}", violation(state, broken)),
            &mending(decision, broken, *age),
        ),
        Issue::CohortsApart { violation: broken, .. } => say(
            "skew",
            format!(
                "the rollouts on {channel} do not share one cohort, so until they end some clients stay where {}",
                violation(state, broken)
            ),
            "finish one rollout before the other, or add --accept-skew REASON",
        ),
        Issue::Skew(hazard) => say("skew", skew(state, channel, hazard), &bridge(decision, hazard)),
        Issue::NewDependency { release, component } => say(
            "new_dependency",
            format!(
                "{release} needs {component}, which no installed client has yet, and no feed can make it install"
            ),
            &format!(
                "bundle {component} with it; or if clients get that some other way, add --accept-skew REASON"
            ),
        ),
        Issue::Untested { pair: [a, b] } => say(
            "untested",
            format!("{channel} demands tested pairs, and {a} with {b} is not one"),
            &format!("test them, then run: flotilla record tested {a} {b} --link URL"),
        ),
        Issue::SecondRollout { release } => say(
            "rollout_in_progress",
            format!("{release} is still rolling out on {channel}"),
            &ending(channel, release),
        ),
        Issue::EndsGoodRamp { release } => say(
            "rollout_in_progress",
            format!(
                "{release} is shown to be well, so its ramp finishes first unless it is halted or cancelled"
            ),
            &ending(channel, release),
        ),
        Issue::RetiresOffered { release } => say(
            "still_offered",
            format!("{release} is what {channel} offers now"),
            "promote a newer release, and retire this one once clients have moved",
        ),
        Issue::RetiresStone { release } => say(
            "still_offered",
            format!("{release} is a stepping stone for older versions in the field"),
            "retire those with it, or before it",
        ),
        Issue::Strands(how) => {
            say("strands_clients", stranding(channel, how), "if that is meant, add --allow-removal")
        }
        Issue::SharedPathDropped { path, polled_by } => say(
            "strands_clients",
            format!("the clients of {polled_by} poll {path} too, and would get no answer there"),
            &format!("move that path under [components.{polled_by}.paths]"),
        ),
        Issue::Frozen { until, why } => {
            let why = why.as_ref().map(|why| format!(" ({why})")).unwrap_or_default();
            say(
                "frozen",
                format!("{channel} is frozen until {until:.0}{why}"),
                "wait, or lift the freeze in flotilla.toml",
            )
        }
        Issue::NeedsApproval { approvals } => say(
            "needs_approval",
            format!(
                "this change needs {}, and on the store nobody can prove who they are",
                counted(approvals, "approval")
            ),
            way_to_approval(decision),
        ),
        Issue::TokenOnStore => say(
            "needs_approval",
            "an admin token is in use, so tokens are no longer made on the store".to_owned(),
            "add --server URL with an admin's FLOTILLA_TOKEN; or if none is left, --break-glass REASON",
        ),
        Issue::AllowedFault { code, message } => {
            say(code, message.clone(), "add --reason 'why it does install'")
        }
        Issue::NamedSecret { file, path, what } => {
            let place = if path == file { file.clone() } else { format!("{path} in {file}") };
            say("secret_in_package", format!("{place} holds {what}"), "add --reason 'why anyone may read it'")
        }
    }
}

/// Which way a rollout ends is a person's choice.
fn ending(channel: &str, release: &ReleaseId) -> String {
    format!(
        "first end that rollout; to finish it, run: flotilla rollout {channel} {release} --percent 100\n  \
         to halt it, run: flotilla halt {channel} {release}\n  \
         to roll it back, run: flotilla rollback {channel} {release}"
    )
}

fn add_lanes(state: &State, release: &ReleaseId) -> String {
    let Some(candidate) = state.candidates().find(|candidate| candidate.gated(release).is_some()) else {
        return String::new();
    };
    let identity = &candidate.identity;
    let releases = Vec::from_iter(identity.releases.iter().map(ToString::to_string)).join(" ");
    let resources = identity.resources.map(|digest| format!(" --resources {digest}")).unwrap_or_default();
    format!(
        "have each attest its files, and pass the gate again; to add them to {}, run: flotilla candidate open {releases} --commit {}{resources}",
        candidate.id, identity.commit
    )
}

fn stopped(Stop { how, entry }: Stop) -> String {
    let verb = match how {
        Stopped::Halted => "halted",
        Stopped::Withdrawn => "withdrawn",
        Stopped::Narrowed => "narrowed",
    };
    format!("was {verb} by entry {entry}")
}

/// Contracts take a rebuild for the version that it restores, which its own number does not show.
fn violation(state: &State, violation: &Violation) -> String {
    let restored = violation.found.iter().filter_map(|id| Some((id, state.find(id)?.restores.as_ref()?)));
    let remarks = restored.map(|(id, code)| format!("; {id} holds the code of {code}, and counts as that"));
    format!("{violation}{}", String::from_iter(remarks))
}

fn mending(decision: &Decision, violation: &Violation, age: Age) -> String {
    let offered = decision.offered();
    let others = listed(violation.sides().filter(|side| !offered.contains(side)));
    let catalogues = decision.channels.iter().map(|change| &change.after);
    let mut rolling =
        catalogues.flat_map(|after| Platform::ALL.iter().flat_map(|platform| after.rolling(*platform)));
    let unfinished = rolling.find(|(release, _)| {
        !offered.contains(&&release.id)
            && violation.found.iter().any(|side| side.component == release.id.component)
    });
    match (&violation.rule, decision.purpose) {
        (_, Purpose::Rescue) if others.is_empty() => {
            "go further back with --to ENTRY, or leave out --rescue".to_owned()
        }
        (_, Purpose::Rescue) => format!("roll back {others} with it, or leave out --rescue"),
        (_, Purpose::Configure) => {
            format!("first halt {}; or if it is meant, add --accept-broken REASON", violation.release)
        }
        _ if age == Age::Old => {
            format!("it is broken already; first halt {}, or replace it", violation.release)
        }
        _ if let Some((release, _)) = unfinished => format!("first finish the rollout of {}", release.id),
        (Rule::Requires(required), _) if offered.contains(&&violation.release) => {
            format!("first stage and promote a release that gives {required}")
        }
        _ => format!("first stage and promote a release that works with {}", listed(offered)),
    }
}

fn skew(state: &State, channel: &str, hazard: &Hazard) -> String {
    let Hazard { release, component, versions, cause } = hazard;
    let verb = if versions.len() == 1 { "is" } else { "are" };
    let present = format!("{component} {} {verb} still in the field on {channel}", listed_briefly(versions));
    let rebuilt =
        |id: &ReleaseId| state.find(id)?.restores.as_ref().map(|code| format!(" (the code of {code})"));
    match cause {
        Cause::Own(rule) if versions.is_empty() => {
            format!("{release} {rule}, but no client on {channel} has that")
        }
        Cause::Own(rule) => format!("{release} {rule}, but {present}"),
        Cause::Theirs(rule) => {
            let highest = versions.last().map(Version::to_string).unwrap_or_default();
            let code = rebuilt(release).unwrap_or_default();
            format!("{present} and would meet {release}{code}, but {component}@{highest} {rule}")
        }
        Cause::Stranded(range) => {
            format!("{release} upgrades only from {range}, but {present}, with no stepping stone on offer")
        }
        Cause::Jump(range) => {
            format!(
                "{release} upgrades only from {range}, but {present}, and its clients do not say what they run"
            )
        }
    }
}

/// The release that is missing, where no order of the staged ones avoids the skew.
fn bridge(decision: &Decision, hazard: &Hazard) -> String {
    let Hazard { release, component, versions, .. } = hazard;
    let offered = decision.offered();
    let successor = offered.iter().find(|id| id.component == *component && **id != release);
    let way = match (versions.last(), successor, hazard.range_to_reach()) {
        (Some(old), _, Some(range)) if release.component == *component => {
            format!(
                "first stage and promote a release of {component} in {range}, as a stepping stone from {old}"
            )
        }
        (Some(old), Some(new), _) => format!(
            "no safe order exists, because none of {} can go first; ship a bridge release first, a release of {} that works with both {component}@{old} and {new}",
            listed(&offered),
            release.component
        ),
        (.., Some(range)) => format!(
            "no safe order exists yet: first promote a release of {component} in {range}, and retire those before it"
        ),
        (.., None) => format!(
            "no safe order exists yet: first promote a release of {component} that works with {release}, and retire those before it"
        ),
    };
    format!("{way}; or to go ahead all the same, add --accept-skew REASON")
}

/// What to do in place of promoting `rescue`.
fn rescue_here(state: &State, found: &Found, rescue: &ReleaseId, original: &Version) -> String {
    let name = &rescue.component;
    let Some((channel, platform)) = found.channel.as_ref().zip(found.platforms.first()) else {
        return String::new();
    };
    let is_bad = |version: &&Version| {
        let mut everywhere = state.tracks(name).filter_map(|track| track.offering(version));
        original < *version
            && **version < rescue.version
            && everywhere.any(|one| one.status() == crate::channel::Status::Withdrawn)
    };
    let here = state.track(channel, name, *platform).into_iter().flat_map(|track| track.offerings());
    let bad = String::from_iter(
        here.map(|one| &one.version).filter(is_bad).map(|version| format!(" {name}@{version}")),
    );
    match bad.is_empty() {
        true => format!("{channel} never offered the release that it replaces, and needs no rescue from it"),
        false => format!("for one here, run: flotilla rollback {channel}{bad} --rescue"),
    }
}

fn stranding(channel: &str, how: &Stranding) -> String {
    match how {
        Stranding::Unserved { component, platforms } => {
            let platforms = listed(platforms);
            format!(
                "{channel} would stop serving {component} to installed clients on {platforms} (a new name belongs under [renamed])"
            )
        }
        Stranding::ExtensionUnlisted { component } => {
            format!("extensions.json would drop {component}, and older browsers then uninstall it")
        }
        Stranding::PathsDropped { component, paths } => {
            format!("clients of {component} would get no answer at {}", listed(paths))
        }
        Stranding::FeedUnsigned { component } => {
            format!("apps that require a signed feed would refuse those of {component}")
        }
        Stranding::PollsLoopback { release } => format!(
            "{release} is on offer and polls an address that would no longer be served, so its installs would never update"
        ),
        Stranding::OldNameDropped { name } => {
            format!("clients that ask under the old name {name} would get no answer, or another's")
        }
        Stranding::TufDropped => {
            "without TUF, no install that flotilla-install has made would update again".to_owned()
        }
        Stranding::SiteDropped { address } => {
            format!(
                "this config has no site, so no change would reach the one at {address} any more, not even a halt"
            )
        }
    }
}

fn way_to_approval(decision: &Decision) -> &'static str {
    let is_fetched = |event: &crate::ledger::Event| match event {
        crate::ledger::Event::FileAdded { file, .. } | crate::ledger::Event::FileFetched { file, .. } => {
            file.elsewhere().is_none()
        }
        _ => false,
    };
    match decision.purpose {
        Purpose::Import if decision.events.iter().any(is_fetched) => {
            "propose it with --server and without --fetch; once it is approved, fetch here"
        }
        Purpose::Rescue => {
            "without --rescue it needs none; propose the rescue with --server, or in an emergency, run it now with --break-glass REASON"
        }
        _ => "propose it with --server; or in an emergency, run it now with --break-glass REASON",
    }
}
