use flotilla_control::api::Rollback;
use flotilla_workflows::plan::Selector;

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
    /// Withdraw all that was promoted after this ledger entry; what was stopped stays stopped
    #[arg(long, value_name = "ENTRY")]
    to: Option<u64>,
    /// Also move the clients that already updated, as far as each kind allows
    #[arg(long)]
    rescue: bool,
    #[command(flatten)]
    review: Review,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    let rollback =
        Rollback { scope: args.place.into(), components: args.components, to: args.to, rescue: args.rescue };
    change::run(cx, rollback, &args.review, Consent::Ask)
}
