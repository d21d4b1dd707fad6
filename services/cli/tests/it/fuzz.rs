//! Seeded mutations of good input, fed to each parser that we wrote. Nothing may panic.
//!
//! `FLOTILLA_FUZZ=100 cargo test --test it fuzz` tries a hundred times as many.

use fastrand::Rng;
use flotilla_feeds::{Poll, Site, check, decode_feed, read_import};
use flotilla_signing::{CrxKey, crx_header, verify_crx};
use flotilla_store::{Address, Credentials, Ledger};
use flotilla_workflows::plan::{Import, Request, Scope, World, plan};
use flotilla_workflows::{Author, Entry, State};
use jiff::Timestamp;

use crate::import::{UNTIDY, appcast};
use crate::support::Product;

const PIECES: [&str; 18] = [
    "0",
    "9",
    ".",
    "-",
    "+",
    "v",
    " ",
    "é",
    "%",
    "%00",
    "&",
    "=",
    ",",
    "/",
    "..",
    "{",
    "18446744073709551616",
    "4294967295",
];

/// Returns how many of the mutants `read` took.
fn fuzz(good: &[u8], count: u64, mut read: impl FnMut(&[u8]) -> bool) -> usize {
    let times = std::env::var("FLOTILLA_FUZZ").map_or(1, |times| times.parse().unwrap());
    let takes = |seed: &u64| {
        let (mut random, mut bytes) = (Rng::with_seed(*seed), good.to_vec());
        for _ in 0..random.usize(1..4) {
            let [here, there] = [(); 2].map(|()| {
                let start = random.usize(..=bytes.len());
                start..(start + random.usize(..12) * random.usize(..2)).min(bytes.len())
            });
            let new = match random.u8(..6) {
                0 => Vec::new(),
                1 => vec![random.u8(..)],
                2 => bytes[there].to_vec(),
                _ => PIECES[random.usize(..PIECES.len())].into(),
            };
            bytes.splice(here, new);
        }
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| read(&bytes)));
        outcome.unwrap_or_else(|_| panic!("seed {seed}: {}", String::from_utf8_lossy(&bytes)))
    };
    (0..count * times).filter(takes).count()
}

fn ledger(product: &Product) -> Ledger {
    Ledger::open(
        Address::parse(".flotilla/store", &product.path("")).unwrap().open(Credentials::Given).unwrap(),
        None,
    )
    .unwrap()
}

fn assert_feeds_are_well_formed(state: &State, poll: &Poll) {
    let site = Site::new(state).unwrap();
    for feed in site.feeds() {
        if let Some(reply) = site.render(feed, poll).filter(|_| feed.path.ends_with(".xml")) {
            roxmltree::Document::parse(&reply.body).unwrap();
        }
    }
}

#[test]
fn a_crx_verifies_only_if_its_zip_is_unchanged() {
    let (key, zip) = (CrxKey::generate().unwrap(), b"the contents");
    let good = [&crx_header(&key, &zip[..]).unwrap()[..], zip].concat();
    fuzz(&good, 3000, |bytes| {
        verify_crx(bytes).inspect(|crx| assert!(bytes.ends_with(zip) && crx.key == key.public())).is_ok()
    });
}

#[test]
fn whatever_feed_is_imported_is_served_well_formed_and_imports_only_once() {
    let old = Product::with_site("");
    ["cli@1.0.0", "extension@1.0", "agent-server@1.0.0"]
        .into_iter()
        .for_each(|release| _ = old.ship(release, ""));
    let (empty, author) = (ledger(&Product::new()).state().clone(), Author::direct("fuzzer"));
    let theirs = |file| old.on_site(&format!("feeds/alpha/{file}")).unwrap();
    let feeds = [
        ("browser", appcast(UNTIDY)),
        ("cli", theirs("cli/manifest.json")),
        ("extension", theirs("update-manifest.xml")),
        ("agent-server", theirs("agent-server/appcast.xml")),
    ];
    for (component, good) in feeds {
        let import = |state: &State, text: &str| {
            let mut import = Import::new(
                Scope { channel: "stable".parse().unwrap(), platforms: Vec::new() },
                component.parse().ok(),
                text.to_owned(),
            );
            read_import(state, &mut import).ok()?;
            let world = World {
                state,
                clients: flotilla_feeds::abilities,
                author: &author,
                now: Timestamp::UNIX_EPOCH,
            };
            plan(world, &Request::Import(import)).ok().filter(|plan| plan.blockers.is_empty())
        };
        let taken = fuzz(good.as_bytes(), 400, |bytes| {
            let Ok(text) = decode_feed(bytes) else { return false };
            drop(check(&text, Some("https://old.example/a.xml"), &Default::default()));
            let Some(first) = import(&empty, &text) else { return false };
            let after = empty.with(&first.events, Timestamp::UNIX_EPOCH).unwrap();
            assert_feeds_are_well_formed(&after, &Poll::default());
            assert_eq!(serde_json::from_value::<State>(serde_json::json!(after)).unwrap(), after);
            assert_eq!(import(&after, &text).unwrap().events, []);
            true
        });
        assert!(taken > 20, "only {taken} mutants were imported into {component}");
    }
}

