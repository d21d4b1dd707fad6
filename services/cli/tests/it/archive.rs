//! Ended proposals, dead tokens and old candidates leave the state, and stay in history.

use flotilla_signing::Digest;
use flotilla_store::{Address, Credentials, Ledger};
use flotilla_workflows::State;
use serde_json::{Value, json};

use crate::support::{Product, Team};

const LATER: &str = "--at 2999-01-01T00:00:00Z";

impl Product {
    fn state(&self) -> State {
        let store = Address::parse(".flotilla/store", &self.path("")).unwrap().open(Credentials::Given);
        Ledger::open(store.unwrap(), None).unwrap().state().clone()
    }

    /// Makes entries until one of them is an archive.
    fn pass_an_archive(&self) {
        let before = self.state().last_archive();
        for round in 0..60 {
            self.ok(&format!("token create filler-{round} --role viewer --break-glass test"));
            if self.state().last_archive() != before {
                return;
            }
        }
        panic!("nothing was archived");
    }
}

fn names(list: &Value, field: &str) -> Vec<String> {
    list.as_array().unwrap().iter().map(|one| one[field].as_str().unwrap().to_owned()).collect()
}

#[test]
fn an_archived_proposal_or_token_is_still_listed_and_cannot_come_back() {
    let mut team = Team::new("");
    team.ship("cli@1.0.0");
    let proposed = team.run("bob", &format!("promote stable cli@1.0.0 {LATER} --json")).json();
    let id = proposed["proposal"].as_str().unwrap();
    team.ok("bob", &format!("cancel {id}"));
    team.issue("root", "deputy", "--role admin");
    team.issue("deputy", "intern", "--role viewer");
    team.ok("root", "token revoke deputy --keep-issued");
    team.ok("root", "token revoke bob");
    let log = "log --channel stable";
    let before = team.json("guest", log);
    team.product.pass_an_archive();

    let state = team.product.state();
    assert_eq!(state.proposals().count(), 0);
    assert!(state.tokens().all(|token| token.name.as_str() != "bob"));
    assert_eq!(team.json("guest", log), before);
    assert_eq!(team.json("guest", "proposals --all")["proposals"][0]["end"], "cancelled");
    assert!(names(&team.json("root", "token list")["tokens"], "name").contains(&"bob".to_owned()));
    team.refused("alice", &format!("approve {id}"), "proposal_ended");
    team.ok("alice", &format!("cancel {id}"));
    team.ok("root", "token revoke bob");

    let secret = Digest::of(&team.tokens["bob"]);
    let again = json!({ "name": "bob", "grant": { "role": "manager" }, "sha256": secret });
    let headers = [("content-type", "application/json")];
    let reply = team.send(Some("root"), "POST", "/api/v1/tokens", &headers, again.to_string().as_bytes());
    assert_eq!(reply.status, 401);
    team.run("bob", "status").exits(3);

    // A dead token stays while one that it issued lives, so that revoking still reaches that one.
    team.ok("root", "token revoke deputy");
    team.run("intern", "status").exits(3);
    assert_eq!(team.product.json("verify")["faults"], json!([]));
}

#[test]
fn an_archived_candidate_is_still_listed_and_shown() {
    let product = Product::new();
    let open = |minor: usize| {
        let opened = product.ok(&format!("candidate open cli@1.{minor}.0 --commit {}", "a".repeat(40)));
        opened.out.trim().to_owned()
    };
    let ids = Vec::from_iter((0..23).map(open));
    product.ship("cli@1.2.0", "");
    product.ok("promote stable cli@1.2.0");
    product.pass_an_archive();

    let state = product.state();
    let is_archived = |id: &&String| state.candidate(&id.parse().unwrap()).is_err();
    assert_eq!(Vec::from_iter(ids.iter().filter(is_archived)), [&ids[0], &ids[1]]);
    assert_eq!(names(&product.json("candidate list")["candidates"], "id"), ids);
    product.ok(&format!("candidate show {}", ids[0])).says("cli@1.0.0");
}
