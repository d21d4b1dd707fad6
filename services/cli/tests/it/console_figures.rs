//! What the console says of the fleet: its figures, its charts, and the halts that they lead to.

use serde_json::json;

use crate::support::{Browser, Team, eventually, lacks, says};

const CLI: &str = "/rollout?channel=alpha&component=cli";

fn report(team: &Team, id: u32, outcome: &str) {
    let body = json!({ "id": id.to_string(), "channel": "alpha", "component": "cli", "version": "1.1.0", "outcome": outcome });
    assert!(team.server.send("POST", "/v1/report", &[], body.to_string().as_bytes()).status < 300);
}

fn poll(team: &Team, id: u32, version: &str) -> String {
    team.server.text(&format!("/feeds/alpha/cli/version.txt?id={id}&have=cli@{version}"))
}

/// cli@1.1.0 is at 99% on alpha, and the server knows it.
fn rolling(policy: &str) -> Team {
    let team = Team::new(&format!("[policy.alpha]\n{policy}"));
    team.ship("cli@1.0.0");
    team.ok("ci", &team.desk.staging_all("cli@1.1.0"));
    team.ok("alice", "promote alpha cli@1.1.0 --percent 99");
    team.server.sync(&team.product);
    team
}

/// The heights of a chart's line, where 99 is zero and 2 the top.
fn heights(chart: &str, rank: usize) -> Vec<f64> {
    let (_, rest) = chart.split_once(&format!("<polyline class=\"line-{rank}\" points=\"")).unwrap();
    let points = rest.split('"').next().unwrap().split_whitespace();
    points.map(|point| point.split_once(',').unwrap().1.parse().unwrap()).collect()
}

#[test]
fn failures_stay_in_sight_when_a_rollout_is_narrowed() {
    let team = rolling("ramp_on = 'time'");
    (0..100).for_each(|id| report(&team, id, if id < 20 { "failed" } else { "installed" }));
    let alice = Browser::of(&team, "alice");
    eventually("the reports are counted", || alice.read(CLI).contains("20 of 100 reports"));
    team.ok("guest", "status").says("Failing: cli@1.1.0 on alpha: 20.0% of 100 reports are failures");

    team.ok("alice", "rollout alpha --percent 50");
    let before = "before the judging began again20.0% 20 of 100 reports";
    says(&alice.read(CLI), before);
    says(&alice.read(CLI), "The judging began again here");
    says(&alice.read("/"), "20.0% of 100 reports were failures before the judging began again");
    eventually("a later report is counted", || {
        (100..110).for_each(|id| report(&team, id, "installed"));
        alice.read(CLI).contains("since the judging began again0.0%")
    });
    says(&alice.read(CLI), "before the judging began again");
    team.ok("guest", "fleet alpha").says("narrowed: cli@1.1.0 20 of 1");
}

#[test]
fn the_charts_end_at_the_figures_and_mark_an_automatic_halt() {
    let team = rolling("halt_failure_percent = 20\nhalt_min_installs = 40");
    let offered = Vec::from_iter((0..).filter(|id| poll(&team, *id, "1.0.0").contains("1.1.0")).take(40));
    for id in &offered[..10] {
        poll(&team, *id, "1.1.0");
    }
    for (rank, id) in offered.iter().enumerate() {
        report(&team, *id, if rank < 20 { "installed" } else { "failed" });
    }
    let alice = Browser::of(&team, "alice");
    eventually("it is halted, and all is counted", || {
        let page = alice.read(CLI);
        page.contains("Halted at 99%automatically")
            && page.contains("20 of 40 reports")
            && page.contains("0 to 40")
    });
    let told = "cli@1.1.0 on alpha was halted automatically";
    says(&alice.read("/"), told);
    team.ok("guest", "status").says(told);

    let page = alice.get(CLI).text();
    let charts = Vec::from_iter(page.split("<figure").skip(1));
    let [adoption, failures] = charts[..] else { panic!("{page}") };
    assert_eq!(heights(adoption, 0).last(), Some(&2.0));
    let taken = heights(adoption, 1);
    assert!(taken.is_sorted_by(|earlier, later| earlier >= later), "{taken:?}");
    assert!((taken[taken.len() - 1] - (99.0 - 97.0 / 4.0)).abs() < 0.1, "a quarter have taken it: {taken:?}");
    says(failures, "0 to 50.0%");
    assert_eq!(heights(failures, 0).last(), Some(&2.0));
    for chart in [adoption, failures] {
        says(chart, ">99%</text>");
        says(chart, ">Halted</text>");
    }

    team.ok("alice", "resume alpha cli");
    team.ok("alice", "halt alpha cli");
    lacks(&alice.read("/"), "automatically");
}

#[test]
fn figures_from_a_sample_say_so() {
    let team = rolling("ramp_on = 'time'");
    for id in 0..6000 {
        poll(&team, id, if id < 39 { "1.1.0" } else { "1.0.0" });
    }
    let alice = Browser::of(&team, "alice");
    eventually("the sample is full", || alice.read(CLI).contains("These figures come from a sample"));
    let page = alice.read(CLI);
    let counts = Vec::from_iter(page.split("% ").skip(1).filter_map(|rest| rest.split_once(" installs")));
    let counts = Vec::from_iter(counts.into_iter().map(|(count, _)| count).filter(|count| count.len() < 12));
    assert_eq!(counts.len(), 2, "{page}");
    assert!(counts.iter().all(|count| count.starts_with("about ")), "{counts:?}");
}
