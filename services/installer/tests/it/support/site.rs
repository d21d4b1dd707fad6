//! A product's site with one channel, signed by one key. The catalogue's format is frozen, so it is spelt out here.

use std::collections::BTreeMap;
use std::env::consts::{ARCH, OS};
use std::sync::Arc;

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use flotilla_install::{Digest, Platform, ReleaseId};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tough::schema::key::Key;
use tough::schema::{Role, Root, Snapshot, Targets, Timestamp};

use super::host::Host;
use super::packages;

const LONG_AGO: &str = "1970-01-01T00:00:00Z";

struct Release {
    file: Value,
    contract: Value,
    status: &'static str,
    is_critical: bool,
}

pub(crate) struct Site {
    pub(crate) host: Host,
    key: Ed25519KeyPair,
    releases: BTreeMap<ReleaseId, Release>,
    edition: u64,
}

fn platform() -> String {
    format!("{OS}-{ARCH}").parse::<Platform>().unwrap().to_string()
}

impl Site {
    pub(crate) fn new() -> Self {
        Self {
            host: Host::start(),
            key: Ed25519KeyPair::generate().unwrap(),
            releases: BTreeMap::new(),
            edition: 0,
        }
    }

    /// Offers the sample app, which behaves as `conduct` says.
    pub(crate) fn ship(&mut self, release: &str, conduct: &str) {
        let package = packages::sample_app(release.split_once('@').unwrap().1, conduct);
        self.ship_file(release, "app.zip", package, json!({ "health_check": [packages::APP, "--check"] }));
    }

    pub(crate) fn ship_file(&mut self, release: &str, name: &str, bytes: Vec<u8>, details: Value) {
        let id: ReleaseId = release.parse().unwrap();
        let file = json!({
            "platform": "any", "role": "update", "name": name,
            "sha256": Digest::of(&bytes), "size": bytes.len(), "details": details,
        });
        self.put(format!("/artifacts/{}/{}/any/{name}", id.component, id.version), bytes);
        self.releases.insert(id, Release { file, contract: json!({}), status: "live", is_critical: false });
        self.publish();
    }

    pub(crate) fn set_contract(&mut self, release: &str, contract: Value) {
        self.releases.get_mut(&release.parse().unwrap()).unwrap().contract = contract;
        self.publish();
    }

    pub(crate) fn make_critical(&mut self, release: &str) {
        self.releases.get_mut(&release.parse().unwrap()).unwrap().is_critical = true;
        self.publish();
    }

    pub(crate) fn halt(&mut self, release: &str) {
        self.releases.get_mut(&release.parse().unwrap()).unwrap().status = "halted";
        self.publish();
    }

    /// Each report that the host has taken, like `app@1.0.0 installed`.
    pub(crate) fn reports(&self) -> Vec<String> {
        let words =
            |report: &Value| format!("{}@{} {}", report["component"], report["version"], report["outcome"]);
        self.posted_to("/v1/report").iter().map(|report| words(report).replace('"', "")).collect()
    }

    pub(crate) fn posted_to(&self, path: &str) -> Vec<Value> {
        let posted = self.host.state().posted.clone();
        posted.into_iter().filter(|(to, _)| to == path).map(|(_, body)| body).collect()
    }

    /// The first byte of each request for a package, since the last call.
    pub(crate) fn downloads(&self) -> Vec<usize> {
        let asked = std::mem::take(&mut self.host.state().asked);
        asked.into_iter().filter(|(path, _)| path.contains("/artifacts/")).map(|(_, from)| from).collect()
    }

    fn put(&self, path: String, bytes: impl Into<Vec<u8>>) {
        self.host.state().files.insert(path, Arc::new(bytes.into()));
    }

    fn public_key(&self) -> (String, Value) {
        let public = hex::encode(self.key.public_key());
        let key = json!({ "keytype": "ed25519", "scheme": "ed25519", "keyval": { "public": public } });
        let id = serde_json::from_value::<Key>(key.clone()).unwrap().key_id().unwrap();
        (hex::encode(id), key)
    }

    fn signed<R: Role + DeserializeOwned>(&self, version: u64, mut role: Value) -> String {
        role["_type"] = R::TYPE.to_string().into();
        role["spec_version"] = "1.0.0".into();
        role["version"] = version.into();
        role["expires"] = "2200-01-01T00:00:00Z".into();
        let canonical = serde_json::from_value::<R>(role.clone()).unwrap().canonical_form().unwrap();
        let signature =
            json!({ "keyid": self.public_key().0, "sig": hex::encode(self.key.sign(&canonical)) });
        json!({ "signed": role, "signatures": [signature] }).to_string()
    }

    pub(crate) fn root(&self) -> String {
        let (id, key) = self.public_key();
        let role = json!({ "keyids": [id], "threshold": 1 });
        let roles = json!({ "root": role, "targets": role, "snapshot": role, "timestamp": role });
        self.signed::<Root>(1, json!({ "consistent_snapshot": true, "keys": { id: key }, "roles": roles }))
    }

    fn catalogue(&self) -> String {
        let mut components = json!({});
        for (entry, (id, Release { file, contract, status, is_critical })) in self.releases.iter().enumerate()
        {
            let listing = &mut components[id.component.as_str()];
            if listing.is_null() {
                let tracks = json!({ platform(): { "offerings": [], "field": [] } });
                *listing = json!({
                    "kind": "bundle", "platforms": [platform()], "releases": {}, "capabilities": [], "tracks": tracks,
                });
            }
            if *is_critical {
                listing["critical"] = json!([id.version]);
            }
            listing["releases"][id.version.as_str()] = json!({
                "id": id, "kind": "bundle", "contract": contract, "notes": null, "files": [file],
                "staged_at": LONG_AGO, "expired": false,
            });
            listing["tracks"][platform()]["offerings"].as_array_mut().unwrap().push(json!({
                "version": id.version, "files": [{ "platform": "any", "name": file["name"], "sha256": file["sha256"] }],
                "promoted": entry, "at": LONG_AGO, "live_at": LONG_AGO, "share": { "percent": 100 },
                "shared_at": LONG_AGO, "cohort": entry, "round": entry, "history": [[entry, status, 100]],
            }));
        }
        let catalogue = json!({
            "product": "acme", "base_url": self.host.url, "channel": "stable", "default_channel": "stable",
            "components": components, "bad": {},
        });
        json!({ "format": 1, "catalogue": catalogue }).to_string()
    }

    fn publish(&mut self) {
        self.edition += 1;
        let edition = self.edition;
        let name = "catalogue-v1.stable.json";
        let catalogue = self.catalogue();
        let digest = Digest::of(&catalogue);
        let target = json!({ "length": catalogue.len(), "hashes": { "sha256": digest } });
        let meta = |role: &str| json!({ "meta": { role: { "version": edition } } });
        self.put(format!("/tuf/targets/{digest}.{name}"), catalogue);
        let targets = self.signed::<Targets>(edition, json!({ "targets": { name: target } }));
        self.put(format!("/tuf/{edition}.targets.json"), targets);
        self.put(
            format!("/tuf/{edition}.snapshot.json"),
            self.signed::<Snapshot>(edition, meta("targets.json")),
        );
        self.put("/tuf/timestamp.json".into(), self.signed::<Timestamp>(edition, meta("snapshot.json")));
    }
}
