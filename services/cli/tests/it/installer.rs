//! Our own installer, against a static site and against a server.

use std::fs;

use flotilla_install::{Lock, Options, Silent};

use crate::support::{Cdn, Machine, Product, Twist, eventually};

/// A script that does not compress, and that differs little from one release to the next.
pub(crate) fn large_script() -> String {
    let mut random = fastrand::Rng::with_seed(1);
    String::from("#") + &String::from_iter((0..60_000).map(|_| random.alphanumeric()))
}

#[test]
fn five_components_are_installed_from_a_static_site_and_switch_together() {
    let product = Product::with_site("");
    for release in ["browser@1.0.0", "extension@1.0", "agent-server@1.0.0", "neo-server@1.0.0", "cli@1.0.0"] {
        product.ship(release, "");
    }
    let cdn = Cdn::of(&product);
    let mut machine = Machine::new(&product, &cdn.url);
    machine.origin.platform = "linux-x64".parse().ok();
    let mut options = Options::default();
    options.dry_run = true;
    let planned = machine.installer.install(machine.origin.clone(), &options, &Silent).unwrap();
    assert_eq!(fs::read_dir(machine.path("")).unwrap().count(), 0);
    assert_eq!(machine.install().unwrap().changes.len(), 5);
    assert!(planned.components.iter().all(|one| one.path.as_ref().unwrap().is_dir()));
    assert_eq!(
        std::process::Command::new(machine.path("current/cli/acme")).output().unwrap().stdout,
        b"cli 1.0.0\n"
    );
    assert!(
        fs::read_dir(machine.path("current/extension")).unwrap().all(|file| file
            .unwrap()
            .path()
            .extension()
            .unwrap()
            == "crx")
    );

    product.stage("agent-server@2.0.0", "");
    product.stage("cli@2.0.0", "--requires 'agent-server >=2'");
    assert!(!machine.update().unwrap().changed);
    product.ok("promote alpha agent-server@2.0.0 cli@2.0.0 --accept-skew test");
    cdn.reset();
    machine.updates_to("agent-server@2.0.0 browser@1.0.0 cli@2.0.0 extension@1.0 neo-server@1.0.0");
    assert_eq!(cdn.reset().len(), 2);

    let mut small = Machine::new(&product, &cdn.url);
    (small.origin.platform, small.origin.components) =
        (machine.origin.platform, ["cli".parse().unwrap()].into());
    small.install().unwrap();
    assert_eq!(small.runs(), "agent-server@2.0.0 cli@2.0.0");
}

#[test]
fn a_release_that_fails_its_check_is_never_switched_to_and_is_remembered_and_reported() {
    let product = Product::new();
    product.configure("[policy.alpha]\nhalt_failure_percent = 50\nhalt_min_installs = 1");
    product.ok("apply");
    product.ship_script("agent-server@1.0.0", "", "");
    let server = product.serve();
    let machine = Machine::new(&product, &format!("http://{}", server.address));
    machine.install().unwrap();
    product.ship_script("agent-server@1.1.0", "echo no database; exit 7", "");
    server.sync(&product);
    assert!(machine.refuses("unhealthy").contains("no database"));
    assert!(machine.update().unwrap().notes[0].contains("passed over"));

    let _plane = crate::support::Team::plane(&product);
    eventually("the report halts it", || product.on_alpha("agent-server") == "1.0.0");
    product.ship_script("agent-server@1.2.0", "", "");
    server.sync(&product);
    machine.updates_to("agent-server@1.2.0");
}

#[test]
fn a_component_that_stays_is_checked_against_the_one_that_changes() {
    let (product, _cdn, machine) = Product::installed();
    product.ship_script("neo-server@1.0.0", "! grep -q 1.1.0 \"$FLOTILLA_PATH_AGENT_SERVER/bin/check\"", "");
    machine.updates_to("agent-server@1.0.0 neo-server@1.0.0");
    product.ship_script("agent-server@1.1.0", "", "");
    assert!(machine.refuses("unhealthy").contains("pass over agent-server@1.1.0"));
}

