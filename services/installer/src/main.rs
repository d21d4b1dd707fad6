//! The `flotilla-install` command. It parses arguments and prints; the library does the work.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use flotilla_install::{
    BaseUrl, ChannelName, Installed, Installer, Lock, Name, Options, Origin, Outcome, Platform, Problem,
    Progress, Result,
};
use flotilla_workflows::printable;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value, json};

const MAX_FILE_BYTES: u64 = 1 << 20;

/// Installs and updates a compatible set of components, trusting no server
#[derive(Parser)]
#[command(name = "flotilla-install", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// The folder of the installation
    #[arg(long, global = true, env = "FLOTILLA_INSTALL_DIR", default_value = ".")]
    dir: PathBuf,
    /// Print one JSON document
    #[arg(long, global = true)]
    json: bool,
    /// Accepted for scripts; this program never asks
    #[arg(long, global = true, hide = true)]
    yes: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Install the newest set that works together
    Install(Box<Install>),
    /// Move to the newest set that works together
    Update(Run),
    /// Show what is installed, and where files that an app wrote are kept
    Status,
    /// Return to the set before, and pass over the releases that this leaves
    Rollback,
    /// Print a lock file of the installed set
    Lock,
    /// Print the folder of one component
    Path { component: Name },
}

#[derive(clap::Args)]
struct Install {
    /// The product's public address
    #[arg(long, value_name = "URL")]
    base_url: BaseUrl,
    /// The TUF root to trust, from `flotilla root show`
    #[arg(long, value_name = "FILE")]
    root: PathBuf,
    /// [default: the lock file's]
    #[arg(long, required_unless_present = "lock")]
    channel: Option<ChannelName>,
    /// Only this component, and what it requires [repeatable]
    #[arg(long = "component", value_name = "NAME", conflicts_with = "lock")]
    components: Vec<Name>,
    /// Health checks are not run for another platform [default: this machine's]
    #[arg(long)]
    platform: Option<Platform>,
    /// What places this install in rollouts [default: random]
    #[arg(long)]
    id: Option<String>,
    /// Never tell the host what was installed or what failed
    #[arg(long)]
    no_report: bool,
    /// Undo an earlier --no-report
    #[arg(long, conflicts_with = "no_report")]
    report: bool,
    #[command(flatten)]
    run: Run,
}

#[derive(clap::Args)]
struct Run {
    /// Install exactly the set in this lock file
    #[arg(long, value_name = "FILE")]
    lock: Option<PathBuf>,
    /// Try again the releases that failed here
    #[arg(long)]
    retry: bool,
    /// Only say what would change
    #[arg(long)]
    dry_run: bool,
    /// How long each health check may take
    #[arg(long, value_name = "SECONDS", default_value_t = Options::default().health_timeout.as_secs())]
    health_timeout: u64,
}

impl Run {
    fn options(&self) -> Result<Options> {
        let mut options = Options::default();
        let parse =
            |path: &PathBuf| Lock::parse(&read_text(path)?).map_err(|problem| problem.about(path.display()));
        options.lock = self.lock.as_ref().map(parse).transpose()?;
        options.retry = self.retry;
        options.dry_run = self.dry_run;
        options.health_timeout = Duration::from_secs(self.health_timeout);
        Ok(options)
    }
}

/// PowerShell saves what a command printed as UTF-16.
fn read_text(path: &Path) -> Result<String> {
    let unreadable =
        |why: String| Problem::input("unreadable_file", format!("cannot read {}: {why}", path.display()));
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|cause| unreadable(cause.to_string()))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(unreadable("it is larger than 1 MiB".into()));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

struct Bar(ProgressBar);

impl Progress for Bar {
    fn begin(&self, task: &str, bytes: u64) {
        let template =
            if bytes == 0 { "{wide_msg}" } else { "{wide_msg} {bar:30} {bytes}/{total_bytes} {eta}" };
        self.0.set_style(
            ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()),
        );
        self.0.reset();
        self.0.set_length(bytes);
        self.0.set_message(task.to_owned());
    }

    fn advance(&self, bytes: u64) {
        self.0.inc(bytes);
    }
}

fn rows(components: &[Installed]) -> String {
    let width =
        components.iter().map(|one| one.name.as_str().len() + one.version.as_str().len()).max().unwrap_or(0)
            + 1;
    let row = |one: &Installed| {
        let place = one
            .path
            .as_ref()
            .map_or("inside another component".to_owned(), |path| path.display().to_string());
        format!("\n  {:width$}  {place}", format!("{}@{}", one.name, one.version))
    };
    components.iter().map(row).collect()
}

