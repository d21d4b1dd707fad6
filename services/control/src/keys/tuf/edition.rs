//! Signing the targets, the snapshot and the timestamp of a state.

use std::collections::BTreeMap;

use flotilla_compat::ChannelName;
use flotilla_feeds::{Site, Targets, catalogue_target};
use flotilla_store::Blobs;
use flotilla_workflows::{Blob, Edition, Event, Follower, Result, State};
use jiff::Timestamp;
use serde_json::{Value, json};
use tough::schema;

use super::metadata::{RootDraft, signed};
use crate::keys::keyring::Keyring;
use crate::keys::tuf_role::TufRole;

/// The files on offer are all named in the catalogues, so those alone say whether anything changed.
fn catalogues(targets: &Targets) -> BTreeMap<ChannelName, Blob> {
    targets.catalogues.iter().map(|(channel, text)| (channel.clone(), Blob::of(text))).collect()
}

fn differs(state: &State, catalogues: &BTreeMap<ChannelName, Blob>) -> bool {
    let is_current = |edition: &Edition| {
        edition.root == state.tuf().roots().len() as u64
            && edition.version > state.tuf().version_at(0)
            && edition.catalogues == *catalogues
    };
    !state.tuf().editions().next().is_some_and(is_current)
}

/// Whether the newest edition shows something else than `state` does.
pub(crate) fn is_stale(state: &State, site: &Site) -> bool {
    state.config().tuf.enabled && differs(state, &catalogues(&site.targets()))
}

/// When a new edition is signed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Renewal {
    /// If the newest shows something else than the state does.
    IfStale,
    /// Also if enough of its life has passed.
    IfStaleOrDue,
}

/// The event that names a new edition, and the blobs that must be stored before it is committed.
pub(crate) struct Signing {
    pub(crate) event: Event,
    texts: Vec<String>,
}

impl Signing {
    /// `state` is as the entry will leave it. `None` if the newest edition will still do.
    pub(crate) fn of(
        state: &State,
        site: &Site,
        keyring: &Keyring,
        renewal: Renewal,
        now: Timestamp,
    ) -> Result<Option<Self>> {
        if !state.config().tuf.enabled {
            return Ok(None);
        }
        // Thousands of followers take long to write out, and most changes leave them as they are.
        let unchanged = Follower::signed_groups(state).filter(|_| renewal == Renewal::IfStale);
        let targets = if unchanged.is_some() { site.main_targets() } else { site.targets() };
        let mut catalogues = catalogues(&targets);
        catalogues.extend(unchanged.into_iter().flatten());
        let lifetimes = &state.config().tuf;
        let is_due = renewal == Renewal::IfStaleOrDue && state.tuf().is_due(lifetimes, now);
        let is_needed = is_due || differs(state, &catalogues);
        let Some(root) = state.tuf().roots().last().filter(|_| is_needed) else { return Ok(None) };
        let root = RootDraft::parse(&root.text)?;
        let key = |role| keyring.require_tuf(role, &root.keys(role));

        let described = |blob: Blob| json!({ "length": blob.size, "hashes": { "sha256": blob.sha256 } });
        let files = targets.files.iter().map(|(name, file)| {
            let mut target = described(Blob { sha256: file.sha256, size: file.size });
            target["custom"] = json!({ "release": file.release });
            (name.clone(), target)
        });
        let all = Value::from_iter(
            catalogues
                .iter()
                .map(|(channel, blob)| (catalogue_target(channel), described(*blob)))
                .chain(files),
        );

        let version = state.tuf().version_at(state.seq());
        let expires = Timestamp::from_second(lifetimes.expires.after(now).as_second()).unwrap_or(now);
        let meta = |name: &str, text: &str| {
            let mut file = described(Blob::of(text));
            file["version"] = json!(version);
            json!({ "meta": { name: file } })
        };
        let listed = signed::<schema::Targets>(
            TufRole::Targets,
            version,
            expires,
            json!({ "targets": all }),
            &key(TufRole::Targets)?,
        )?;
        let snapshot = signed::<schema::Snapshot>(
            TufRole::Snapshot,
            version,
            expires,
            meta("targets.json", &listed),
            &key(TufRole::Snapshot)?,
        )?;
        let timestamp = signed::<schema::Timestamp>(
            TufRole::Timestamp,
            version,
            expires,
            meta("snapshot.json", &snapshot),
            &key(TufRole::Timestamp)?,
        )?;

        let edition = Edition {
            version,
            expires,
            root: root.version(),
            timestamp,
            snapshot,
            targets: Blob::of(&listed),
            catalogues,
        };
        let mut texts = Vec::from_iter(targets.catalogues.into_values().chain([listed]));
        texts.retain(|text| {
            let blob = Blob::of(text);
            state.tuf().blobs().all(|held| held != blob)
        });
        Ok(Some(Self { event: Event::TufSigned { edition: edition.into() }, texts }))
    }

    pub(crate) fn store(&self, blobs: &Blobs) -> Result<()> {
        blobs.put_texts(&self.texts)
    }
}
