//! Contracts, skew, the matrix and the resolver, through the commands and routes.

use serde_json::{Value, json};

use crate::support::{Product, replace_in, xml_values};

/// The steps of a resolution, like `a@1+b@2 c@3`.
fn steps(answer: &Value) -> String {
    let named = |release: &Value| {
        format!("{}@{}", release["name"].as_str().unwrap(), release["version"].as_str().unwrap())
    };
    let step = |step: &Value| step.as_array().unwrap().iter().map(named).collect::<Vec<_>>().join("+");
    answer["steps"].as_array().unwrap().iter().map(step).collect::<Vec<_>>().join(" ")
}

impl Product {
    fn resolve(&self, have: &str) -> Value {
        self.json(&format!("resolve alpha --platform linux-x64 --have {have}"))
    }

    /// Server 1.4 and 1.5 in the field, and extension 2.0, which needs 1.5, staged.
    fn before_the_new_extension() -> Self {
        let product = Self::new();
        product.ship("agent-server@1.4.0", "");
        product.ship("extension@1.0", "--requires 'agent-server ^1'");
        product.ship("agent-server@1.5.0", "");
        product.stage("extension@2.0", "--requires 'agent-server >=1.5'");
        product
    }
}

#[test]
fn a_contract_file_says_the_same_as_flags() {
    let product = Product::new();
    product.stage("neo-server@1.0.0", "");
    let file = "\u{feff}upgrade-from = '>=1'\r\n[requires]\r\nAgent-Server = '>=1.5 <2'\r\n[conflicts]\r\ncli = '=1'\r\n[provides]\r\nbrowser-api = 'v3.1.0'\r\n[bundles]\r\nneo-server = '1.0'\r\n";
    product.write("contract.toml", file);
    product.stage("browser@2.0.0", "--contract contract.toml");
    let flags = "--requires 'agent-server >=1.5, <2' --conflicts 'cli =1' --provides browser-api=3.1.0 --bundles neo-server@1.0.0 --upgrade-from '>=1'";
    product.unchanged(0, &format!("{} {flags}", product.staging_all("browser@2.0.0")));

    let staging = product.staging_all("cli@1.0.0");
    product.write("bad.toml", "[require]\ncli = '1'");
    for (flags, words) in [
        ("--requires 'browser_api ^3'", "did you mean browser-api?"),
        ("--conflicts 'neo <2'", "did you mean neo-server?"),
        ("--bundles neo-server@9.0.0", "has not been staged"),
        ("--provides browser=1", "is a component"),
        ("--requires 'cli >=1'", "its own cli"),
        ("--provides a=1 --provides a=2", "both 1 and 2"),
        ("--upgrade-from '>=1'", "no client could ever upgrade"),
        ("--contract bad.toml", "bad.toml, line 1: unknown field `require`"),
    ] {
        product.unchanged(2, &format!("{staging} {flags}")).says(words);
    }
}

#[test]
fn skew_blocks_until_the_old_version_is_retired_on_that_platform() {
    let product = Product::before_the_new_extension();
    product
        .unchanged(3, "promote alpha extension@2.0 --dry-run")
        .says("1. flotilla retire alpha 'agent-server <1.5'");
    product.unchanged(3, "retire alpha 'agent-server <2'").says("is what alpha offers now");
    product.ok("retire alpha 'agent-server <1.5' --platform linux-x64");
    product.unchanged(3, "promote alpha extension@2.0").says("[macos-arm64, windows-x64]");
    product.ok("promote alpha extension@2.0 --platform linux-x64");
    product.ok("retire alpha agent-server@1.4");
    product.unchanged(0, "retire alpha agent-server@1.4");
    product.ok("promote alpha extension@2.0");
}

#[test]
fn accepted_skew_is_logged_and_never_excuses_a_broken_set() {
    let product = Product::before_the_new_extension();
    product.ok("promote alpha extension@2.0 --accept-skew 'few clients remain'");
    assert_eq!(product.json("log -n 1")["entries"][0]["waivers"][0]["reason"], "few clients remain");
    product.ok("halt alpha extension");
    product.unchanged(3, "resume alpha").says("2. flotilla resume alpha extension@2.0");
    product.ok("resume alpha --accept-skew again");
    product.stage("extension@3.0", "--requires 'agent-server >=2'");
    product.unchanged(3, "promote alpha extension@3.0 --accept-skew please").says("would be broken");
}

