//! Every change passes one review, and its advice works when it is followed.

use serde_json::json;

use crate::packages;
use crate::support::{Product, Team, replace_in};

/// Server 1.0 and CLI 1.0 are on alpha. Server 1.1, and a CLI 1.1 that needs it, are staged.
fn with_a_dependant_staged() -> Product {
    let product = Product::new();
    product.ship("agent-server@1.0.0", "");
    product.ship("cli@1.0.0", "");
    product.stage("agent-server@1.1.0", "");
    product.stage("cli@1.1.0", "--requires 'agent-server >=1.1'");
    product
}

#[test]
fn narrowing_a_rollout_narrows_those_that_need_it() {
    let product = with_a_dependant_staged();
    product.ok("promote alpha agent-server@1.1.0 cli@1.1.0 --percent 50 --accept-skew test");
    product.ok("rollout alpha agent-server --percent 0");
    assert_eq!([product.rolling("agent-server"), product.rolling("cli")], ["1.1.0 at 0"; 2]);
    assert_eq!(product.json("status")["channels"][0]["problems"], json!([]));
    product.refusal("rollout alpha cli --percent 50", "skew");
}

#[test]
fn adding_a_platform_is_reviewed() {
    let product = Product::empty();
    let config = "product = 'acme'\nbase_url = 'https://example.com'\nchannels = ['alpha']\n\
        [components.server]\nkind = 'bundle'\nplatforms = ['linux-x64']\n\
        [components.extension]\nkind = 'crx'\nplatforms = ['linux-x64', 'windows-x64']\n";
    product.write("flotilla.toml", config);
    product.ok("init");
    product.ok(&product.staging("server@1.0.0", &["linux-x64"]));
    product.stage("extension@1.0", "--requires 'server >=1'");
    product.ok("promote alpha server@1.0.0 extension@1.0");

    product.write("flotilla.toml", config.replace("['linux-x64']", "['linux-x64', 'windows-x64']"));
    assert_eq!(product.follow("apply", "broken_set"), ["apply --accept-broken REASON"]);
    assert_ne!(product.json("status")["channels"][0]["problems"], json!([]));
}

#[test]
fn removing_a_component_that_another_needs_is_refused_until_that_is_halted() {
    let product = with_a_dependant_staged();
    product.ok("promote alpha agent-server@1.1.0 cli@1.1.0 --accept-skew test");
    replace_in(&product.path("flotilla.toml"), "[components.agent-server]", "[components.other]");
    let advice = product.follow("apply --allow-removal", "broken_set");
    assert_eq!(advice, ["halt alpha cli@1.1.0", "apply --allow-removal"]);
    assert_eq!(product.json("status")["channels"][0]["problems"], json!([]));
}

#[test]
fn an_own_path_that_other_extensions_poll_does_not_go_with_its_component() {
    let product = Product::new();
    let own =
        "[components.second]\nkind = 'crx'\npaths = { '/old.xml' = '/feeds/alpha/update-manifest.xml' }";
    product.configure(own);
    product.ok("apply");
    product.ship("extension@1.0", "");
    replace_in(&product.path("flotilla.toml"), own, "");
    product.refusal("apply --allow-removal", "strands_clients");
    product.configure("[components.extension.paths]\n'/old.xml' = '/feeds/alpha/update-manifest.xml'");
    product.ok("apply --allow-removal");
}

#[test]
fn what_the_resolver_could_not_answer_is_not_promoted() {
    let product = Product::empty();
    product.write(
        "flotilla.toml",
        "product = 'acme'\nbase_url = 'https://example.com'\nchannels = ['alpha']\n\
        [components.browser]\nkind = 'app'\nplatforms = ['macos-arm64']\n\
        [components.extension]\nkind = 'crx'\nplatforms = ['macos-arm64', 'linux-x64']\n\
        [components.server]\nkind = 'bundle'\nplatforms = ['linux-x64']\n",
    );
    product.ok("init");
    product.ok(&product.staging("browser@1.0.0", &["macos-arm64"]));
    product.stage("extension@1.0", "--requires 'browser >=1'");
    product.ok("promote alpha browser@1.0.0 extension@1.0");
    product.ok(&format!("{} --requires 'extension >=1'", product.staging("server@1.0.0", &["linux-x64"])));
    product.refusal("promote alpha server@1.0.0", "broken_set");
}

