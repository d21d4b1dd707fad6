//! The steps that every change shares: show the plan, ask, commit.

use clap::Args;
use flotilla_compat::{ChannelName, Platform, Target, Version};
use flotilla_control::{Outcome, Preview};
use flotilla_workflows::plan::{Request, Scope};
use flotilla_workflows::{Problem, Result};
use serde_json::json;

use crate::context::Context;
use crate::ui::{Done, Failed, described, table};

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

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Consent {
    /// A person must agree, at a prompt or with `--yes`, and only the plan that they saw is run.
    Ask,
    NotNeeded,
}

pub(crate) fn run(cx: &Context, request: &Request, review: &Review, consent: Consent) -> Done {
    let mut control = cx.control()?;
    let preview = control.preview(request)?;
    let agreed = (consent == Consent::Ask).then_some(preview.digest);
    decide(cx, preview, review, consent, || control.commit(request, agreed, &cx.author(), cx.ui))
}

/// Prints the plan, and calls `commit` if it can run and is agreed to.
pub(crate) fn decide(
    cx: &Context,
    mut preview: Preview,
    review: &Review,
    consent: Consent,
    commit: impl FnOnce() -> Result<Outcome>,
) -> Done {
    let (ui, text) = (cx.ui, plan_text(&preview, review));
    let report = |preview: &Preview, entry: Option<u64>| json!({ "changed": entry.is_some(), "entry": entry, "plan": preview });
    let stop = |problem: Problem, preview: &Preview| Err(Failed::with(problem, report(preview, None)));
    ui.say(&text);
    if let Err(blocker) = preview.plan.check() {
        return stop(blocker, &preview);
    }
    if review.dry_run {
        ui.say("Dry run: nothing was changed.");
        return Ok(report(&preview, None));
    }
    if consent == Consent::Ask && !cx.global.yes && !preview.plan.events.is_empty() {
        if !ui.can_ask() {
            return stop(
                Problem::input(
                    "not_confirmed",
                    "nothing was changed, because there is no terminal to ask on",
                )
                .hint("add --yes"),
                &preview,
            );
        }
        if ui.is_json() {
            ui.tell(&text);
        }
        if !ui.confirm("Go ahead?") {
            return stop(Problem::input("not_confirmed", "nothing was changed"), &preview);
        }
    }
    let outcome = commit()?;
    match outcome.entry {
        Some(entry) => ui.say(format!("Done: {} (entry {entry}).", outcome.plan.summary)),
        None => ui.say("Nothing to change."),
    }
    if let Some(published) = outcome.published.as_ref().filter(|published| !published.changed.is_empty()) {
        ui.say(format!("Published {} path(s) to the site.", published.changed.len()));
    }
    preview.plan = outcome.plan;
    let mut report = report(&preview, outcome.entry);
    report["published"] = json!(outcome.published);
    Ok(report)
}

fn plan_text(preview: &Preview, review: &Review) -> String {
    let plan = &preview.plan;
    let mut sections = vec![format!("Plan: {}", plan.summary)];
    if !plan.changes.is_empty() {
        let shown =
            |version: &Option<Version>| version.as_ref().map_or("nothing".to_owned(), Version::to_string);
        let rows = plan.changes.iter().map(|c| {
            [c.component.to_string(), shown(&c.from), shown(&c.to), Platform::describe(&c.platforms)]
        });
        sections.push(table(["COMPONENT", "FROM", "TO", "PLATFORMS"], rows));
    }
    if !review.no_diff && plan.blockers.is_empty() {
        // The download aliases say no more than the table above.
        sections.extend(
            preview
                .feeds
                .iter()
                .filter(|feed| !feed.path.starts_with("/download/"))
                .map(|feed| format!("--- {}\n{}", feed.path, feed.diff.trim_end())),
        );
    }
    let waivers = plan.waivers.iter().map(|waiver| format!("accepted: {}", waiver.message));
    let notes = plan.notes.iter().map(|note| format!("note: {note}"));
    // The first blocker is the command's error, and its hint is given there once.
    let blockers = plan.blockers.iter().skip(1).map(|blocker| {
        let hint = blocker.hint.clone().filter(|_| blocker.hint != plan.blockers[0].hint);
        described("blocked", &Problem { hint, ..blocker.clone() })
    });
    let remarks: Vec<String> = waivers.chain(notes).chain(blockers).collect();
    sections.extend((!remarks.is_empty()).then(|| remarks.join("\n")));
    sections.join("\n\n") + "\n"
}