#[test]
fn a_check_that_hangs_is_ended_and_retry_forgets_it() {
    let (product, _cdn, machine) = Product::installed();
    let flag = machine.path("ready");
    product.ship_script("agent-server@1.1.0", &format!("test -e {} || exec sleep 600", flag.display()), "");
    let mut options = Options::default();
    options.health_timeout = std::time::Duration::from_millis(100);
    assert!(machine.installer.update(&options, &Silent).unwrap_err().message.contains("did not end"));
    fs::write(flag, "").unwrap();
    machine.updates_to("agent-server@1.0.0");
    options = Options::default();
    options.retry = true;
    assert!(machine.installer.update(&options, &Silent).unwrap().changed);
}

#[test]
fn what_a_failed_check_started_ends_with_it() {
    let (product, _cdn, machine) = Product::installed();
    let mut options = Options::default();
    for (version, ending, seconds, cause) in
        [("1.1.0", "wait", 2, "did not end"), ("1.2.0", "exit 1", 60, "ended with")]
    {
        options.health_timeout = std::time::Duration::from_secs(seconds);
        // The lock is held for as long as any process that inherited it lives.
        let held = machine.path(version);
        let script = format!("exec 9>{}; flock 9; sleep 600 & {ending}", held.display());
        product.ship_script(&format!("agent-server@{version}"), &script, "");
        assert!(machine.installer.update(&options, &Silent).unwrap_err().message.contains(cause));
        eventually("its child ended", || fs::File::open(&held).unwrap().try_lock().is_ok());
    }
}

#[test]
fn a_rollback_needs_no_host_and_is_not_undone_by_the_next_update() {
    let (product, cdn, machine) = Product::installed();
    assert_eq!(machine.installer.rollback().unwrap_err().code, "no_previous_set");
    for release in ["agent-server@1.1.0", "agent-server@1.2.0"] {
        product.ship_script(release, "", "");
        machine.updates_to(release);
    }
    assert_eq!(fs::read_dir(machine.path(".flotilla-install/parts")).unwrap().count(), 2);
    cdn.twist("/", Twist::Cut(0));
    machine.installer.rollback().unwrap();
    assert!(fs::read_to_string(machine.path("current/agent-server/bin/check")).unwrap().contains("@1.1.0"));
    cdn.reset();
    machine.updates_to("agent-server@1.1.0");
}

#[test]
fn a_halt_stops_new_installs_and_only_a_rescue_takes_a_machine_down() {
    let (product, cdn, machine) = Product::installed();
    product.ship_script("agent-server@1.1.0", "", "");
    machine.updates_to("agent-server@1.1.0");
    product.ok("halt alpha");
    let fresh = Machine::new(&product, &cdn.url);
    fresh.install().unwrap();
    assert_eq!(fresh.runs(), "agent-server@1.0.0");
    product.ok("rollback alpha");
    machine.updates_to("agent-server@1.1.0");
    product.ok("rollback alpha --rescue");
    machine.updates_to("agent-server@1.0.0");
    machine.installer.rollback().unwrap();
    machine.updates_to("agent-server@1.0.0");
    fs::remove_dir_all(machine.installer.status().unwrap().previous[0].path.as_ref().unwrap()).unwrap();
    assert_eq!(machine.installer.rollback().unwrap_err().code, "no_previous_set");
}