#[test]
fn rollback_also_withdraws_the_extension_that_needs_the_server_and_restores_the_field() {
    let product = Product::before_the_new_extension();
    product.ok("retire alpha 'agent-server <1.5'");
    product.ok("promote alpha extension@2.0");
    product
        .ok("rollback alpha agent-server")
        .says("also withdraws extension@2.0")
        .says("agent-server@1.4.0 was retired, and is in the field again")
        .says("left exposed");
    assert_eq!([product.on_alpha("agent-server"), product.on_alpha("extension")], ["1.4.0", "1.0"]);
}

#[test]
fn a_feed_offers_the_newest_release_that_fits_what_the_client_says() {
    let product = Product::before_the_new_extension();
    product.ok("promote alpha extension@2.0 --accept-skew test");
    product.stage("agent-server@2.0.0", "");
    product.ok("promote alpha agent-server@2.0.0 --accept-skew test");
    let (server, check) = (product.serve(), format!("/feeds/alpha/{}", product.check("0.0.0.0", "156.0")));
    for (have, version) in [
        ("", "2.0"),
        ("agent-server@1.4.0", "1.0"),
        ("agent-server@1.3.7,other@1", "1.0"),
        ("agent-server@1.5", "2.0"),
    ] {
        assert_eq!(server.extension_versions(&format!("{check}&have={have}")), [version], "{have}");
    }
    for (have, version) in [("", "2.0.0"), ("extension@1.0", "1.5.0"), ("extension@2.0", "2.0.0")] {
        assert_eq!(
            xml_values(
                &server.text(&format!("/feeds/alpha/agent-server/appcast.xml?have={have}")),
                "version",
                None
            )[0],
            version
        );
    }
}

#[test]
fn only_what_every_client_sends_excuses_skew() {
    let product = Product::new();
    product.ship("browser@1.0.0", "--provides chromium=140.0.1.2 --provides browser-api=1.0.0");
    product.ship("extension@1.0", "");
    product.ship("browser@2.0.0", "--provides chromium=150.0.1.2 --provides browser-api=2.0.0");
    product.ship("extension@1.1", "--requires 'chromium >=150'");
    let server = product.serve();
    assert_eq!(
        server.extension_versions(&format!("/feeds/alpha/{}", product.check("0.0.0.0", "140.0.1.2"))),
        ["1.0"]
    );
    assert_eq!(
        xml_values(&server.text("/feeds/alpha/update-manifest.xml"), "updatecheck", Some("prodversionmin")),
        ["150.0.0"]
    );

    product.stage("extension@1.2", "--requires 'browser-api ^2'");
    product
        .unchanged(3, "promote alpha extension@1.2")
        .says("browser 1.0.0 is still in the field")
        .says("'browser <2.0'");
    product.stage("cli@1.0.0", "--requires 'chromium >=150'");
    product.unchanged(3, "promote alpha cli@1.0.0").says("browser 1.0.0 is still in the field");
}

#[test]
fn a_bundled_release_arrives_with_its_carrier_and_stays_private() {
    let product = Product::new();
    product.ship("agent-server@1.0.0", "");
    product.ship("browser@1.0.0", "");
    product.stage("agent-server@2.0.0", "");
    product.ship("browser@2.0.0", "--bundles agent-server@2.0.0 --requires 'agent-server >=2'");
    let answer = product.resolve("browser@1.0.0,agent-server@1.0.0");
    assert_eq!(steps(&answer), "agent-server@2.0.0+browser@2.0.0");
    assert_eq!(
        [&answer["components"][0]["action"], &answer["components"][0]["url"]],
        [&json!("bundled"), &Value::Null]
    );
    assert_eq!(
        product
            .serve()
            .get("/artifacts/agent-server/2.0.0/linux-x64/agent-server-2.0.0-linux-x64.zip")
            .status,
        404
    );
    product.stage("cli@1.0.0", "--requires 'agent-server <2'");
    product.unchanged(3, "promote alpha cli@1.0.0").says("agent-server@2.0.0");
}

