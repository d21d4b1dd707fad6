//! A fleet that polls, updates and reports, under the real ramp, counts and halts.

use std::collections::{BTreeMap, HashMap};

use fastrand::Rng;
use flotilla_compat::{Contract, Platform, ReleaseId};
use flotilla_workflows::fleet::{Asking, Batch, Outcome, Poller, Report, Served, Sign, Tally};
use flotilla_workflows::plan::{Readings, Request, Ship, Signals};
use flotilla_workflows::{Catalogue, Client, Cohort, InstallKey, offered};
use jiff::Timestamp;

use crate::product::{Product, parsed, stable};

const RAMP: &str = "1:1h,10:6h,50:1d,100";
const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;
const WEEK: i64 = 7 * DAY;
/// Polls are made in batches of so many seconds.
const BEAT: i64 = 15;
/// After each poll, the chance that an install is never seen again, whatever it runs. A new one takes its place.
const CHURN: f64 = 0.01;
/// Each with its percentage of the installs.
const PLATFORMS: [(Platform, usize); 3] =
    [(Platform::WindowsX64, 60), (Platform::MacosArm64, 35), (SMALL_PLATFORM, 5)];
pub(crate) const SMALL_PLATFORM: Platform = Platform::LinuxX64;
/// The last is on trial. The one before it shows how this fleet takes a good release.
const VERSIONS: [&str; 3] = ["c00@1.0.0", "c00@1.1.0", "c00@1.2.0"];

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Fault {
    /// The update is undone and reported. One that works is reported too.
    Reports,
    /// The update is undone, and nobody says so.
    Sticks,
    /// The install never polls again.
    Dies,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Habits {
    /// Each install polls every 5 hours, as Chromium does, and updates at once.
    Regular,
    /// Polls come at random, 2 to 12 hours apart on average. Machines sleep at night, most of them at the
    /// weekend too, and they update only when they restart, after 1 to 4 days on average.
    Human,
}

#[derive(Clone, Copy)]
pub(crate) struct Release {
    pub(crate) failure_rate: f64,
    pub(crate) fault: Fault,
    pub(crate) fails_only_on: Option<Platform>,
}

#[derive(Debug)]
pub(crate) struct Ending {
    pub(crate) halted: BTreeMap<Platform, Sign>,
    /// The part of the fleet that was offered the release, with those that joined it meanwhile.
    pub(crate) reached: f64,
    /// When it was at 100% wherever it was not halted.
    pub(crate) finished_after_hours: Option<f64>,
    pub(crate) largest_platform_finished_after_hours: Option<f64>,
}

#[derive(Clone)]
struct Install {
    number: u64,
    key: InstallKey,
    platform: Platform,
    /// Indexes of `VERSIONS`.
    runs: usize,
    has_tried: usize,
    restarts_at: Option<i64>,
    /// What it is offered, with the entry as of which that is known.
    offer: Option<(u64, usize)>,
    mean_gap: f64,
    mean_uptime: f64,
    /// Seconds after midnight, UTC.
    wakes_at: i64,
    works_at_weekends: bool,
}

/// A product and its installs, just before a release.
#[derive(Clone)]
pub(crate) struct Fleet {
    habits: Habits,
    product: Product,
    tally: Tally,
    installs: Vec<Install>,
    /// For each beat, the installs that poll in it.
    polls: BTreeMap<i64, Vec<usize>>,
}

fn exponential(random: &mut Rng, mean: f64) -> i64 {
    (-mean * (1.0 - random.f64()).ln()) as i64
}

impl Install {
    fn new(random: &mut Rng, runs: usize) -> Self {
        let number = random.u64(..);
        let mut draw = random.usize(..100);
        let is_drawn =
            |(_, percent): &&(Platform, usize)| draw.checked_sub(*percent).map(|left| draw = left).is_none();
        let zone = [0, 0, 0, 0, 0, 6, 6, 15][random.usize(..8)];
        Self {
            number,
            key: InstallKey::of(&number.to_string()).unwrap(),
            platform: PLATFORMS.iter().find(is_drawn).unwrap().0,
            runs,
            has_tried: runs,
            restarts_at: None,
            offer: None,
            mean_gap: (2.0 + 10.0 * random.f64()) * HOUR as f64,
            mean_uptime: (1.0 + 3.0 * random.f64()) * DAY as f64,
            wakes_at: (6 + zone) * HOUR + random.i64(0..4 * HOUR),
            works_at_weekends: random.f64() < 0.3,
        }
    }

    fn next_poll(&self, habits: Habits, now: i64, random: &mut Rng) -> i64 {
        if habits == Habits::Regular {
            return now + 5 * HOUR;
        }
        let is_awake = |at: i64| {
            let own_time = at - self.wakes_at;
            own_time.rem_euclid(DAY) < 12 * HOUR
                && (self.works_at_weekends || own_time.rem_euclid(WEEK) < 5 * DAY)
        };
        let mut at = now + BEAT + exponential(random, self.mean_gap);
        // A poll that was due while it slept is made soon after it wakes.
        while !is_awake(at) {
            at += HOUR / 2;
        }
        at
    }

    fn client(&self) -> Client {
        Client { cohort: Cohort::Key(self.key), ..Client::default().on(self.platform) }
    }
}

/// One release's time with a fleet.
struct Run {
    fleet: Fleet,
    release: Release,
    random: Rng,
    batch: Batch,
    ids: [ReleaseId; 3],
    catalogue: Catalogue,
    /// What a poll is told, by its platform, its version and its offer.
    served: HashMap<(Platform, usize, usize), Served>,
    reached: usize,
    joined: usize,
}

impl Run {
    fn new(mut fleet: Fleet, release: Release, seed: u64) -> Self {
        let mut batch = Batch::default();
        *batch.tally() = std::mem::take(&mut fleet.tally);
        let catalogue = fleet.product.catalogue();
        Self {
            fleet,
            release,
            random: Rng::with_seed(seed),
            batch,
            ids: VERSIONS.map(parsed),
            catalogue,
            served: HashMap::new(),
            reached: 0,
            joined: 0,
        }
    }

    fn poll_until(&mut self, end: i64) {
        while let Some(due) = self.fleet.polls.first_entry().filter(|due| due.key() * BEAT < end) {
            let (beat, indexes) = due.remove_entry();
            for index in indexes {
                if let Some(next) = self.poll(index, beat * BEAT) {
                    self.fleet.polls.entry(next / BEAT).or_default().push(index);
                }
            }
        }
        self.fleet.product.now = Timestamp::from_second(end).unwrap();
    }

    /// Returns when the install polls next.
    fn poll(&mut self, index: usize, now: i64) -> Option<i64> {
        if self.fleet.installs[index].restarts_at.is_some_and(|at| at <= now) && !self.update(index, now) {
            return None;
        }
        let offer = self.count_poll(index, now);
        let install = &mut self.fleet.installs[index];
        if offer > install.has_tried {
            self.reached += 1;
            install.has_tried = offer;
            let uptime = exponential(&mut self.random, install.mean_uptime);
            install.restarts_at.get_or_insert(now + uptime);
            if self.fleet.habits == Habits::Regular && !self.update(index, now) {
                return None;
            }
        }
        if self.random.f64() < CHURN {
            self.joined += 1;
            self.fleet.installs[index] =
                Install::new(&mut self.random, self.fleet.installs[index].runs.min(1));
        }
        Some(self.fleet.installs[index].next_poll(self.fleet.habits, now, &mut self.random))
    }

    /// Returns what the install is offered.
    fn count_poll(&mut self, index: usize, now: i64) -> usize {
        let install = &mut self.fleet.installs[index];
        let entry = self.fleet.product.state.seq();
        let name = &self.ids[0].component;
        let offer = install
            .offer
            .filter(|(known_at, _)| *known_at == entry)
            .map(|(_, offer)| offer)
            .unwrap_or_else(|| {
                let newest = &offered(&self.catalogue, name, &install.client()).next().unwrap().release.id;
                self.ids.iter().position(|id| id == newest).unwrap()
            });
        install.offer = Some((entry, offer));
        let served = self.served.entry((install.platform, install.runs, offer)).or_insert_with(|| Served {
            channel: stable().channel,
            component: name.clone(),
            client: install.client(),
            installed: Some(self.ids[install.runs].version.clone()),
            offer: Some(self.ids[offer].version.clone()),
        });
        served.client.cohort = Cohort::Key(install.key);
        let poller = Poller {
            asking: Asking::Feed,
            have: &served.client.have,
            install: Some(install.key),
            link: None,
            cohort: served.client.cohort,
            served: std::slice::from_ref(served),
        };
        let kind = [install.platform as u64, install.runs as u64, offer as u64]
            .iter()
            .fold(entry, |kind, part| 8 * kind + part);
        self.batch.poll(kind, poller, |_| Some(&self.catalogue), || Timestamp::from_second(now).unwrap());
        offer
    }

    /// Returns whether the install lives on.
    fn update(&mut self, index: usize, now: i64) -> bool {
        let install = &mut self.fleet.installs[index];
        let Release { failure_rate, fault, fails_only_on } = self.release;
        let can_fail = install.has_tried == 2 && fails_only_on.is_none_or(|only| only == install.platform);
        let has_failed = can_fail && self.random.f64() < failure_rate;
        install.restarts_at = None;
        if !has_failed {
            install.runs = install.has_tried;
        }
        if fault == Fault::Reports {
            let ReleaseId { component, version } = self.ids[install.has_tried].clone();
            let outcome = if has_failed { Outcome::Failed } else { Outcome::Installed };
            let (id, channel) = (install.number.to_string(), stable().channel);
            let report = Report {
                id,
                channel,
                component,
                version,
                outcome,
                platform: Some(install.platform),
                bytes_saved: None,
            };
            self.batch
                .tally()
                .report(&self.catalogue, &report, Timestamp::from_second(now).unwrap())
                .unwrap();
        }
        !(has_failed && fault == Fault::Dies)
    }

    /// Does what a tick does. Returns the platforms that it halts.
    fn look(&mut self) -> Vec<(Platform, Sign)> {
        let product = &mut self.fleet.product;
        let tally = self.batch.tally();
        let entry = product.state.seq();
        let mut halted = Vec::new();
        for alarm in tally.alarms(&self.catalogue, &product.state.policy(&stable().channel), product.now) {
            halted.extend(alarm.platforms.iter().map(|platform| (*platform, alarm.symptom.sign)));
            product.commit(Request::HaltOnAlarm(alarm));
        }
        product.tick(Signals::Known { tally, readings: &Readings::new() });
        if product.state.seq() != entry {
            self.catalogue = product.catalogue();
        }
        halted
    }
}

impl Release {
    pub(crate) const GOOD: Self = Self { failure_rate: 0.0, fault: Fault::Dies, fails_only_on: None };

    pub(crate) fn failing(failure_rate: f64, fault: Fault) -> Self {
        Self { failure_rate, fault, fails_only_on: None }
    }
}

impl Fleet {
    /// It has had a good release for at least a day. The seed picks the time of the week.
    pub(crate) fn new(installs: usize, habits: Habits, policy: serde_json::Value, seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut product = Product::new(1, &PLATFORMS.map(|(platform, _)| platform));
        product.set_policy("stable", policy);
        let start = 10 * WEEK + (seed as i64 * 29 * HOUR) % WEEK;
        product.now = Timestamp::from_second(start).unwrap();
        VERSIONS.iter().for_each(|id| product.stage(&parsed(id), Contract::default()));
        VERSIONS[..2].iter().for_each(|id| product.force(&parsed(id), None));
        let installs = Vec::from_iter((0..installs).map(|_| Install::new(&mut random, 0)));
        let mut polls = BTreeMap::<_, Vec<_>>::new();
        for (index, install) in installs.iter().enumerate() {
            let first = install.next_poll(habits, start - random.i64(0..5 * HOUR), &mut random).max(start);
            polls.entry(first / BEAT).or_default().push(index);
        }
        let mut run =
            Run::new(Self { habits, product, tally: Tally::default(), installs, polls }, Release::GOOD, seed);
        run.poll_until(start + if habits == Habits::Regular { DAY } else { WEEK });
        Self { tally: run.batch.finish(), ..run.fleet }
    }

    /// Ships a release, and follows it for up to a week. The evidence is weighed every `look_seconds`.
    pub(crate) fn ship(&self, release: Release, look_seconds: i64, seed: u64) -> Ending {
        let mut fleet = self.clone();
        // The number of a promotion's entry picks who is inside its rollout.
        (0..seed).for_each(|_| fleet.product.record(&[]));
        let id: ReleaseId = parsed(VERSIONS[2]);
        let mut ship = Ship::new(stable(), vec![id.clone()]);
        ship.ramp = Some(parsed(RAMP));
        fleet.product.commit(Request::Ship(ship));
        let start = fleet.product.now.as_second();
        let mut run = Run::new(fleet, release, seed);
        let mut ending = Ending {
            halted: BTreeMap::new(),
            reached: 0.0,
            finished_after_hours: None,
            largest_platform_finished_after_hours: None,
        };
        for now in (start..start + WEEK).step_by(look_seconds as usize) {
            run.poll_until(now);
            ending.halted.extend(run.look());
            let hours = (now - start) as f64 / HOUR as f64;
            let largest =
                run.catalogue.track(&id.component, PLATFORMS[0].0).and_then(|track| track.baseline());
            if largest.is_some_and(|baseline| baseline.version == id.version) {
                ending.largest_platform_finished_after_hours.get_or_insert(hours);
            }
            let mut tracks = run.catalogue.components[&id.component].tracks();
            if tracks.all(|track| track.rolling().is_none()) {
                let is_out = ending.halted.len() < PLATFORMS.len();
                ending.finished_after_hours = is_out.then_some(hours);
                break;
            }
        }
        Ending { reached: run.reached as f64 / (self.installs.len() + run.joined) as f64, ..ending }
    }
}
