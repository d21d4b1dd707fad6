use flotilla_compat::{ChannelName, ReleaseId};
use flotilla_workflows::plan::Ship;
use flotilla_workflows::{Label, Ramp};

use crate::change::{self, Consent, Passes, Review, When, Where};
use crate::context::Context;
use crate::ui::Done;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    place: Where,
    /// The releases, in any order
    #[arg(required_unless_present_any = ["from", "candidate"], value_name = "COMPONENT@VERSION")]
    releases: Vec<ReleaseId>,
    /// For each component that is not named, ship what this channel offers or is shipping
    #[arg(long, value_name = "CHANNEL")]
    from: Option<ChannelName>,
    /// Move exactly the files that passed this candidate's gate: all its releases, or those named
    #[arg(long, value_name = "ID")]
    candidate: Option<Label>,
    /// Rising percentages with the least time at each, like 1:1h,10:6h,50:1d,100 [default: the policy's, or 100]
    #[arg(long, value_name = "STEPS")]
    ramp: Option<Ramp>,
    #[command(flatten)]
    passes: Passes,
    #[command(flatten)]
    when: When,
    #[command(flatten)]
    review: Review,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    let mut ship = Ship::new(args.place.into(), args.releases);
    ship.from = args.from;
    ship.candidate = args.candidate;
    ship.ramp = args.ramp;
    ship.partial = args.passes.partial;
    ship.allow_jump = args.passes.allow_jump;
    ship.skip_order = args.passes.skip_order;
    ship.accept_skew = args.passes.accept_skew;
    ship.accept_permissions = args.passes.accept_permissions;
    change::run_at(cx, ship, args.when, &args.review, Consent::Ask)
}
