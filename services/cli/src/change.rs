//! The steps that every change shares: show the plan, ask, commit.

use clap::Args;
use flotilla_compat::{ChannelName, Platform, Target, Version, counted};
use flotilla_control::api::{Action, Change, PlanOf};
use flotilla_control::{Outcome, Preview};
use flotilla_feeds::FeedDiff;
use flotilla_workflows::plan::Scope;
use flotilla_workflows::{Code, Percent, Problem, Ramp, Waiting};
use jiff::Timestamp;
use serde_json::json;

use crate::context::Context;
use crate::ui::{Done, Failed, table};
use crate::waiting;

#[derive(Args)]
pub(crate) struct Where {
    /// The channel
    pub(crate) channel: ChannelName,
    /// Only on this platform; the others keep what they have [repeatable]
    #[arg(long = "platform", value_name = "PLATFORM", value_delimiter = ',')]
    platforms: Vec<Target>,
}

impl From<Where> for Scope {
    fn from(place: Where) -> Self {
        Self { channel: place.channel, platforms: place.platforms }
    }
}

#[derive(Args, Default)]
pub(crate) struct Review {
    /// Only print the plan; the exit code says whether it could run
    #[arg(long)]
    pub(crate) dry_run: bool,
    /// Leave the feed diff out of the printed plan
    #[arg(long)]
    no_diff: bool,
}

#[derive(Args, Default)]
pub(crate) struct When {
    /// Let it take effect later, like '2026-12-28 09:00' (UTC) or 12h; an admin plane or a tick carries it out
    #[arg(long, value_name = "TIME", value_parser = crate::time::future)]
    at: Option<Timestamp>,
}

/// What gets a new release past the review.
#[derive(Args)]
pub(crate) struct Passes {
    /// Go ahead on the platforms that have a file, though others have none
    #[arg(long)]
    pub(crate) partial: bool,
    /// Pass over the channel before this one, or the soak there, for a hotfix
    #[arg(long, value_name = "REASON", value_parser = crate::options::reason)]
    pub(crate) skip_order: Option<String>,
    /// Allow the major number to rise by more than one
    #[arg(long)]
    pub(crate) allow_jump: bool,
    /// Go ahead although some clients may pass through a set that does not work
    #[arg(long, value_name = "REASON", value_parser = crate::options::reason)]
    pub(crate) accept_skew: Option<String>,
    /// Go ahead although Chromium will disable an extension until its user agrees to new permissions
    #[arg(long, value_name = "REASON", value_parser = crate::options::reason)]
    pub(crate) accept_permissions: Option<String>,
}

#[derive(Args)]
pub(crate) struct Waivers {
    /// Go ahead although some clients may pass through a set that does not work
    #[arg(long, value_name = "REASON", value_parser = crate::options::reason)]
    pub(crate) accept_skew: Option<String>,
    /// Go ahead although it is halted or withdrawn on the channel before this one
    #[arg(long, value_name = "REASON", value_parser = crate::options::reason)]
    pub(crate) skip_order: Option<String>,
    /// Let it go on by time alone, whatever the fleet's counts and the policy's checks say
    #[arg(long, value_name = "REASON", value_parser = crate::options::reason)]
    pub(crate) skip_evidence: Option<String>,
}

