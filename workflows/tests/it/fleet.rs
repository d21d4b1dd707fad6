//! Clients that update each part at random moments, and mostly tell the feeds nothing.

use std::collections::BTreeSet;

use fastrand::Rng;
use flotilla_compat::{BadPairs, Contract, ReleaseId};
use flotilla_workflows::plan::{Plan, Promote, Request, Retire, Ship, Signals, Versions};
use flotilla_workflows::{Client, Cohort, InstallKey, offered};

use crate::product::{PLATFORM, Product, parsed, stable};
use crate::resolver::{Running, effective, name, random_contract, versions};

const COMPONENTS: usize = 3;

struct Simulation {
    rng: Rng,
    product: Product,
    clients: Vec<Running>,
    /// How many of them name what they run when they poll.
    telling: usize,
    majors: [u64; COMPONENTS],
    promotions: usize,
    bad_sets: usize,
}

fn promotion(releases: Vec<ReleaseId>, accept_skew: bool) -> Request {
    let mut promote = Promote::new(stable(), releases);
    promote.allow_jump = true;
    promote.accept_skew = accept_skew.then(|| "to see what happens".into());
    Request::Promote(promote)
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let mut product = Product::new(COMPONENTS, &[PLATFORM]);
        let first: Running = (0..COMPONENTS).map(|index| (name(index), parsed("1.0.0"))).collect();
        for id in first.iter().map(|(name, version)| ReleaseId::new(name, version)) {
            product.stage(&id, Contract::default());
            product.force(&id, None);
        }
        Self {
            rng: Rng::with_seed(seed),
            product,
            clients: vec![first; 6],
            telling: 0,
            majors: [1; COMPONENTS],
            promotions: 0,
            bad_sets: 0,
        }
    }

    fn run(&mut self, request: &Request) -> Plan {
        let plan = self.product.plan(request);
        if plan.blockers.is_empty() {
            self.product.record(&plan.events);
        }
        plan
    }

    fn stage_some(&mut self) -> Vec<ReleaseId> {
        let chosen: BTreeSet<usize> = [(); 2].map(|()| self.rng.usize(0..COMPONENTS)).into();
        let stage = |index: usize| {
            self.majors[index] += 1;
            let id = parsed(format!("{}@{}.0.0", name(index), self.majors[index]));
            let contract = random_contract(&mut self.rng, &self.product.state, &id, self.majors[index]);
            self.product.stage(&id, contract);
            id
        };
        chosen.into_iter().map(stage).collect()
    }

    fn update_some(&mut self) {
        let (catalogue, state) = (self.product.catalogue(), &self.product.state);
        for _ in 0..self.rng.usize(0..30) {
            let (client, component) =
                (self.rng.usize(0..self.clients.len()), name(self.rng.usize(0..COMPONENTS)));
            let before = self.clients[client].clone();
            let have = if client < self.telling { before.clone() } else { Running::new() };
            let cohort = Cohort::Key(InstallKey::of(&client.to_string()).unwrap());
            let asking = Client { have, cohort, ..Client::default().on(PLATFORM) };
            let Some(offer) = offered(&catalogue, &component, &asking).next().map(|one| one.release) else {
                continue;
            };
            if offer.id.version > before[&component] {
                self.clients[client].insert(component, offer.id.version.clone());
                let set = effective(state, &self.clients[client]);
                let jumped = set.parts().any(|part| {
                    *part.version != before[part.name] && !part.contract.upgrades_from(&before[part.name])
                });
                self.bad_sets += usize::from(jumped || !set.violations(&BadPairs::new()).is_empty());
                self.clients[client] = versions(&set);
            }
        }
    }

    /// Retires what no client runs, and none can still be given inside a bundle.
    fn retire_unused(&mut self) {
        let catalogue = self.product.catalogue();
        let baseline = |name| catalogue.track(name, PLATFORM).unwrap().baseline().unwrap().version.clone();
        let baselines: Running =
            catalogue.components.keys().map(|name| (name.clone(), baseline(name))).collect();
        for name in catalogue.components.keys() {
            for version in catalogue.track(name, PLATFORM).unwrap().field() {
                let carries = |(carrier, at)| {
                    catalogue.release(carrier, at).unwrap().contract.bundles.get(name) == Some(version)
                };
                let can_arrive = baselines.iter().any(carries)
                    && self.clients.iter().any(|client| client[name] < *version);
                if !can_arrive && self.clients.iter().all(|client| client[name] != *version) {
                    self.run(&Request::Retire(Retire::new(
                        stable(),
                        vec![Versions::Exactly(ReleaseId::new(name, version))],
                    )));
                }
            }
        }
    }

    fn live(mut self, accept_skew: bool) -> Self {
        for _ in 0..12 {
            let request = promotion(self.stage_some(), accept_skew);
            self.promotions += usize::from(self.run(&request).blockers.is_empty());
            self.update_some();
            self.retire_unused();
        }
        self
    }
}

