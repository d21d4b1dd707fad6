use flotilla_compat::ReleaseId;
use flotilla_workflows::plan::Promote;

use crate::change::{self, Consent, Reach, Review, When, Where};
use crate::context::Context;
use crate::options::reason;
use crate::ui::Done;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    place: Where,
    /// The releases, which move together in one ledger entry
    #[arg(required_unless_present = "candidate", value_name = "COMPONENT@VERSION")]
    releases: Vec<ReleaseId>,
    /// Move exactly the files that passed this candidate's gate: all its releases, or those named
    #[arg(long, value_name = "ID")]
    candidate: Option<flotilla_workflows::Label>,
    #[command(flatten)]
    reach: Reach,
    /// Go ahead on the platforms that have a file, though others have none
    #[arg(long)]
    partial: bool,
    /// Pass over the channel before this one, or the soak there, for a hotfix
    #[arg(long, value_name = "REASON", value_parser = reason)]
    skip_order: Option<String>,
    /// Allow the major number to rise by more than one
    #[arg(long)]
    allow_jump: bool,
    /// Go ahead although some clients may pass through a set that does not work
    #[arg(long, value_name = "REASON", value_parser = reason)]
    accept_skew: Option<String>,
    /// Go ahead although Chromium will disable an extension until its user agrees to new permissions
    #[arg(long, value_name = "REASON", value_parser = reason)]
    accept_permissions: Option<String>,
    #[command(flatten)]
    when: When,
    #[command(flatten)]
    review: Review,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    let promote = Promote {
        scope: args.place.into(),
        releases: args.releases,
        candidate: args.candidate,
        percent: args.reach.percent,
        ramp: args.reach.ramp,
        partial: args.partial,
        allow_jump: args.allow_jump,
        skip_order: args.skip_order,
        accept_skew: args.accept_skew,
        accept_permissions: args.accept_permissions,
    };
    change::run_at(cx, promote, args.when, &args.review, Consent::Ask)
}
