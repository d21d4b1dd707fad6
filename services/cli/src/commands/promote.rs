use flotilla_compat::{ChannelName, ReleaseId};
use flotilla_workflows::plan::Promote;

use crate::change::{self, Consent, Passes, Reach, Review, When, Where};
use crate::context::Context;
use crate::ui::Done;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    place: Where,
    /// The releases, which move together in one ledger entry
    #[arg(required_unless_present_any = ["candidate", "from"], value_name = "COMPONENT@VERSION")]
    releases: Vec<ReleaseId>,
    /// For each component that is not named, also promote what this channel offers to everyone
    #[arg(long, value_name = "CHANNEL")]
    from: Option<ChannelName>,
    /// Move exactly the files that passed this candidate's gate: all its releases, or those named
    #[arg(long, value_name = "ID")]
    candidate: Option<flotilla_workflows::Label>,
    #[command(flatten)]
    reach: Reach,
    #[command(flatten)]
    passes: Passes,
    #[command(flatten)]
    when: When,
    #[command(flatten)]
    review: Review,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    let promote = Promote {
        scope: args.place.into(),
        releases: args.releases,
        from: args.from,
        candidate: args.candidate,
        percent: args.reach.percent,
        ramp: args.reach.ramp,
        partial: args.passes.partial,
        allow_jump: args.passes.allow_jump,
        skip_order: args.passes.skip_order,
        accept_skew: args.passes.accept_skew,
        accept_permissions: args.passes.accept_permissions,
    };
    change::run_at(cx, promote, args.when, &args.review, Consent::Ask)
}
