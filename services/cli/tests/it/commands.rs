//! What scripts rely on: exit codes, JSON, consent.

use crate::support::{Product, Server};

#[test]
fn without_a_terminal_or_yes_a_change_only_prints_its_plan() {
    let product = Product::new();
    product.stage("cli@1.0.0", "");
    let before = product.store();
    product
        .run("promote alpha cli@1.0.0")
        .exits(2)
        .says("--- /feeds/alpha/cli/version.txt")
        .says("+1.0.0")
        .says("--yes");
    let dry = product.run("promote alpha cli@1.0.0 --dry-run --json").exits(0).json();
    assert!(before == product.store());
    assert_eq!(dry["plan"]["changes"][0]["to"], "1.0.0");

    product.stage("browser@1.0.0", "");
    assert_eq!(
        product.json("promote alpha cli@1.0.0 --reason 'looks good'")["plan"]["digest"],
        dry["plan"]["digest"]
    );
    let entry = &product.json("log -n 1")["entries"][0];
    assert_eq!([&entry["actor"], &entry["action"], &entry["reason"]], ["tester", "promote", "looks good"]);
}

#[test]
fn every_error_is_one_json_document_with_the_right_exit_code() {
    let product = Product::new();
    product.stage("cli@1.0.0", "");
    for (code, line, name) in [
        (2, "promote alpha", "usage"),
        (2, "promote alpha cli", "usage"),
        (2, "frobnicate", "usage"),
        (2, "promote beta cli@1.0.0", "unknown_channel"),
        (2, "promote alpha clii@1.0.0", "unknown_component"),
        (2, "promote alpha cli@9.0.0", "unknown_release"),
        (2, "halt alpha cli --platform linux-arm64", "unknown_platform"),
        (2, "status --config elsewhere.toml", "not_initialized"),
        (3, "promote stable cli@1.0.0 --dry-run", "channel_order"),
    ] {
        let error = &product.unchanged(code, &format!("{line} --json")).json()["error"];
        assert_eq!(error["code"], name, "{line}");
        assert!(error["message"].is_string() && error["hint"].is_string(), "{line}: {error}");
    }
}

#[test]
fn a_plan_lists_every_blocker() {
    let product = Product::new();
    product.ok(&format!("{} --requires 'agent-server >=1'", product.staging("cli@1.0.0", &["linux-x64"])));
    let plan = &product.unchanged(3, "promote stable cli@1.0.0 --json").json()["plan"];
    let codes: Vec<_> = plan["blockers"]
        .as_array()
        .unwrap()
        .iter()
        .map(|blocker| blocker["code"].as_str().unwrap())
        .collect();
    assert_eq!(codes, ["missing_platform", "channel_order", "broken_set"]);
}

#[test]
fn what_users_wrote_cannot_drive_the_terminal() {
    let product = Product::new();
    product.stage("cli@1.0.0", "--reason '\u{1b}[2Jgone'");
    assert!(!product.ok("log").says("gone").out.contains('\u{1b}'));
}

#[test]
fn completions_need_no_product() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        Product::empty().ok(&format!("completions {shell}")).says("rollback");
    }
}

#[test]
fn the_demo_tells_its_story_and_serves_every_feed_that_it_prints() {
    let folder = Product::empty();
    folder
        .ok("demo --exit --listen 127.0.0.1:0")
        .says("would be broken")
        .says("Done: roll back agent-server@1.1.0, extension@1.1.0");
    let server = Server::start(&mut folder.command("demo --listen 127.0.0.1:0 --dir kept --json"));
    let feeds = server.ready["feeds"].as_array().unwrap();
    assert_eq!(feeds.len(), 12);
    for url in feeds {
        server.text(url.as_str().unwrap().strip_prefix(&format!("http://{}", server.address)).unwrap());
    }
    assert_eq!(server.extension_versions("/feeds/stable/update-manifest.xml"), ["1.0.0"]);
}

#[test]
fn an_empty_variable_counts_as_unset() {
    let product = Product::new();
    let mut status = product.command("status");
    crate::support::Run::of(status.env("FLOTILLA_SERVER", "").env("FLOTILLA_CONFIG", ""))
        .exits(0)
        .says("ledger entry 1");
}

#[test]
fn nobody_can_take_the_name_of_the_admin_plane() {
    let product = Product::new();
    product.unchanged(2, "token create Flotilla --role manager").says("stands for the admin plane");
    product.ok("token create flotilla --role manager --person ann");
}
