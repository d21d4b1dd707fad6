//! One suite for every back end. The conformance suite runs it on MinIO.
#![allow(clippy::unwrap_used)]

use std::io::Read;
use std::path::Path;

use flotilla_signing::{Checked, Digest};
use flotilla_store::{Address, Credentials, Headers, Store, Upload, Written};

fn open(address: &str) -> Store {
    Address::parse(address, Path::new("")).unwrap().open(Credentials::Given).unwrap()
}

macro_rules! on_every_back_end {
    ($($name:ident),*) => {
        mod folder {
            $(#[test]
            fn $name() {
                let folder = tempfile::tempdir().unwrap();
                super::$name(&super::open(folder.path().join("store").to_str().unwrap()));
            })*
        }

        mod s3 {
            $(#[test]
            #[ignore = "needs the MinIO that conformance/run starts"]
            fn $name() {
                assert!(std::env::var("AWS_ENDPOINT_URL").unwrap().starts_with("http://127.0.0.1:"));
                super::$name(&super::open(&format!("{}/{}", std::env::var("FLOTILLA_TEST_BUCKET").unwrap(), stringify!($name))));
            })*
        }
    };
}

on_every_back_end!(
    nothing_is_there_at_first,
    one_of_racing_creators_wins,
    a_repeated_create_knows_its_own_bytes,
    one_of_racing_replacers_wins,
    a_large_stream_comes_back_whole_and_in_ranges,
    a_failed_stream_changes_nothing,
    a_long_list_is_complete_and_in_order
);

fn put(
    store: &Store,
    key: &str,
    bytes: &[u8],
    sha256: Digest,
    size: usize,
) -> flotilla_workflows::Result<()> {
    store.put(
        key,
        Upload {
            from: &mut Checked::new(bytes, sha256),
            size: size as u64,
            sha256,
            headers: Headers::PRIVATE,
        },
    )
}

/// The racers that won.
fn race(write: impl Fn(&[u8]) -> Written + Sync) -> Vec<u8> {
    std::thread::scope(|scope| {
        let write = &write;
        let racers: Vec<_> =
            (0..16).map(|id| scope.spawn(move || (write(&[id]) == Written::Yes).then_some(id))).collect();
        racers.into_iter().filter_map(|racer| racer.join().unwrap()).collect()
    })
}

fn nothing_is_there_at_first(store: &Store) {
    assert!(store.open("a/b", None).unwrap().is_none() && store.stat("a/b").unwrap().is_none());
    assert!(store.read_tagged("a/b", 9).unwrap().is_none() && store.digest("a/b").unwrap().is_none());
    assert!(store.list("a", "").unwrap().is_empty());
    store.delete("a/b").unwrap();
}

fn one_of_racing_creators_wins(store: &Store) {
    for key in ["race/1", "race/2", "race/3"] {
        assert_eq!(race(|bytes| store.create(key, bytes).unwrap()), store.read(key, 1).unwrap().unwrap());
    }
}

fn a_repeated_create_knows_its_own_bytes(store: &Store) {
    let outcomes =
        ["mine", "mine", "min", "mine too"].map(|text| store.create("slot", text.as_bytes()).unwrap());
    assert_eq!(outcomes, [Written::Yes, Written::Yes, Written::Conflict, Written::Conflict]);
    assert_eq!(store.digest("slot").unwrap(), Some(Digest::of("mine")));
    assert_eq!(store.read("slot", 3).unwrap_err().code, "too_large");
}

fn one_of_racing_replacers_wins(store: &Store) {
    assert_eq!(store.create("feed", b"old").unwrap(), Written::Yes);
    let (_, tag) = store.read_tagged("feed", 9).unwrap().unwrap();
    let winners = race(|bytes| store.write_if("feed", Some(&tag), bytes, Headers::PRIVATE).unwrap());
    assert_eq!(winners, store.read("feed", 1).unwrap().unwrap());
}

fn a_large_stream_comes_back_whole_and_in_ranges(store: &Store) {
    let (key, bytes) = ("files/Café & 1+1%.bin", (0..=250).collect::<Vec<u8>>().repeat(70_000));
    let digest = Digest::of(&bytes);
    put(store, key, &bytes, digest, bytes.len()).unwrap();
    assert!(store.read(key, 1 << 30).unwrap().unwrap() == bytes);
    assert_eq!(store.digest(key).unwrap(), Some(digest));
    assert_eq!(store.stat(key).unwrap().unwrap().size, bytes.len() as u64);
    let mut part = Vec::new();
    store.open(key, Some(8_388_600..8_388_620)).unwrap().unwrap().read_to_end(&mut part).unwrap();
    assert_eq!(part, bytes[8_388_600..8_388_620]);
    assert_eq!(store.list("files", "").unwrap(), [key]);
    store.delete(key).unwrap();
    assert!(store.stat(key).unwrap().is_none());
}

fn a_failed_stream_changes_nothing(store: &Store) {
    put(store, "file", b"old", Digest::of("old"), 3).unwrap();
    for size in [10, 16 << 20] {
        let bytes = vec![1; size];
        assert!(put(store, "file", &bytes, Digest::of("other"), size).is_err());
        assert!(put(store, "file", &bytes, Digest::of(&bytes), size + 1).is_err());
        assert!(put(store, "file", &bytes, Digest::of(&bytes), size - 1).is_err());
    }
    assert_eq!(store.read("file", 9).unwrap().unwrap(), b"old");
}

fn a_long_list_is_complete_and_in_order(store: &Store) {
    let keys: Vec<String> = (0..1005).map(|number| format!("many/{number:04}")).collect();
    for key in keys.iter().map(String::as_str).chain(["many-more/0"]) {
        assert_eq!(store.create(key, b"x").unwrap(), Written::Yes);
    }
    assert_eq!(store.list("many", "").unwrap(), keys);
    assert_eq!(store.list("many", "many/0002").unwrap(), keys[3..]);
}
