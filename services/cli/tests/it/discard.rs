//! Mistakes that would cost a version number, and `discard`, which gives one back.

use crate::support::{Product, Team};

#[test]
fn a_forgotten_term_gets_a_warning_whose_hint_frees_the_version() {
    let product = Product::new();
    product.ship("agent-server@1.0.0", "");
    product.ship("cli@1.0.0", "--requires 'agent-server >=1'");
    let forgetful = product.ok(&product.staging_all("cli@1.1.0"));
    forgetful.says("drops terms").says("--requires agent-server");
    product.ok("record bad cli@1.1.0 agent-server@1.0.0 --reason crashes");

    product.ok(&forgetful.hinted_command());

    product.unchanged(2, "show cli@1.1.0");
    let again = product.ok(&format!("{} --requires 'agent-server >=1'", product.staging_all("cli@1.1.0")));
    assert!(!again.err.contains("drops terms"));
    product.ok("promote alpha cli@1.1.0");
    product.ok("verify");
}

#[test]
fn a_release_that_was_ever_offered_keeps_its_version() {
    let product = Product::new();
    product.ship("cli@1.0.0", "");
    product.refusal("discard cli@1.0.0", "immutable");
    product.ok("rollback alpha");
    product.refusal("discard cli@1.0.0", "immutable");
}

#[test]
fn a_release_that_something_waits_on_is_discarded_after_it() {
    let product = Product::new();
    product.stage("extension@1.0.0", "");
    product.stage("browser@1.0.0", "--bundles extension@1.0.0");
    assert_eq!(product.follow("discard extension@1.0.0", "in_use"), ["discard browser@1.0.0"]);
    product.ok("discard extension@1.0.0");
}

#[test]
fn a_manager_discards_through_a_server_and_a_build_job_cannot() {
    let team = Team::new("");
    team.ok("ci", &team.desk.staging_all("cli@1.0.0"));
    assert_ne!(team.run("ci", "discard cli@1.0.0 --yes").code, 0);
    team.ok("alice", "discard cli@1.0.0");
    team.ok("guest", "log").says("discard cli@1.0.0");
}

#[test]
fn notes_lose_front_matter_and_colours_and_rtf_is_refused() {
    let product = Product::new();
    let notes =
        ["---\r\ntitle: Hidden\r\n---\r\nFixed", "+++\ndraft = true\n+++\nFixed", "\x1b[1;32mFixed\x1b[0m"];
    for (minor, text) in notes.iter().enumerate() {
        product.write("notes.md", text);
        product.stage(&format!("cli@1.{minor}.0"), "--notes notes.md");
        let html = product.json(&format!("show cli@1.{minor}.0"))["notes"]["html"].take();
        assert_eq!(html.as_str().unwrap().trim(), "<p>Fixed</p>");
    }
    product.write("notes.txt", "{\\rtf1\\ansi Fixed}");
    product.unchanged(2, &format!("{} --notes notes.txt", product.staging_all("cli@2.0.0"))).says("RTF");
}

#[test]
fn an_empty_file_of_notes_or_terms_is_remarked_on() {
    let product = Product::new();
    product.write("notes.md", "\u{feff}\r\n");
    product.write("contract.toml", "# nothing yet\n");
    product
        .ok(&format!("{} --notes notes.md --contract contract.toml", product.staging_all("cli@1.0.0")))
        .says("the notes file is empty")
        .says("contract.toml is empty");
}

#[test]
fn a_public_key_is_not_taken_for_a_private_one() {
    let product = Product::of_every_kind();
    product.write("key.txt", product.key("bundle", "public_key"));
    product.unchanged(2, "keys import app key.txt").says("this is a public key");
    product.write("key.txt", product.key("tauri", "tauri_pubkey"));
    product.unchanged(2, "keys import tauri key.txt").says("only the public half");
    product.write("key.txt", flotilla_signing::EdKey::generate().unwrap().public().to_string());
    product.ok("keys import app key.txt").says("may hold a public key");
}
