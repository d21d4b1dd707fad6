//! What plans and refusals say. Only these snapshots hold their wording.

use crate::support::Product;

fn assert_transcript(name: &str, product: &Product, lines: &[&str]) {
    let mut transcript = String::new();
    for line in lines {
        let run = product.run(&format!("{line} --yes --no-diff"));
        transcript += &format!("$ flotilla {line}\n{}{}[exit {}]\n\n", run.out, run.err, run.code);
    }
    let mut settings = insta::Settings::clone_current();
    settings.set_omit_expression(true);
    settings.set_prepend_module_to_snapshot(false);
    settings.bind(|| insta::assert_snapshot!(name, transcript));
}

/// Version 1.0 of four components is on alpha. Their 1.1, all of which need server 1.1, are staged.
fn with_four_staged() -> Product {
    let product = Product::new();
    for release in ["agent-server@1.0.0", "browser@1.0.0", "cli@1.0.0", "extension@1.0"] {
        product.ship(release, "");
    }
    product.stage("agent-server@1.1.0", "");
    product.stage("browser@1.1.0", "--bundles agent-server@1.1.0");
    product.stage("cli@1.1.0", "--requires 'agent-server >=1.1'");
    product.stage("extension@1.1", "--requires 'agent-server >=1.1'");
    product
}

const ALL: &str = "promote alpha agent-server@1.1.0 browser@1.1.0 cli@1.1.0 extension@1.1";

#[test]
fn refusals_lead_with_the_blocker() {
    let lines = [ALL, &format!("{ALL} --percent 10"), "promote alpha cli@1.1.0", "promote stable cli@1.1.0"];
    assert_transcript("plans-refused", &with_four_staged(), &lines);
}

#[test]
fn a_rollout_from_its_start_to_its_end() {
    let lines = [
        "promote alpha agent-server@1.1.0 --percent 10",
        "rollout alpha --percent 0",
        "promote alpha agent-server@1.1.0 --percent 10",
        "rollout alpha agent-server --percent 100",
        "retire alpha 'agent-server <1.1'",
        "promote alpha cli@1.1.0 extension@1.1",
    ];
    assert_transcript("plans-rollout", &with_four_staged(), &lines);
}

#[test]
fn stopping_and_coming_back() {
    let product = with_four_staged();
    product.ok(&format!("{ALL} --accept-skew test"));
    product.ok("promote stable agent-server@1.1.0");
    let lines = [
        "halt alpha agent-server",
        "promote alpha browser@1.1.0",
        "resume alpha --accept-skew test",
        "rollback alpha agent-server --rescue",
        "halt alpha",
        "halt alpha agent-server@1.1.0 --everywhere",
    ];
    assert_transcript("plans-stops", &product, &lines);
}
