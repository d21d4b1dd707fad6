use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use crate::packages;

/// A product in a folder of its own, with the five starter components.
pub(crate) struct Product(TempDir);

#[derive(Debug)]
pub(crate) struct Run {
    pub(crate) code: i32,
    pub(crate) out: String,
    pub(crate) err: String,
}

impl Run {
    pub(crate) fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
    }

    #[track_caller]
    pub(crate) fn says(&self, words: &str) -> &Self {
        assert!(
            self.out.contains(words) || self.err.contains(words),
            "no {words:?} in\n{}{}",
            self.out,
            self.err
        );
        self
    }

    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\n{}{}", self.out, self.err);
        self
    }

    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap()
    }

    /// The arguments of the last command that it told a person to run.
    #[track_caller]
    pub(crate) fn hinted_command(&self) -> String {
        let text = format!("{}{}", self.out, self.err);
        text.rsplit_once("run: flotilla ").unwrap().1.lines().next().unwrap().to_owned()
    }
}

impl Product {
    pub(crate) const BASE: &str = "https://updates.example.com";

    pub(crate) fn empty() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub(crate) fn new() -> Self {
        let product = Self::empty();
        product.ok(&format!("init --base-url {}", Self::BASE));
        product
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    /// Adds to the config, without recording it.
    pub(crate) fn configure(&self, more: &str) {
        self.write(
            "flotilla.toml",
            fs::read_to_string(self.path("flotilla.toml")).unwrap() + "\n" + more + "\n",
        );
    }

    pub(crate) fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_flotilla"));
        command.args(shlex::split(line).unwrap()).current_dir(self.0.path()).stdin(Stdio::null());
        command.env_clear().env("FLOTILLA_ACTOR", "tester");
        command
    }

    pub(crate) fn run(&self, line: &str) -> Run {
        Run::of(&mut self.command(line))
    }

    /// Runs a command with `--yes`; it must succeed.
    #[track_caller]
    pub(crate) fn ok(&self, line: &str) -> Run {
        self.run(&format!("{line} --yes")).exits(0)
    }

    #[track_caller]
    pub(crate) fn json(&self, line: &str) -> Value {
        self.ok(&format!("{line} --json")).json()
    }

    /// Runs a command with `--yes`; it must exit with `code` and leave the store as it was.
    #[track_caller]
    pub(crate) fn unchanged(&self, code: i32, line: &str) -> Run {
        let before = self.store();
        let run = self.run(&format!("{line} --yes")).exits(code);
        assert!(before == self.store(), "the store changed: {line}");
        run
    }

    /// The error of a command that must be refused with this code.
    #[track_caller]
    pub(crate) fn refusal(&self, line: &str, code: &str) -> Value {
        let error = self.unchanged(3, &format!("{line} --json")).json()["error"].clone();
        assert_eq!(error["code"], code, "{error:#}");
        error
    }

    /// Runs each command that a refusal advises, and returns them.
    #[track_caller]
    pub(crate) fn follow(&self, line: &str, code: &str) -> Vec<String> {
        let advice: Vec<Vec<String>> =
            serde_json::from_value(self.refusal(line, code)["advice"].take()).unwrap();
        let lines = Vec::from_iter(
            advice.iter().map(|command| shlex::try_join(command.iter().map(String::as_str)).unwrap()),
        );
        for line in &lines {
            self.ok(line);
        }
        advice.iter().map(|command| command.join(" ")).collect()
    }

    pub(crate) fn store(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        self.files_in(".flotilla/store")
    }

