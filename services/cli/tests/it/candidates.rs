//! Candidates, lanes and the gate.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flotilla_signing::PublicKey;
use serde_json::Value;

use crate::packages;
use crate::support::{Browser, Team};

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";
const OTHER: &str = "fedcba9876543210fedcba9876543210fedcba98";
const LANES: [(&str, &str); 3] =
    [("linux", "linux-x64"), ("macos", "macos-arm64"), ("windows", "windows-x64")];

struct Build {
    team: Team,
    id: String,
}

impl Build {
    fn open(config: &str, flags: &str) -> Self {
        let team = Team::new(config);
        let id = team
            .ok("ci", &format!("candidate open cli@1.0.0 --commit {COMMIT} {flags}"))
            .out
            .trim()
            .to_owned();
        Self { team, id }
    }

    fn stage(&self, platform: &str) {
        let staged =
            self.team.ok("ci", &format!("{} --json", self.team.desk.staging("cli@1.0.0", &[platform])));
        self.team.desk.write(&format!("{platform}.json"), staged.out);
    }

    fn attest(&self, lane: &str, flags: &str) -> String {
        format!("candidate attest {} --lane {lane} --commit {COMMIT} {flags}", self.id)
    }

    fn run_lanes(&self, lanes: &[(&str, &str)]) {
        for (lane, platform) in lanes {
            self.stage(platform);
            self.team
                .ok("ci", &self.attest(lane, &format!("--staged {platform}.json --toolchain rustc=1.95")));
        }
    }

    fn gate(&self) -> String {
        format!("candidate gate {}", self.id)
    }

    #[track_caller]
    fn failures(&self) -> Vec<Value> {
        let error = &self.team.refused("ci", &self.gate(), "gate_failed").json()["error"];
        error["causes"].as_array().unwrap().iter().map(|cause| cause["code"].clone()).collect()
    }

    fn damage_a_blob(&self) {
        let blobs = self.team.product.store().into_iter();
        let (path, mut bytes) = blobs
            .into_iter()
            .find(|(path, bytes)| path.parent().unwrap().ends_with("sha256") && !bytes.starts_with(b"{"))
            .unwrap();
        bytes[10] ^= 1;
        std::fs::remove_file(&path).unwrap();
        std::fs::write(path, bytes).unwrap();
    }
}

#[test]
fn opening_again_recovers_the_candidate_and_cannot_change_it() {
    let Build { team, id } = Build::open("", "--resources flotilla.toml");
    let again = format!("candidate open CLI@v1.0.0 --commit {}", COMMIT.to_uppercase());
    let found = team.json("ci", &format!("{again} --resources flotilla.toml"));
    assert_eq!((&found["candidate"], &found["entry"]), (&id.into(), &Value::Null));
    team.refused("ci", &again, "immutable");
    team.refused("ci", &format!("{again} --resources flotilla.toml --lane linux"), "immutable");
}

#[test]
fn a_lane_from_another_commit_resources_or_version_is_refused() {
    let build = Build::open("", "");
    let team = &build.team;
    build.run_lanes(&LANES[1..]);
    build.stage("linux-x64");
    let attest = build.attest("linux", "--staged linux-x64.json");
    team.refused("ci", &attest.replace(COMMIT, OTHER), "wrong_identity").says(OTHER);
    team.refused("ci", &format!("{attest} --resources flotilla.toml"), "wrong_identity");
    team.desk.write(
        "next.json",
        team.ok("ci", &format!("{} --json", team.desk.staging("cli@1.1.0", &["linux-x64"]))).out,
    );
    team.refused("ci", &build.attest("linux", "--staged next.json"), "wrong_identity");
    assert_eq!(build.failures(), ["lane_missing", "file_not_attested"]);
}

