use flotilla_workflows::plan::{Request, Resume, Selector};

use crate::change::{self, Consent, Review, Where};
use crate::context::Context;
use crate::ui::Done;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    place: Where,
    /// What to resume [default: everything that is halted]
    #[arg(value_name = "COMPONENT[@VERSION]")]
    components: Vec<Selector>,
    #[command(flatten)]
    review: Review,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    let resume = Resume::new(args.place.into(), args.components);
    change::run(cx, &Request::Resume(resume), &args.review, Consent::Ask)
}
