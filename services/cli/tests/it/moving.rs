//! Another store, another address, and other names.

use std::fs;

use crate::support::{Cdn, Machine, Product, Run, Team, Twist, replace_in};

#[test]
fn after_a_move_the_old_store_takes_nothing_and_says_where_the_new_one_is() {
    let product = Product::new();
    product.ship("cli@1.0.0", "");
    let old_config = fs::read(product.path("flotilla.toml")).unwrap();
    product.write("old.toml", &old_config);
    product.write(".flotilla/store/webhooks/chat.json", "{}");
    let replica = product.serve();
    product.ok("copy --to new --move");

    product.unchanged(3, "halt alpha --config old.toml").says("is sealed").says("/new");
    product.unchanged(3, "publish --config old.toml").says("is sealed");
    product.ok("status --config old.toml").says("this store is sealed");
    product.unchanged(3, "copy --to third --move --config old.toml").says("is sealed");
    replica.await_ready("fault", "store_moved");
    assert!(product.path("new/webhooks/chat.json").exists());

    // A move that was cut off before it edited the config is finished by the same command.
    product.write("flotilla.toml", old_config);
    product.ok("copy --to new --move");
    product.ship("cli@1.1.0", "");
    product.ok("verify");
    assert_eq!(product.summaries("move"), ["seal the old store", "go on in the new store"]);
}

#[test]
fn installers_move_to_a_new_address_once_it_answers_and_those_of_a_mirror_stay() {
    let (product, old, machine) = Product::installed();
    let (new, mirror) = (Cdn::of(&product), Cdn::of(&product));
    let mirrored = Machine::new(&product, &mirror.url);
    mirrored.install().unwrap();
    for (from, to) in [(Product::BASE, &old.url), (&old.url, &new.url)] {
        replace_in(&product.path("flotilla.toml"), from, to);
        product.ok("apply");
    }
    let address = |machine: &Machine| {
        machine.update().unwrap();
        machine.installer.status().unwrap().base_url.to_string()
    };
    new.twist("/", Twist::Instead(b"{}".to_vec()));
    assert_eq!(address(&machine), old.url);
    new.reset();
    assert_eq!([address(&machine), address(&mirrored)], [new.url.as_str(), &mirror.url]);

    old.twist("/", Twist::Head("410 Gone".into()));
    product.ship_script("agent-server@1.1.0", "", "");
    machine.updates_to("agent-server@1.1.0");
}

fn rename(product: &Product, names: [(&str, &str); 2], table: &str) {
    let path = product.path("flotilla.toml");
    let text = fs::read_to_string(&path).unwrap();
    let text = text.split("[renamed]").next().unwrap().to_owned();
    let [(channel, new_channel), (component, new_component)] = names;
    let text = text.replace(channel, new_channel).replace(component, new_component);
    fs::write(path, format!("{text}[renamed]\n{table}\n")).unwrap();
}

const FIRST: [(&str, &str); 2] = [("alpha", "early"), ("agent-server", "helper")];
const TABLE: &str = "channels.alpha = 'early'\ncomponents.agent-server = 'helper'";

