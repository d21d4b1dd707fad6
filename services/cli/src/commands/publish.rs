use flotilla_control::Depth;
use flotilla_workflows::Problem;

use crate::context::Context;
use crate::ui::{Done, document};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Overwrite a site that has seen entries which the ledger has lost
    #[arg(long)]
    overwrite: bool,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    let published =
        cx.control()?.publish(if args.overwrite { Depth::Overwrite } else { Depth::Files }, cx.ui)?;
    let published = published.ok_or_else(|| {
        Problem::input("bad_config", "there is no site to publish to").hint("set site in flotilla.toml")
    })?;
    published.changed.iter().for_each(|path| cx.ui.say(path));
    cx.ui.say(format!(
        "The site shows entry {}; {} path(s) changed.",
        published.entry,
        published.changed.len()
    ));
    document(published)
}
