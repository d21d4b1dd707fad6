//! `backup` and `restore`.

use std::path::PathBuf;

use flotilla_compat::{counted, listed};
use flotilla_control::{Backup, NewPlaces, Passphrase, back_up, check_backup, restore_backup};
use flotilla_workflows::{Problem, Result};

use crate::context::Context;
use crate::time::CLOCK;
use crate::ui::{Done, Failed, document};

const VARIABLE: &str = "FLOTILLA_BACKUP_PASSPHRASE";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The backup, or a folder for a new one. Its passphrase is asked for, or is in FLOTILLA_BACKUP_PASSPHRASE
    file: PathBuf,
    /// Write nothing: prove that this backup would restore
    #[arg(long)]
    check: bool,
}

#[derive(clap::Args)]
pub(crate) struct RestoreArgs {
    /// The backup. Its passphrase is asked for, or is in FLOTILLA_BACKUP_PASSPHRASE
    file: PathBuf,
    /// A folder or s3://bucket/prefix for the store [default: where the config says]
    #[arg(long, value_name = "ADDRESS")]
    store: Option<String>,
    /// The folder for the private keys [default: where the config says]
    #[arg(long, value_name = "FOLDER")]
    keys: Option<String>,
}

/// Each prompt must get the same answer.
fn passphrase(cx: &Context, prompts: &[&str]) -> Result<Passphrase> {
    if let Some(text) = std::env::var(VARIABLE).ok().filter(|text| !text.is_empty()) {
        return Passphrase::new(text);
    }
    if !cx.ui.can_ask() {
        let problem =
            Problem::input("usage", "a backup has a passphrase, and there is no terminal to ask on");
        return Err(problem.hint(format!("put it in {VARIABLE}")));
    }
    let ask = |prompt: &&str| rpassword::prompt_password(prompt).map_err(Problem::io("read the passphrase"));
    let mut answers = prompts.iter().map(ask).collect::<Result<Vec<_>>>()?;
    answers.dedup();
    match <[String; 1]>::try_from(answers) {
        Ok([text]) => Passphrase::new(text),
        Err(_) => Err(Problem::input("bad_input", "the two passphrases differ")),
    }
}

/// Fails if the backup lacks a key that releases need.
fn judge(cx: &Context, backup: &Backup, report: serde_json::Value) -> Done {
    for key in &backup.missing_keys {
        cx.ui.warn(format!("with this backup alone, {}", key.message));
    }
    if !backup.keys_in_hsm.is_empty() {
        let names = listed(&backup.keys_in_hsm);
        cx.ui.warn(format!(
            "it only names the keys that are in the HSM ({names}); back up the device with its maker's tools"
        ));
    }
    if backup.hosted > 0 {
        cx.ui
            .say(format!("No backup holds the {} that another host serves.", counted(backup.hosted, "file")));
    }
    match listed(backup.missing_keys.iter().filter(|key| key.is_needed).map(|key| &key.key)) {
        none if none.is_empty() => Ok(report),
        keys => {
            let problem =
                Problem::environment("backup_incomplete", format!("the backup lacks private keys: {keys}"));
            Err(Failed::with(problem.hint("make a new backup where all the keys are"), report))
        }
    }
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    cx.refuse_server("backup")?;
    let backup = if args.check {
        check_backup(&args.file, &passphrase(cx, &["Passphrase: "])?, cx.control().ok().as_ref(), cx.ui)?
    } else {
        let control = cx.control()?;
        back_up(&control, &args.file, &passphrase(cx, &["Passphrase: ", "Again: "])?, cx.ui)?
    };
    let Backup { product, entry, .. } = &backup;
    let blobs = counted(backup.blobs, "blob");
    cx.ui.say(format!("{} holds {product} up to entry {entry}: its config, its keys and {blobs}. All of it was read and checked.", backup.file.display()));
    if let Some(behind) = backup.behind.filter(|behind| *behind > 0) {
        cx.ui.say(format!("The store has {behind} later entries."));
    }
    judge(cx, &backup, document(&backup)?)
}

pub(crate) fn restore(cx: &Context, args: RestoreArgs) -> Done {
    cx.refuse_server("restore")?;
    let places = NewPlaces { store: args.store, keys: args.keys };
    let passphrase = passphrase(cx, &["Passphrase: "])?;
    let restored =
        restore_backup(&args.file, &passphrase, &cx.global.config, &places, (&cx.author()?, CLOCK), cx.ui)?;
    let Backup { product, entry, missing_keys, .. } = &restored.backup;
    cx.ui.say(format!("The keys of {product} are in {}.", restored.keys.display()));
    cx.ui.say(match restored.store_survived {
        true => format!("The store in {} has all that the backup has, and stays.", restored.store),
        false => format!("The store in {} is back, up to entry {entry}.", restored.store),
    });
    crate::site::tell_of_recovery(cx.ui, &restored.recovered);
    missing_keys.iter().for_each(|key| cx.ui.warn(&key.message));
    document(restored)
}