#[derive(Args)]
#[group(multiple = false)]
pub(crate) struct Reach {
    /// Offer it to this much of the fleet, like 10 or 0.5
    #[arg(long, value_name = "N")]
    pub(crate) percent: Option<Percent>,
    /// Rising percentages with the time to stay at each, like 1:1h,10:6h,50:1d,100; an admin plane or a tick takes the steps
    #[arg(long, value_name = "STEPS")]
    pub(crate) ramp: Option<Ramp>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Consent {
    /// A person must agree, at a prompt or with `--yes`, and only the plan that they saw is run.
    Ask,
    /// The same, but without asking where no feed that exists would change.
    AskIfSeen,
    NotNeeded,
}

pub(crate) fn run(cx: &Context, request: impl Action, review: &Review, consent: Consent) -> Done {
    run_at(cx, request, When::default(), review, consent)
}

fn report(preview: &Preview, entry: Option<u64>) -> serde_json::Value {
    json!({ "changed": entry.is_some(), "entry": entry, "plan": preview })
}

/// Stopping a release cannot wait for an admin plane that is down.
fn with_way_round<A: Action>(problem: Problem) -> Problem {
    if !problem.is(Code::Unreachable) || !["halt", "rollback"].contains(&A::NAME) {
        return problem;
    }
    let hint = format!(
        "{}; if the plane stays down, run it where the store and the keys are, without --server and FLOTILLA_SERVER",
        problem.hint.as_deref().unwrap_or("run it again")
    );
    problem.hint(hint)
}

/// Prints the plan, and commits it if it can run and is agreed to.
pub(crate) fn run_at<A: Action>(
    cx: &Context,
    request: A,
    When { at }: When,
    review: &Review,
    consent: Consent,
) -> Done {
    if !review.dry_run {
        cx.prepare_to_write()?;
    }
    let preview = cx.call(PlanOf { request: request.clone(), at }).map_err(with_way_round::<A>)?;
    let ui = cx.ui;
    let stop = |problem: Problem| Failed::with(problem, report(&preview, None));
    if let Some((first, others)) = preview.plan.blockers.split_first() {
        return Err(stop(with_others(first, others)));
    }
    let text = plan_text(&preview, at, review);
    ui.say(&text);
    if review.dry_run {
        ui.say("Dry run: nothing was changed.");
        return Ok(report(&preview, None));
    }
    let is_asked = match consent {
        Consent::Ask => true,
        Consent::AskIfSeen => preview.feeds.iter().any(|feed| feed.existed),
        Consent::NotNeeded => false,
    };
    // There is no point in asking about a change that the store is sure to refuse.
    let lacks_approval =
        preview.plan.approvals_needed > 0 && cx.global.server.is_none() && cx.global.break_glass.is_none();
    if is_asked && !lacks_approval && !cx.global.yes && !preview.plan.events.is_empty() {
        if ui.is_json() && ui.can_ask() {
            ui.tell(&text);
        }
        cx.agree("Go ahead?").map_err(stop)?;
    }
    let digest = (consent != Consent::NotNeeded).then_some(preview.digest);
    let outcome = cx.call(Change { request, digest, at })?;
    conclude(cx, preview, outcome)
}

/// A blocked plan is its first blocker. The others follow it, and the hint comes last.
fn with_others(first: &Problem, others: &[Problem]) -> Problem {
    Problem { causes: [&first.causes, others].concat(), ..first.clone() }
}

fn conclude(cx: &Context, mut preview: Preview, outcome: Outcome) -> Done {
    let (waiting, takes_effect) = (outcome.plan.waiting, outcome.plan.takes_effect());
    if let Some(entry) = outcome.entry.filter(|_| outcome.plan.withdraws_at_once) {
        cx.ui.say(format!("Rolled back (entry {entry}); only the rescue waits."));
    }
    cx.ui.say(match (waiting, outcome.entry) {
        (Some(Waiting { proposal, approvals_missing: 0, at: Some(at), .. }), _) => {
            format!("Scheduled as {proposal} for {at:.0}; an admin plane or a tick carries it out.")
        }
        (Some(Waiting { proposal, approvals_missing: approvals, .. }), _) => {
            let approvals = counted(approvals, "approval");
            format!("{proposal} waits for {approvals}. Another manager runs: flotilla approve {proposal}")
        }
        (None, Some(entry)) => format!("Done: {} (entry {entry}).", outcome.plan.summary),
        (None, None) => "Nothing to change.".to_owned(),
    });
    outcome
        .steps
        .iter()
        .for_each(|step| cx.ui.say(format!("Done: {} (entry {}).", step.summary, step.entry)));
    outcome
        .shipment
        .iter()
        .filter(|shipment| shipment.end.is_none())
        .for_each(|shipment| cx.ui.say(shipment));
    if let Some(published) = outcome.published.as_ref().filter(|published| !published.paths.is_empty()) {
        cx.ui.say(format!("Published {} to the site.", counted(published.paths.len(), "path")));
    }
    outcome.published.iter().for_each(|published| crate::site::tell_of_strangers(cx.ui, published));
    outcome.new_keys.iter().for_each(|made| match &cx.global.server {
        Some(_) => cx.ui.say(format!("On the server: {}", made.advice)),
        None => cx.ui.say(&made.advice),
    });
    preview.plan = outcome.plan;
    let mut report = report(&preview, outcome.entry);
    report["changed"] = json!(outcome.entry.is_some() && takes_effect);
    report["published"] = json!(outcome.published);
    report["new_keys"] = json!(outcome.new_keys);
    report["proposal"] = json!(outcome.proposal);
    if outcome.shipment.is_some() {
        report["shipment"] = json!(outcome.shipment);
        report["steps"] = json!(outcome.steps);
    }
    if waiting.is_some_and(|waiting| waiting.approvals_missing > 0) {
        Err(Failed::waiting(report))
    } else {
        Ok(report)
    }
}

/// An install script is long, and offers what the manifest beside it does.
fn diff_text(feed: &FeedDiff, review: &Review) -> String {
    let is_script = ["/install.sh", "/install.ps1"].iter().any(|name| feed.path.ends_with(name));
    match is_script && !review.dry_run {
        true => format!("--- {} changes too, as --dry-run shows", feed.path),
        false => format!("--- {}\n{}", feed.path, feed.diff.trim_end()),
    }
}

fn plan_text(preview: &Preview, at: Option<Timestamp>, review: &Review) -> String {
    let plan = &preview.plan;
    let mut sections = vec![format!("Plan: {}", plan.summary)];
    let at = at.or(plan.waiting.and_then(|waiting| waiting.at));
    sections.extend(at.map(|at| format!("It takes effect at {at:.0}, and not before.")));
    if !plan.changes.is_empty() && plan.way.is_empty() {
        let shown = |version: &Option<Version>, percent: Option<Percent>| match (version, percent) {
            (Some(version), Some(percent)) if percent < Percent::ALL => format!("{version} at {percent}"),
            _ => version.as_ref().map_or("nothing".to_owned(), Version::to_string),
        };
        let rows = plan.changes.iter().map(|c| {
            [
                c.channel.as_ref().map_or(c.component.to_string(), |on| format!("{} on {on}", c.component)),
                shown(&c.from, c.from_percent),
                shown(&c.to, c.to_percent),
                Platform::describe(&c.platforms),
            ]
        });
        sections.push(table(["COMPONENT", "FROM", "TO", "PLATFORMS"], rows));
    }
    sections.extend((!plan.way.is_empty()).then(|| waiting::way(&plan.way)));
    if !review.no_diff {
        // The download aliases say no more than the table above.
        sections.extend(
            preview
                .feeds
                .iter()
                .filter(|feed| !feed.path.starts_with("/download/"))
                .map(|feed| diff_text(feed, review)),
        );
    }
    let waivers = plan.waivers.iter().map(|waiver| format!("accepted: {}", waiver.message));
    let notes = plan.notes.iter().map(|note| format!("note: {note}"));
    let approvals = (plan.approvals_needed > 0)
        .then(|| format!("note: this needs {}", counted(plan.approvals_needed, "approval")));
    let impact = preview.impact.iter().map(|impact| format!("fleet: {impact}"));
    let remarks: Vec<String> = impact.chain(waivers).chain(notes).chain(approvals).collect();
    sections.extend((!remarks.is_empty()).then(|| remarks.join("\n")));
    sections.join("\n\n") + "\n"
}
