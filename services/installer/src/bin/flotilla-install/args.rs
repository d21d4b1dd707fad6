//! The command line.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use flotilla_install::{
    BaseUrl, ChannelName, Lock, Name, Options, Origin, Platform, Problem, Result, Service, Updates,
};
use reqwest::Url;

const MAX_FILE_BYTES: u64 = 1 << 20;
const YEAR: f64 = 365.0 * 24.0 * 3600.0;

/// Installs a compatible set of components, and keeps it running and up to date, trusting no server
#[derive(clap::Parser)]
#[command(name = "flotilla-install", version)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    /// The folder of the installation
    #[arg(long, global = true, env = "FLOTILLA_INSTALL_DIR", default_value = ".")]
    pub(crate) dir: PathBuf,
    /// Print one JSON document
    #[arg(long, global = true)]
    json: bool,
    /// Print one event a line, the last of which holds the result
    #[arg(long, global = true, value_name = "FORM", value_parser = ["json"], ignore_case = true)]
    progress: Option<String>,
    /// Accepted for scripts; this program never asks
    #[arg(long, global = true, hide = true)]
    yes: bool,
}

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Install the newest set that works together
    Install(Box<Install>),
    /// Move to the newest set that works together
    Update(Update),
    /// Switch to the set that `update --download-only` has fetched
    Apply(Patience),
    /// Start a program, keep it running and up to date, and go back from a set that fails
    Run(Box<Run>),
    /// Say that the set has run well, so that it is the one to go back to
    Confirm,
    /// Show what is installed, and where files that an app wrote are kept
    Status,
    /// Return to the last confirmed set, or else the one before, and pass over what this leaves
    Rollback,
    /// Find installed files that have changed or are missing
    Verify {
        /// Restore them. A changed file is moved aside, and not deleted.
        #[arg(long)]
        repair: bool,
    },
    /// Print a lock file of the installed set
    Lock,
    /// Print the folder of one component
    Path { component: Name },
}

#[derive(clap::Args)]
pub(crate) struct Install {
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
    update: Update,
}

#[derive(clap::Args)]
pub(crate) struct Update {
    /// Install exactly the set in this lock file
    #[arg(long, value_name = "FILE")]
    lock: Option<PathBuf>,
    /// Try again the releases that failed here
    #[arg(long)]
    retry: bool,
    /// Only say what would change
    #[arg(long)]
    dry_run: bool,
    /// Fetch the next set, and leave the switch to `apply` or the next start of `run`
    #[arg(long)]
    download_only: bool,
    /// Stop at a stepping stone, so that it can run before the release that needs it
    #[arg(long)]
    one_step: bool,
    #[command(flatten)]
    patience: Patience,
}

#[derive(clap::Args)]
pub(crate) struct Patience {
    /// How long each health check may take [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    health_timeout: Option<Duration>,
}

#[derive(clap::Args)]
pub(crate) struct Run {
    component: Name,
    /// How long the program must run, once ready, for a new set to be confirmed [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    trial: Option<Duration>,
    /// The program is ready while this http address answers 2xx [default: while it runs]
    #[arg(long, value_name = "URL", value_parser = plain_http)]
    ready: Option<Url>,
    /// How long a program on trial may go without being ready [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, requires = "ready")]
    ready_timeout: Option<Duration>,
    /// How long the program has to end before it is killed [default: 10]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    stop_timeout: Option<Duration>,
    /// What to do about updates
    #[arg(long, value_name = "WHEN", default_value = "at-once", ignore_case = true)]
    updates: Updates,
    /// How often to look for them, give or take a quarter [default: 3600]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    check_every: Option<Duration>,
    /// Take an exit with status 0 for a crash too, as it is for a server
    #[arg(long)]
    restart_always: bool,
    /// Only say which program would start
    #[arg(long)]
    pub(crate) dry_run: bool,
    /// The program, named from the top of the package, and its arguments
    #[arg(last = true, required = true, value_name = "PROGRAM")]
    program: Vec<OsString>,
}

fn seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.trim().parse().ok().filter(|seconds| (0.0..=YEAR).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or_else(|| "give a number of seconds, up to a year".to_owned())
}

fn plain_http(text: &str) -> Result<Url, String> {
    let url = text.parse().ok().filter(|url: &Url| url.scheme() == "http");
    url.ok_or_else(|| "give an address such as http://127.0.0.1:8080/ready".to_owned())
}

impl Install {
    pub(crate) fn read(self) -> Result<(Origin, Options)> {
        let options = self.update.options()?;
        if options.download_only {
            return Err(Problem::usage("--download-only is for update", "flotilla-install"));
        }
        let channel = self.channel.or(options.lock.as_ref().map(|lock| lock.channel.clone()));
        let channel = channel.ok_or_else(|| Problem::usage("--channel is needed", "flotilla-install"))?;
        let mut origin = Origin::new(self.base_url, read_text(&self.root)?, channel);
        origin.platform = self.platform;
        origin.id = self.id;
        origin.reports = (self.report || self.no_report).then_some(self.report);
        origin.components = self.components.into_iter().collect();
        Ok((origin, options))
    }
}

impl Update {
    pub(crate) fn options(&self) -> Result<Options> {
        let mut options = self.patience.options();
        let parse =
            |path: &PathBuf| Lock::parse(&read_text(path)?).map_err(|problem| problem.about(path.display()));
        options.lock = self.lock.as_ref().map(parse).transpose()?;
        options.retry = self.retry;
        options.dry_run = self.dry_run;
        options.download_only = self.download_only;
        options.one_step = self.one_step;
        Ok(options)
    }
}

impl Patience {
    pub(crate) fn options(&self) -> Options {
        let mut options = Options::default();
        options.health_timeout = self.health_timeout.unwrap_or(options.health_timeout);
        options
    }
}

impl Run {
    pub(crate) fn service(&self) -> Result<Service> {
        let (program, arguments) = self.program.split_at(1);
        let installer = std::env::current_exe().map_err(Problem::io("find this program's own file"))?;
        let mut service =
            Service::new(self.component.clone(), program[0].to_string_lossy().into(), installer);
        service.arguments = arguments.to_vec();
        service.trial = self.trial.unwrap_or(service.trial);
        service.ready = self.ready.clone();
        service.ready_timeout = self.ready_timeout.unwrap_or(service.ready_timeout);
        service.stop_timeout = self.stop_timeout.unwrap_or(service.stop_timeout);
        service.updates = self.updates;
        service.check_every = self.check_every.unwrap_or(service.check_every).max(Duration::from_secs(1));
        service.restart_always = self.restart_always;
        Ok(service)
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
