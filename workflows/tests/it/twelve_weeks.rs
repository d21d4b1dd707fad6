//! Twelve weekly releases of five components over three channels, with one `ship` per channel per week.

use std::collections::BTreeMap;

use fastrand::Rng;
use flotilla_compat::{BadPairs, Contract, Name, Platform, ReleaseId};
use flotilla_workflows::fleet::Tally;
use flotilla_workflows::plan::{Readings, Request, Scope, Ship, Signals};
use flotilla_workflows::{Client, Cohort, InstallKey, ShipmentEnd, offered};
use jiff::SignedDuration;
use serde_json::json;

use crate::product::{Product, parsed};
use crate::resolver::{Running, effective};

const COMPONENTS: [&str; 5] = ["agent-server", "browser", "cli", "extension", "neo-server"];
const CHANNELS: [&str; 3] = ["alpha", "beta", "stable"];
const PLATFORMS: [Platform; 2] = [Platform::MacosArm64, Platform::LinuxX64];
const WEEKS: u64 = 12;
const SUPPORT_DAYS: u32 = 14;
const HOURS_PER_TURN: i64 = 4;

struct Machine {
    channel: &'static str,
    platform: Platform,
    key: InstallKey,
    runs: Running,
    /// Whether its polls name all that it runs.
    tells: bool,
    /// The most turns between two polls of one component. That is within the support window.
    longest_gap: u32,
    next_polls: BTreeMap<Name, u32>,
}

fn product() -> Product {
    let components =
        COMPONENTS.map(|name| (name.to_owned(), json!({ "kind": "bundle", "platforms": PLATFORMS })));
    let mut product =
        Product::of(json!({ "channels": CHANNELS, "components": serde_json::Map::from_iter(components) }));
    let support = json!({ "for": format!("{SUPPORT_DAYS}d"), "until_below": 1 });
    product.set_policy("alpha", json!({ "support": support }));
    product.set_policy("beta", json!({ "support": support, "soak": "1d", "ramp": "25:12h,100" }));
    product.set_policy("stable", json!({ "support": support, "soak": "2d", "ramp": "1:1h,10:6h,50:1d,100" }));
    product
}

/// The extension raises its server floor every second week, and its browser floor every third.
fn stage_week(product: &mut Product, week: u64) -> Vec<ReleaseId> {
    let floors =
        [format!("agent-server >=1.{}", week - week % 2), format!("browser >=1.{}", week - week % 3)];
    let stage = |name: &&str| {
        let id = parsed(format!("{name}@1.{week}.0"));
        let requires = if *name == "extension" { floors.iter().map(parsed).collect() } else { Vec::new() };
        product.stage(&id, Contract { requires, ..Contract::default() });
        id
    };
    COMPONENTS.iter().map(stage).collect()
}

fn ship_week(product: &mut Product, week: u64) {
    let mut releases = stage_week(product, week);
    let mut earlier = None;
    for channel in CHANNELS {
        let mut ship = Ship::new(
            Scope { channel: parsed(channel), platforms: Vec::new() },
            std::mem::take(&mut releases),
        );
        ship.from = earlier.replace(parsed(channel));
        let plan = product.commit(Request::Ship(ship));
        assert!(plan.waivers.is_empty() && plan.way.iter().all(|step| step.at.is_some()), "{plan:#?}");
    }
}

fn machines(random: &mut Rng) -> Vec<Machine> {
    let turns_per_day = 24 / HOURS_PER_TURN as u32;
    let machine = |number: usize| Machine {
        channel: CHANNELS[number % 3],
        platform: PLATFORMS[number / 3 % 2],
        key: InstallKey::of(&number.to_string()).unwrap(),
        runs: COMPONENTS.iter().map(|name| (parsed(name), parsed("1.0.0"))).collect(),
        tells: (number / 6).is_multiple_of(2),
        longest_gap: [2, 3 * turns_per_day, (SUPPORT_DAYS - 1) * turns_per_day][number / 12 % 3],
        next_polls: COMPONENTS.iter().map(|name| (parsed(name), random.u32(..10))).collect(),
    };
    (0..108).map(machine).collect()
}

impl Machine {
    fn poll(
        &mut self,
        catalogue: &flotilla_workflows::Catalogue,
        product: &Product,
        turn: u32,
        random: &mut Rng,
    ) {
        let mut due = Vec::from_iter(
            self.next_polls.iter().filter(|(_, next)| **next <= turn).map(|(name, _)| name.clone()),
        );
        random.shuffle(&mut due);
        for name in due {
            let have = if self.tells { self.runs.clone() } else { Running::new() };
            let client =
                Client { have, cohort: Cohort::Key(self.key), ..Client::default().on(self.platform) };
            let offer = offered(catalogue, &name, &client).next().map(|one| one.release.id.version.clone());
            self.runs
                .extend(offer.filter(|offer| *offer > self.runs[&name]).map(|offer| (name.clone(), offer)));
            let broken = effective(&product.state, &self.runs).violations(&BadPairs::new());
            assert_eq!(broken, [], "on {} at turn {turn}: {:?}", self.channel, self.runs);
            self.next_polls.insert(name, turn + random.u32(1..=self.longest_gap));
        }
    }
}

#[test]
fn twelve_weeks_need_no_refusal_override_or_retire_and_break_no_supported_client() {
    let mut random = Rng::with_seed(1);
    let mut product = product();
    let mut machines = machines(&mut random);
    let signals = Signals::Known { tally: &Tally::default(), readings: &Readings::new() };
    let turns_per_week = 7 * 24 / HOURS_PER_TURN as u32;
    let mut most_weeks_apart = 0;
    // Week 0 is what the machines start with. The weeks after the twelfth let the last windows close.
    for turn in 0..turns_per_week * (WEEKS as u32 + 6) {
        let week = u64::from(turn / turns_per_week);
        if turn % turns_per_week == 0 && week <= WEEKS {
            ship_week(&mut product, week);
        }
        product.tick(signals);
        for channel in CHANNELS {
            let catalogue = product.state.catalogue(&parsed(channel)).unwrap();
            for machine in machines.iter_mut().filter(|machine| machine.channel == channel) {
                machine.poll(&catalogue, &product, turn, &mut random);
            }
        }
        // Of two machines that poll often, the one that says what it runs gets a held extension first.
        let extension = |number: usize| machines[number].runs[&parsed::<Name>("extension")].numbers()[1];
        most_weeks_apart = most_weeks_apart.max(extension(2).saturating_sub(extension(8)));
        product.now += SignedDuration::from_hours(HOURS_PER_TURN);
    }

    assert!((2..=4).contains(&most_weeks_apart), "{most_weeks_apart}");
    let ends = Vec::from_iter(product.state.shipments().map(|shipment| shipment.end));
    assert_eq!(ends.len(), 3 * (WEEKS as usize + 1));
    assert!(
        ends.iter().all(|end| matches!(end, Some(ShipmentEnd::Done | ShipmentEnd::Replaced))),
        "{ends:?}"
    );
    for machine in &machines {
        assert!(machine.runs.values().all(|version| version.numbers()[1] == WEEKS), "{:?}", machine.runs);
    }
}