#[test]
fn a_static_site_places_installs_in_a_rollout_as_a_server_does() {
    let (product, cdn, _) = Product::installed();
    product.stage_script("agent-server@1.1.0", "", "");
    product.ok("promote alpha agent-server@1.1.0 --percent 50");
    let mut seen = std::collections::BTreeSet::new();
    for id in 0..10 {
        let mut machine = Machine::new(&product, &cdn.url);
        machine.origin.id = Some(id.to_string());
        machine.install().unwrap();
        let theirs = &product.json(&format!("resolve alpha --platform linux-x64 --id {id}"))["components"][0]
            ["version"];
        assert_eq!(machine.runs(), format!("agent-server@{}", theirs.as_str().unwrap()));
        seen.insert(machine.runs());
    }
    assert_eq!(seen.len(), 2);
}

#[test]
fn a_stepping_stone_is_installed_and_checked_on_the_way() {
    let (product, _cdn, machine) = Product::installed();
    let migrated = machine.path("migrated");
    product.ship_script("agent-server@2.0.0", &format!("touch {}", migrated.display()), "");
    product.ship_script(
        "agent-server@3.0.0",
        &format!("test -e {}", migrated.display()),
        "--upgrade-from '>=2'",
    );
    machine.updates_to("agent-server@3.0.0");
}

#[test]
fn a_release_that_came_inside_another_is_fetched_when_its_carrier_drops_it() {
    let (product, _cdn, machine) = Product::installed();
    product.stage_script("agent-server@1.1.0", "", "");
    product.ship_script("neo-server@1.0.0", "", "--bundles agent-server@1.1.0");
    assert_eq!(machine.update().unwrap().components[0].path, None);
    product.ok("promote alpha agent-server@1.1.0");
    product.ship_script("neo-server@1.1.0", "", "");
    machine.updates_to("agent-server@1.1.0 neo-server@1.1.0");
    assert!(machine.path("current/agent-server/bin/check").exists());
}