#[test]
fn whatever_a_poll_says_it_is_answered_or_refused() {
    let product = Product::new();
    product.ship("agent-server@1.0.0", "");
    product.ship("extension@1.0", "--requires 'agent-server >=1'");
    let (ledger, id) = (ledger(&product), product.key("extension", "extension_id"));
    let good = format!(
        "id=7&platform=linux-x64&have=agent-server@1.0.0,cli@2.0.0-a.1&prodversion=156.0.1&os=linux&arch=x64&x=id%3D{id}%26v%3D0.9\nflotilla-{id}=alpha"
    );
    let catalogue = ledger.state().catalogue(&"alpha".parse().unwrap()).unwrap();
    let taken = fuzz(good.as_bytes(), 1500, |bytes| {
        let text = String::from_utf8_lossy(bytes);
        let (query, cookies) = text.split_once('\n').unwrap_or((&text, ""));
        let Ok(poll) = Poll::parse(query, cookies) else { return false };
        assert_feeds_are_well_formed(ledger.state(), &poll);
        poll.client
            .platform
            .map(|platform| {
                flotilla_feeds::resolved(&catalogue, platform, &poll.client.have, poll.client.cohort)
            })
            .is_some()
    });
    assert!(taken > 300);
}

#[test]
fn a_changed_entry_is_never_believed_and_even_a_signed_one_replays_or_is_refused() {
    let product = Product::new();
    product.stage("cli@1.0.0", "");
    let before = ledger(&product);
    product.ok("promote alpha cli@1.0.0 --ramp 10:1h,100");
    let (path, mut entry) = (product.entry_path(3), ledger(&product).entry(3).unwrap());
    let stored = std::fs::read(&path).unwrap();
    fuzz(&stored, 1000, |bytes| {
        std::fs::write(&path, bytes).unwrap();
        before.clone().advance().inspect(|read| assert_eq!(read.as_ref(), Some(&entry))).is_ok()
    });
    entry.events.truncate(1);
    let replayed = fuzz(&serde_json::to_vec(&entry).unwrap(), 3000, |bytes| {
        let state = serde_json::from_slice::<Entry>(bytes)
            .ok()
            .and_then(|entry| before.state().with(&entry.events, entry.at).ok());
        state.inspect(|state| assert_feeds_are_well_formed(state, &Poll::default())).is_some()
    });
    assert!(replayed > 50);
}

#[test]
fn no_range_yields_more_than_the_file_or_a_server_error() {
    let product = Product::new();
    product.write("a.dmg", [7; 5000]);
    product.ok("stage browser@1.0 --file a.dmg");
    product.ok("promote alpha browser@1.0");
    let server = product.serve();
    let parts = fuzz(b"bytes=0-999, 2000-2999, -10", 400, |bytes| {
        let range = String::from_iter(
            bytes.iter().filter(|byte| (b' '..=b'~').contains(byte)).map(|byte| char::from(*byte)),
        );
        let reply = server.send("GET", "/artifacts/browser/1.0/any/a.dmg", &[("range", &range)], &[]);
        assert!(
            [200, 206, 416].contains(&reply.status)
                && reply.body.iter().filter(|byte| **byte == 7).count() <= 5000
        );
        reply.status == 206
    });
    assert!(parts > 20);
}
