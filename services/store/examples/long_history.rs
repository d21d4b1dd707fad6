//! Gives a new product a long history, for the benchmark: `long_history PRODUCT_FOLDER RELEASES`.
//!
//! Each release takes ten entries: it is staged, goes through a ramp on both channels, and retires
//! an older one. The entries are real, but the files that they name are not stored.

use std::error::Error;
use std::path::Path;

use flotilla_compat::{Contract, ReleaseId, Target};
use flotilla_signing::{Digest, EdKey};
use flotilla_store::{Address, Credentials, Ledger};
use flotilla_workflows::plan::Plan;
use flotilla_workflows::{Author, Event, File, Kind, Move, Role, Share, Step};

/// How many releases of each component are in the field.
const SUPPORTED: usize = 20;

fn main() -> Result<(), Box<dyn Error>> {
    let [_, folder, count] = &Vec::from_iter(std::env::args())[..] else {
        return Err("give a folder and a number".into());
    };
    let key = EdKey::import(&std::fs::read_to_string(Path::new(folder).join(".flotilla/keys/ledger.key"))?)?;
    let mut ledger =
        Ledger::open(Address::parse("store", Path::new(folder))?.open(Credentials::Given)?, None)?;
    let (config, author) = (ledger.state().config().clone(), Author::direct("generator"));
    let mut commit = |events| {
        let mut plan = Plan::default();
        (plan.action, plan.summary, plan.events) = ("generate".into(), "generated history".into(), events);
        ledger.append(&plan, &author, &key, jiff::Timestamp::now()).map(drop)
    };
    for index in 0..count.parse::<usize>()? / config.components.len() {
        for (name, component) in &config.components {
            let id = |index: usize| format!("{name}@1.{index}.0").parse::<ReleaseId>();
            let (release, is_crx) = (id(index)?, component.kind == Kind::Crx);
            let file = |target: Target| -> Result<File, Box<dyn Error>> {
                let name = format!("{name}-{}-{target}.zip", release.version);
                let mut file = File::new(target, Role::Update, name.parse()?, Digest::of(&name), 1 << 20);
                file.signature = (!is_crx).then(|| key.sign(name.as_bytes()));
                Ok(file)
            };
            let targets = if is_crx {
                vec![Target::Any]
            } else {
                component.platforms.iter().copied().map(Target::Only).collect()
            };
            let files = targets.into_iter().map(file).collect::<Result<Vec<_>, _>>()?;
            let mut contract = Contract::default();
            if is_crx {
                contract
                    .requires
                    .push(format!("agent-server >=1.{}", index.saturating_sub(SUPPORTED)).parse()?);
            }
            let created = Event::ReleaseCreated {
                release: release.clone(),
                kind: component.kind,
                contract,
                restores: None,
            };
            commit(
                [created]
                    .into_iter()
                    .chain(
                        files
                            .iter()
                            .map(|file| Event::FileAdded { release: release.clone(), file: file.clone() }),
                    )
                    .collect(),
            )?;

            for (channel, ramp) in
                config.channels.iter().zip([&["10", "50", "100"][..], &["1", "10", "50", "100"]])
            {
                let moved = |release: &ReleaseId, steps: &dyn Fn(&File) -> Vec<Step>| {
                    let served = component.platforms.iter().filter_map(|platform| {
                        Some((*platform, files.iter().find(|file| file.platform.serves(*platform))?))
                    });
                    let moves = served.flat_map(|(platform, file)| {
                        steps(file).into_iter().map(move |step| Move {
                            release: release.clone(),
                            platform,
                            step,
                        })
                    });
                    vec![Event::Moved { channel: channel.clone(), moves: moves.collect() }]
                };
                for percent in ramp {
                    let roll =
                        Step::Roll(Share { percent: percent.parse()?, ramp: Vec::new(), accept_skew: None });
                    let first =
                        |file: &File| (*percent == ramp[0]).then(|| Step::Promote(vec![file.reference()]));
                    commit(moved(&release, &|file| first(file).into_iter().chain([roll.clone()]).collect()))?;
                }
                commit(moved(&id(index.saturating_sub(SUPPORTED))?, &|_| {
                    Vec::from_iter((index >= SUPPORTED).then_some(Step::Retire))
                }))?;
            }
        }
    }
    Ok(ledger.snapshot_if_due(&key)?)
}
