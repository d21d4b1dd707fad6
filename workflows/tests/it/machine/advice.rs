//! Following a refusal's advice as a script would, and checking where it leads.

use flotilla_compat::{Platform, ReleaseId};
use flotilla_workflows::plan::{Plan, Request, Scope};
use flotilla_workflows::{Client, Cohort, End, Move, Percent, Ramp, State, Step, offered};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::driver::{Answer, Machine};
use super::oracle::{Failure, Promise, is_in_scope};
use crate::product::parsed;

pub(super) fn follow(
    machine: &mut Machine,
    refused: &Request,
    plan: Option<&Plan>,
    advice: &[Vec<String>],
) -> Result<(), Failure> {
    let before = machine.state.clone();
    for command in advice {
        let (request, at) = parse(command, refused);
        if !carry_out(machine, &request, at)? {
            return Err(Promise::AdviceWorks.broken(format!("{command:?} did not go through")));
        }
    }
    if advice.len() > 1 {
        machine.tally.add("followed advice of several steps");
    }
    plan.map_or(Ok(()), |plan| check_end(refused, plan, &before, &machine.state))
}

/// Asks for a change, has it approved, and waits for its time. Returns whether it happened.
fn carry_out(machine: &mut Machine, request: &Request, at: Option<Timestamp>) -> Result<bool, Failure> {
    let proposal = match machine.ask(request, at)? {
        Answer::Done => return Ok(true),
        Answer::Refused(..) => return Ok(false),
        Answer::Proposed(proposal) => proposal,
    };
    if machine.state.proposal(proposal).unwrap().needed > 0 {
        machine.approve(proposal)?;
    }
    if let Some(at) = at {
        machine.now = at;
        machine.settle(proposal)?;
    }
    Ok(machine.state.proposal(proposal).unwrap().end == Some(End::Done))
}

/// `apply` reads its config from a file, for which the refused request stands in.
fn parse(command: &[String], refused: &Request) -> (Request, Option<Timestamp>) {
    let first_option = command.iter().position(|word| word.starts_with("--")).unwrap_or(command.len());
    let (words, options) = command.split_at(first_option);
    let scope = || json!({ "channel": words[1] });
    let mut request = match (words[0].as_str(), refused) {
        ("promote", _) => json!({ "scope": scope(), "releases": words[2..] }),
        ("retire", _) => json!({ "scope": scope(), "versions": words[2..] }),
        ("rollout" | "resume" | "halt" | "rollback", _) => {
            json!({ "scope": scope(), "components": words[2..] })
        }
        ("cancel", _) => json!({ "proposal": words[1] }),
        ("apply", Request::Apply(apply)) => json!({ "config": apply.config }),
        _ => panic!("no script could run {command:?}"),
    };
    request["action"] = json!(words[0]);

    let mut at = None;
    let mut options = options.iter();
    while let Some(option) = options.next() {
        let field = option.trim_start_matches("--").replace('-', "_");
        let mut value = || options.next().unwrap().replace("REASON", "the advice says so");
        match field.as_str() {
            "partial" | "allow_jump" | "allow_removal" | "everywhere" => request[&field] = json!(true),
            "platform" => request["scope"]["platforms"] = Value::from_iter(value().split(',')),
            "to" => request["to"] = json!(parsed::<u64>(value())),
            "at" => at = Some(parsed(value())),
            "reason" => drop(value()),
            _ => request[&field] = json!(value()),
        }
    }
    (serde_json::from_value(request).unwrap(), at)
}

fn check_end(refused: &Request, plan: &Plan, before: &State, after: &State) -> Result<(), Failure> {
    let missed = |what: String| Err(Promise::AdviceWorks.broken(what));
    let (scope, asked) = match refused {
        Request::Promote(promote) => (&promote.scope, Some(first_share(promote.percent, &promote.ramp))),
        Request::Rollout(rollout) => (&rollout.scope, Some(first_share(rollout.percent, &rollout.ramp))),
        Request::Resume(resume) => (&resume.scope, None),
        Request::Apply(apply) if apply.config != *after.config() => {
            return missed("the config is not the one that was asked for".to_owned());
        }
        Request::Retire(retire) => {
            let is_left = |one: &&Move| {
                let track = after.track(&retire.scope.channel, &one.release.component, one.platform);
                track.unwrap().field().contains(&one.release.version)
            };
            return plan.moves().find(is_left).map_or(Ok(()), |one| missed(format!("{one:?} was not taken")));
        }
        _ => return Ok(()),
    };
    for (release, platform) in wanted(refused, scope, plan, before) {
        let track = before.track(&scope.channel, &release.component, platform);
        let had = track.and_then(|track| track.offering(&release.version));
        // A resumption asks for the share that the release had.
        let asked = asked.unwrap_or_else(|| had.unwrap().share.percent);
        // A promotion does not narrow what is on offer already.
        let kept = share_on_offer(before, scope, &release, platform);
        let limit =
            kept.filter(|_| matches!(refused, Request::Promote(_))).map_or(asked, |kept| kept.max(asked));
        let share = share_on_offer(after, scope, &release, platform);
        if !share.is_some_and(|share| (asked..=limit).contains(&share)) {
            return missed(format!("{release} was asked for at {asked} on {platform}, and is at {share:?}"));
        }
    }
    Ok(())
}

fn first_share(percent: Option<Percent>, ramp: &Option<Ramp>) -> Percent {
    let of_ramp = ramp.as_ref().map(|ramp| parsed(ramp.to_string().split(':').next().unwrap()));
    percent.or(of_ramp).unwrap_or(Percent::ALL)
}

/// Only the plan knows which releases a request with no versions was about.
fn wanted(refused: &Request, scope: &Scope, plan: &Plan, state: &State) -> Vec<(ReleaseId, Platform)> {
    let Request::Promote(promote) = refused else {
        // A rollout that was overtaken stays so when it is resumed, even if nothing blocks that.
        let granted = state.with(&plan.events, Timestamp::UNIX_EPOCH).unwrap();
        let offers = plan.moves().filter(|one| matches!(one.step, Step::Resume | Step::Roll(_)));
        return offers
            .filter(|one| share_on_offer(&granted, scope, &one.release, one.platform).is_some())
            .map(|one| (one.release.clone(), one.platform))
            .collect();
    };
    let mut wanted = Vec::new();
    for release in &promote.releases {
        for &platform in &state.config().components[&release.component].platforms {
            let has_file = state.find(release).unwrap().payload(platform).is_some();
            if has_file && is_in_scope(scope, platform) {
                wanted.push((release.clone(), platform));
            }
        }
    }
    wanted
}

fn share_on_offer(state: &State, scope: &Scope, release: &ReleaseId, platform: Platform) -> Option<Percent> {
    let catalogue = state.catalogue(&scope.channel).unwrap();
    let client = Client { cohort: Cohort::First, ..Client::default().on(platform) };
    let found = offered(&catalogue, &release.component, &client).find(|one| one.release.id == *release);
    found.map(|one| one.offering.share.percent)
}
