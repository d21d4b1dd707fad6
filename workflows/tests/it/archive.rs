//! What leaves the state, and what must not.

use flotilla_signing::Digest;
use flotilla_workflows::{Archive, Event};
use serde_json::{Value, json};

use crate::product::{PLATFORM, Product};

impl Product {
    fn record_json(&mut self, event: Value) {
        self.record(&[serde_json::from_value(event).unwrap()]);
    }

    fn archive(&mut self) -> Option<Archive> {
        (0..50).for_each(|_| self.record(&[]));
        let archive = self.state.due_for_archive(self.now)?;
        self.record(&[Event::Archived { archive: archive.clone().into() }]);
        Some(archive)
    }
}

#[test]
fn a_revoked_token_stays_for_as_long_as_it_makes_a_proposal_void() {
    let mut product = Product::new(1, &[PLATFORM]);
    let sha256 = Digest::of("secret");
    product.record_json(json!({ "type": "token_issued", "token": {
        "name": "ada", "person": "ada", "grant": { "role": "manager", "components": [], "channels": [] },
        "sha256": sha256, "issuers": [], "expires_at": "2999-01-01T00:00:00Z", "revoked": false,
    }}));
    product.record_json(json!({ "type": "proposed", "proposal": {
        "id": "p3", "summary": "", "request": {}, "digest": sha256, "proposer": { "person": "ada", "token": sha256 },
        "reason": null, "at": null, "needed": 1, "approvals": [], "end": null,
    }}));
    product.record(&[Event::TokenRevoked { sha256 }]);
    assert_eq!(product.archive(), None);

    product.record_json(json!({ "type": "proposal_ended", "proposal": "p3", "end": "void" }));
    let archive = product.archive().unwrap();
    assert_eq!((archive.proposals.len(), archive.tokens.len()), (1, 1));
    assert_eq!(product.state.proposals().count() + product.state.tokens().count(), 0);
}
