use flotilla_workflows::plan::{Resume, Selector};

use crate::change::{self, Consent, Review, When, Where};
use crate::context::Context;
use crate::ui::Done;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    place: Where,
    /// What to resume [default: everything that is halted]
    #[arg(value_name = "COMPONENT[@VERSION]")]
    components: Vec<Selector>,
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
    let mut resume = Resume::new(args.place.into(), args.components);
    resume.skip_order = args.skip_order;
    resume.accept_skew = args.accept_skew;
    change::run_at(cx, resume, args.when, &args.review, Consent::Ask)
}
