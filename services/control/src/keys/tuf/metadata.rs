//! TUF documents. `tough` gives their canonical form, and checks their signatures.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;

use flotilla_compat::counted;
use flotilla_signing::{EdKey, PublicKey, Signer};
use flotilla_workflows::{Code, Problem, Result, TufRoot};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tough::schema::key::Key;
use tough::schema::{Role, Root, Signature, Signed};

use crate::keys::tuf_role::TufRole;

fn malformed(cause: impl fmt::Display) -> Problem {
    Problem::input("bad_input", format!("it is not a TUF root that Flotilla can use: {cause}"))
}

/// A key as TUF writes it, and its id.
fn described(key: &PublicKey) -> Result<(String, Value)> {
    let value = json!({ "keytype": "ed25519", "scheme": "ed25519", "keyval": { "public": hex::encode(key.as_bytes()) } });
    let id = serde_json::from_value::<Key>(value.clone()).map_err(malformed)?.key_id().map_err(malformed)?;
    Ok((hex::encode(id), value))
}

fn signature(role: &impl Role, key: &dyn Signer) -> Result<Signature> {
    let signed = key.sign(&role.canonical_form().map_err(malformed)?)?;
    let keyid = hex::decode(described(&key.public())?.0).map_err(malformed)?;
    Ok(Signature { keyid: keyid.into(), sig: signed.as_bytes().to_vec().into() })
}

/// The reference client refuses fractions of a second.
fn body<T: DeserializeOwned>(
    role: TufRole,
    version: u64,
    expires: Timestamp,
    mut fields: Value,
) -> Result<T> {
    let common = [
        ("_type", json!(role.to_string())),
        ("spec_version", json!("1.0.0")),
        ("version", json!(version)),
        ("expires", json!(format!("{expires:.0}"))),
    ];
    common.into_iter().for_each(|(name, value)| fields[name] = value);
    serde_json::from_value(fields).map_err(malformed)
}

/// Sorted, so that the same document is always the same bytes.
fn sorted<T: Role>(document: &Signed<T>) -> Value {
    let mut value = json!(document);
    value.sort_all_objects();
    value
}

/// The text of a document that one key signs.
pub(super) fn signed<T: Role + DeserializeOwned>(
    role: TufRole,
    version: u64,
    expires: Timestamp,
    fields: Value,
    key: &dyn Signer,
) -> Result<String> {
    let signed: T = body(role, version, expires, fields)?;
    Ok(sorted(&Signed { signatures: vec![signature(&signed, key)?], signed }).to_string())
}

/// A root, with the signatures that it has so far.
#[derive(Debug, Clone)]
pub struct RootDraft(Signed<Root>);

impl RootDraft {
    pub(crate) fn new(
        version: u64,
        expires: Timestamp,
        holders: impl Fn(TufRole) -> (Vec<PublicKey>, u64),
    ) -> Result<Self> {
        let mut fields = json!({ "consistent_snapshot": true, "keys": {}, "roles": {} });
        for role in TufRole::ALL {
            let ((keys, threshold), mut ids) = (holders(role), BTreeSet::new());
            for key in &keys {
                let (id, value) = described(key)?;
                fields["keys"][&id] = value;
                ids.insert(id);
            }
            if !keys.iter().all(PublicKey::is_ed25519) || !(1..=ids.len() as u64).contains(&threshold) {
                let message = format!(
                    "a threshold of {threshold} does not fit {}",
                    counted(ids.len(), "different Ed25519 key")
                );
                return Err(Problem::input("bad_input", message));
            }
            fields["roles"][role.to_string()] = json!({ "keyids": ids, "threshold": threshold });
        }
        Ok(Self(Signed { signed: body(TufRole::Root, version, expires, fields)?, signatures: Vec::new() }))
    }

    pub(crate) fn parse(text: &str) -> Result<Self> {
        let root = Self(serde_json::from_str(text).map_err(malformed)?);
        let is_ours = |role| {
            root.threshold(role)
                <= if role == TufRole::Root { root.keys(role).len() } else { root.keys(role).len().min(1) }
                    as u64
        };
        if !root.0.signed.consistent_snapshot || !TufRole::ALL.into_iter().all(is_ours) {
            return Err(malformed("it needs consistent snapshots, and Ed25519 keys for all four roles"));
        }
        Ok(root)
    }

    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&crate::text::read_text(path, 1 << 20)?).map_err(|problem| problem.about(path.display()))
    }

    pub fn version(&self) -> u64 {
        self.0.signed.version.get()
    }

    pub(crate) fn expires(&self) -> Timestamp {
        Timestamp::from_second(self.0.signed.expires.as_second()).unwrap_or(Timestamp::MAX)
    }

    pub fn keys(&self, role: TufRole) -> Vec<PublicKey> {
        let raw = self.0.signed.keys(role.kind()).filter_map(|key| {
            if let Key::Ed25519 { keyval, .. } = key { Some(&keyval.public) } else { None }
        });
        raw.filter_map(|bytes| PublicKey::ed25519_from(bytes)).collect()
    }

    pub(crate) fn threshold(&self, role: TufRole) -> u64 {
        self.0.signed.roles.get(&role.kind()).map_or(u64::MAX, |holders| holders.threshold.get())
    }

    pub fn sign(&mut self, key: &EdKey) -> Result<()> {
        // Both halves are 32 bytes of base64, so a public one would pass for some other private key.
        if self.keys(TufRole::Root).iter().any(|public| public.to_string() == *key.export()) {
            return Err(Problem::input(
                "bad_input",
                "that is the public half of a root key, not the private one",
            ));
        }
        self.add_signature(key)
    }

    pub(crate) fn add_signature(&mut self, key: &dyn Signer) -> Result<()> {
        let new = signature(&self.0.signed, key)?;
        self.0.signatures.retain(|old| old.keyid != new.keyid);
        self.0.signatures.push(new);
        Ok(())
    }

    /// Whether enough of its own root keys have signed it. Those of the root before must sign too.
    pub fn has_own_threshold(&self) -> bool {
        self.check_signed(self).is_ok()
    }

    /// Fails unless enough of the root keys of `before`, and enough of its own, have signed it.
    pub(crate) fn check_signed(&self, before: &Self) -> Result<()> {
        for holder in [before, self] {
            holder.0.signed.verify_role(&self.0).map_err(|_| {
                let needed = counted(holder.threshold(TufRole::Root), "root key");
                let version = holder.version();
                Problem::refused(
                    Code::NeedsSignatures,
                    format!("root {} needs the signatures of {needed} of root {version}", self.version()),
                )
            })?;
        }
        Ok(())
    }

    pub fn text(&self) -> String {
        format!("{:#}\n", sorted(&self.0))
    }

    pub(crate) fn recorded(&self) -> TufRoot {
        TufRoot { version: self.version(), expires: self.expires(), text: self.text() }
    }
}

impl fmt::Display for RootDraft {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "TUF root {}, until {:.0}, with {} so far",
            self.version(),
            self.expires(),
            counted(self.0.signatures.len(), "signature")
        )?;
        TufRole::ALL.into_iter().try_for_each(|role| {
            write!(
                f,
                "\n  {:9}  {} of: {}",
                role.to_string(),
                self.threshold(role),
                flotilla_compat::listed(self.keys(role))
            )
        })
    }
}
