use std::path::{Path, PathBuf};

use flotilla_control::api::GetRoot;
use flotilla_control::{
    Control, NewKeys, RootChange, RootDraft, TufRole, draft_root, files_of, keys_made_for, make_root_key,
    read_root_key, submit_root,
};
use flotilla_workflows::{Code, Problem, Result};
use serde_json::json;

use crate::context::Context;
use crate::ui::{Done, Failed};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Print the newest root, which installers pin
    Show,
    /// Sign the same keys again, with a later expiry
    Renew(Signers),
    /// Write a new root key to a file, and print its public half; this needs no store
    Keygen { file: PathBuf },
    /// Add a signature to a draft; this needs no store
    Sign {
        draft: PathBuf,
        /// A private root key [repeatable]
        #[arg(long = "root-key", value_name = "FILE", required = true)]
        keys: Vec<PathBuf>,
    },
    /// Publish a draft that has its signatures
    Submit { draft: PathBuf },
}

#[derive(clap::Args)]
pub(crate) struct Signers {
    /// A private root key that is kept outside the key folder [repeatable]
    #[arg(long = "root-key", value_name = "FILE")]
    keys: Vec<PathBuf>,
    /// Where to write the new root if it still lacks signatures [default: VERSION.root.draft.json]
    #[arg(long, value_name = "FILE")]
    draft: Option<PathBuf>,
}

/// It replaces only a draft: a slip of the hand could name a private key.
fn check_is_free(path: &Path) -> Result<()> {
    if path.exists() && RootDraft::read(path).is_err() {
        let problem =
            Problem::input("bad_input", format!("{} exists, and is not a draft of a root", path.display()));
        return Err(problem.hint("name another file with --draft"));
    }
    Ok(())
}

fn save(path: &Path, root: &RootDraft) -> Result<()> {
    check_is_free(path)?;
    std::fs::write(path, root.text()).map_err(Problem::io(format!("write {}", path.display())))
}

pub(crate) fn run(cx: &Context, command: Command) -> Done {
    match command {
        Command::Show => {
            let root = cx.call(GetRoot {})?;
            cx.ui.say(format!("{root:#}"));
            Ok(root)
        }
        Command::Renew(signers) => {
            cx.refuse_server("changing a key")?;
            change(cx, cx.control()?, &RootChange::default(), signers)
        }
        Command::Keygen { file } => {
            let key = make_root_key(&file)?;
            cx.ui.say(&key);
            // Scripts take the public key from standard output.
            let advice = format!(
                "Made a new private root key, {}. No backup by Flotilla holds it, so keep a copy offline. Hand on only the public key above.",
                file.display()
            );
            cx.ui.tell(&advice);
            let new_keys = NewKeys { files: vec![file], advice };
            Ok(json!({ "public_key": key, "new_keys": new_keys }))
        }
        Command::Sign { draft, keys } => {
            let mut root = RootDraft::read(&draft)?;
            cx.ui.say(&root);
            cx.agree("Sign it?")?;
            for path in &keys {
                let key = read_root_key(path)?;
                if !root.keys(TufRole::Root).contains(&key.public()) {
                    cx.ui.warn(format!(
                        "{} is not a key of this root, so it counts only if it is one of the root before",
                        path.display()
                    ));
                }
                root.sign(&key)?;
            }
            save(&draft, &root)?;
            let next = match root.has_own_threshold() {
                true => "Where the store is, run",
                false => {
                    "Take it to another holder, since its own keys have not yet signed enough. After that, where the store is, run"
                }
            };
            cx.ui.say(format!("Signed. {next}: flotilla root submit {}", draft.display()));
            Ok(json!({ "draft": draft }))
        }
        Command::Submit { draft } => {
            cx.refuse_server("changing a key")?;
            let root = RootDraft::read(&draft)?;
            cx.ui.say(&root);
            cx.agree("Publish it?")?;
            submit(cx, &mut cx.control()?, &root)
        }
    }
}

fn submit(cx: &Context, control: &mut Control, root: &RootDraft) -> Done {
    let entry = submit_root(control, root, &cx.author()?)?.entry;
    cx.ui.say(entry.map_or("Nothing to change.".to_owned(), |entry| {
        format!("Done (entry {entry}). Installers follow by themselves; other machines that sign need any new key from the key folder.")
    }));
    Ok(json!({ "changed": entry.is_some(), "entry": entry, "root": root.version() }))
}

/// Publishes the next root, or writes it as a draft if the keys at hand are too few.
pub(super) fn change(cx: &Context, mut control: Control, change: &RootChange, signers: Signers) -> Done {
    let keys: Vec<_> = signers.keys.iter().map(|path| read_root_key(path)).collect::<Result<_>>()?;
    signers.draft.as_deref().map_or(Ok(()), check_is_free)?;
    let root = draft_root(&control, change, &keys)?;
    cx.ui.say(&root);
    let made = keys_made_for(&control, &root);
    let submitted = submit(cx, &mut control, &root);
    let new_keys = files_of(&control, &made);
    new_keys.iter().for_each(|made| cx.ui.say(&made.advice));
    match submitted {
        Err(failed) if failed.problem().is(Code::NeedsSignatures) => {
            let path = signers.draft.unwrap_or_else(|| format!("{}.root.draft.json", root.version()).into());
            save(&path, &root)?;
            let why = failed.problem();
            let shown = path.display();
            cx.ui.say(format!("Wrote {shown}: {why}. Take it to each holder, then bring it back:\n  flotilla root sign {shown} --root-key FILE\n  flotilla root submit {shown}"));
            Err(Failed::waiting(json!({ "changed": false, "draft": path, "new_keys": new_keys })))
        }
        Err(failed) => Err(NewKeys::added_to(new_keys, failed.problem().clone()).into()),
        Ok(mut report) => {
            report["new_keys"] = json!(new_keys);
            Ok(report)
        }
    }
}
