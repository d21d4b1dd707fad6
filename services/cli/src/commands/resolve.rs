use flotilla_compat::{ChannelName, Platform, ReleaseId};
use flotilla_control::api::Resolve;
use flotilla_feeds::{Action, ResolvedRelease};

use crate::context::Context;
use crate::ui::{Done, document, table};

#[derive(clap::Args)]
pub(crate) struct Args {
    channel: ChannelName,
    /// The client's platform
    #[arg(long)]
    platform: Platform,
    /// A component or capability that the client runs [repeatable]
    #[arg(long, value_name = "NAME@VERSION", value_delimiter = ',')]
    have: Vec<ReleaseId>,
    /// The install's id, which places it in rollouts
    #[arg(long)]
    id: Option<String>,
    /// The version of its operating system, like 15.1
    #[arg(long, value_name = "VERSION")]
    os_version: Option<flotilla_compat::Version>,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    let mut ask = Resolve::new(args.channel.clone(), args.platform);
    ask.have = args.have;
    ask.id = args.id;
    ask.os_version = args.os_version;
    let answer = cx.call(ask)?;

    let row = |step: String, release: &ResolvedRelease| {
        let source = match release.action {
            Action::Keep => "stays as it is".to_owned(),
            Action::Downgrade => format!("down, by a rescue: {}", release.url.as_deref().unwrap_or_default()),
            _ => release.url.clone().unwrap_or("inside another release of this step".to_owned()),
        };
        let urgency = if release.critical { " (critical)" } else { "" };
        [step, release.name.to_string(), format!("{}{urgency}", release.version), source]
    };
    let kept = answer
        .components
        .iter()
        .filter(|release| release.action == Action::Keep)
        .map(|release| row("-".into(), release));
    let moved = answer.steps.iter().zip(1..).flat_map(|(step, number): (_, u32)| {
        step.iter().map(move |release| row(number.to_string(), release))
    });
    cx.ui.say(match answer.components.is_empty() {
        true => format!("{} offers nothing on {}.", args.channel, args.platform),
        false => table(["STEP", "COMPONENT", "VERSION", "FROM"], kept.chain(moved)),
    });
    document(answer)
}
