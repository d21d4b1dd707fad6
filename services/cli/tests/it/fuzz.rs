//! Seeded mutations of the input that only a store or a server reads. The rest is in `fuzz/`.

use flotilla_fuzz::mutants_taken;
use flotilla_store::{Address, Credentials, Ledger};

use crate::support::Product;

fn ledger(product: &Product) -> Ledger {
    Ledger::open(
        Address::parse(".flotilla/store", &product.path("")).unwrap().open(Credentials::Given).unwrap(),
        None,
    )
    .unwrap()
}

#[test]
fn a_changed_entry_is_never_believed() {
    let product = Product::new();
    product.stage("cli@1.0.0", "");
    let before = ledger(&product);
    product.ok("promote alpha cli@1.0.0 --ramp 10:1h,100");
    let (path, entry) = (product.entry_path(3), ledger(&product).entry(3).unwrap());
    let stored = std::fs::read(&path).unwrap();
    mutants_taken(&stored, 1000, |bytes| {
        std::fs::write(&path, bytes).unwrap();
        before.clone().advance().inspect(|read| assert_eq!(read.as_ref(), Some(&entry))).is_ok()
    });
}

#[test]
fn no_range_yields_more_than_the_file_or_a_server_error() {
    let product = Product::new();
    product.write_installer("a.dmg", [7; 5000]);
    product.ok("stage browser@1.0 --file macos-arm64=a.dmg");
    product.ok("promote alpha browser@1.0 --partial");
    let server = product.serve();
    let parts = mutants_taken(b"bytes=0-999, 2000-2999, -10", 400, |bytes| {
        let range = String::from_iter(
            bytes.iter().filter(|byte| (b' '..=b'~').contains(byte)).map(|byte| char::from(*byte)),
        );
        let reply = server.send("GET", "/artifacts/browser/1.0/macos-arm64/a.dmg", &[("range", &range)], &[]);
        assert!(
            [200, 206, 416].contains(&reply.status)
                && reply.body.iter().filter(|byte| **byte == 7).count() <= 5000
        );
        reply.status == 206
    });
    assert!(parts > 20);
}