#[test]
fn a_lock_file_reproduces_a_set_that_is_no_longer_the_newest() {
    let (product, cdn, first) = Product::installed();
    let text = serde_json::to_string_pretty(&first.installer.lock().unwrap()).unwrap();
    product.ship_script("agent-server@1.1.0", "", "");
    product.ship_script("neo-server@1.0.0", "", "");
    let (second, mut options) = (Machine::new(&product, &cdn.url), Options::default());
    let mut install = |text: &str| {
        options.lock = Some(Lock::parse(text)?);
        second.installer.install(second.origin.clone(), &options, &Silent)
    };
    assert_eq!(install(&text.replace("bin/check", "bin/other")).unwrap_err().code, "lock_mismatch");
    assert!(install(&text.replace("\"format\": 1", "\"format\": 2")).unwrap_err().message.contains("newer"));
    install(&format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
    assert_eq!(second.installer.lock().unwrap(), first.installer.lock().unwrap());
}

fn locked_to(machine: &Machine) -> Options {
    let mut options = Options::default();
    options.lock = Some(machine.installer.lock().unwrap());
    options
}

#[test]
fn a_lock_file_does_not_bring_back_a_stopped_release() {
    let cases = [
        ("100", "halt alpha agent-server"),
        ("100", "rollback alpha"),
        ("100", "rollback alpha --rescue"),
        ("99.99", "rollout alpha agent-server --percent 0"),
    ];
    for (percent, stop) in cases {
        let (product, cdn, mut first) = Product::installed();
        product.stage_script("agent-server@1.1.0", "", "");
        product.ok(&format!("promote alpha agent-server@1.1.0 --percent {percent}"));
        first.origin.id = Some("early".into());
        first.install().unwrap();
        assert_eq!(first.runs(), "agent-server@1.1.0");
        let options = locked_to(&first);
        product.ok(stop);

        let second = Machine::new(&product, &cdn.url);
        let refusal = second.installer.install(second.origin.clone(), &options, &Silent).unwrap_err();
        assert_eq!((&*refusal.code, refusal.class.exit_code()), ("stopped", 3), "{stop}");
        assert!(!second.path("current").exists());
        assert!(refusal.hint.unwrap().contains("--lock"));
        second.install().unwrap();
        assert_eq!(second.installer.update(&options, &Silent).unwrap_err().code, "stopped");
        assert_eq!(second.runs(), "agent-server@1.0.0");

        let stays = first.installer.update(&options, &Silent).unwrap();
        assert_eq!((stays.changed, stays.notes.len()), (false, 1));
    }
}

#[test]
fn a_lock_file_of_the_only_release_waits_until_that_is_resumed() {
    let (product, cdn, first) = Product::installed();
    let second = Machine::new(&product, &cdn.url);
    let install = || second.installer.install(second.origin.clone(), &locked_to(&first), &Silent);
    product.ok("halt alpha agent-server");
    assert!(!install().unwrap_err().hint.unwrap().contains("--lock"));
    product.ok("resume alpha agent-server@1.0.0");
    install().unwrap();
    assert_eq!(second.runs(), "agent-server@1.0.0");
}

#[test]
fn a_lock_file_vouches_for_a_release_that_the_channel_does_not_list() {
    let (product, cdn, first) = Product::installed();
    let mut second = Machine::new(&product, &cdn.url);
    second.origin.channel = "stable".parse().unwrap();
    let outcome = second.installer.install(second.origin.clone(), &locked_to(&first), &Silent).unwrap();
    assert_eq!((second.runs().as_str(), outcome.notes.len()), ("agent-server@1.0.0", 1));
}

#[test]
fn a_broken_download_goes_on_where_it_stopped() {
    let (product, cdn, machine) = Product::installed();
    product.ship_script("agent-server@1.1.0", &large_script(), "");
    cdn.reset();
    cdn.twist("server.zip", Twist::Cut(20_000));
    machine.updates_to("agent-server@1.1.0");
    assert_eq!(Vec::from_iter(cdn.reset().into_iter().map(|(_, from)| from)), [0, 20_000, 40_000]);
}

#[test]
fn files_of_the_user_are_left_alone_and_a_deleted_component_comes_back() {
    let (product, cdn, machine) = Product::installed();
    fs::remove_dir_all(machine.path("current/agent-server").canonicalize().unwrap()).unwrap();
    machine.updates_to("agent-server@1.0.0");
    assert!(machine.path("current/agent-server/bin/check").exists());

    let other = Machine::new(&product, &cdn.url);
    fs::write(other.path("current"), "mine").unwrap();
    assert_eq!(other.install().unwrap_err().code, "foreign_folder");
    assert_eq!(fs::read_to_string(other.path("current")).unwrap(), "mine");
}

/// Installed programs refuse a catalogue that they cannot parse, so its shape is frozen.
#[test]
fn the_catalogue_has_the_shape_that_installed_programs_read() {
    let product = Product::with_site("");
    product.ship_script("agent-server@1.0.0", "", "--provides api=1");
    product.ship_script("agent-server@1.1.0", "", "--upgrade-from '>=1' --conflicts 'cli <1'");
    product.ok("rollback alpha --rescue");
    let files = fs::read_dir(product.path("public/tuf/targets"))
        .unwrap()
        .map(|file| fs::read_to_string(file.unwrap().path()));
    let text = files.flatten().find(|text| text.contains("rebuild_as")).unwrap();
    let mut catalogue: serde_json::Value = serde_json::from_str(&text).unwrap();
    catalogue["catalogue"]["components"].as_object_mut().unwrap().retain(|name, _| name == "agent-server");
    let tracks = &mut catalogue["catalogue"]["components"]["agent-server"]["tracks"];
    tracks.as_object_mut().unwrap().retain(|platform, _| platform == "linux-x64");
    insta::with_settings!({ prepend_module_to_snapshot => false, filters => [(r"20\d\d-[^Z]+Z", "TIME"), ("[0-9a-f]{64}", "SHA256"), (r#""size": \d+"#, "\"size\": SIZE")] }, {
        insta::assert_snapshot!("tuf-catalogue", format!("{catalogue:#}"));
    });
}
