use flotilla_workflows::plan::{Resume, Selector};

use crate::change::{self, Consent, Review, Waivers, When, Where};
use crate::context::Context;
use crate::ui::Done;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    place: Where,
    /// What to resume; a withdrawn release needs its version [default: what the latest halt stopped]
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
    let Waivers { accept_skew, skip_order, skip_evidence } = args.waivers;
    let resume = Resume {
        scope: args.place.into(),
        components: args.components,
        accept_skew,
        skip_order,
        skip_evidence,
    };
    change::run_at(cx, resume, args.when, &args.review, Consent::Ask)
}
