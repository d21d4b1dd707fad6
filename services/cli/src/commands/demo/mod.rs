//! A sample product, taken through the ordinary commands.

mod fleet;
mod packages;

use std::path::{Path, PathBuf};
use std::{env, fs};

use flotilla_control::api::{Change, Operation};
use flotilla_signing::TokenSecret;
use flotilla_workflows::plan::{Promote, Scope};
use flotilla_workflows::{Class, Problem, Result};
use serde_json::{Value, json};

use super::serve;
use crate::context::Context;
use crate::options::Global;
use crate::ui::{Done, Ui};

const CONFIG: &str = "flotilla.toml";
const PLATFORMS: [&str; 3] = ["macos-arm64", "linux-x64", "windows-x64"];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Stop after the story instead of serving
    #[arg(long)]
    exit: bool,
    /// Where to serve [default: 127.0.0.1:8080, or a free port if that is taken]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// Where to serve the console [default: 127.0.0.1:8081, or a free port if that is taken or --listen is given]
    #[arg(long, value_name = "ADDR")]
    admin_listen: Option<String>,
    /// Work in this new folder, and keep it [default: a temporary one]
    #[arg(long, value_name = "FOLDER")]
    dir: Option<PathBuf>,
}

/// Runs a whole command line, as the program does.
type Program = fn(Vec<String>, &Ui) -> Done;

pub(crate) fn run(cx: &Context, args: Args, program: Program) -> Done {
    cx.refuse_server("demo")?;
    // Keys in the environment belong to a real product, and must not sign sample packages.
    if let Some((name, _)) = env::vars_os().find(|(name, _)| {
        name.to_string_lossy().starts_with("FLOTILLA_") && name.to_string_lossy().contains("_KEY")
    }) {
        return Err(Problem::input(
            "bad_input",
            format!("the demo makes its own keys, but {} is set", name.display()),
        )
        .hint("unset it")
        .into());
    }
    if args.admin_listen.as_deref().is_some_and(serve::reaches_network) && !cx.global.send_token_in_clear {
        let message = "the demo's sign-in links hold tokens, and that --admin-listen would take them over plain http from other machines";
        return Err(Problem::input("plain_http", message)
            .hint("listen on 127.0.0.1; or to accept that, add --send-token-in-clear")
            .into());
    }
    let listener = match &args.listen {
        Some(address) => serve::bind(address)?,
        None => serve::bind("127.0.0.1:8080").or_else(|_| serve::bind("127.0.0.1:0"))?,
    };
    let base_url = format!("http://{}", listener.local_addr().map_err(Problem::io("read the address"))?);
    let temporary = tempfile::Builder::new()
        .prefix("flotilla-demo-")
        .tempdir()
        .map_err(Problem::io("make a temporary folder"))?;
    let folder = enter(args.dir.as_deref().unwrap_or(temporary.path()))?;

    let story = Story { ui: cx.ui, program };
    let status = story.tell(&base_url)?;
    let feeds = &status["channels"][1]["feeds"];
    cx.ui.say("\nThe feeds of stable:");
    feeds
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .for_each(|url| cx.ui.say(format!("  {url}")));
    let mut report = json!({ "folder": folder, "feeds": feeds, "status": status });
    if args.exit {
        return Ok(report);
    }
    let console = match (&args.admin_listen, &args.listen) {
        (Some(address), _) => serve::bind(address)?,
        (None, Some(_)) => serve::bind("127.0.0.1:0")?,
        (None, None) => serve::bind("127.0.0.1:8081").or_else(|_| serve::bind("127.0.0.1:0"))?,
    };
    let address = console.local_addr().map_err(Problem::io("read the address"))?;
    let send_token_in_clear = cx.global.send_token_in_clear;
    let global = Global { config: CONFIG.into(), send_token_in_clear, ..Global::default() };
    let cx = &Context::new(global, cx.ui);
    let [first, second] = Story { ui: &Ui::silent(), program }
        .set_the_scene(cx)?
        .map(|token| format!("http://{address}/sign-in?token={token}"));
    let installs = fleet::simulate(&cx.control()?)?;
    cx.ui.say(format!("\nThe console, with rollouts under way and {installs} simulated installs:\n  {first}\nTo approve your own changes, as a second manager in a private window:\n  {second}"));
    (report["sign_in"], report["second_sign_in"]) = (json!(first), json!(second));
    cx.ui.say(format!(
        "\nIn another terminal, try:\n  curl -s {base_url}/feeds/stable/cli/install.sh | INSTALL_DIR=. sh"
    ));
    cx.ui.say(format!("  flotilla --config {} log\n", folder.join(CONFIG).display()));
    serve::until_stopped(
        cx,
        listener,
        Some((console, flotilla_server::Setting::Demo)),
        serve::Args::default(),
        report,
    )
}

/// Makes an empty folder the working directory, so that the commands read as a person types them.
fn enter(folder: &Path) -> Result<PathBuf> {
    if fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Problem::input("bad_input", format!("{} is not empty", folder.display())));
    }
    let entered = fs::create_dir_all(folder)
        .and_then(|()| env::set_current_dir(folder))
        .and_then(|()| env::current_dir());
    entered.map_err(Problem::io(format!("use {}", folder.display())))
}

struct Story<'a> {
    ui: &'a Ui,
    program: Program,
}