    pub(crate) fn files_in(&self, folder: &str) -> BTreeMap<PathBuf, Vec<u8>> {
        fn walk(folder: &Path, into: &mut BTreeMap<PathBuf, Vec<u8>>) {
            for path in fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()) {
                // A running server or a tick makes these, and files in them, by itself.
                if ["fleet", ".tmp", ".lock"].iter().any(|name| path.ends_with(name)) {
                    continue;
                }
                if path.is_dir() {
                    walk(&path, into)
                } else {
                    drop(into.insert(path.clone(), fs::read(path).unwrap()))
                }
            }
        }
        let mut files = BTreeMap::new();
        walk(&self.path(folder), &mut files);
        files
    }

    pub(crate) fn entry_path(&self, seq: u64) -> PathBuf {
        self.path(&format!(".flotilla/store/ledger/{seq:020}.json"))
    }

    /// Writes sample packages for `platforms`, and returns the command that stages them.
    pub(crate) fn staging(&self, release: &str, platforms: &[&str]) -> String {
        let (component, version) = release.split_once('@').unwrap();
        let mut line = format!("stage {release}");
        for platform in platforms {
            let (name, bytes) = packages::sample(component, version, platform).unwrap();
            self.write(&name, bytes);
            line += &format!(" --file {platform}={name}");
        }
        line
    }

    /// The command that stages sample packages for every platform of the release.
    pub(crate) fn staging_all(&self, release: &str) -> String {
        let is_extension = release.starts_with("extension@");
        self.staging(
            release,
            if is_extension { &["any"] } else { &["macos-arm64", "linux-x64", "windows-x64"] },
        )
    }

    #[track_caller]
    pub(crate) fn stage(&self, release: &str, flags: &str) {
        self.ok(&format!("{} {flags}", self.staging_all(release)));
    }

    /// Stages a release and promotes it to alpha. Returns the promotion's entry.
    #[track_caller]
    pub(crate) fn ship(&self, release: &str, flags: &str) -> u64 {
        self.stage(release, flags);
        self.json(&format!("promote alpha {release}"))["entry"].as_u64().unwrap()
    }

    /// Stages a release, and promotes it to alpha and then to stable.
    #[track_caller]
    pub(crate) fn release(&self, release: &str, flags: &str) {
        self.ship(release, flags);
        self.ok(&format!("promote stable {release}"));
    }

    /// What a channel offers on a platform, or "-".
    pub(crate) fn offered(&self, channel: &str, component: &str, platform: &str) -> String {
        let status = self.json(&format!("status {channel}"));
        let channel = &status["channels"][0];
        let fits = |row: &&Value| {
            row["name"] == component && row["platforms"].as_array().unwrap().contains(&platform.into())
        };
        channel["components"].as_array().unwrap().iter().find(fits).unwrap()["version"]
            .as_str()
            .unwrap_or("-")
            .to_owned()
    }

    /// A component's rollout on alpha, as `VERSION at PERCENT`, or "-".
    pub(crate) fn rolling(&self, component: &str) -> String {
        let status = self.json("status");
        let rows = status["channels"][0]["components"].as_array().unwrap();
        let rollout = &rows.iter().find(|row| row["name"] == component).unwrap()["rollout"];
        match rollout["version"].as_str() {
            Some(version) => format!("{version} at {}", rollout["percent"].as_f64().unwrap()),
            None => "-".to_owned(),
        }
    }

    /// The summaries of the entries with an action, oldest first.
    pub(crate) fn summaries(&self, action: &str) -> Vec<String> {
        let log = self.json(&format!("log --action {action}"));
        log["entries"]
            .as_array()
            .unwrap()
            .iter()
            .map(|entry| entry["summary"].as_str().unwrap().to_owned())
            .collect()
    }

    /// A new product whose config has this added.
    pub(crate) fn with(config: &str) -> Self {
        let product = Self::new();
        product.configure(config);
        product.ok("apply");
        product
    }

    /// The newest shipment or ramp.
    pub(crate) fn shipment(&self) -> Value {
        let all = self.json("shipments")["shipments"].take();
        let number = |one: &&Value| one["id"].as_str().unwrap()[1..].parse::<u64>().unwrap();
        all.as_array().unwrap().iter().max_by_key(number).unwrap().clone()
    }

    /// Ticks until something holds.
    #[track_caller]
    pub(crate) fn tick_until(&self, what: &str, holds: impl Fn() -> bool) {
        super::eventually(what, || {
            self.ok("tick");
            holds()
        });
    }

    pub(crate) fn on_alpha(&self, component: &str) -> String {
        self.offered("alpha", component, "linux-x64")
    }

    pub(crate) fn key(&self, component: &str, field: &str) -> String {
        let list = self.json("keys list");
        list["keys"].as_array().unwrap().iter().find(|key| key["component"] == component).unwrap()[field]
            .as_str()
            .unwrap()
            .to_owned()
    }
}
