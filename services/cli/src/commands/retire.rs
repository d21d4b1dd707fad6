use flotilla_workflows::plan::{Retire, Versions};

use crate::change::{self, Consent, Review, Where};
use crate::context::Context;
use crate::ui::Done;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    place: Where,
    /// Like 'agent-server <1.5', or agent-server@1.4.2 for one release
    #[arg(required = true, value_name = "'COMPONENT RANGE'")]
    versions: Vec<Versions>,
    /// Put retired versions back in the field, and hold what does not work with them
    #[arg(long)]
    undo: bool,
    #[command(flatten)]
    review: Review,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    let request = Retire { scope: args.place.into(), versions: args.versions, undo: args.undo };
    change::run(cx, request, &args.review, Consent::Ask)
}
