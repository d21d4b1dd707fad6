use flotilla_compat::{ChannelName, Name, Target, listed_briefly};
use flotilla_control::api::GetConfig;
use flotilla_control::{Control, Fetcher, OnFailure};
use flotilla_feeds::paths_to_import;
use flotilla_workflows::plan::{Import, ImportAll, OldFeed, Scope};
use flotilla_workflows::{BaseUrl, Config, Problem, Result};

use crate::change::{self, Consent, Review};
use crate::context::Context;
use crate::host::{Answer, Asking, Host};
use crate::source::{Source, download};
use crate::ui::Done;

#[derive(clap::Args)]
#[command(
    override_usage = "flotilla import --all --from <URL> [OPTIONS]\n       flotilla import <FILE_OR_URL> --channel <CHANNEL> [OPTIONS]"
)]
#[command(mut_arg("feed", |feed| feed.required(false).required_unless_present("all")))]
pub(crate) struct Args {
    #[command(flatten)]
    source: Option<Source>,
    /// Read every own path of the config, and record them all in one plan
    #[arg(long, requires = "from", conflicts_with_all = ["feed", "feed_url", "component", "channel", "platforms"])]
    all: bool,
    /// The old host, for --all
    #[arg(long, value_name = "URL", conflicts_with = "feed")]
    from: Option<BaseUrl>,
    /// May be left out for an update manifest, whose ids name the components
    #[arg(long, value_name = "NAME")]
    component: Option<Name>,
    /// The channel whose clients read the feed
    #[arg(long, required_unless_present = "all")]
    channel: Option<ChannelName>,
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
    asking: Asking,
    #[command(flatten)]
    review: Review,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    if args.fetch {
        cx.refuse_server("import --fetch")?;
    }
    if args.fetch && args.review.dry_run {
        cx.ui.warn("a dry run fetches nothing, so this plan shows the old addresses");
    }
    let control = (args.fetch && !args.review.dry_run).then(|| cx.control()).transpose()?;
    let done = match (&args.from, &args.source, &args.channel) {
        (Some(from), ..) => all(cx, &args, from, control.as_ref()),
        (None, Some(source), Some(channel)) => one(cx, &args, source, channel, control.as_ref()),
        _ => Err(Problem::input("usage", "give a feed and its --channel, or --all --from URL").into()),
    };
    done.inspect(|_| control.iter().for_each(Control::forget_fetches))
}

impl Args {
    fn on_failure(&self) -> OnFailure {
        if self.partial { OnFailure::Skip } else { OnFailure::Stop }
    }
}

fn one(
    cx: &Context,
    args: &Args,
    source: &Source,
    channel: &ChannelName,
    fetch_into: Option<&Control>,
) -> Done {
    let (text, url) = source.read(cx.plain_http())?;
    let scope = Scope { channel: channel.clone(), platforms: args.platforms.clone() };
    let mut import = Import::new(scope, args.component.clone(), text);
    import.url = Some(url);
    import.accept_skew.clone_from(&args.accept_skew);
    if let Some(control) = fetch_into {
        let tell = &|line| cx.ui.tell(line);
        Fetcher {
            control,
            download: &download,
            old_host: None,
            on_failure: args.on_failure(),
            progress: cx.ui,
            tell,
        }
        .fetch(&mut import)?;
    }
    change::run(cx, import, &args.review, Consent::Ask)
}

fn all(cx: &Context, args: &Args, from: &BaseUrl, fetch_into: Option<&Control>) -> Done {
    let config = cx.call(GetConfig {})?;
    let host = Host::new(from, &config.base_url, &args.asking)?;
    let feeds = read_feeds(cx, &config, &host, &args.asking)?;
    let mut import = ImportAll { feeds, accept_skew: args.accept_skew.clone(), ..ImportAll::default() };
    if let Some(control) = fetch_into {
        let download = &|url: &str| host.download(url);
        let tell = &|line| cx.ui.tell(line);
        Fetcher {
            control,
            download,
            old_host: Some(from),
            on_failure: args.on_failure(),
            progress: cx.ui,
            tell,
        }
        .fetch_all(&mut import)?;
    }
    change::run(cx, import, &args.review, Consent::Ask)
}

/// Fails unless each path has given its feed, or a plain 404.
fn read_feeds(cx: &Context, config: &Config, host: &Host, asking: &Asking) -> Result<Vec<OldFeed>> {
    let mut feeds = Vec::new();
    let mut asked: Vec<String> = Vec::new();
    let mut missing = Vec::new();
    let mut failed = Vec::new();
    // The feeds name the versions whose own paths are read after them.
    loop {
        let mut paths = paths_to_import(config, &feeds)?;
        paths.retain(|path| !asked.contains(path) && !asking.skips(path));
        if paths.is_empty() {
            break;
        }
        let count = asked.len() + paths.len();
        for path in paths {
            asked.push(path.clone());
            cx.ui.tell(format!("reading {path} ({} of {count})", asked.len()));
            let (answer, moved) = host.ask(&path, "")?;
            moved.iter().for_each(|moved| cx.ui.warn(format!("{path} is redirected to {moved}")));
            match answer {
                Answer::Text(document) => feeds.push(OldFeed { url: host.address_of(&path), path, document }),
                Answer::Nothing => missing.push(path),
                Answer::Error(status) => failed.push((path, status)),
            }
        }
    }
    if asked.is_empty() {
        return Err(Problem::input("bad_config", "the config has no own path that stands for a feed")
            .hint("list the old host's paths under [components.NAME.paths], and run: flotilla apply"));
    }
    if !failed.is_empty() {
        let answers = listed_briefly(failed.iter().map(|(path, status)| format!("{path} with {status}")));
        let skips = shlex::try_join(failed.iter().flat_map(|(path, _)| ["--skip", path])).unwrap_or_default();
        return Err(Problem::environment(
            "unreachable",
            format!("nothing was imported, because {} answers {answers}", host.url),
        )
        .hint(format!("run the command again; or if it never had anything there, add: {skips}")));
    }
    if feeds.is_empty() {
        let message = format!("{} has nothing at any own path, such as {}", host.url, asked[0]);
        return Err(
            Problem::input("bad_feed", message).hint("give --from the address that those paths start from")
        );
    }
    missing.iter().for_each(|path| cx.ui.warn(format!("the old host has nothing at {path}")));
    Ok(feeds)
}
