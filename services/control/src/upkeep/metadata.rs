//! Making lost or damaged blobs of TUF metadata again. Without them, every install fails.

use std::collections::BTreeMap;

use flotilla_feeds::Site;
use flotilla_signing::{Digest, Silent};
use flotilla_workflows::{Blob, Code, Entry, Event, Problem, Result, State};

use crate::control::Control;
use crate::keys::tuf::{Renewal, Signing};
use crate::package::stored::is_sound;
use crate::reports::history::first_entry;

/// Each blob's size, by its digest.
type Sizes = BTreeMap<Digest, u64>;

/// Repairs what it can of the editions that are served, and returns those blobs.
pub(crate) fn repair(control: &Control) -> Result<Vec<Digest>> {
    let served = control.state().tuf().blobs().map(|blob| (blob.sha256, blob.size));
    let damaged = damaged_among(control, served.collect())?;
    if damaged.is_empty() {
        return Ok(Vec::new());
    }
    // What cannot be made again must not keep a halt from the site. `check_newest` reports it.
    drop(sign_again(control, damaged.clone()));
    let left = damaged_among(control, damaged.clone())?;
    Ok(damaged.into_keys().filter(|blob| !left.contains_key(blob)).collect())
}

/// Fails unless installers can read the newest edition from the store.
pub(crate) fn check_newest(control: &Control) -> Result<()> {
    let files = Site::for_clients(control.state())?.tuf_files(1);
    for (path, file) in files.iter().filter(|(_, file)| file.release.is_none()) {
        if !is_sound(&control.blobs, Blob { sha256: file.sha256, size: file.size }, &Silent)? {
            let message = format!("the blob of {path} is lost or damaged, so installs from a server fail");
            return Err(Problem::environment(Code::BlobDamaged, message).hint(HINT));
        }
    }
    Ok(())
}

pub(super) const HINT: &str = "with a backup, run: flotilla repair --from BACKUP; \
    or where the TUF keys that signed it are, run: flotilla publish";

fn damaged_among(control: &Control, blobs: Sizes) -> Result<Sizes> {
    let mut damaged = Sizes::new();
    for (sha256, size) in blobs {
        if !is_sound(&control.blobs, Blob { sha256, size }, &Silent)? {
            damaged.insert(sha256, size);
        }
    }
    Ok(damaged)
}

/// Replays the ledger, and repeats the signing of each entry that brought one of `wanted`.
fn sign_again(control: &Control, mut wanted: Sizes) -> Result<()> {
    let mut replay = first_entry(control)?;
    let mut before: Option<State> = None;
    let mut entry = replay.entry(1)?;
    while !wanted.is_empty() {
        let held = Vec::from_iter(before.iter().flat_map(|state| state.tuf().blobs()));
        let is_brought = |blob: Blob| wanted.contains_key(&blob.sha256) && !held.contains(&blob);
        // The keys of one entry may be gone, and those of a later one still here.
        if replay.state().tuf().blobs().any(is_brought)
            && repeat_signing(control, before.as_ref(), entry).is_ok()
        {
            wanted = damaged_among(control, wanted)?;
        }
        before = Some(replay.state().clone());
        let Some(next) = replay.advance()? else { break };
        entry = next;
    }
    Ok(())
}

/// Ed25519 gives the same bytes each time. Other bytes would only be stored under another digest.
fn repeat_signing(control: &Control, before: Option<&State>, entry: Entry) -> Result<()> {
    let Entry { mut events, at, .. } = entry;
    events.retain(|event| !matches!(event, Event::TufSigned { .. }));
    let state = match before {
        Some(before) => before.with(&events, at)?,
        None => State::begin(&events, at)?,
    };
    let signing = Signing::of(&state, &Site::new(&state)?, &control.keyring, Renewal::IfStaleOrDue, at)?;
    signing.map_or(Ok(()), |signing| signing.store(&control.blobs))
}
