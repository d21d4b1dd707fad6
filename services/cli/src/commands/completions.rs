use clap::CommandFactory;
use clap_complete::Shell;
use serde_json::json;

use super::command_line::Cli;
use crate::context::Context;
use crate::ui::Done;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "flotilla", &mut script);
    let script = String::from_utf8_lossy(&script);
    cx.ui.say(script.trim_end());
    Ok(json!({ "script": script }))
}
