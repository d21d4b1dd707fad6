use flotilla_compat::counted;
use flotilla_control::api::Publish;
use flotilla_workflows::Problem;

use crate::context::Context;
use crate::time::CLOCK;
use crate::ui::{Done, Failed, document};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Take over these files on the site, which Flotilla did not write, and keep a copy of each. With no
    /// PATH, take over all that are in the way, and overwrite a site that has seen entries which the ledger has lost
    #[arg(long, value_name = "PATH", num_args = 0..)]
    overwrite: Option<Vec<String>>,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    let overwrite = args.overwrite.is_some();
    let published = cx.call(Publish { overwrite, paths: args.overwrite.unwrap_or_default() })?;
    published.paths.iter().for_each(|path| cx.ui.say(path));
    published
        .repaired
        .iter()
        .for_each(|blob| cx.ui.say(format!("Repaired the blob {blob} of TUF metadata.")));
    crate::site::tell_of_strangers(cx.ui, &published);
    published
        .renewed
        .iter()
        .for_each(|entry| cx.ui.say(format!("Signed the metadata anew (entry {entry}).")));
    cx.ui.say(format!(
        "Entry {} is published; {} changed.",
        published.entry,
        counted(published.paths.len(), "path")
    ));
    published.expiries.iter().flat_map(|expiry| &expiry.warning).for_each(|warning| cx.ui.warn(warning));
    // cron looks only at the exit code.
    match published.expiries.iter().find(|expiry| expiry.at <= CLOCK.now()) {
        Some(expiry) => Err(Failed::with(
            Problem::environment(
                "expired",
                format!("{} has expired, and could not be renewed here", expiry.what),
            ),
            document(&published)?,
        )),
        None => document(published),
    }
}