#[test]
fn stepping_stones_are_passed_through() {
    let product = Product::new();
    for release in ["cli@1.0.0", "cli@1.5.0", "extension@1.0", "extension@1.5"] {
        product.ship(release, "");
    }
    product.ship("extension@2.0", "--upgrade-from '>=1.5'");
    product.stage("cli@2.0.0", "--upgrade-from '>=1.5'");
    product
        .unchanged(3, "promote alpha cli@2.0.0")
        .says("upgrades only from >=1.5")
        .says("retire alpha 'cli <1.5'");
    product.ok("retire alpha 'cli <1.5'");
    product.ok("promote alpha cli@2.0.0");
    assert_eq!(steps(&product.resolve("cli@1.0.0,extension@1.5")), "cli@1.5.0 extension@2.0 cli@2.0.0");

    let server = product.serve();
    assert_eq!(server.text("/feeds/alpha/cli/version.txt?have=cli@1.0.0"), "1.5.0");
    for (installed, version) in [("1.0", "1.5"), ("1.5", "2.0"), ("0.0.0.0", "2.0")] {
        assert_eq!(
            server.extension_versions(&format!("/feeds/alpha/{}", product.check(installed, "156.0"))),
            [version]
        );
    }
    assert_eq!(server.extension_versions("/feeds/alpha/update-manifest.xml"), ["1.5"]);
}

#[test]
fn the_resolver_answers_alike_on_the_command_line_and_over_http() {
    let product = Product::before_the_new_extension();
    product.ok("promote alpha extension@2.0 --accept-skew test");
    product.stage("agent-server@1.6.0", "");
    let (server, route) = (product.serve(), "/v1/resolve?channel=alpha&platform=linux_amd64");
    let answer = server.get(&format!("{route}&have=extension@1.0&have=agent-server@1.4.0&id=7")).json();
    assert_eq!(answer, product.resolve("extension@1.0,agent-server@1.4.0"));
    assert_eq!(steps(&answer), "agent-server@1.5.0 extension@2.0");
    let file = server.get(answer["components"][0]["url"].as_str().unwrap()).body;
    assert_eq!(answer["components"][0]["sha256"], flotilla_signing::Digest::of(&file).to_string());

    product.ok("halt alpha agent-server");
    server.sync(&product);
    assert_eq!(steps(&server.get(route).json()), "agent-server@1.4.0 extension@1.0");
    assert_eq!(steps(&product.resolve("extension@2.0,agent-server@1.5.0")), "");
    let why = "extension@2.0 needs agent-server >=1.5; but agent-server is offered only at 1.4.0, and extension@2.0 is installed with nothing newer on offer";
    product
        .unchanged(3, "resolve alpha --platform linux-x64 --have extension@2.0")
        .says(why)
        .says("gives agent-server >=1.5");
    let conflict = server.get(&format!("{route}&have=extension@2.0"));
    assert_eq!((conflict.status, &conflict.json()["error"]["code"]), (409, &json!("no_compatible_set")));
    assert_eq!(server.get("/v1/resolve?channel=alpha").status, 400);
    assert_eq!(server.get("/v1/resolve?channel=beta&platform=linux-x64").status, 404);
    product
        .unchanged(2, "resolve alpha --platform linux-x64 --have extenson@1")
        .says("did you mean extension?");
}

#[test]
fn what_is_learnt_later_shapes_the_matrix_the_resolver_and_promotions() {
    let product = Product::before_the_new_extension();
    product.stage("extension@3.0", "");
    product.ok("record tested extension@1.0 agent-server@1.4.0 --link https://ci.example.com/1");
    product.unchanged(0, "record tested agent-server@1.4 extension@1.0 --link https://ci.example.com/1");
    product
        .unchanged(3, "record tested extension@2.0 agent-server@1.4.0 --link https://ci.example.com/2")
        .says("needs agent-server >=1.5");
    product.unchanged(2, "record tested extension@2.0 agent-server@1.5.0 --link javascript:x");
    product
        .ok("record bad extension@1.0 agent-server@1.5.0 --reason 'loses chats'")
        .says("alpha offers this pair now");

    let table = "| extension \\\\ agent-server | 1.5.0 | 1.4.0 |\n| --- | --- | --- |\n| 3.0 | unknown | unknown |\n| 2.0 | declared | **incompatible** |\n| 1.0 | **incompatible** | [tested](<https://ci.example.com/1>) |\n";
    assert_eq!(product.ok("matrix extension agent-server --markdown").out, table);
    let field = &product.json("matrix alpha")["matrices"];
    assert_eq!((field.as_array().unwrap().len(), &field[0]["columns"]), (1, &json!(["1.0"])));
    assert_eq!(field[0]["cells"][0][0], json!({ "verdict": "incompatible", "why": "loses chats" }));

    product.ok("status").says("Broken set: on alpha").says("loses chats");
    assert_eq!(steps(&product.resolve("extension@1.0,agent-server@1.4.0")), "");
    product.ok("promote stable agent-server@1.5.0");
    product.unchanged(3, "promote stable extension@1.0").says("loses chats");
    product.ok("record forget extension@1.0 agent-server@1.5.0");
    product.ok("promote stable extension@1.0");
}

