use std::fs;

use flotilla_control::Control;
use flotilla_workflows::{BaseUrl, Problem};
use serde_json::json;

use super::{apply, keys};
use crate::context::Context;
use crate::ui::Done;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The product's name, for a new config file [default: acme, or the preset's]
    #[arg(long)]
    product: Option<String>,
    /// The public address of the feeds, for a new config file
    #[arg(long, default_value = "http://127.0.0.1:8080", value_name = "URL")]
    base_url: BaseUrl,
    /// Start from the components and public paths of an existing product
    #[arg(long, value_parser = ["browseros"], ignore_case = true)]
    preset: Option<String>,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    cx.refuse_server("init")?;
    let path = &cx.global.config;
    let (product, body, components) = match args.preset {
        Some(_) => ("BrowserOS", include_str!("browseros.toml"), "the components of BrowserOS"),
        None => ("acme", include_str!("starter.toml"), "five sample components"),
    };
    if path.exists() && args.preset.is_some() {
        cx.ui.warn(format!("{} exists, so --preset is not used", path.display()));
    } else if !path.exists() {
        // A JSON string is also a TOML string.
        let head = format!(
            "product = {}\nbase_url = {}\n",
            json!(args.product.as_deref().unwrap_or(product)),
            json!(args.base_url)
        );
        fs::write(path, head + body).map_err(Problem::io(format!("write {}", path.display())))?;
        // What we have just written is ours to take back, if the flags made it invalid.
        cx.settings()
            .and_then(|settings| settings.config().map(drop))
            .inspect_err(|_| drop(fs::remove_file(path)))?;
        cx.ui.say(format!(
            "Wrote {} with {components}. After editing it, run: flotilla apply",
            path.display()
        ));
    }
    let Some(control) = Control::init(&cx.settings()?, &cx.author())? else {
        return apply::run(cx, apply::Args::default());
    };
    let list = control.keys();
    cx.ui.say(format!(
        "Started the ledger of {}.\n\n{}\n",
        control.state().config().product,
        keys::text(&list)
    ));
    cx.ui.say("Back up .flotilla/keys: without those keys, installed clients can never be updated again.");
    Ok(json!({ "changed": true, "entry": 1, "keys": list.keys, "ledger_key": list.ledger_key }))
}