#[test]
fn a_rename_keeps_history_stops_contracts_keys_and_every_old_address() {
    let (product, _cdn, machine) = Product::installed();
    product.ship_script("agent-server@1.1.0", "", "");
    product.ok("halt alpha");
    product.ship("cli@1.0.0", "--requires 'agent-server <2'");
    let key = product.key("agent-server", "public_key");
    let file = "artifacts/agent-server/1.0.0/any/server.zip";

    rename(&product, FIRST, TABLE);
    product.ok("apply").says("rename alpha to early, agent-server to helper");
    product.unchanged(0, "apply");
    assert_eq!(product.key("helper", "public_key"), key);
    assert_eq!(product.offered("early", "helper", "linux-x64"), "1.0.0");
    assert!(product.on_site("feeds/alpha/agent-server/appcast.xml").unwrap().contains(file));
    product.refusal("promote early helper@1.1.0", "stopped");
    product.stage_script("helper@2.0.0", "", "");
    product.unchanged(3, "promote early helper@2.0.0").says("helper <2");

    rename(
        &product,
        [("early", "first"), ("helper", "aide")],
        "channels = { alpha = 'first', early = 'first' }\ncomponents = { agent-server = 'aide', helper = 'aide' }",
    );
    product.ok("apply");
    product.stage_script("aide@1.2.0", "", "");
    product.ok("promote first aide@1.2.0");
    let server = product.serve();
    for old in ["alpha/agent-server", "early/helper", "first/agent-server", "alpha/aide"] {
        assert!(server.text(&format!("/feeds/{old}/appcast.xml")).contains("1.2.0"));
        assert!(product.on_site(&format!("feeds/{old}/appcast.xml")).unwrap().contains("1.2.0"));
        assert_eq!(server.get(&format!("/download/{old}/linux-x64")).status, 302);
    }
    assert_eq!(server.get(&format!("/{file}")).status, 200);
    let resolved = server.text("/v1/resolve?channel=alpha&platform=linux-x64&have=agent-server@1.0.0");
    assert!(resolved.contains(r#""name":"agent-server","version":"1.2.0""#), "{resolved}");
    assert!(!server.text("/feeds/alpha/cli/install.sh?have=agent-server@2.0.0").contains("cli@1.0.0"));
    let report = br#"{"id": "a-long-id", "channel": "alpha", "component": "agent-server", "version": "1.2.0", "outcome": "installed"}"#;
    assert_eq!(server.send("POST", "/v1/report", &[], report).status, 204);
    machine.updates_to("agent-server@1.2.0 cli@1.0.0");
    product.ok("verify");

    product.ok("takedown aide@1.2.0 --reason leak");
    let left = Vec::from_iter(
        walkdir::WalkDir::new(product.path("public"))
            .into_iter()
            .flatten()
            .filter(|found| found.path().to_string_lossy().contains("1.2.0") && !found.file_type().is_dir()),
    );
    assert!(left.is_empty(), "{left:?}");
}

#[test]
fn a_rename_that_would_mix_things_up_or_strand_clients_is_refused() {
    let mut team = Team::new("");
    team.issue("root", "early-bird", "--role manager --channel alpha --component agent-server");
    let product = &team.product;
    product.stage_script("agent-server@1.0.0", "", "");
    product.ok("promote alpha agent-server@1.0.0 --percent 5");
    let config = fs::read_to_string(product.path("flotilla.toml")).unwrap();

    product.configure("[renamed]\nchannels.alpha = 'stable'");
    product.unchanged(2, "apply").says("must have stable and not alpha");
    product
        .write("flotilla.toml", config.replace("\"alpha\", ", "") + "[renamed]\nchannels.alpha = 'stable'");
    product.unchanged(3, "apply").says("is, or was, the name of something else");
    product.write("flotilla.toml", config);
    rename(product, FIRST, TABLE);
    product.unchanged(3, "apply").says("during a rollout");
    product.ok("rollout alpha --percent 100");
    product.ok("apply");
    team.ok("early-bird", "halt early helper");

    rename(product, [("early", "early"), ("helper", "helper")], "");
    product.unchanged(3, "apply").says("under the old name alpha");
}

#[test]
fn a_path_may_begin_with_the_home_folder_or_a_variable() {
    for start in ["~", "$HOME", "${HOME}", "%USERPROFILE%", "$env:HOME", "$DATA"] {
        for slash in ['/', '\\'] {
            let product = Product::empty();
            let home = product.path("home");
            let places = format!("store = '{start}{slash}s'\nkeys = '{start}{slash}k'");
            product.write(
                "flotilla.toml",
                format!("product = 'a'\nbase_url = '{}'\nchannels = ['a']\n{places}", Product::BASE),
            );
            Run::of(product.command("init").env("HOME", &home).env("DATA", &home)).exits(0);
            assert!(home.join("s/ledger").is_dir() && home.join("k/ledger.key").is_file(), "{start}");
            assert_eq!(fs::read_dir(product.path("")).unwrap().count(), 2);
        }
    }
    let product = Product::new();
    for unknown in ["$NOWHERE/a", "~someone/a"] {
        product.unchanged(2, &format!("copy --to '{unknown}'")).says("stands for nothing here");
    }
    product.unchanged(2, "copy --to 'data/$USER/a'").says("only at its start");
    product.unchanged(2, "copy --to 'data\u{a0}'").says("no-break space");
    product.ok("copy --to './$HOME/a'");
    Run::of(product.command("copy --to '$HOME/a'").env("HOME", product.path("home")))
        .exits(2)
        .says("really named $HOME");
}

#[test]
fn a_typing_mistake_in_the_config_is_named() {
    for (line, cause) in [
        ("soak = \u{201c}2h\u{201d}", "curly quotes"),
        ("soak = \u{201e}2h\u{201c}", "curly quotes"),
        ("soak\u{a0}= '2h'", "no-break space"),
        ("\u{2003}approvals = 1", "invisible character"),
        ("halt_failure_percent = 2,5", "a comma in a number"),
        ("halt_failure_percent = '2,5'", "a comma in a number"),
        ("halt_min_installs = 1,000", "a comma in a number"),
        ("support = { until_below = 0,5 }", "a comma in a number"),
    ] {
        let product = Product::new();
        product.configure(&format!("[policy.stable]\n{line}\n"));
        let error = product.unchanged(2, "apply --json").json()["error"].take();
        assert!(error["message"].as_str().unwrap().contains(cause), "{line}: {error}");
    }
}