#[test]
fn advice_keeps_the_platforms_and_the_reason() {
    let product = with_a_dependant_staged();
    let advice = product
        .follow("promote alpha cli@1.1.0 --platform linux-x64 --percent 100 --reason why", "broken_set");
    assert_eq!(advice.len(), 3, "{advice:?}");
    assert!(advice.iter().all(|line| line.contains("--platform linux-x64") && line.contains("--reason why")));
    assert_eq!([product.on_alpha("cli"), product.offered("alpha", "cli", "windows-x64")], ["1.1.0", "1.0.0"]);
}

#[test]
fn advice_never_ships_further_than_was_asked() {
    let product = with_a_dependant_staged();
    let both = product.refusal("promote alpha agent-server@1.1.0 cli@1.1.0 --percent 10", "skew");
    assert_eq!(both["advice"], json!([]));

    product.follow("promote alpha cli@1.1.0 --percent 10", "broken_set");
    assert_eq!([product.on_alpha("cli"), product.rolling("cli")], ["1.0.0", "1.1.0 at 10"]);
}

#[test]
fn advice_goes_through_the_channel_before_unless_that_has_moved_on() {
    let product = Product::new();
    product.stage("cli@1.0.0", "");
    let advice = product.follow("promote stable cli@1.0.0", "channel_order");
    assert_eq!(advice, ["promote alpha cli@1.0.0", "promote stable cli@1.0.0"]);

    product.ship("cli@1.2.0", "");
    product.stage("cli@1.1.0", "");
    let advice = product.follow("promote stable cli@1.1.0", "channel_order");
    assert_eq!(advice, ["promote stable cli@1.1.0 --skip-order REASON"]);
}

#[test]
fn advice_reaches_the_same_product_as_the_refused_command() {
    let team = Team::new("");
    team.ok("ci", &team.desk.staging_all("cli@1.0.0"));
    let error = &team.refused("alice", "promote stable cli@1.0.0", "channel_order").json()["error"];
    let server = format!("http://{}", team.address());
    assert_eq!(error["advice"][0], json!(["promote", "alpha", "cli@1.0.0", "--server", server]));

    std::fs::rename(team.product.path("flotilla.toml"), team.product.path("my product.toml")).unwrap();
    team.product.follow("promote stable cli@1.0.0 --config 'my product.toml'", "channel_order");
}

#[test]
fn a_rebuild_that_a_live_release_cannot_use_has_a_way_out() {
    let product = with_a_dependant_staged();
    product.ok("promote alpha agent-server@1.1.0 cli@1.1.0 --accept-skew test");
    product.stage("agent-server@1.1.1", "--restores 1.0.0");
    product.follow("promote alpha agent-server@1.1.1", "broken_set");
    assert_eq!([product.on_alpha("agent-server"), product.on_alpha("cli")], ["1.1.1", "1.0.0"]);
}

#[test]
fn a_dependency_that_no_installed_client_has_needs_a_waiver() {
    let product = Product::new();
    product.ship("cli@1.0.0", "");
    product.stage("agent-server@1.0.0", "");
    product.stage("cli@1.1.0", "--requires 'agent-server >=1'");
    product.follow("promote alpha agent-server@1.0.0 cli@1.1.0", "new_dependency");
    assert_eq!(product.json("log -n 1")["entries"][0]["waivers"][0]["code"], "new_dependency");
}

#[test]
fn permissions_that_disable_an_extension_need_a_waiver() {
    let product = Product::new();
    product.ship("extension@1.0", "");
    product.write("e.zip", packages::extension("1.1", r#", "permissions": ["history"]"#).unwrap());
    product.ok("stage extension --file e.zip");
    let advice = product.follow("promote alpha extension@1.1", "new_permissions");
    assert_eq!(advice, ["promote alpha extension@1.1 --accept-permissions REASON"]);
}

#[test]
fn two_incidents_ask_for_different_versions() {
    let product = Product::new();
    product.ship("cli@1.0.0", "");
    product.stage("cli@1.1.0", "");
    product.ok("promote alpha cli@1.1.0 --platform linux-x64");
    product.ship("cli@1.2.0", "");
    product.ok("rollback alpha cli@1.2.0 --rescue");
    let status = product.json("status");
    let incidents = status["incidents"].as_array().unwrap();
    assert_eq!(incidents.len(), 2);
    assert_ne!(incidents[0]["rebuild_as"].as_str().unwrap(), incidents[1]["rebuild_as"].as_str().unwrap());
}
