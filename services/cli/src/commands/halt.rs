use flotilla_workflows::plan::{Halt, Selector};

use crate::change::{self, Consent, Review, Where};
use crate::context::Context;
use crate::ui::Done;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    place: Where,
    /// What to halt [default: the channel's latest promotion]
    #[arg(value_name = "COMPONENT[@VERSION]")]
    components: Vec<Selector>,
    /// Also halt the same releases on every other channel that offers them
    #[arg(long)]
    everywhere: bool,
    #[command(flatten)]
    review: Review,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    let request = Halt { scope: args.place.into(), components: args.components, everywhere: args.everywhere };
    change::run(cx, request, &args.review, Consent::NotNeeded)
}
