use std::fs;
use std::io::Write;

use flotilla_compat::Platform;
use flotilla_control::{Started, init, is_in_git_work_tree, list_keys};
use flotilla_workflows::{BaseUrl, Problem, Result};
use serde_json::json;

use super::{github, keys};
use crate::context::Context;
use crate::time::CLOCK;
use crate::ui::Done;

const DEFAULT_STORE: &str = "store = \".flotilla/store\"        # or \"s3://bucket/prefix\"\n";

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Preset {
    Browseros,
    Github,
}

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The product's name, for a new config file [default: acme, or the preset's]
    #[arg(long)]
    product: Option<String>,
    /// The public address of the feeds, for a new config file
    #[arg(long, env = "FLOTILLA_BASE_URL", default_value = "http://127.0.0.1:8080", value_name = "URL")]
    base_url: BaseUrl,
    /// Start as an existing product, or as one that is released from GitHub with no server
    #[arg(long, value_enum, ignore_case = true)]
    preset: Option<Preset>,
    /// For the preset github, what you ship, like desk=electron [repeatable]
    #[arg(long = "component", value_name = "NAME=KIND", requires = "preset")]
    components: Vec<String>,
    /// For the preset github, what you build for
    #[arg(
        long = "platform",
        value_name = "PLATFORM",
        value_delimiter = ',',
        default_value = "macos-arm64,linux-x64,windows-x64"
    )]
    platforms: Vec<Platform>,
    /// A folder or s3://bucket/prefix for the store, for a new config file [default: .flotilla/store, or in a git work tree, your data folder]
    #[arg(long, value_name = "ADDRESS")]
    store: Option<String>,
    /// The folder for the private keys, for a new config file [default: beside the default store]
    #[arg(long, value_name = "FOLDER")]
    keys: Option<String>,
}

fn write_config(cx: &Context, args: &Args) -> Result<()> {
    let path = &cx.global.config;
    let is_for_github = args.preset == Some(Preset::Github);
    if is_for_github && (args.store.is_some() || !is_in_git_work_tree(path)) {
        let problem = Problem::input("usage", "the preset github keeps its store in a git repository");
        return Err(problem.hint("run it at the top of one, without --store"));
    }
    let own_name = args.components.first().and_then(|typed| typed.split('=').next()).unwrap_or_default();
    let (product, body, components) = match args.preset {
        Some(Preset::Browseros) => {
            ("BrowserOS", include_str!("browseros.toml").to_owned(), "the components of BrowserOS")
        }
        Some(Preset::Github) => {
            (own_name, github::config(&args.components, &args.platforms)?, "its store in this repository")
        }
        None => ("acme", include_str!("starter.toml").to_owned(), "five sample components"),
    };
    let settings = [
        ("product", Some(args.product.as_deref().unwrap_or(product).to_owned())),
        ("base_url", Some(args.base_url.to_string())),
        ("store", args.store.clone()),
        ("keys", args.keys.clone()),
    ];
    // A JSON string is also a TOML string.
    let lines = settings.into_iter().filter_map(|(key, value)| Some(format!("{key} = {}\n", json!(value?))));
    let mut text = String::from_iter(lines);
    if args.store.is_none() && !is_in_git_work_tree(path) {
        text += DEFAULT_STORE;
    }
    let written = fs::File::create_new(path).and_then(|mut file| file.write_all((text + &body).as_bytes()));
    written.map_err(Problem::io(format!("write {}", path.display())))?;
    // What we have just written is ours to take back, if the flags made it invalid.
    let config = cx
        .settings()
        .and_then(|settings| settings.config().cloned())
        .inspect_err(|_| drop(fs::remove_file(path)))?;
    cx.ui.say(format!("Wrote {} with {components}. After editing it, run: flotilla apply", path.display()));
    if is_for_github {
        github::write_files(path.parent().unwrap_or(path), &config, &args.platforms)?
            .iter()
            .for_each(|line| cx.ui.say(line));
    }
    Ok(())
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    cx.refuse_server("init")?;
    let path = &cx.global.config;
    if !path.exists() {
        write_config(cx, &args)?;
    } else if args.preset.is_some() || args.store.is_some() || args.keys.is_some() {
        cx.ui.warn(format!("{} exists, so the options for a new one are not used", path.display()));
    }
    let Started { control, is_new, new_keys, added, published, warnings } = init(path, &cx.author()?, CLOCK)?;
    if !added.is_empty() {
        cx.ui.say(format!("Added to {}:\n  {}", path.display(), added.join("\n  ")));
    }

    let list = list_keys(&control);
    let recorded = control.state().config();
    let product = &recorded.product;
    let table = keys::text(&list);
    cx.ui.say(match is_new {
        true => format!("Started the ledger of {product}.\n\n{table}\n"),
        false => format!("{product} has its ledger already, and it stays as it is.\n\n{table}"),
    });
    published.iter().for_each(|published| crate::site::tell_of_strangers(cx.ui, published));
    new_keys.iter().for_each(|made| cx.ui.say(&made.advice));
    warnings.iter().for_each(|warning| cx.ui.warn(warning));
    cx.warn_of_edits(&cx.settings()?, &control);
    Ok(json!({
        "changed": is_new,
        "entry": is_new.then_some(1),
        "keys": list.keys,
        "ledger_key": list.ledger_key,
        "new_keys": new_keys,
        "published": published,
    }))
}
