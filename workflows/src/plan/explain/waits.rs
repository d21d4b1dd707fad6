//! The words for what a shipment or a ramp waits for.

use flotilla_compat::{ChannelName, Platform, ReleaseId, listed};
use flotilla_signing::Digest;
use jiff::Timestamp;

use super::wording;
use crate::channel::{Hold, ShipmentId};
use crate::config::Reading;
use crate::fleet::Readiness;
use crate::plan::commands::decision::{Decision, decide};
use crate::plan::commands::intent::located;
use crate::plan::commands::request::Request;
use crate::plan::commands::retire::{Retire, Versions};
use crate::plan::commands::scope::Scope;
use crate::plan::review::issue::{Found, Issue};
use crate::plan::shipping::wait::{Wait, Waiting, WayOn};
use crate::plan::world::World;
use crate::problem::command_lines;

/// One thing that is waited for, on the platforms where it is the same.
pub(super) struct Awaited {
    /// It reads after "waits for".
    pub(super) text: String,
    /// What a person can do about it. It ends in a command.
    pub(super) remedy: Option<String>,
    pub(super) until: Option<Timestamp>,
    /// The same while only its figures change.
    pub(super) key: Digest,
    /// Whether it is only the time of a ramp's step.
    pub(super) is_step_time: bool,
    /// Whether it takes the fleet's counts or a check to know of it.
    pub(super) rests_on_signals: bool,
}

pub(super) fn minute(at: Timestamp) -> String {
    at.strftime("%Y-%m-%d %H:%M UTC").to_string()
}

fn run(words: &[&str]) -> String {
    command_lines(&[words.iter().map(|word| (*word).to_owned()).collect()])
}

fn go_on(channel: &ChannelName, release: &ReleaseId) -> String {
    let command = run(&["rollout", channel.as_str(), &release.to_string(), "--skip-evidence", "REASON"]);
    format!("to go on all the same, run{command}")
}

fn after_stop(waiting: &Waiting, way_on: &WayOn) -> String {
    let channel = waiting.channel.to_string();
    let cancel = format!("to end it, run{}", run(&["cancel", &waiting.id.to_string()]));
    let command = match way_on {
        WayOn::Cancel => return format!("its release was recalled, so {cancel}"),
        WayOn::Resume(releases) => ["resume".to_owned(), channel]
            .into_iter()
            .chain(releases.iter().map(ToString::to_string))
            .collect(),
        WayOn::Widen(release, ramp) => {
            let (flag, share) = match ramp {
                Some(ramp) => ("--ramp", ramp.to_string()),
                None => ("--percent", "100".to_owned()),
            };
            vec!["rollout".to_owned(), channel, release.to_string(), flag.to_owned(), share]
        }
    };
    format!("{cancel}\nto continue it, run{}", command_lines(&[command]))
}

fn blocked(world: World, refusal: &Decision) -> String {
    let reasons =
        refusal.blockers.iter().take(2).map(|found| wording::problem(world, refusal, found).message);
    let reasons = Vec::from_iter(reasons).join("; and ");
    match listed(refusal.offered()).as_str() {
        "" => format!("a retirement to become safe: {reasons}"),
        offered => format!("the next step of {offered} to become safe: {reasons}"),
    }
}

/// Not while the channel still offers one of the versions, as it does beneath another hold.
fn can_be_retired(world: World, channel: &ChannelName, hold: &Hold) -> bool {
    let versions =
        hold.versions.iter().map(|version| Versions::Exactly(ReleaseId::new(&hold.component, version)));
    let retire = Request::Retire(Retire::new(Scope::whole(channel), versions.collect()));
    let is_offered = |found: &Found| matches!(found.issue, Issue::RetiresOffered { .. });
    decide(world, &retire).is_ok_and(|decision| !decision.blockers.iter().any(is_offered))
}

