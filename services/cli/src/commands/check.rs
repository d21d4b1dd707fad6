use flotilla_compat::{Platform, counted};
use flotilla_feeds::{Reader, check};
use flotilla_workflows::Problem;
use serde_json::json;

use crate::context::Context;
use crate::source::Source;
use crate::ui::{Done, Failed, table};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    source: Source,
    /// For an app, only the client on this platform
    #[arg(long)]
    platform: Option<Platform>,
    /// The build that the app runs
    #[arg(long, value_name = "BUILD")]
    installed: Option<String>,
    /// The version of its system [default: each that the feed tells apart]
    #[arg(long, value_name = "VERSION")]
    os: Option<String>,
    /// A Sparkle channel that it opts into [repeatable; default: none, and then each in turn]
    #[arg(long = "channel", value_name = "NAME")]
    channels: Vec<String>,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    let ((text, url), mut reader) = (args.source.read(cx.plain_http())?, Reader::default());
    reader.platform = args.platform;
    reader.installed = args.installed;
    reader.os = args.os;
    reader.channels = args.channels;
    let checked = check(&text, Some(&url), &reader)?;
    let rows = checked.picks.iter().map(|pick| {
        let traits = pick.traits.iter().map(|word| format!(", {word}")).collect::<String>();
        [
            pick.client.clone(),
            pick.version.as_ref().map_or("nothing".to_owned(), |version| format!("{version}{traits}")),
            pick.url.clone().unwrap_or_default(),
        ]
    });
    if !checked.picks.is_empty() {
        cx.ui.say(table(["CLIENT", "TAKES", "FROM"], rows) + "\n");
    }
    checked.faults.iter().for_each(|fault| cx.ui.say(format!("fault: {fault}")));
    checked.oddities.iter().for_each(|oddity| cx.ui.say(format!("odd: {oddity}")));
    match checked.faults.len() {
        0 => {
            cx.ui.say("No faults. Clients were modelled, and no file was downloaded.");
            Ok(json!(checked))
        }
        count => Err(Failed::with(
            Problem::refused("faulty_feed", format!("the feed has {}", counted(count, "fault"))),
            json!(checked),
        )),
    }
}
