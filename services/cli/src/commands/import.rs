use flotilla_compat::{ChannelName, Name, Target};
use flotilla_control::OnFailure;
use flotilla_workflows::plan::{Import, Scope};

use crate::change::{self, Consent, Review};
use crate::context::Context;
use crate::source::{Source, download};
use crate::ui::Done;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    source: Source,
    /// May be left out for an update manifest, whose ids name the components
    #[arg(long, value_name = "NAME")]
    component: Option<Name>,
    /// The channel whose clients read the feed
    #[arg(long)]
    channel: ChannelName,
    /// The platform whose clients read it [repeatable; default: by its own path, or else by each item]
    #[arg(long = "platform", value_name = "PLATFORM", value_delimiter = ',')]
    platforms: Vec<Target>,
    /// Bring the files into the store, verify them, and serve them from here
    #[arg(long)]
    fetch: bool,
    /// Leave a file that cannot be fetched or verified at its old address
    #[arg(long, requires = "fetch")]
    partial: bool,
    /// Go ahead although some clients may pass through a set that does not work
    #[arg(long, value_name = "REASON", value_parser = crate::options::reason)]
    accept_skew: Option<String>,
    #[command(flatten)]
    review: Review,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    let (text, url) = args.source.read(cx.plain_http())?;
    let mut import =
        Import::new(Scope { channel: args.channel, platforms: args.platforms }, args.component, text);
    (import.url, import.accept_skew) = (Some(url), args.accept_skew);
    if args.fetch && args.review.dry_run {
        cx.ui.warn("a dry run fetches nothing, so this plan shows the old addresses");
    } else if args.fetch {
        cx.refuse_server("import --fetch")?;
        let on_failure = if args.partial { OnFailure::Skip } else { OnFailure::Stop };
        for skipped in cx.control()?.fetch(&mut import, &download, on_failure, cx.ui)? {
            cx.ui.warn(format!("left where it is: {skipped}"));
        }
    }
    change::run(cx, import, &args.review, Consent::Ask)
}
