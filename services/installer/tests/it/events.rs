//! `--progress json`.

use serde_json::{Value, json};

use crate::support::{Machine, Twist, eventually, releases};

#[test]
fn an_update_tells_each_step_and_ends_with_its_result() {
    let (mut site, machine) = Machine::with_app();
    site.ship("app@1.1.0", "sound");
    let mut update = machine.start("update");
    assert_eq!(releases(&update.until("done")["result"]["components"]), "app@1.1.0");
    assert_eq!(update.exit_code(), Some(0));

    let of = |name: &str| Vec::from_iter(update.seen.iter().filter(|event| event["event"] == name).cloned());
    let steps = of("step");
    let names = Value::from_iter(steps.iter().map(|step| step["step"].clone()));
    assert_eq!(names, json!(["catalogue", "download", "unpack", "health_check", "switch"]));
    assert_eq!(steps[1]["release"], "app@1.1.0");
    let total = &steps[1]["total"];
    assert_eq!(of("progress").pop().unwrap(), json!({ "event": "progress", "bytes": total, "total": total }));
}

#[test]
fn a_failure_is_the_last_event() {
    let (mut site, machine) = Machine::with_app();
    site.ship("app@1.1.0", "sick");
    for (line, code, exit) in [("update", "unhealthy", 1), ("update --nonsense", "usage", 2)] {
        let mut update = machine.start(line);
        assert_eq!(update.until("error")["error"]["code"], code);
        assert_eq!(update.exit_code(), Some(exit));
    }
}

#[test]
fn a_cancelled_update_goes_on_where_it_stopped() {
    let (mut site, machine) = Machine::with_app();
    site.ship("app@1.1.0", "sound");
    site.host.state().twists.push(("app.zip", Twist::Stall(5000)));
    let update = machine.start("update");
    let lengths = || {
        std::fs::read_dir(machine.own("cache")).unwrap().map(|file| std::fs::metadata(file.unwrap().path()))
    };
    eventually("a part has arrived", || lengths().any(|found| found.is_ok_and(|found| found.len() == 5000)));
    drop(update);

    assert_eq!(machine.installed(), "app@1.0.0");
    site.downloads();
    machine.ok("update");
    assert_eq!(site.downloads(), [5000]);
}
