//! Snapshots, lost entries, backups and garbage.

use std::fs;
use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::support::{Product, replace_in};

impl Product {
    pub(crate) fn age_files(&self) {
        let scratch = fs::read_dir(self.path(".flotilla/store/.tmp")).into_iter().flatten();
        let files = self.store().into_keys().chain(self.files_in("public").into_keys());
        let site_scratch = fs::read_dir(self.path("public/.tmp")).into_iter().flatten();
        for path in files.chain(scratch.chain(site_scratch).map(|entry| entry.unwrap().path())) {
            let then = (SystemTime::now() - Duration::from_secs(2 * 86_400)).into();
            filetime::set_symlink_file_times(path, then, then).unwrap();
        }
    }
}

#[test]
fn a_snapshot_spares_old_entries_is_itself_checked_and_witnesses_the_tail() {
    let product = Product::new();
    product.ship("cli@1.0.0", "--provides api=1");
    product.ship("extension@1.0", "--requires 'api >=1' --upgrade-from '<2'");
    product.ok("record bad cli@1.0.0 extension@1.0 --reason x");

    product.ok("record forget cli@1.0.0 extension@1.0");
    for _ in 0..47 {
        product.ok("halt alpha");
        product.ok("resume alpha");
    }
    let (status, snapshot) =
        (product.json("status"), product.path(".flotilla/store/snapshots/00000000000000000100.json"));
    assert_eq!(product.json("verify")["entries"], 101);

    let kept = [50, 100, 101].map(|seq| (seq, fs::read(product.entry_path(seq)).unwrap()));
    fs::write(product.entry_path(50), "unread").unwrap();
    assert_eq!(product.json("status"), status);
    [100, 101].into_iter().for_each(|seq| fs::remove_file(product.entry_path(seq)).unwrap());
    product.unchanged(1, "halt alpha").says("a snapshot has seen entry 100");
    product.unchanged(1, "verify").says("ledger entry 50").says("a snapshot has seen entry 100");

    kept.iter().for_each(|(seq, bytes)| fs::write(product.entry_path(*seq), bytes).unwrap());
    replace_in(&snapshot, "acme", "evil");
    assert_eq!(product.json("status"), status);
    product.unchanged(1, "verify").says("snapshot 100: it was changed");
}

#[test]
fn the_site_and_a_checkpoint_notice_a_lost_tail() {
    let product = Product::with_site("");
    product.ship("cli@1.0.0", "");
    product.ok("halt alpha");
    product.write("checkpoint.json", product.ok("checkpoint").out);
    product.ok("verify --checkpoint checkpoint.json");
    fs::remove_file(product.entry_path(4)).unwrap();
    product
        .unchanged(1, "verify --checkpoint checkpoint.json")
        .says("the checkpoint has seen entry 4")
        .says("the site has seen entry 4");
    product.stage("cli@1.1.0", "");
    product.unchanged(1, "publish").says("holds a different one");
    assert_eq!(product.on_site("feeds/alpha/cli/version.txt"), None);
    product.ok("publish --overwrite");
    product.ok("verify");
}

#[test]
fn a_backup_is_incremental_restores_whole_and_never_mixes_histories() {
    let product = Product::new();
    product.ship("cli@1.0.0", "");
    // Besides the files: the TUF targets and two catalogues, of which a promotion rewrites all but one.
    assert_eq!(product.json("copy --to backup"), json!({ "entry": 3, "entries": 3, "blobs": 3 + 3 + 2 }));
    product.ship("extension@1.0", "");
    assert_eq!(product.json("copy --to backup"), json!({ "entry": 5, "entries": 2, "blobs": 1 + 2 }));
    let whole = product.store();
    fs::remove_dir_all(product.path(".flotilla/store")).unwrap();
    product.ok("copy --from backup");
    assert!(product.store() == whole);

    fs::remove_file(product.entry_path(5)).unwrap();
    product.stage("cli@1.1.0", "");
    product.unchanged(3, "copy --to backup").says("their entries 5 differ");
}

#[test]
fn gc_lists_by_default_and_spares_all_that_is_needed() {
    let product = Product::with_site("");
    let entries = [0, 1, 2, 3, 4].map(|minor| product.ship(&format!("cli@1.{minor}.0"), ""));
    product.stage("cli@0.9.0", "");
    let orphan = |text: &str| {
        let name = format!(".flotilla/store/blobs/sha256/{}", flotilla_signing::Digest::of(text));
        product.write(&name, text);
        product.path(&name)
    };
    let abandoned = orphan("abandoned");
    product.write(".flotilla/store/.tmp/half-written", "x");
    product.age_files();
    let being_staged = orphan("being staged");
    assert_eq!(product.json("gc --keep 1")["releases"], json!([]));

    product.ok("promote stable cli@1.2.0");
    product.ok("retire alpha 'cli <1.4'");
    let listed = product.unchanged(0, "gc --keep 1 --json").json();
    assert_eq!(
        (&listed["releases"], listed["blobs"].as_array().unwrap().len()),
        (&json!(["cli@1.0.0", "cli@1.1.0"]), 7)
    );
    assert_eq!(product.json("gc --keep 1 --delete")["blobs"], listed["blobs"]);
    assert!(
        being_staged.exists()
            && !abandoned.exists()
            && !product.path(".flotilla/store/.tmp/half-written").exists()
    );
    assert_eq!(product.on_site("artifacts/cli/1.0.0/windows-x64/cli-1.0.0-windows-x64.zip"), None);
    product.ok("verify");

    product.unchanged(3, &format!("rollback alpha --to {}", entries[1])).says("removed by gc");
    product.ok(&format!("rollback alpha --to {}", entries[2]));
    assert_eq!(product.on_alpha("cli"), "1.2.0");
}
