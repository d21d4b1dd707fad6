use std::path::{Path, PathBuf};

use flotilla_compat::{counted, listed};
use flotilla_control::{keys_to_move, move_keys_to_hsm, probe_hsm};
use serde_json::json;

use crate::context::Context;
use crate::ui::{Done, Failed, document, table};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Try the device with keys that are then destroyed, and say which of Flotilla's it can hold
    Check,
    /// Move into the device the keys that are files, and that the config wants there
    Move {
        /// A folder that gets the private keys as they were, to be kept offline or destroyed
        #[arg(long, value_name = "FOLDER")]
        old_keys: PathBuf,
    },
}

pub(crate) fn run(cx: &Context, command: Command) -> Done {
    cx.refuse_server("hsm")?;
    match command {
        Command::Check => check(cx),
        Command::Move { old_keys } => move_in(cx, &old_keys),
    }
}

fn check(cx: &Context) -> Done {
    let (all, verdict) = probe_hsm(&cx.settings()?)?;
    let rows = all.iter().map(|one| {
        [one.keys.to_string(), if one.works { "yes" } else { "no" }.to_owned(), one.detail.clone()]
    });
    cx.ui.say(table(["KEYS", "WORKS", "WHY"], rows));
    let report = json!({ "uses": all });
    verdict.map(|()| report.clone()).map_err(|problem| Failed::with(problem, report))
}

fn move_in(cx: &Context, old_keys: &Path) -> Done {
    let control = cx.control()?;
    let names = keys_to_move(&control)?;
    if !names.is_empty() {
        cx.ui.say(format!(
            "Plan: move the keys of {} into the HSM, and their files to {}. Clients see no change.",
            listed(&names),
            old_keys.display()
        ));
        cx.agree("Go ahead?")?;
    }
    let report = move_keys_to_hsm(&control, old_keys)?;
    cx.ui.say(match report.moved.len() {
        0 => "No key was moved.".to_owned(),
        count => format!(
            "Moved {}. Restart each admin plane with [hsm] in its config, give other writers the new key folder, and make a backup under a new name.\n\
             {} and your earlier backups still hold those private keys. Keep them offline, or once the device has a backup of its own, destroy them.",
 counted(count, "key"),
            old_keys.display()
        ),
    });
    for variable in &report.variables {
        cx.ui.warn(format!("{variable} still holds a private key, and wins over the key folder; unset it"));
    }
    if !report.left.is_empty() {
        let files = listed(report.left.iter().map(|file| file.display()));
        cx.ui.say(format!("These stay files, since they are retired, of Sparkle's older form, or not among keys under [hsm]: {files}"));
    }
    document(report)
}