/// What is waited for, what a person can do about it, and what tells it from other waits.
fn words(world: World, waiting: &Waiting) -> (String, Option<String>, String) {
    let channel = &waiting.channel;
    match &waiting.wait {
        Wait::Step { release, percent } => {
            let text = format!("the time to take {release} to {percent}");
            (text.clone(), None, text)
        }
        Wait::Evidence { release, percent, readiness } => {
            let what = format!("evidence that {release} is well at {percent}");
            match readiness {
                Readiness::Doubtful(symptom) => {
                    (format!("{what}, but {symptom}"), Some(go_on(channel, release)), format!("{what}?"))
                }
                Readiness::Gathering(installs) => {
                    let text = format!("{what}, from the {installs} installs that it has reached so far");
                    (text, Some(go_on(channel, release)), what)
                }
                Readiness::WaitsForOthers | Readiness::Well | Readiness::TooFew | Readiness::Follows => (
                    format!("{what} on another platform, since too few installs are on this one"),
                    Some(go_on(channel, release)),
                    what,
                ),
            }
        }
        Wait::Check { release, name, reading } => {
            let what = format!("the check {name} to pass for {release}");
            let why = match reading {
                Reading::Failed(value) => format!("it gives {value}"),
                Reading::NoAnswer(why) => format!("it gives no answer, as {why}"),
                Reading::Passed => String::new(),
            };
            (format!("{what}: {why}"), Some(go_on(channel, release)), what)
        }
        Wait::Field { release, hold } => {
            let text = format!("{hold} to leave the field, so that {release} is no longer held");
            let has_window = world.state.policy(channel).support.window(&hold.component).is_some();
            let versions =
                Vec::from_iter(hold.versions.iter().map(|version| format!("{}@{version}", hold.component)));
            let mut retire = vec!["retire", channel.as_str()];
            retire.extend(versions.iter().map(String::as_str));
            let remedy =
                format!("no support window ends that, so once clients have moved on, run{}", run(&retire));
            let is_next = !has_window && can_be_retired(world, channel, hold);
            (text, is_next.then_some(remedy), format!("{release} {}", hold.component))
        }
        Wait::StillRun { release, usage, limit } => {
            let what = format!("under {limit} of installs to run {release}");
            (format!("{what}, which now has {usage}"), None, what)
        }
        Wait::Blocked(refusal) => {
            let text = blocked(world, refusal);
            (text.clone(), None, text)
        }
        Wait::SetByHand { release } => {
            let text = format!("someone to take {release} to 100%, since its ramp was ended by hand");
            let command = run(&["rollout", channel.as_str(), &release.to_string(), "--percent", "100"]);
            (text.clone(), Some(format!("for that, run{command}")), text)
        }
        Wait::Stopped { entry, way_on } => {
            let text = format!("someone to resume or cancel it, since entry {entry} stopped it");
            (text.clone(), Some(after_stop(waiting, way_on)), text)
        }
    }
}

/// What one shipment or ramp waits for, each thing once.
pub(super) fn awaited(world: World, id: ShipmentId, waits: &[Waiting]) -> Vec<Awaited> {
    let mut alike: Vec<(_, &Waiting, Vec<Platform>)> = Vec::new();
    for waiting in waits.iter().filter(|waiting| waiting.id == id) {
        let said = words(world, waiting);
        match alike.iter_mut().find(|(known, first, _)| *known == said && first.until == waiting.until) {
            Some((.., platforms)) => platforms.extend(waiting.platform),
            None => alike.push((said, waiting, Vec::from_iter(waiting.platform))),
        }
    }
    let describe = |((what, remedy, key), waiting, platforms): (
        (String, Option<String>, String),
        &Waiting,
        Vec<Platform>,
    )| {
        let until = waiting.until.filter(|until| *until > world.now);
        let when = until.map(|until| format!(", until {}", minute(until))).unwrap_or_default();
        Awaited {
            text: format!("{}{when}", located(&what, &platforms)),
            remedy,
            until,
            key: Digest::of(format!("{id} {key}")),
            is_step_time: matches!(waiting.wait, Wait::Step { .. }),
            rests_on_signals: matches!(
                waiting.wait,
                Wait::Evidence { .. } | Wait::Check { .. } | Wait::StillRun { .. }
            ),
        }
    };
    alike.into_iter().map(describe).collect()
}
