use flotilla_compat::ReleaseId;
use flotilla_control::api::Amend;
use flotilla_workflows::Systems;

use crate::change::{self, Consent, Review};
use crate::context::Context;
use crate::ui::Done;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(value_name = "COMPONENT@VERSION")]
    release: ReleaseId,
    /// New release notes: .md, .html or plain text [repeatable, once for each language]
    #[arg(long, value_name = "[LANGUAGE=]FILE")]
    notes: Vec<String>,
    /// No install should put it off
    #[arg(long)]
    critical: bool,
    /// Take that back
    #[arg(long, conflicts_with = "critical")]
    not_critical: bool,
    /// Keep it from older systems, like 13.5 or macos=13.5; this needs no approval [repeatable]
    #[arg(long, value_name = "[OS=]VERSION")]
    min_os: Vec<String>,
    /// Keep it from these systems, like 15.1, macos=15 or '>=15, <15.2'; this needs no approval [repeatable]
    #[arg(long, value_name = "[OS=]RANGE")]
    exclude_os: Vec<Systems>,
    /// Drop the minimums and exclusions of earlier amendments
    #[arg(long)]
    all_systems: bool,
    #[command(flatten)]
    review: Review,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    let (notes, translations) = crate::notes::read(&args.notes)?;
    let amend = Amend {
        release: args.release,
        notes,
        translations,
        critical: (args.critical || args.not_critical).then_some(args.critical),
        min_os: args.min_os,
        exclude_os: args.exclude_os,
        all_systems: args.all_systems,
    };
    change::run(cx, amend, &args.review, Consent::Ask)
}
