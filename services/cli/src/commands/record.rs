use flotilla_compat::ReleaseId;
use flotilla_workflows::plan::Record;
use flotilla_workflows::{Finding, Problem};

use crate::change::{self, Consent, Review};
use crate::context::Context;
use crate::ui::Done;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// They were tested together, and work
    Tested {
        #[command(flatten)]
        pair: Pair,
        /// The evidence, such as the test run
        #[arg(long, value_name = "URL")]
        link: String,
    },
    /// They do not work together, whatever their contracts say; needs --reason
    Bad(Pair),
    /// Take back what was recorded
    Forget(Pair),
}

#[derive(clap::Args)]
pub(crate) struct Pair {
    #[arg(value_name = "COMPONENT@VERSION")]
    first: ReleaseId,
    #[arg(value_name = "COMPONENT@VERSION")]
    second: ReleaseId,
    #[command(flatten)]
    review: Review,
}

pub(crate) fn run(cx: &Context, command: Command) -> Done {
    let (pair, finding) = match command {
        Command::Tested { pair, link } => (pair, Some(Finding::Tested { link })),
        Command::Bad(pair) => {
            let lacking = || {
                Problem::input("usage", "a bad pair needs a reason, which refusals will quote")
                    .hint("add --reason TEXT")
            };
            (pair, Some(Finding::Bad { why: cx.global.reason.clone().ok_or_else(lacking)? }))
        }
        Command::Forget(pair) => (pair, None),
    };
    let request = Record { pair: [pair.first, pair.second], finding };
    change::run(cx, request, &pair.review, Consent::NotNeeded)
}