impl Story<'_> {
    /// Returns the final status.
    fn tell(&self, base_url: &str) -> Done {
        self.heading("Set up a product of five components");
        // Sample keys have no place in the user's data folder.
        let is_under_git = flotilla_control::is_in_git_work_tree(Path::new(CONFIG));
        let places = if is_under_git { "--store .flotilla/store --keys .flotilla/keys" } else { "" };
        self.run(&format!("init --base-url {base_url} {places}"))?;

        self.heading("Stage 1.0.0 of each, and ship them together");
        for component in ["browser", "agent-server", "neo-server", "cli"] {
            self.stage(component, "1.0.0", "")?;
        }
        self.stage("extension", "1.0.0", "--requires 'agent-server >=1.0, <2'")?;
        for channel in ["alpha", "stable"] {
            let all = "browser@1.0.0 extension@1.0.0 agent-server@1.0.0 neo-server@1.0.0 cli@1.0.0";
            self.run(&format!("ship {channel} {all} --yes --no-diff"))?;
        }

        self.heading("An extension that needs a newer server cannot go by itself");
        self.stage("agent-server", "1.1.0", "")?;
        self.stage("extension", "1.1.0", "--requires 'agent-server >=1.1, <2'")?;
        match self.run("promote alpha extension@1.1.0 --yes") {
            Err(failed) if failed.problem().class == Class::Refused => {
                self.ui.say(failed.problem().described("error"))
            }
            Err(failed) => return Err(failed),
            Ok(_) => {
                return Err(Problem::environment("demo", "an incompatible promotion was not refused").into());
            }
        }

        self.heading("A shipment sends the server first, and holds the extension for clients that have it");
        self.run("ship alpha extension@1.1.0 agent-server@1.1.0 --yes --no-diff")?;
        self.run("ship stable --from alpha --yes --no-diff")?;
        self.run("explain stable extension --platform linux-x64")?;

        self.heading("Once the old server is retired, by a support window or by hand, it goes to all");
        for channel in ["alpha", "stable"] {
            self.run(&format!("retire {channel} 'agent-server <1.1' --yes --no-diff"))?;
        }
        self.run("tick")?;

        self.run("matrix extension agent-server")?;
        self.run("resolve stable --platform linux-x64 --have extension@1.0.0 --have agent-server@1.0.0")?;

        self.heading("Rolling the server back also withdraws the extension that needs it");
        self.run("rollback stable agent-server --yes --reason 'crashes at start'")?;
        self.run("verify")?;
        self.run("status")
    }

    /// Gives the console something to show. Returns the tokens of two managers.
    fn set_the_scene(&self, cx: &Context) -> Result<[String; 2], Box<crate::ui::Failed>> {
        fs::write("notes.md", "- Tabs can be grouped by the agent.\n- Start-up is quicker.\n")
            .map_err(Problem::io("write notes.md"))?;
        for (component, version, flags) in [
            ("browser", "1.1.0", "--notes notes.md --provides browser-api=2"),
            ("neo-server", "1.1.0", "--requires 'agent-server >=1.0'"),
            ("cli", "1.1.0", "--requires 'agent-server >=1.0'"),
            ("agent-server", "2.0.0", ""),
            ("extension", "2.0.0", "--requires 'agent-server >=2' --requires 'browser-api >=2'"),
        ] {
            self.stage(component, version, flags)?;
        }
        self.run(
            "record tested extension@1.0.0 agent-server@1.0.0 --link https://ci.example.com/runs/1 --yes",
        )?;
        self.run("ship alpha browser@1.1.0 neo-server@1.1.0 cli@1.1.0 --yes")?;
        self.run("ship stable browser@1.1.0 --ramp 25:1d,50:1d,100 --yes --reason 'weekly release'")?;
        self.run("promote stable neo-server@1.1.0 --percent 50 --yes")?;
        self.run("channel create qa --from stable --yes")?;
        self.run("promote qa cli@1.1.0 --yes")?;
        let policy = "\n[policy.stable]\napprovals = 1\nhalt_failure_percent = 10\n";
        fs::read_to_string(CONFIG)
            .and_then(|text| fs::write(CONFIG, text + policy))
            .map_err(Problem::io("edit the config"))?;
        self.run("apply --yes")?;
        let token = |name| {
            Ok::<_, Box<_>>(
                self.run(&format!("token create {name} --role manager --yes"))?["token"]
                    .as_str()
                    .unwrap_or_default()
                    .to_owned(),
            )
        };
        let tokens = [token("first-manager")?, token("second-manager")?];

        let mut control = cx.control()?;
        let secret = TokenSecret::parse(&tokens[1])
            .ok_or_else(|| Problem::environment("demo", "no token was made"))?;
        let author = control.state().holder(secret.digest(), control.now())?;
        let request = Promote::new(
            Scope { channel: "stable".parse().map_err(Problem::from)?, platforms: Vec::new() },
            vec!["cli@1.1.0".parse().map_err(Problem::from)?],
        );
        Change { request, digest: None, at: None }.run(&mut control, &author, self.ui)?;
        Ok(tokens)
    }

    fn heading(&self, text: &str) {
        self.ui.say(format!("\n== {text}"));
    }

    fn run(&self, line: &str) -> Done {
        self.ui.say(format!("\n$ flotilla {}", line.trim()));
        let words = shlex::split(&format!("flotilla --config {CONFIG} {line}")).unwrap_or_default();
        (self.program)(words, self.ui)
    }

    fn stage(&self, component: &str, version: &str, flags: &str) -> Done {
        let mut line = format!("stage {component}@{version}");
        for platform in if component == "extension" { &["any"][..] } else { &PLATFORMS } {
            let (name, bytes) = packages::sample(component, version, platform)
                .map_err(Problem::io("make a sample package"))?;
            fs::write(&name, bytes).map_err(Problem::io(format!("write {name}")))?;
            line += &format!(" --file {platform}={name}").replace("any=", "");
        }
        self.run(&format!("{line} {flags}"))
    }
}
