//! What people do, drawn at random.
//!
//! An action names no release, only a way to pick one. So it means something in any state, and a
//! failing history still makes sense when shrinking has taken steps out of it.

use flotilla_compat::Platform;
use proptest::collection::vec;
use proptest::option::weighted as sometimes;
use proptest::prelude::*;
use proptest::sample::select;

use super::setup::{CHANNELS, COMPONENTS, PLATFORMS, StablePolicy, Start};

#[derive(Debug, Clone)]
pub(super) enum Action {
    Ask {
        wish: Wish,
        in_hours: Option<i64>,
        takes_advice: bool,
    },
    /// Time passes, and the admin plane takes the ramp steps and settles the proposals that are due.
    Wait {
        hours: i64,
    },
    ApproveAll,
    CancelOldest,
}

#[derive(Debug, Clone)]
pub(super) enum Wish {
    Stage { component: &'static str, files: Files, terms: Vec<Term> },
    Rebuild { of: Pick },
    Import { place: Place, component: &'static str, has_new_item: bool },
    Promote { place: Place, releases: Vec<Pick>, share: Option<Share>, flags: Flags },
    Rollout { place: Place, named: Named, share: Share, flags: Flags },
    Halt { place: Place, named: Named, everywhere: bool },
    Resume { place: Place, named: Named, flags: Flags },
    Rollback { place: Place, named: Named, entries_back: Option<u64>, rescues: bool },
    Takedown(Pick),
    Retire { place: Place, release: Pick, all_below: bool },
    Record { pair: [Pick; 2], is_bad: Option<bool> },
    Apply { edit: Edit, allow_removal: bool, accept_broken: bool },
    Expire,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Place {
    pub(super) channel: &'static str,
    pub(super) platform: Option<Platform>,
}

/// One release. A number counts from the end of such releases, and wraps round.
#[derive(Debug, Clone, Copy)]
pub(super) enum Pick {
    Newest(&'static str),
    Staged(usize),
    Live(usize),
    Rolling(usize),
    Stopped(usize),
}

#[derive(Debug, Clone)]
pub(super) enum Named {
    Nothing,
    Component(Pick),
    Releases(Vec<Pick>),
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Files {
    Any,
    EachPlatform,
    FirstPlatform,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Term {
    RequiresAtLeast(Pick),
    RequiresExactly(Pick),
    Conflicts(Pick),
    Bundles(Pick),
    UpgradesFromPrevious,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Share {
    Percent(&'static str),
    Ramp(&'static str),
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Flags {
    pub(super) accept_skew: bool,
    pub(super) skip_order: bool,
    pub(super) partial: bool,
}

/// Each adds the thing to the config, or removes it if it is there.
#[derive(Debug, Clone, Copy)]
pub(super) enum Edit {
    Platform(&'static str, Platform),
    Component(&'static str),
    Channel(&'static str),
}

pub(super) fn history() -> impl Strategy<Value = (Start, Vec<Action>)> {
    (start(), vec(scene(), 1..20).prop_map(|scenes| scenes.concat()))
}

fn start() -> impl Strategy<Value = Start> {
    let policy = prop_oneof![
        6 => Just(StablePolicy::Open),
        2 => Just(StablePolicy::Approval),
        1 => Just(StablePolicy::Soak),
        1 => Just(StablePolicy::Freeze),
        1 => Just(StablePolicy::Tested),
    ];
    let shipped = select(&[4, 4, 4, 3, 2, 0][..]);
    (any::<bool>(), policy, shipped).prop_map(|(browser_is_mac_only, stable_policy, shipped)| Start {
        browser_is_mac_only,
        stable_policy,
        shipped,
    })
}

/// A few actions that belong together. Drawn one by one, they would seldom meet.
fn scene() -> impl Strategy<Value = Vec<Action>> {
    prop_oneof![
        28 => action().prop_map(|action| vec![action]),
        6 => ship_one(),
        4 => ship_a_pair(),
        3 => roll_out_a_pair_and_narrow(),
        3 => halt_and_resume(),
        2 => edit_and_undo(),
        2 => schedule(),
        1 => ship_twice_and_expire(),
    ]
}

fn at_once(wish: Wish) -> Action {
    Action::Ask { wish, in_hours: None, takes_advice: true }
}

fn ship_one() -> impl Strategy<Value = Vec<Action>> {
    let parts = (component(), files(), vec(term(), 0..3), place(), sometimes(0.5, share()), flags());
    parts.prop_map(|(component, files, terms, place, share, flags)| {
        let releases = vec![Pick::Newest(component)];
        vec![
            at_once(Wish::Stage { component, files, terms }),
            at_once(Wish::Promote { place, releases, share, flags }),
        ]
    })
}

fn ship_a_pair() -> impl Strategy<Value = Vec<Action>> {
    (pair(), place(), sometimes(0.7, share()), flags()).prop_map(|(pair, place, share, flags)| {
        let promote = Wish::Promote { place, releases: pair.releases.to_vec(), share, flags };
        [pair.staging, vec![at_once(promote)]].concat()
    })
}

fn roll_out_a_pair_and_narrow() -> impl Strategy<Value = Vec<Action>> {
    let wide = select(&[Share::Percent("60"), Share::Ramp("60:1h,100")][..]);
    let narrow = select(&[Share::Percent("0"), Share::Percent("30"), Share::Ramp("0:1h,30:1h,60")][..]);
    (pair(), place(), wide, narrow).prop_map(|(pair, place, wide, narrow)| {
        let flags = Flags { accept_skew: true, skip_order: true, partial: true };
        let promote = Wish::Promote { place, releases: pair.releases.to_vec(), share: Some(wide), flags };
        let rollout =
            Wish::Rollout { place, named: Named::Component(pair.releases[0]), share: narrow, flags };
        [pair.staging, vec![at_once(promote), at_once(rollout), Action::Wait { hours: 1 }]].concat()
    })
}

#[derive(Debug, Clone)]
struct Pair {
    staging: Vec<Action>,
    releases: [Pick; 2],
}

/// Two new releases, of which the second needs or bundles the first.
fn pair() -> impl Strategy<Value = Pair> {
    let ties: [fn(Pick) -> Term; 4] =
        [Term::RequiresAtLeast, Term::RequiresAtLeast, Term::RequiresExactly, Term::Bundles];
    (component(), component(), files(), select(Vec::from(ties))).prop_map(|(first, second, files, tie)| {
        Pair {
            staging: vec![
                at_once(Wish::Stage { component: first, files, terms: Vec::new() }),
                at_once(Wish::Stage { component: second, files, terms: vec![tie(Pick::Newest(first))] }),
            ],
            releases: [Pick::Newest(first), Pick::Newest(second)],
        }
    })
}

fn halt_and_resume() -> impl Strategy<Value = Vec<Action>> {
    let live = (0..8usize).prop_map(Pick::Live).boxed();
    (place(), named(live), vec(action(), 0..3), flags()).prop_map(|(place, named, meanwhile, flags)| {
        let halt = at_once(Wish::Halt { place, named, everywhere: false });
        let resume = at_once(Wish::Resume { place, named: Named::Nothing, flags });
        [vec![halt], meanwhile, vec![resume]].concat()
    })
}

/// What happens while a change waits may void it.
fn schedule() -> impl Strategy<Value = Vec<Action>> {
    let end = prop_oneof![3 => Just(Action::Wait { hours: 2 }), 1 => Just(Action::CancelOldest)];
    (ship_one(), vec(action(), 0..3), end).prop_map(|(mut actions, meanwhile, end)| {
        if let Some(Action::Ask { in_hours, .. }) = actions.last_mut() {
            *in_hours = Some(2);
        }
        [actions, meanwhile, vec![Action::ApproveAll, end]].concat()
    })
}

/// A release expires only once it is retired everywhere, and is not the one to roll back to.
fn ship_twice_and_expire() -> impl Strategy<Value = Vec<Action>> {
    component().prop_map(|component| {
        let places = CHANNELS.map(|channel| Place { channel, platform: None });
        let release = Pick::Newest(component);
        let flags = Flags { accept_skew: true, skip_order: false, partial: false };
        let stage = Wish::Stage { component, files: Files::Any, terms: Vec::new() };
        let promote = Wish::Promote { place: places[1], releases: vec![release], share: None, flags };
        let mut wishes = vec![stage.clone(), promote.clone(), stage, promote];
        wishes.extend(places.map(|place| Wish::Retire { place, release, all_below: true }));
        wishes.push(Wish::Expire);
        wishes.into_iter().map(at_once).collect()
    })
}

/// What is out of the config for a while misses what happens meanwhile.
fn edit_and_undo() -> impl Strategy<Value = Vec<Action>> {
    (edit(), vec(action(), 0..3)).prop_map(|(edit, meanwhile)| {
        let apply = at_once(Wish::Apply { edit, allow_removal: true, accept_broken: false });
        [vec![apply.clone()], meanwhile, vec![apply]].concat()
    })
}

fn action() -> impl Strategy<Value = Action> {
    let ask = (wish(), sometimes(0.12, 1..3i64), any::<bool>())
        .prop_map(|(wish, in_hours, takes_advice)| Action::Ask { wish, in_hours, takes_advice });
    prop_oneof![
        40 => ask,
        5 => select(&[1, 1, 2, 3, 12][..]).prop_map(|hours| Action::Wait { hours }),
        3 => Just(Action::ApproveAll),
        1 => Just(Action::CancelOldest),
    ]
}

fn wish() -> impl Strategy<Value = Wish> {
    let rolling = (0..4usize).prop_map(Pick::Rolling);
    let stopped = (0..4usize).prop_map(Pick::Stopped);
    let live = (0..8usize).prop_map(Pick::Live);
    let to_stop = prop_oneof![4 => live.clone(), 1 => pick()].boxed();
    let to_promote = prop_oneof![2 => pick(), 1 => stopped.clone()];
    let finding = select(&[Some(true), Some(true), Some(false), None][..]);
    prop_oneof![
        3 => (component(), files(), vec(term(), 0..3))
            .prop_map(|(component, files, terms)| Wish::Stage { component, files, terms }),
        1 => pick().prop_map(|of| Wish::Rebuild { of }),
        1 => (place(), select(&["server", "cli"][..]), any::<bool>())
            .prop_map(|(place, component, has_new_item)| Wish::Import { place, component, has_new_item }),
        7 => (place(), vec(to_promote, 1..4), sometimes(0.4, share()), flags())
            .prop_map(|(place, releases, share, flags)| Wish::Promote { place, releases, share, flags }),
        8 => (place(), named(rolling.boxed()), share(), flags())
            .prop_map(|(place, named, share, flags)| Wish::Rollout { place, named, share, flags }),
        5 => (place(), named(to_stop.clone()), chance(0.3))
            .prop_map(|(place, named, everywhere)| Wish::Halt { place, named, everywhere }),
        5 => (place(), named(stopped.boxed()), flags())
            .prop_map(|(place, named, flags)| Wish::Resume { place, named, flags }),
        5 => (place(), named(to_stop), sometimes(0.35, 1..8u64), chance(0.4)).prop_map(
            |(place, named, entries_back, rescues)| Wish::Rollback { place, named, entries_back, rescues }
        ),
        1 => pick().prop_map(Wish::Takedown),
        2 => (place(), live.clone(), any::<bool>())
            .prop_map(|(place, release, all_below)| Wish::Retire { place, release, all_below }),
        4 => (live.clone(), prop_oneof![3 => live, 1 => pick()], finding)
            .prop_map(|(one, other, is_bad)| Wish::Record { pair: [one, other], is_bad }),
        2 => (edit(), chance(0.6), chance(0.3))
            .prop_map(|(edit, allow_removal, accept_broken)| Wish::Apply { edit, allow_removal, accept_broken }),
        1 => Just(Wish::Expire),
    ]
}

fn chance(probability: f64) -> impl Strategy<Value = bool> {
    proptest::bool::weighted(probability)
}

fn component() -> impl Strategy<Value = &'static str> {
    select(&COMPONENTS[..])
}

fn place() -> impl Strategy<Value = Place> {
    (select(&CHANNELS[..]), sometimes(0.15, select(&PLATFORMS[..2])))
        .prop_map(|(channel, platform)| Place { channel, platform })
}

fn pick() -> impl Strategy<Value = Pick> {
    prop_oneof![
        3 => component().prop_map(Pick::Newest),
        1 => (0..12usize).prop_map(Pick::Staged),
        1 => (0..8usize).prop_map(Pick::Live),
    ]
}

fn named(pick: BoxedStrategy<Pick>) -> impl Strategy<Value = Named> {
    prop_oneof![
        2 => Just(Named::Nothing),
        1 => pick.clone().prop_map(Named::Component),
        3 => vec(pick, 1..3).prop_map(Named::Releases),
    ]
}

fn files() -> impl Strategy<Value = Files> {
    prop_oneof![4 => Just(Files::EachPlatform), 4 => Just(Files::Any), 1 => Just(Files::FirstPlatform)]
}

fn term() -> impl Strategy<Value = Term> {
    prop_oneof![
        5 => pick().prop_map(Term::RequiresAtLeast),
        1 => pick().prop_map(Term::RequiresExactly),
        2 => pick().prop_map(Term::Conflicts),
        2 => pick().prop_map(Term::Bundles),
        1 => (0..4usize).prop_map(|index| Term::Bundles(Pick::Stopped(index))),
        1 => Just(Term::UpgradesFromPrevious),
    ]
}

/// The steps are wide, so that a few dozen ids meet every mixture of rollouts.
fn share() -> impl Strategy<Value = Share> {
    prop_oneof![
        3 => select(&["0", "30", "30", "60", "60", "100"][..]).prop_map(Share::Percent),
        1 => select(&["30:1h,60:1h,100", "0:1h,60", "60:2h,100"][..]).prop_map(Share::Ramp),
    ]
}

fn flags() -> impl Strategy<Value = Flags> {
    (chance(0.5), chance(0.5), chance(0.3)).prop_map(|(accept_skew, skip_order, partial)| Flags {
        accept_skew,
        skip_order,
        partial,
    })
}

fn edit() -> impl Strategy<Value = Edit> {
    prop_oneof![
        3 => (component(), select(&PLATFORMS[..])).prop_map(|(name, platform)| Edit::Platform(name, platform)),
        1 => component().prop_map(Edit::Component),
        1 => select(&CHANNELS[..]).prop_map(Edit::Channel),
    ]
}