#[test]
fn the_gate_lists_every_failure_and_a_lane_can_be_run_again() {
    let build = Build::open("", "--lane linux,macos:notarized,windows");
    assert_eq!(build.failures(), ["lane_missing", "lane_missing", "lane_missing", "release_missing"]);
    build.run_lanes(&LANES[1..2]);
    build.team.ok("ci", &build.attest("windows", "--result failure"));
    assert_eq!(build.failures(), ["lane_missing", "lane_unsigned", "lane_failed"]);
    build.team.run("ci", &build.gate()).says("- lane macos must be notarized, but is unsigned");
    build.team.refused("alice", &format!("promote alpha --candidate {}", build.id), "not_gated");
    build.run_lanes(&LANES);
    build.team.ok("ci", &build.attest("macos", "--staged macos-arm64.json --os-signing Notarised"));
    build.team.ok("ci", &build.gate()).says("Gate: passed");

    build.team.ok("ci", &build.attest("linux", "--result failure")).says("must pass the gate again");
    build.team.refused("alice", &format!("promote alpha --candidate {}", build.id), "not_gated");
}

#[test]
fn a_file_swapped_after_attestation_is_refused() {
    let build = Build::open("", "");
    build.run_lanes(&LANES[1..]);
    build.team.desk.write("built.zip", packages::zip(&[("cli", "what the lane tested")]).unwrap());
    build.team.ok("ci", &build.attest("linux", "--file built.zip"));
    build.stage("linux-x64");
    assert_eq!(build.failures(), ["file_not_staged", "file_not_attested"]);
}

#[test]
fn a_file_swapped_in_the_store_fails_the_gate_and_a_promotion_after_it() {
    let build = Build::open("", "");
    build.run_lanes(&LANES);
    build.team.ok("ci", &build.gate());
    build.damage_a_blob();
    assert_eq!(build.failures(), ["blob_damaged"]);
    build
        .team
        .run("alice", &format!("promote alpha --candidate {}", build.id))
        .exits(1)
        .says("its blob has SHA-256");
    assert_eq!(build.team.product.on_alpha("cli"), "-");
}

#[test]
fn a_promotion_moves_exactly_what_was_gated_and_a_policy_can_demand_that() {
    let build = Build::open("[policy.alpha]\nrequire_candidate = true", "");
    let Build { team, id } = &build;
    build.run_lanes(&LANES);
    team.ok("ci", &build.gate());
    team.desk.write_installer("extra.deb", "slipped in after the gate");
    team.ok("ci", "stage cli@1.0.0 --download linux-x64=extra.deb");
    team.refused("alice", "promote alpha cli@1.0.0", "needs_candidate").says(&format!("--candidate {id}"));
    team.refused("alice", &format!("promote alpha browser@1.0.0 --candidate {id}"), "not_gated");
    team.ok("alice", &format!("promote alpha --candidate {id}"));
    team.server.sync(&team.product);
    assert_eq!(
        ["linux-x64", "linux-x64.deb"]
            .map(|alias| team.server.get(&format!("/download/alpha/cli/{alias}")).status),
        [302, 404]
    );
}

#[test]
fn a_release_that_passed_one_gate_can_be_pinned_by_the_next_candidate() {
    let build = Build::open("", "");
    let team = &build.team;
    build.run_lanes(&LANES);
    let next =
        team.ok("ci", &format!("candidate open cli@1.0.0 extension@1.0.0 --commit {OTHER} --lane web")).out;
    team.desk.write(
        "web.json",
        team.ok("ci", &format!("{} --json", team.desk.staging_all("extension@1.0.0"))).out,
    );
    team.ok("ci", &format!("candidate attest {next} --lane web --commit {OTHER} --staged web.json"));
    team.refused("ci", &format!("candidate gate {next}"), "gate_failed");
    team.ok("ci", &build.gate());
    team.ok("ci", &format!("candidate gate {next}"));
}

#[test]
fn the_evidence_is_an_in_toto_statement_signed_by_the_ledger_key() {
    let build = Build::open("", "");
    let (team, export) = (&build.team, format!("candidate export {}", build.id));
    build.run_lanes(&LANES);
    team.refused("guest", &export, "not_gated");
    team.ok("ci", &build.gate());
    let envelope = team.ok("guest", &export).json();
    let payload = String::from_utf8(STANDARD.decode(envelope["payload"].as_str().unwrap()).unwrap()).unwrap();
    let key: PublicKey = team.json("guest", "keys list")["ledger_key"].as_str().unwrap().parse().unwrap();
    let signed = format!("DSSEv1 28 application/vnd.in-toto+json {} {payload}", payload.len());
    key.verify(signed.as_bytes(), &envelope["signatures"][0]["sig"].as_str().unwrap().parse().unwrap())
        .unwrap();

    let statement: Value = serde_json::from_str(&payload).unwrap();
    let staged = team.json("guest", "show cli@1.0.0");
    let digests = |files: &Value, at| {
        Vec::from_iter(files.as_array().unwrap().iter().map(|file| file.pointer(at).cloned()))
    };
    assert_eq!(digests(&statement["subject"], "/digest/sha256"), digests(&staged["files"], "/sha256"));
    assert_eq!(statement["predicate"]["lanes"]["linux"]["evidence"]["toolchain"]["rustc"], "1.95");
}

