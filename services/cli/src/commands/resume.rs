use flotilla_workflows::plan::{Resume, Selector};

use crate::change::{self, Consent, Review, Waivers, When, Where};
use crate::context::Context;
use crate::ui::Done;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    place: Where,
    /// What to resume [default: the newest halted release of each component, and what was halted with it]
    #[arg(value_name = "COMPONENT[@VERSION]")]
    components: Vec<Selector>,
    #[command(flatten)]
    waivers: Waivers,
    #[command(flatten)]
    when: When,
    #[command(flatten)]
    review: Review,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    let mut resume = Resume::new(args.place.into(), args.components);
    Waivers { accept_skew: resume.accept_skew, skip_order: resume.skip_order } = args.waivers;
    change::run_at(cx, resume, args.when, &args.review, Consent::Ask)
}
