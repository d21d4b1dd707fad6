//! Seeded histories of a channel with side channels of every kind.

use std::collections::BTreeMap;

use fastrand::Rng;
use flotilla_compat::{ChannelName, Contract, ReleaseId};
use flotilla_workflows::plan::{Request, Signals, channel_problems, plan};
use flotilla_workflows::{
    Catalogue, Cohort, Follower, InstallKey, InstallerCatalogue, Kind, State, Status, resolve,
};
use jiff::SignedDuration;
use serde_json::{Value, json};

use crate::product::{PLATFORM, Product, parsed};

const CHANNELS: [&str; 5] = ["stable", "a", "b", "c", "d"];
const COMPONENTS: usize = 3;

fn new_release(product: &mut Product, dice: &mut Rng, staged: &[ReleaseId], may_bundle: bool) -> ReleaseId {
    let id: ReleaseId = parsed(format!("c0{}@1.{}.0", dice.usize(..COMPONENTS), staged.len()));
    let mut contract = Contract::default();
    let others = staged.iter().rev().filter(|other| other.component < id.component).take(3);
    if let Some(other) = dice.choice(Vec::from_iter(others)) {
        match dice.u8(..6) {
            0 | 1 => contract.requires.push(parsed(format!("{} >={}", other.component, other.version))),
            2 if may_bundle => contract.bundles.extend([(other.component.clone(), other.version.clone())]),
            _ => {}
        }
    }
    product.stage(&id, contract);
    id
}

fn wish(dice: &mut Rng, channel: &str, release: &ReleaseId) -> Value {
    let scope = json!({ "channel": channel });
    match dice.u8(..16) {
        0..=6 => {
            let percent = (dice.u8(..4) == 0).then_some(50);
            json!({ "action": "promote", "scope": scope, "releases": [release], "percent": percent, "accept_skew": "test" })
        }
        7 => json!({ "action": "rollout", "scope": scope, "percent": 100, "accept_skew": "test" }),
        8 | 9 => json!({ "action": "halt", "scope": scope, "components": [release] }),
        10 => json!({ "action": "rollback", "scope": scope, "components": [release] }),
        11 => json!({ "action": "resume", "scope": scope, "components": [release], "accept_skew": "test" }),
        12 => json!({ "action": "delete_channel", "channel": channel }),
        _ => {
            let mut create =
                json!({ "action": "create_channel", "channel": channel, "from": dice.choice(CHANNELS) });
            match dice.u8(..5) {
                0 => create["pinned"] = true.into(),
                1 => create["delay"] = "3h".into(),
                2 => create["expires"] = "1970-01-04T00:00:00Z".into(),
                _ => {}
            }
            create
        }
    }
}

/// What new installs end on, inside the rollouts and outside them.
fn ends(catalogue: &Catalogue) -> Vec<Option<Vec<ReleaseId>>> {
    let nothing = BTreeMap::new();
    let keyed = ["1", "2", "3"].map(|id| Cohort::Key(InstallKey::of(id).unwrap()));
    let end = |cohort| {
        let resolution = resolve(catalogue, PLATFORM, &nothing, cohort).ok()?;
        Some(resolution.set.iter().map(|one| one.part.id()).collect())
    };
    keyed.into_iter().chain([Cohort::Unknown]).map(end).collect()
}

fn as_installers_see(state: &State, name: &ChannelName) -> Catalogue {
    if Follower::with_catalogues(state).any(|own| own == name) {
        return InstallerCatalogue::of(&state.catalogue(name).unwrap()).into();
    }
    let group = &Follower::groups(state)[&Follower::group_of(name).unwrap()];
    let follower = Follower::find(group.as_bytes(), name).unwrap().unwrap();
    let source = InstallerCatalogue::of(&state.catalogue(follower.source()).unwrap());
    follower.over(source).into()
}

fn problems(state: &State, name: &ChannelName) -> Vec<String> {
    state.catalogue(name).map(|own| channel_problems(state, &own, Kind::abilities)).unwrap_or_default()
}

fn is_broken(state: &State, name: &ChannelName) -> bool {
    // Every request here accepts skew, and so that rollouts mix.
    problems(state, name).iter().any(|problem| !problem.contains("only some of the rollouts"))
}

/// Returns how many stops it saw reach a side channel.
fn play(seed: u64) -> usize {
    let mut dice = Rng::with_seed(seed);
    let mut product = Product::new(COMPONENTS, &[PLATFORM]);
    let mut staged = Vec::new();
    let mut story = vec![format!("seed {seed}")];
    let mut reached = 0;
    // An old release can draw new installs by what it bundles, and then it matters which old ones are listed.
    let may_bundle = dice.bool();
    for _ in 0..120 {
        product.now += SignedDuration::from_hours(1);
        story.extend(product.tick(Signals::Assumed));
        if staged.is_empty() || dice.u8(..3) == 0 {
            let new = new_release(&mut product, &mut dice, &staged, may_bundle);
            story.push(format!("stage {new} {}", json!(product.state.release(&new).unwrap().contract)));
            staged.push(new);
        }
        let channel = if dice.bool() { "stable" } else { dice.choice(CHANNELS).unwrap() };
        let release = dice.choice(Vec::from_iter(staged.iter().rev().take(4))).unwrap();
        let request: Request = serde_json::from_value(wish(&mut dice, channel, release)).unwrap();
        let Some(plan) = plan(product.world(), &request).ok().filter(|plan| plan.check().is_ok()) else {
            continue;
        };
        let before = product.state.clone();
        product.record(&plan.events);
        story.push(format!("{} {:?}", plan.summary, plan.notes));

        let state = &product.state;
        let channel: ChannelName = parsed(channel);
        for above in state.ancestors(&channel) {
            assert_eq!(
                ends(&state.catalogue(above).unwrap()),
                ends(&before.catalogue(above).unwrap()),
                "{story:#?}"
            );
        }
        let track = state.track(&channel, &release.component, PLATFORM);
        let is_there = track.is_some_and(|track| track.offering(&release.version).is_some());
        let is_stop = is_there && matches!(request, Request::Halt(_) | Request::Rollback(_));
        for (name, side) in state.sides() {
            let status = |state: &State| {
                Some(state.track(name, &release.component, PLATFORM)?.offering(&release.version)?.status())
            };
            if is_stop && !plan.events.is_empty() && state.ancestors(name).contains(&&channel) {
                assert_ne!(status(state), Some(Status::Live), "{name}: {story:#?}");
                reached += usize::from(status(&before) == Some(Status::Live));
            }
            let was_told = plan.action == "channel" || plan.notes.iter().any(|note| note.contains("breaks"));
            let is_newly_broken = side.is_open() && is_broken(state, name) && !is_broken(&before, name);
            assert!(!is_newly_broken || was_told, "{name}: {:?} {story:#?}", problems(state, name));
            if !may_bundle && side.is_follower() && !is_broken(state, name) {
                let own = InstallerCatalogue::of(&state.catalogue(name).unwrap()).into();
                assert_eq!(ends(&as_installers_see(state, name)), ends(&own), "{name}: {story:#?}");
            }
        }
    }
    let snapshot = serde_json::to_string(&product.state).unwrap();
    assert!(serde_json::from_str::<State>(&snapshot).unwrap() == product.state);
    reached
}

#[test]
fn stops_reach_down_nothing_reaches_up_and_layers_install_what_a_whole_catalogue_would() {
    let cases = std::env::var("MACHINE_CASES").map_or(40, |cases| cases.parse().unwrap());
    assert!((0..cases).map(play).sum::<usize>() > 40);
}
