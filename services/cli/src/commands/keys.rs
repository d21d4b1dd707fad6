use std::path::PathBuf;

use flotilla_compat::Name;
use flotilla_control::{
    Control, KeyList, Outcome, Replace, export_key, export_variables, generate_key, import_hsm_key,
    import_key, list_keys,
};
use flotilla_workflows::KeyStanding;
use serde_json::json;

use crate::context::Context;
use crate::ui::{Done, document, table};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Show the public keys to build into clients
    List,
    /// Make a key for a component that has no release yet
    Generate {
        component: Name,
        /// Take the place of the key that it has
        #[arg(long)]
        replace: bool,
    },
    /// Replace a key that is already trusted
    Rotate(super::rotate::Args),
    /// Use a key that installed clients already trust
    Import {
        component: Name,
        /// A Sparkle or Tauri private key, a Chromium PEM key, or a CRX that is signed elsewhere
        #[arg(required_unless_present = "hsm_label")]
        file: Option<PathBuf>,
        /// The label of a key that is in the HSM already
        #[arg(long, value_name = "LABEL", conflicts_with = "file")]
        hsm_label: Option<String>,
    },
    /// Write a private key as its client's own tools read it, or print the variables for CI
    #[command(
        override_usage = "flotilla keys export <COMPONENT> --out <FILE>\n       flotilla keys export --variables"
    )]
    Export {
        #[arg(required_unless_present = "variables", requires = "out")]
        component: Option<Name>,
        /// The file, which must not exist
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
        /// Print every key that a release takes as NAME="VALUE", for a CI system's secrets
        #[arg(long, conflicts_with_all = ["component", "out"])]
        variables: bool,
    },
}

pub(crate) fn run(cx: &Context, command: Command) -> Done {
    match command {
        Command::List => show(cx, cx.call(flotilla_control::api::ListKeys {})?),
        Command::Export { component, out, .. } => export(cx, component.zip(out)),
        Command::Rotate(args) => super::rotate::run(cx, args),
        Command::Generate { component, replace } => {
            let replace = if replace { Replace::IfUnused } else { Replace::Never };
            set(cx, |control| generate_key(control, &component, replace, &cx.author()?))
        }
        Command::Import { component, file: Some(file), .. } => {
            set(cx, |control| import_key(control, &component, &file, &cx.author()?))
        }
        Command::Import { component, file: None, hsm_label } => set(cx, |control| {
            import_hsm_key(control, &component, &hsm_label.unwrap_or_default(), &cx.author()?)
        }),
    }
}

fn export(cx: &Context, one: Option<(Name, PathBuf)>) -> Done {
    cx.refuse_server("keys export")?;
    let control = cx.control()?;
    if let Some((component, file)) = one {
        let reader = export_key(&control, &component, &file)?;
        cx.ui.say(format!(
            "Wrote the private key of {component} to {}, for {reader}. Keep it out of git.",
            file.display()
        ));
        return Ok(json!({ "component": component, "file": file }));
    }
    let mut variables = serde_json::Map::new();
    for (name, text) in export_variables(&control)? {
        // No key has a character that a shell or a dotenv file reads specially between quotes.
        cx.ui.say(format!("{name}=\"{}\"", text.trim()));
        variables.insert(name, text.trim().into());
    }
    Ok(json!({ "variables": variables }))
}

fn show(cx: &Context, list: KeyList) -> Done {
    cx.ui.say(text(&list));
    document(list)
}

fn set(cx: &Context, change: impl FnOnce(&mut Control) -> flotilla_workflows::Result<Outcome>) -> Done {
    cx.refuse_server("changing a key")?;
    let mut control = cx.control()?;
    let Outcome { entry, new_keys, plan, .. } = change(&mut control)?;
    let mut report = show(cx, list_keys(&control))?;
    new_keys.iter().for_each(|made| cx.ui.say(format!("\n{}", made.advice)));
    plan.notes.iter().for_each(|note| cx.ui.warn(note));
    report["notes"] = json!(plan.notes);
    report["new_keys"] = json!(new_keys);
    (report["changed"], report["entry"]) = (json!(entry.is_some()), json!(entry));
    Ok(report)
}

pub(super) fn text(list: &KeyList) -> String {
    let rows = list.keys.iter().map(|key| {
        let public = key.extension_id.map_or_else(
            || key.tauri_pubkey.clone().unwrap_or_else(|| key.public_key.to_string()),
            |id| format!("extension id {id}"),
        );
        [
            key.component.to_string(),
            key.kind.to_string(),
            public,
            match key.standing {
                KeyStanding::Unproved => "no: it is not proved to be the one that clients trust",
                KeyStanding::Wrong => "no: clients trust another",
                KeyStanding::Own | KeyStanding::Proved if key.can_sign && key.in_hsm => {
                    "in the HSM; doctor tries it"
                }
                KeyStanding::Own | KeyStanding::Proved if key.in_hsm => "no: the HSM cannot be used",
                KeyStanding::Own | KeyStanding::Proved if key.can_sign => "yes",
                KeyStanding::Own | KeyStanding::Proved => "no",
            }
            .to_owned(),
        ]
    });
    format!(
        "{}\n\nLedger public key: {}",
        table(["COMPONENT", "KIND", "PUBLIC KEY", "CAN SIGN"], rows),
        list.ledger_key
    )
}
