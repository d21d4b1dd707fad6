//! `keys rotate`.

use flotilla_compat::Name;
use flotilla_control::{
    OldKey, RootChange, Rotated, TufRole, check_can_rotate, check_ledger_key, list_keys, rotate_key,
    rotate_ledger_key,
};
use flotilla_signing::PublicKey;
use flotilla_workflows::Problem;
use serde_json::json;

use super::root;
use crate::context::Context;
use crate::ui::{Done, document};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// ledger, tuf-root, tuf-targets, tuf-snapshot, tuf-timestamp, or a component
    key: Name,
    /// For tuf-root, a key that `flotilla root keygen` made [repeatable; default: make one here]
    #[arg(long = "public-key", value_name = "KEY")]
    public_keys: Vec<PublicKey>,
    /// For tuf-root, how many of those must sign [default: more than half]
    #[arg(long, value_name = "N")]
    threshold: Option<u64>,
    /// The present key is lost for good, so go on without it
    #[arg(long)]
    lost: bool,
    /// Make the new key a file, even if the config would have it in the HSM
    #[arg(long)]
    to_file: bool,
    #[command(flatten)]
    signers: root::Signers,
    /// Only say what would happen
    #[arg(long)]
    dry_run: bool,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    cx.refuse_server("changing a key")?;
    let mut control = cx.control()?;
    if args.to_file {
        control.make_keys_as_files();
    }
    let name = &args.key;
    let author = cx.author()?;
    let is_component = control.state().config().components.contains_key(name);
    let is_named = |role: &TufRole| !is_component && name.as_str() == format!("tuf-{role}");
    let role = TufRole::ALL.into_iter().find(is_named);
    if role != Some(TufRole::Root) && (args.threshold.is_some() || !args.public_keys.is_empty()) {
        return Err(Problem::input("usage", "--public-key and --threshold are for tuf-root").into());
    }
    let old = if args.lost { OldKey::Lost } else { OldKey::Held };
    let change = RootChange { role, keys: args.public_keys, threshold: args.threshold, old };
    change.check()?;
    cx.ui.say(match role {
        Some(role) => format!("Plan: sign a new root that gives the TUF {role} role to new keys, and retires the present ones."),
        None if is_component => {
            check_can_rotate(&control, name, old, &author)?;
            match (control.state().config().component(name)?.kind.has_key_built_in(), old) {
                (true, OldKey::Held) => format!("Plan: give {name} a new key, with feeds of its own. The present feeds go on, signed by the present key."),
                (true, OldKey::Lost) => format!("Plan: go on without the lost key of {name}. Installs that trust only that key will never be offered a later release."),
                (false, _) => format!("Plan: give {name} a new key. Its clients check none, so its feeds go on as they are."),
            }
        }
        None if name.as_str() == "ledger" => match check_ledger_key(&control, old).map(|()| old)? {
            OldKey::Held => "Plan: hand the ledger to a new key. Other machines cannot write until they have it.".to_owned(),
            OldKey::Lost => "Plan: take the ledger over with a new key, and keep its history. No other machine follows it until it is pinned to that key.".to_owned(),
        },
        None => {
            let roles = ["ledger", "tuf-root", "tuf-targets", "tuf-snapshot", "tuf-timestamp"];
            let known = control.state().config().components.keys().map(Name::as_str).chain(roles);
            return Err(Problem::unknown("unknown_key", "key", name.as_str(), known).into());
        }
    });
    if args.dry_run {
        cx.ui.say("Dry run: nothing was changed.");
        return Ok(json!({ "changed": false }));
    }
    cx.agree("Go ahead?")?;
    if role.is_some() {
        return root::change(cx, control, &change, args.signers);
    }
    let rotated = if is_component {
        rotate_key(&mut control, name, old, &author)?
    } else {
        rotate_ledger_key(&mut control, old, &author)?
    };
    let listed = list_keys(&control).keys.into_iter().find(|key| key.component == *name);
    let shown = listed.and_then(|key| key.tauri_pubkey).unwrap_or_else(|| rotated.public_key.to_string());
    cx.ui.say(format!("Done (entry {}). The new public key is {shown}\n", rotated.entry));
    let feeds = rotated.feeds.join("\n     ");
    match old {
        OldKey::Held if !is_component => cx.ui.say(LEDGER_STEPS),
        OldKey::Lost if !is_component => cx.ui.say(LOST_LEDGER_STEPS),
        _ if feeds.is_empty() => {}
        OldKey::Held => cx.ui.say(bridge(name, &feeds, &rotated)),
        OldKey::Lost => cx.ui.say(format!(
            "Build {name} with that key and its feed, and have people install it anew:\n     {feeds}"
        )),
    }
    if let Some(variable) = &rotated.old_key_variable {
        cx.ui.warn(format!("{variable} has only the old key; for what to put there now, run: flotilla keys export --variables"));
    }
    rotated.new_keys.iter().for_each(|made| cx.ui.say(format!("\n{}", made.advice)));
    let mut report = document(rotated)?;
    report["changed"] = json!(true);
    Ok(report)
}

const LEDGER_STEPS: &str = "1. Give the new ledger.key to every admin plane and writer: without it they cannot even halt.
2. Replicas follow by themselves. If the old key may have leaked, pin them to the new one (ledger_key, --ledger-key).";

const LOST_LEDGER_STEPS: &str = "1. This config now pins the new key. Put that ledger_key in every other config, and in each --ledger-key.
2. Restart the servers. Until then they answer from the last state that they read, and miss every halt.
3. Give the new ledger.key to every admin plane and writer.";

fn bridge(name: &Name, feeds: &str, rotated: &Rotated) -> String {
    let places = rotated
        .old_key_file
        .iter()
        .map(|file| file.display().to_string())
        .chain(rotated.old_key_variable.clone());
    format!(
        "Installed clients that check signatures trust only the old key, so they need a bridge release:
1. Build {name} with the new public key and its new feed:
     {feeds}
2. Stage and promote it as usual. It is signed with both keys, and appears in both feeds.
3. While the old key is in {}, every release is a bridge. Once you delete it, the old feeds stay at the last bridge for good.",
        Vec::from_iter(places).join(" or ")
    )
}
