//! A product that exists only as a state, with releases that have no real files.

use flotilla_compat::{Comparator, Contract, Platform, ReleaseId, Target};
use flotilla_signing::{Digest, EdKey};
use flotilla_workflows::plan::{Agenda, Plan, Request, Scope, Signals, World, plan};
use flotilla_workflows::{Abilities, Author, Catalogue, Event, File, Kind, Move, Role, State, Step};
use jiff::Timestamp;
use serde_json::json;

pub(crate) const PLATFORM: Platform = Platform::LinuxX64;

#[derive(Clone)]
pub(crate) struct Product {
    pub(crate) state: State,
    pub(crate) now: Timestamp,
    author: Author,
}

pub(crate) fn parsed<T: std::str::FromStr<Err: std::fmt::Debug>>(text: impl AsRef<str>) -> T {
    text.as_ref().parse().unwrap()
}

pub(crate) fn stable() -> Scope {
    Scope { channel: parsed("stable"), platforms: Vec::new() }
}

/// Clients that say nothing about themselves.
fn silent(_: Kind, _: Platform) -> Abilities {
    Abilities {
        client: "the updater",
        comparator: Some(Comparator::Semver),
        reports_version: false,
        reports: &[],
        sharing: flotilla_workflows::Sharing::Apart,
        placed_by: flotilla_workflows::PlacedBy::Nothing,
        can_be_repacked: false,
        older_systems: flotilla_workflows::OlderSystems::KeepTheirLast,
        keeps_its_type: false,
        may_go_down: false,
        excluding: flotilla_workflows::Excluding::Nothing,
        urging: flotilla_workflows::Urging::Impossible,
    }
}

fn file() -> File {
    File::new(Target::Any, Role::Update, "a.zip".parse().unwrap(), Digest::of(""), 1)
}

impl Product {
    /// Components `c00`, `c01` and so on, shipped for `platforms` on one channel.
    pub(crate) fn new(components: usize, platforms: &[Platform]) -> Self {
        let component = |index| (format!("c{index:02}"), json!({ "kind": "bundle", "platforms": platforms }));
        let components: serde_json::Map<_, _> = (0..components).map(component).collect();
        Self::of(json!({ "channels": ["stable"], "components": components }))
    }

    /// `config` is all of one but the product's name and address.
    pub(crate) fn of(mut config: serde_json::Value) -> Self {
        config["product"] = json!("p");
        config["base_url"] = json!("https://example.com");
        let first = json!({ "type": "initialized", "ledger_key": EdKey::generate().unwrap().public(), "config": config });
        let events: Vec<Event> = serde_json::from_value(json!([first])).unwrap();
        let now = Timestamp::UNIX_EPOCH;
        Self { state: State::begin(&events, now).unwrap(), now, author: Author::direct("tester") }
    }

    pub(crate) fn set_policy(&mut self, channel: &str, policy: serde_json::Value) {
        let mut config = self.state.config().clone();
        config.policy.insert(parsed(channel), serde_json::from_value(policy).unwrap());
        config.validate().unwrap();
        self.record(&[Event::Configured { config }]);
    }

    pub(crate) fn record(&mut self, events: &[Event]) {
        self.state.apply(events, self.now).unwrap();
    }

    pub(crate) fn stage(&mut self, release: &ReleaseId, contract: Contract) {
        let created =
            Event::ReleaseCreated { release: release.clone(), kind: Kind::Bundle, contract, restores: None };
        self.record(&[created, Event::FileAdded { release: release.clone(), file: file() }]);
    }

    /// Takes a step on every platform, past all checks. `None` promotes.
    pub(crate) fn force(&mut self, release: &ReleaseId, step: Option<Step>) {
        let step = step.unwrap_or_else(|| Step::Promote(vec![file().reference()]));
        let platforms = &self.state.config().components[&release.component].platforms;
        let moves = platforms
            .iter()
            .map(|&platform| Move { release: release.clone(), platform, step: step.clone() })
            .collect();
        self.record(&[Event::Moved { channel: stable().channel, moves }]);
    }

    pub(crate) fn world(&self) -> World<'_> {
        World { state: &self.state, clients: silent, author: &self.author, now: self.now }
    }

    pub(crate) fn plan(&self, request: &Request) -> Plan {
        plan(self.world(), request).unwrap()
    }

    #[track_caller]
    pub(crate) fn commit(&mut self, request: Request) -> Plan {
        let plan = self.plan(&request);
        plan.check().unwrap();
        self.record(&plan.events);
        plan
    }

    /// Takes every step that is due. Returns their summaries.
    pub(crate) fn tick(&mut self, signals: Signals) -> Vec<String> {
        let mut summaries = Vec::new();
        while let Some(step) = Agenda::of(self.world(), signals).unwrap().steps().next().cloned() {
            let plan = self.commit(step);
            assert!(!plan.events.is_empty(), "a step that does nothing: {}", plan.summary);
            summaries.push(plan.summary);
        }
        summaries
    }

    pub(crate) fn catalogue(&self) -> Catalogue {
        self.state.catalogue(&stable().channel).unwrap()
    }

    /// One more component than there are versions, and no two may have the same version.
    pub(crate) fn pigeonhole(holes: usize) -> Self {
        let mut product = Self::new(holes + 1, &[PLATFORM]);
        for (own, hole) in (0..=holes).flat_map(|own| (1..=holes).map(move |hole| (own, hole))) {
            let conflicts = (0..own).map(|other| parsed(format!("c{other:02} ={hole}"))).collect();
            let release = parsed(format!("c{own:02}@{hole}.0.0"));
            product.stage(&release, Contract { conflicts, ..Contract::default() });
            product.force(&release, None);
        }
        product
    }
}
