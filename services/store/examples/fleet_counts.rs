//! What one replica writes for a large product, in simulated time: `fleet_counts EMPTY_FOLDER HOURS`.
//!
//! There are 50 components on 10 channels. Each has a release every week, which is at 50%, and which
//! 10,000 installs of each channel report on. The sampled installs poll for everything every 5 hours.

use std::error::Error;
use std::path::Path;

use flotilla_store::{Address, CountWriter, Credentials};
use flotilla_workflows::fleet::Tally;
use jiff::Timestamp;

const COMPONENTS: u64 = 50;
const CHANNELS: u64 = 10;
const INSTALLS: u64 = 10_000;
const SAMPLED: u64 = 2_000;
const START: u64 = 1_800_000_000;
const FLUSH: u64 = 3;
const HOUR: u64 = 3_600;
const WEEK: u64 = 168 * HOUR;
const POLL_INTERVAL: u64 = 5 * HOUR;

fn random(seed: u64) -> u64 {
    fastrand::Rng::with_seed(seed).u64(..)
}

/// The keys rise with the number, so the first installs are those that a sample keeps.
fn key(channel: u64, install: u64) -> u64 {
    let width = u64::MAX / INSTALLS;
    install * width + random(channel * INSTALLS + install) % width
}

/// The number of a component's newest release on a channel, and its age.
fn release(channel: u64, component: u64, now: u64) -> (u64, u64) {
    let shifted = now + (component * CHANNELS + channel) * WEEK / (COMPONENTS * CHANNELS);
    (shifted / WEEK, shifted % WEEK)
}

fn trial(component: u64, number: u64, sample: &str, records: &str) -> String {
    let samples = ["reports", "inside", "outside"]
        .map(|name| format!(r#""{name}":{{{}}}"#, if name == sample { records } else { "" }));
    format!(r#""c{component}@1.{number}.0":{{"round":{number},{}}}"#, samples.join(","))
}

fn tally(channel: u64, weeks: &str, trials: &[String]) -> serde_json::Result<Tally> {
    let own = format!(r#"{{"weeks":{{{weeks}}},"offers":{{}},"trials":{{{}}}}}"#, trials.join(","));
    serde_json::from_str(&format!(r#"{{"channels":{{"ch{channel}":{own}}},"downloads":{{}}}}"#))
}

fn poll(channel: u64, install: u64, now: u64) -> serde_json::Result<Tally> {
    let key = key(channel, install);
    let mut runs = Vec::new();
    let mut trials = Vec::new();
    for component in 0..COMPONENTS {
        let (number, _) = release(channel, component, now);
        let place = random(key ^ component ^ (number << 8)) % 100;
        let at = now + fastrand::u64(..FLUSH);
        let trace =
            format!(r#""{key}":{{"first":{at},"last":{at},"lacked_it":true,"behind":{at},"place":{place}}}"#);
        trials.push(trial(component, number, if place < 50 { "inside" } else { "outside" }, &trace));
        runs.push(format!(r#""c{component}":[{at},"1.{}.0"]"#, number - u64::from(place >= 50)));
    }
    let record = format!(r#""{key}":{{"last":{now},"platform":null,"runs":{{{}}}}}"#, runs.join(","));
    tally(channel, &format!(r#""{}":{{"installs":{{{record}}},"polls":{{}}}}"#, now / WEEK), &trials)
}

/// Each install reports in the first hours of a release, in no order.
fn reports(channel: u64, now: u64) -> serde_json::Result<Tally> {
    let mut trials = Vec::new();
    for component in 0..COMPONENTS {
        let (number, age) = release(channel, component, now);
        if age < POLL_INTERVAL {
            let turns = age * INSTALLS / POLL_INTERVAL..(age + FLUSH) * INSTALLS / POLL_INTERVAL;
            let records =
                turns.map(|turn| format!(r#""{}":"installed""#, key(channel, turn * 6_181 % INSTALLS)));
            trials.push(trial(component, number, "reports", &Vec::from_iter(records).join(",")));
        }
    }
    tally(channel, "", &trials)
}

fn main() -> Result<(), Box<dyn Error>> {
    let [_, folder, hours] = &Vec::from_iter(std::env::args())[..] else {
        return Err("give a folder and a number of hours".into());
    };
    let mut writer = CountWriter::new(Address::parse(folder, Path::new(""))?.open(Credentials::Given)?);
    for second in (FLUSH..=hours.parse::<u64>()? * HOUR).step_by(FLUSH as usize) {
        let now = START + second;
        let time = Timestamp::from_second(now.cast_signed())?;
        let mut seen = Tally::default();
        for channel in 0..CHANNELS {
            seen.absorb(reports(channel, now)?, time);
        }
        let turn = |second| second * SAMPLED * CHANNELS / POLL_INTERVAL;
        for turn in turn(second - FLUSH)..turn(second) {
            seen.absorb(poll(turn % CHANNELS, turn / CHANNELS * 1_237 % SAMPLED, now)?, time);
        }
        writer.add(seen, time)?;
        if second % HOUR == 0 {
            println!("after {} h: {:.1} MB written", second / HOUR, writer.bytes_sent() as f64 / 1e6);
        }
    }
    Ok(())
}
