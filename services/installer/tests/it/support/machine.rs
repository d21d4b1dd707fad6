//! A user's computer, with a folder that the installer looks after.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

use super::{Process, Site};

pub(crate) const INSTALLER: &str = env!("CARGO_BIN_EXE_flotilla-install");

pub(crate) struct Machine {
    home: tempfile::TempDir,
    pub(crate) folder: PathBuf,
    pub(crate) env: Vec<(&'static str, String)>,
}

/// A list of components, like `app@1.0.0 cli@2.0.0`.
pub(crate) fn releases(components: &Value) -> String {
    let release =
        |component: &Value| format!("{}@{}", component["name"], component["version"]).replace('"', "");
    Vec::from_iter(components.as_array().unwrap().iter().map(release)).join(" ")
}

impl Machine {
    pub(crate) fn new(site: &Site) -> Self {
        let home = tempfile::tempdir().unwrap();
        fs::write(home.path().join("root.json"), site.root()).unwrap();
        Self { folder: home.path().join("Acme é"), home, env: Vec::new() }
    }

    /// A site that offers a sound app@1.0.0, and a machine that has installed it.
    pub(crate) fn with_app() -> (Site, Self) {
        let mut site = Site::new();
        site.ship("app@1.0.0", "sound");
        let machine = Self::new(&site);
        machine.ok(&format!("install {}", Self::origin(&site.host.url)));
        (site, machine)
    }

    /// The same, with that set confirmed.
    pub(crate) fn confirmed() -> (Site, Self) {
        let (site, machine) = Self::with_app();
        machine.ok("confirm");
        (site, machine)
    }

    pub(crate) fn origin(url: &str) -> String {
        format!("--base-url {url} --root root.json --channel stable")
    }

    pub(crate) fn at_home(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub(crate) fn own(&self, name: &str) -> PathBuf {
        self.folder.join(".flotilla-install").join(name)
    }

    /// It has none of the caller's proxies.
    pub(crate) fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        for name in ["http_proxy", "https_proxy", "all_proxy", "no_proxy"] {
            command.env_remove(name).env_remove(name.to_uppercase());
        }
        command.env("FLOTILLA_INSTALL_DIR", &self.folder).env("FLOTILLA_INSTALLER", INSTALLER);
        command.envs(self.env.iter().cloned()).current_dir(self.home.path()).stdin(Stdio::null());
        command
    }

    /// The exit code, and the JSON.
    pub(crate) fn attempt(&self, line: &str) -> (i32, Value) {
        let output = self.command(INSTALLER).arg("--json").args(line.split(' ')).output().unwrap();
        let document = serde_json::from_slice(&output.stdout);
        (output.status.code().unwrap(), document.unwrap_or_else(|_| panic!("{line}: {output:?}")))
    }

    #[track_caller]
    pub(crate) fn ok(&self, line: &str) -> Value {
        let (code, document) = self.attempt(line);
        assert_eq!(code, 0, "{line}: {document:#}");
        document
    }

    /// Returns the error's message.
    #[track_caller]
    pub(crate) fn fails(&self, line: &str, exit: i32, code: &str) -> String {
        let (found, document) = self.attempt(line);
        assert_eq!((found, document["error"]["code"].as_str()), (exit, Some(code)), "{line}: {document:#}");
        document["error"]["message"].as_str().unwrap().to_owned()
    }

    pub(crate) fn status(&self) -> Value {
        self.ok("status")
    }

    pub(crate) fn installed(&self) -> String {
        releases(&self.status()["components"])
    }

    pub(crate) fn part(&self, component: &str) -> PathBuf {
        self.ok(&format!("path {component}"))["path"].as_str().unwrap().into()
    }

    pub(crate) fn count(&self, place: &str) -> usize {
        fs::read_dir(self.own(place)).map_or(0, Iterator::count)
    }

    /// Starts the installer, and reads its events.
    pub(crate) fn start(&self, line: &str) -> Process {
        let mut command = self.command(INSTALLER);
        command.args(["--progress", "json"]).args(line.split_whitespace());
        Process::start(command)
    }

    /// `run` of a sample app, which listens on `port`, or on any if that is 0.
    pub(crate) fn run_on(&self, component: &str, options: &str, port: u16) -> Process {
        let mut command = self.command(INSTALLER);
        command.args(["--progress", "json", "run", component]).args(options.split_whitespace());
        command.args(["--", "bin/app"]).arg(self.at_home(component)).arg(port.to_string());
        Process::start(command)
    }

    pub(crate) fn run(&self, options: &str) -> Process {
        self.run_on("app", options, 0)
    }

    /// The version and port of each start of a sample app.
    pub(crate) fn starts(&self, component: &str) -> Vec<(String, u16)> {
        let log = fs::read_to_string(self.at_home(component)).unwrap_or_default();
        let start =
            |line: &str| line.split_once(' ').map(|(version, port)| (version.into(), port.parse().unwrap()));
        log.lines().filter_map(start).collect()
    }

    /// Waits until the latest start of the app is of that version. Returns its port.
    #[track_caller]
    pub(crate) fn serving(&self, version: &str) -> u16 {
        let latest = || self.starts("app").pop().filter(|(started, _)| started == version);
        super::eventually(&format!("{version} has started"), || latest().is_some());
        latest().unwrap().1
    }
}