const DEMANDS: &str = "[policy.alpha.require_lanes]\ncli = ['linux', 'macos:notarized', 'windows']";

#[test]
fn a_policy_names_the_lanes_so_that_no_opener_chooses_a_lower_bar() {
    let build = Build::open(DEMANDS, "--lane linux");
    LANES.iter().for_each(|(_, platform)| build.stage(platform));
    build.team.ok("ci", &build.attest("linux", "--staged linux-x64.json macos-arm64.json windows-x64.json"));
    build.team.ok("ci", &build.gate());
    let promote = format!("promote alpha --candidate {}", build.id);
    let hint = build.team.product.refusal(&promote, "needs_lanes")["hint"].take();

    build.team.ok("ci", hint.as_str().unwrap().rsplit_once("run: flotilla ").unwrap().1);
    assert_eq!(build.failures().len(), 2);
    build.team.ok("ci", &build.attest("macos", "--staged macos-arm64.json --os-signing notarized"));
    build.team.ok("ci", &build.attest("windows", "--staged windows-x64.json"));
    build.team.ok("ci", &build.gate());
    build.team.product.ok(&promote);
}

#[test]
fn a_lanes_signing_counts_only_for_the_files_that_it_attests() {
    let build = Build::open(DEMANDS, "");
    LANES.iter().for_each(|(_, platform)| build.stage(platform));
    build.team.ok("ci", &build.attest("linux", "--staged macos-arm64.json"));
    build.team.ok("ci", &build.attest("macos", "--staged linux-x64.json --os-signing notarized"));
    build.team.ok("ci", &build.attest("windows", "--staged windows-x64.json"));
    assert_eq!(build.failures(), ["file_unsigned"]);
}

#[test]
fn the_console_says_when_it_lists_only_the_newest_candidates() {
    let team = Team::new("");
    for minor in 0..9 {
        team.ok("ci", &format!("candidate open cli@1.{minor}.0 --commit {COMMIT}"));
    }
    let guest = Browser::of(&team, "guest");
    let listed = |path: &str| guest.read(path).matches("Gate not passed").count();
    assert!(guest.read("/releases").contains("These are the newest 8 of 9"));
    assert_eq!((listed("/releases"), listed(&guest.link("/releases", "Show them all"))), (8, 9));
}

#[test]
fn the_console_runs_the_gate_and_then_promotes_from_the_candidate() {
    let build = Build::open("[policy.alpha]\nrequire_candidate = true", "");
    let (alice, page) = (Browser::of(&build.team, "alice"), format!("/candidate?id={}", build.id));
    build.run_lanes(&LANES[..2]);
    build.stage("windows-x64");
    build.team.ok("ci", &build.attest("windows", "--staged windows-x64.json --result failure"));
    assert!(alice.read("/releases").contains("2 of 3 succeeded 1 failed"));
    assert_eq!(alice.link("/", "Waits for its gate"), page);

    build.run_lanes(&LANES[2..]);
    assert!(alice.read(&page).contains("the files are not verified"));
    let form = format!("id={}&csrf={}", build.id, alice.hidden(&page, "csrf"));
    let gated = build.team.send(None, "POST", "/candidate", &[("cookie", &alice.cookie)], form.as_bytes());
    assert_eq!(gated.status, 303);
    assert!(alice.link("/", "Promote to alpha").contains("candidate="));
    alice.agree(
        &alice.link("/plan?action=promote&channel=alpha&release=cli@1.0.0", "Take it from the candidate"),
    );
    assert!(alice.read(&page).contains("Promote to stable"));
}