#[test]
fn a_channel_may_demand_tested_pairs() {
    let product = Product::before_the_new_extension();
    replace_in(
        &product.path("flotilla.toml"),
        "[components.cli]",
        "[policy.stable]\nrequire_tested = true\n[components.cli]",
    );
    product.ok("apply");
    let line = "promote stable extension@1.0 agent-server@1.5.0";
    product.unchanged(3, line).says("flotilla record tested extension@1.0 agent-server@1.5.0");
    product.ok("record tested extension@1.0 agent-server@1.5.0 --link https://ci.example.com/1");
    product.ok(line);
}

#[test]
fn a_stepping_stone_must_exist_and_stays_in_the_field_while_anyone_needs_it() {
    let product = Product::new();
    product.ship("agent-server@1.0.0", "");
    product.ship("extension@1.0", "");
    product.stage("extension@2.0", "--upgrade-from '>=1.5'");
    product
        .unchanged(3, "promote alpha extension@2.0")
        .says("no stepping stone on offer")
        .says("a release of extension in >=1.5");
    product.stage("extension@1.5", "--requires 'agent-server <2'");
    product.unchanged(3, "promote alpha extension@2.0").says("1. flotilla promote alpha extension@1.5");
    product.ok("promote alpha extension@1.5");
    product.ok("promote alpha extension@2.0");
    product.ok("halt alpha extension@1.5 --dry-run").says("no stepping stone on offer");

    product.stage("agent-server@2.0.0", "");
    product.unchanged(3, "retire alpha extension@1.5").says("is a stepping stone");
    product
        .unchanged(3, "promote alpha agent-server@2.0.0")
        .says("1. flotilla retire alpha 'extension <2.0'");
}

#[test]
fn a_safe_sequence_uses_staged_bridges_but_no_stopped_release() {
    let product = Product::new();
    for (release, terms) in [("agent-server@1.4.0", ""), ("extension@1.0", "--requires 'agent-server ^1'")] {
        product.ship(release, terms);
        product.ok(&format!("promote stable {release}"));
    }
    product.stage("agent-server@1.5.0", "");
    product.ship("agent-server@1.6.0", "");
    product.ok("rollback alpha");
    product.stage("agent-server@2.0.0", "");
    product.stage("extension@2.0", "--requires 'agent-server >=1.5'");
    let advice = product.follow("promote stable agent-server@2.0.0 extension@2.0 --skip-order test", "skew");
    assert_eq!(advice[0], "promote stable agent-server@1.5.0 --skip-order REASON");
    assert_eq!(product.offered("stable", "agent-server", "linux-x64"), "2.0.0");
}

#[test]
fn a_client_that_cannot_be_placed_gets_nothing_that_any_platform_has_moved_on_from() {
    let product = Product::before_the_new_extension();
    product.ok("promote alpha extension@2.0 --accept-skew test");
    product.stage("agent-server@2.0.0", "");
    product.ok("promote alpha agent-server@2.0.0 --accept-skew test");
    product.ok("halt alpha extension --platform windows-arm64").says("a static site");
    assert!(product.serve().extension_versions("/feeds/alpha/update-manifest.xml").is_empty());
    assert_eq!(product.json("resolve alpha --platform macos-x64")["components"], json!([]));
}

#[test]
fn a_bundle_counts_against_what_a_client_has_and_a_reported_capability_counts_for_it() {
    let product = Product::before_the_new_extension();
    product.stage("agent-server@2.0.0", "");
    product.ok("promote alpha extension@2.0 --accept-skew test");
    product.stage("browser@1.0.0", "--bundles agent-server@2.0.0 --provides api=1");
    product.ok("promote alpha browser@1.0.0 --accept-skew test");
    assert!(
        !product
            .serve()
            .text("/feeds/alpha/browser/macos-arm64/appcast.xml?have=extension@1.0")
            .contains("<item>")
    );
    product.ship("cli@1.0.0", "--requires 'api ^1'");
    assert!(steps(&product.resolve("browser@1.0.1,api@1")).contains("cli@1.0.0"));
}