fn described(outcome: &Outcome) -> (String, Value) {
    let mut lines = Vec::from_iter(outcome.notes.iter().map(|note| format!("note: {note}")));
    lines.push(match (outcome.changed, outcome.changes.is_empty()) {
        (true, _) => "Switched to a new set:".into(),
        (false, true) => "Up to date.".into(),
        (false, false) => "Dry run. This would change:".into(),
    });
    for change in &outcome.changes {
        let [from, to] = [&change.from, &change.to]
            .map(|version| version.as_ref().map_or("none", |version| version.as_str()));
        lines.push(format!("  {} {from} -> {to}", change.name));
    }
    for left in &outcome.left_behind {
        lines.push(format!(
            "note: what the installer did not install is no longer under current, but in {left}"
        ));
    }
    for kept in &outcome.kept {
        lines.push(format!("note: what the installer did not install is kept in {kept}"));
    }
    (printable(lines.join("\n")), json!(outcome))
}

/// Returns the text for a person, and the document for a script.
fn run(installer: &Installer, command: Command, bar: &Bar) -> Result<(String, Value)> {
    Ok(match command {
        Command::Install(args) => {
            let options = args.run.options()?;
            let channel = args.channel.or(options.lock.as_ref().map(|lock| lock.channel.clone()));
            let channel = channel.ok_or_else(|| Problem::input("usage", "--channel is needed"))?;
            let mut origin = Origin::new(args.base_url, read_text(&args.root)?, channel);
            origin.platform = args.platform;
            origin.id = args.id;
            origin.reports = (args.report || args.no_report).then_some(args.report);
            origin.components = args.components.into_iter().collect();
            described(&installer.install(origin, &options, bar)?)
        }
        Command::Update(args) => described(&installer.update(&args.options()?, bar)?),
        Command::Rollback => described(&installer.rollback()?),
        Command::Status => {
            let status = installer.status()?;
            let mut text = format!("{} on {}, from {}", status.channel, status.platform, status.base_url);
            for (title, set) in
                [("Installed:", &status.components), ("A rollback returns to:", &status.previous)]
            {
                text.extend((!set.is_empty()).then(|| format!("\n{title}{}", rows(set))));
            }
            text.extend(status.bad.iter().map(|id| format!("\nPassed over: {id}")));
            text.extend(status.kept.iter().map(|folder| format!("\nKept for you: {}", folder.display())));
            (printable(text), json!(status))
        }
        Command::Lock => {
            let lock = json!(installer.lock()?);
            (format!("{lock:#}"), lock)
        }
        Command::Path { component } => {
            let installed = installer.status()?.components;
            let known = || installed.iter().filter_map(|one| Some((one.name.as_str(), one.path.as_ref()?)));
            let unknown = || {
                Problem::unknown(
                    "unknown_component",
                    "installed component",
                    component.as_str(),
                    known().map(|(name, _)| name),
                )
            };
            let (_, path) = known().find(|(name, _)| *name == component.as_str()).ok_or_else(unknown)?;
            (path.display().to_string(), json!({ "path": path.to_string_lossy() }))
        }
    })
}

fn main() -> ExitCode {
    let wants_json = std::env::args_os().any(|argument| argument == "--json");
    let bar = Bar(ProgressBar::new(0));
    let done = match Cli::try_parse() {
        Ok(cli) if cli.dir.to_str().is_none() => {
            Err(Problem::input("bad_input", "the folder's name is not valid Unicode"))
        }
        Ok(cli) => run(&Installer::new(cli.dir), cli.command, &bar),
        Err(error) if wants_json && error.use_stderr() => {
            Err(Problem::usage(&error.to_string(), "flotilla-install"))
        }
        Err(error) => error.exit(),
    };
    bar.0.finish_and_clear();
    // A reader that has gone is no reason to fail.
    drop(match &done {
        Ok((_, document)) if wants_json => writeln!(io::stdout(), "{document:#}"),
        Ok((text, _)) => writeln!(io::stdout(), "{text}"),
        Err(problem) if wants_json => writeln!(io::stdout(), "{:#}", json!({ "error": problem })),
        Err(problem) => {
            writeln!(io::stderr(), "{}", printable(problem.described("error")))
        }
    });
    done.map_or_else(|problem| problem.class.exit_code().into(), |_| ExitCode::SUCCESS)
}
