use flotilla_workflows::plan::{Rollback, Selector};

use crate::change::{self, Consent, Review, Where};
use crate::context::Context;
use crate::ui::Done;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    place: Where,
    /// What to withdraw: a release, or a component's latest promotion [default: the channel's]
    #[arg(value_name = "COMPONENT[@VERSION]")]
    components: Vec<Selector>,
    /// Return to the state just after this ledger entry
    #[arg(long, value_name = "ENTRY")]
    to: Option<u64>,
    /// Also move the clients that already updated, as far as each kind allows
    #[arg(long)]
    rescue: bool,
    #[command(flatten)]
    review: Review,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    let mut rollback = Rollback::new(args.place.into(), args.components);
    (rollback.to, rollback.rescue) = (args.to, args.rescue);
    change::run(cx, rollback, &args.review, Consent::Ask)
}
