use std::collections::BTreeMap;
use std::fs;

use serde_json::Value;

use super::{Product, Reply, Run, Server};

/// A product behind an admin plane, and people who reach it from a folder with no keys or store.
pub(crate) struct Team {
    pub(crate) product: Product,
    pub(crate) desk: Product,
    pub(crate) server: Server,
    pub(crate) tokens: BTreeMap<String, String>,
}

impl Team {
    /// The tokens are root (admin), alice, bob and carol (managers), ci (stager) and guest (viewer).
    pub(crate) fn new(config: &str) -> Self {
        Self::of(Product::with(config))
    }

    pub(crate) fn of(product: Product) -> Self {
        let people = [
            ("root", "admin"),
            ("alice", "manager"),
            ("bob", "manager"),
            ("carol", "manager"),
            ("ci", "stager"),
            ("guest", "viewer"),
        ];
        let issue = |(name, role): (&str, &str)| {
            (name.to_owned(), product.ok(&format!("token create {name} --role {role}")).out.trim().to_owned())
        };
        let (tokens, desk) = (people.map(issue).into(), Product::empty());
        fs::copy(product.path("flotilla.toml"), desk.path("flotilla.toml")).unwrap();
        Self { server: Self::plane(&product), product, desk, tokens }
    }

    pub(crate) fn plane(product: &Product) -> Server {
        let log = fs::OpenOptions::new().create(true).append(true).open(product.path("serve.log")).unwrap();
        let mut command = product.command("serve --listen 127.0.0.1:0 --admin-listen 127.0.0.1:0 --json");
        Server::logging_to(command.env("FLOTILLA_LOG", "trace"), log.into())
    }

    pub(crate) fn log(&self) -> String {
        fs::read_to_string(self.product.path("serve.log")).unwrap()
    }

    pub(crate) fn address(&self) -> &str {
        self.server.ready["admin_listen"].as_str().unwrap()
    }

    /// `who` is the name of a token, or else a token itself.
    fn token<'a>(&'a self, who: &'a str) -> &'a str {
        self.tokens.get(who).map_or(who, String::as_str)
    }

    pub(crate) fn run(&self, who: &str, line: &str) -> Run {
        let mut command = self.desk.command(&format!("{line} --yes --server http://{}", self.address()));
        Run::of(command.env("FLOTILLA_TOKEN", self.token(who)))
    }

    #[track_caller]
    pub(crate) fn ok(&self, who: &str, line: &str) -> Run {
        self.run(who, line).exits(0)
    }

    #[track_caller]
    pub(crate) fn json(&self, who: &str, line: &str) -> Value {
        self.ok(who, &format!("{line} --json")).json()
    }

    /// The command must be refused with this error code, and write no entry.
    #[track_caller]
    pub(crate) fn refused(&self, who: &str, line: &str, code: &str) -> Run {
        let before = self.last_entry_asked_for();
        let run = self.run(who, &format!("{line} --json")).exits(3);
        assert_eq!(run.json()["error"]["code"], code, "{}", run.out);
        assert_eq!(self.last_entry_asked_for(), before, "{}", run.out);
        run
    }

    /// It passes over those of the plane's timers, which may come at any moment.
    fn last_entry_asked_for(&self) -> u64 {
        let log = self.product.json("log");
        let asked_for =
            log["entries"].as_array().unwrap().iter().filter(|entry| entry["via"]["type"] != "timer");
        asked_for.map(|entry| entry["seq"].as_u64().unwrap()).max().unwrap()
    }

    /// The command must end up waiting for approval. Returns the proposal.
    #[track_caller]
    pub(crate) fn propose(&self, who: &str, line: &str) -> String {
        self.run(who, &format!("{line} --json")).exits(4).json()["proposal"].as_str().unwrap().to_owned()
    }

    pub(crate) fn issue(&mut self, issuer: &str, name: &str, flags: &str) {
        let token =
            self.json(issuer, &format!("token create {name} {flags}"))["token"].as_str().unwrap().to_owned();
        self.tokens.insert(name.to_owned(), token);
    }

    /// Stages a release as CI, and promotes it to alpha.
    #[track_caller]
    pub(crate) fn ship(&self, release: &str) {
        self.ok("ci", &self.desk.staging_all(release));
        self.ok("alice", &format!("promote alpha {release}"));
    }

    pub(crate) fn on_stable(&self, component: &str) -> String {
        self.product.offered("stable", component, "linux-x64")
    }

    pub(crate) fn send(
        &self,
        who: Option<&str>,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> Reply {
        let bearer = who.map(|who| format!("Bearer {}", self.token(who)));
        let headers = Vec::from_iter(
            bearer.iter().map(|value| ("authorization", value.as_str())).chain(headers.iter().copied()),
        );
        Server::send_to(self.address(), method, path, &headers, body)
    }
}