#[test]
fn no_client_meets_a_bad_set_after_promotions_that_passed_the_check() {
    let mut promotions = 0;
    for seed in 0..500 {
        let simulation = Simulation::new(seed).live(false);
        assert_eq!(simulation.bad_sets, 0, "seed {seed}");
        promotions += simulation.promotions;
    }
    assert!(promotions > 1000, "only {promotions} promotions passed");
}

#[test]
fn clients_do_meet_bad_sets_when_the_check_is_overridden() {
    let harmed = (0..100).filter(|seed| Simulation::new(*seed).live(true).bad_sets > 0).count();
    assert!(harmed > 20, "only {harmed} of 100 fleets were harmed");
}

#[test]
fn every_safe_sequence_that_a_refusal_prints_can_be_run() {
    let mut followed = 0;
    for seed in 0..300 {
        let mut simulation = Simulation::new(seed);
        for _ in 0..8 {
            let request = promotion(simulation.stage_some(), false);
            let plan = simulation.run(&request);
            for command in plan.blockers.first().into_iter().flat_map(|blocker| &blocker.advice) {
                let subjects = command[2..].iter().take_while(|word| !word.starts_with("--"));
                let request = match command[0].as_str() {
                    "promote" => promotion(subjects.map(parsed).collect(), false),
                    "retire" => Request::Retire(Retire::new(stable(), subjects.map(parsed).collect())),
                    other => panic!("seed {seed}: there is nothing to {other}"),
                };
                assert_eq!(simulation.run(&request).blockers, [], "seed {seed}: {command:?}");
                followed += 1;
            }
        }
    }
    assert!(followed > 300, "only {followed} commands were followed");
}

#[test]
fn no_client_meets_a_bad_set_on_the_way_of_any_shipment() {
    let mut shipments = 0;
    let mut holds = 0;
    for seed in 0..300 {
        let mut simulation = Simulation { telling: 3, ..Simulation::new(seed) };
        for _ in 0..10 {
            let mut ship = Ship::new(stable(), simulation.stage_some());
            ship.allow_jump = true;
            ship.ramp = simulation.rng.bool().then(|| parsed("30:1h,100"));
            shipments += usize::from(simulation.run(&Request::Ship(ship)).blockers.is_empty());
            for _ in 0..simulation.rng.usize(0..4) {
                let steps = simulation.product.tick(Signals::Assumed);
                holds += steps.iter().filter(|step| step.contains(" held")).count();
                simulation.update_some();
                simulation.retire_unused();
                simulation.product.now += jiff::SignedDuration::from_hours(1);
            }
        }
        assert_eq!(simulation.bad_sets, 0, "seed {seed}");
    }
    assert!(shipments > 500 && holds > 30, "only {shipments} shipments, with {holds} holds");
}

#[test]
fn a_shipment_that_is_accepted_arrives_once_its_windows_have_closed() {
    for seed in 0..200 {
        let mut simulation = Simulation::new(seed);
        simulation
            .product
            .set_policy("stable", serde_json::json!({ "ramp": "30:1h,100", "support": { "for": "2h" } }));
        for _ in 0..6 {
            let mut ship = Ship::new(stable(), simulation.stage_some());
            ship.allow_jump = true;
            let plan = simulation.run(&Request::Ship(ship));
            // A version that a release bundles has no window, so its retirement takes a person.
            let Some(Some(end)) = plan.way.last().map(|step| step.at) else {
                if plan.blockers.is_empty() {
                    break;
                }
                continue;
            };
            let product = &mut simulation.product;
            product.tick(Signals::Assumed);
            while product.now < end {
                assert!(
                    product.state.shipments().any(|shipment| shipment.end.is_none()),
                    "seed {seed}: it came early"
                );
                product.now += jiff::SignedDuration::from_hours(1);
                product.tick(Signals::Assumed);
            }
            assert!(
                product.state.shipments().all(|shipment| shipment.end.is_some()),
                "seed {seed}: {:#?}",
                plan.way
            );
        }
    }
}
