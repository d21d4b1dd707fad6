//! A product that exists only as a state, changed by real plans.

use flotilla_compat::{Contract, ReleaseId, Target};
use flotilla_signing::{Digest, EdKey};
use flotilla_workflows::plan::{Request, World, plan};
use flotilla_workflows::{Author, Event, File, Kind, Role, State};
use jiff::Timestamp;
use serde_json::{Value, json};

pub(crate) const PLATFORMS: [&str; 3] = ["macos-arm64", "linux-x64", "windows-x64"];

pub(crate) struct Product {
    pub(crate) state: State,
}

impl Product {
    /// One component of each of these kinds, named after it, on the channel `stable`.
    pub(crate) fn new(kinds: &[&str]) -> Self {
        let key = || EdKey::generate().unwrap().public();
        let components = kinds.iter().map(|kind| (*kind, json!({ "kind": kind, "platforms": PLATFORMS })));
        let config = json!({ "product": "p", "base_url": "https://example.com", "channels": ["stable"], "components": Value::from_iter(components) });
        let mut events = vec![json!({ "type": "initialized", "ledger_key": key(), "config": config })];
        events.extend(kinds.iter().map(|kind| json!({ "type": "key_set", "component": kind, "key": key() })));
        let events: Vec<Event> = serde_json::from_value(json!(events)).unwrap();
        Self { state: State::begin(&events, Timestamp::UNIX_EPOCH).unwrap() }
    }

    pub(crate) fn stage(&mut self, release: &ReleaseId, contract: Contract) {
        let file = File::new(Target::Any, Role::Update, "a.zip".parse().unwrap(), Digest::of(""), 1);
        let kind = self.state.config().components[&release.component].kind;
        let created = Event::ReleaseCreated { release: release.clone(), kind, contract, restores: None };
        self.state
            .apply(&[created, Event::FileAdded { release: release.clone(), file }], Timestamp::UNIX_EPOCH)
            .unwrap();
    }

    /// Commits a request, unless a rule blocks it.
    pub(crate) fn attempt(&mut self, request: Value) {
        let request: Request = serde_json::from_value(request).unwrap();
        let world = World {
            state: &self.state,
            clients: Kind::abilities,
            author: &Author::direct("tester"),
            now: Timestamp::UNIX_EPOCH,
        };
        let plan = plan(world, &request).unwrap();
        if plan.blockers.is_empty() {
            self.state.apply(&plan.events, Timestamp::UNIX_EPOCH).unwrap();
        }
    }
}
