use flotilla_compat::Name;
use flotilla_workflows::plan::Rollout;

use crate::change::{self, Consent, Reach, Review, When, Where};
use crate::context::Context;
use crate::ui::Done;

#[derive(clap::Args)]
#[command(mut_group("Reach", |group| group.required(true)))]
pub(crate) struct Args {
    #[command(flatten)]
    place: Where,
    /// Whose rollout to move [default: all that are rolling out]
    #[arg(value_name = "COMPONENT")]
    components: Vec<Name>,
    #[command(flatten)]
    reach: Reach,
    /// Go ahead although some clients may pass through a set that does not work
    #[arg(long, value_name = "REASON", value_parser = crate::cli::reason)]
    accept_skew: Option<String>,
    /// Go ahead although it is halted or withdrawn on the channel before this one
    #[arg(long, value_name = "REASON", value_parser = crate::cli::reason)]
    skip_order: Option<String>,
    #[command(flatten)]
    when: When,
    #[command(flatten)]
    review: Review,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    let mut rollout = Rollout::new(args.place.into(), args.components);
    Reach { percent: rollout.percent, ramp: rollout.ramp } = args.reach;
    (rollout.accept_skew, rollout.skip_order) = (args.accept_skew, args.skip_order);
    change::run_at(cx, rollout, args.when, &args.review, Consent::Ask)
}
