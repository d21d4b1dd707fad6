use flotilla_workflows::plan::{Rollout, Selector};

use crate::change::{self, Consent, Reach, Review, Waivers, When, Where};
use crate::context::Context;
use crate::ui::Done;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("how").args(["percent", "ramp", "skip_evidence"]).multiple(true).required(true))]
pub(crate) struct Args {
    #[command(flatten)]
    place: Where,
    /// Whose rollout to move; with a version, only if that is the one [default: all that are rolling out]
    #[arg(value_name = "COMPONENT[@VERSION]")]
    components: Vec<Selector>,
    #[command(flatten)]
    reach: Reach,
    #[command(flatten)]
    waivers: Waivers,
    #[command(flatten)]
    when: When,
    #[command(flatten)]
    review: Review,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    let mut rollout = Rollout::new(args.place.into(), args.components);
    Reach { percent: rollout.percent, ramp: rollout.ramp } = args.reach;
    Waivers {
        accept_skew: rollout.accept_skew,
        skip_order: rollout.skip_order,
        skip_evidence: rollout.skip_evidence,
    } = args.waivers;
    change::run_at(cx, rollout, args.when, &args.review, Consent::Ask)
}
