//! New roots: for other keys, another threshold, or a later expiry.

use std::io::Write;
use std::path::Path;

use flotilla_signing::{EdKey, PublicKey, Silent};
use flotilla_workflows::plan::Request;
use flotilla_workflows::{Author, Config, Problem, Result, TufRoot};
use jiff::Timestamp;
use zeroize::Zeroizing;

use crate::commit::Outcome;
use crate::control::Control;
use crate::keys::keyring::{Keyring, MAX_KEY_BYTES};
use crate::keys::new_keys::NewKeys;
use crate::keys::tuf::RootDraft;
use crate::keys::tuf_role::TufRole;

/// What the next root has that this one has not, besides a later expiry.
#[derive(Debug, Default)]
pub struct RootChange {
    /// The role that gets new keys.
    pub role: Option<TufRole>,
    /// For the root role. Without them, a key is made in the key folder.
    pub keys: Vec<PublicKey>,
    /// For the root role. By default, more than half of its keys.
    pub threshold: Option<u64>,
}

impl RootChange {
    /// Fails if no root could have these keys and this threshold.
    pub fn check(&self) -> Result<()> {
        if self.role != Some(TufRole::Root) && (!self.keys.is_empty() || self.threshold.is_some()) {
            return Err(Problem::input("bad_input", "only the root role has several keys and a threshold"));
        }
        let keys = if self.keys.is_empty() { vec![EdKey::generate()?.public()] } else { self.keys.clone() };
        // The draft is thrown away, so any expiry will do.
        RootDraft::new(1, Timestamp::UNIX_EPOCH, |_| self.holders(&keys)).map(drop)
    }

    fn holders(&self, keys: &[PublicKey]) -> (Vec<PublicKey>, u64) {
        (keys.to_vec(), self.threshold.unwrap_or(keys.len() as u64 / 2 + 1))
    }
}

pub fn read_root_key(path: &Path) -> Result<EdKey> {
    EdKey::import(&Zeroizing::new(crate::text::read_text(path, MAX_KEY_BYTES)?))
        .map_err(|cause| Problem::from(cause).about(path.display()))
}

/// Writes a new private key to a file that only its owner reads, and that must not exist.
pub fn make_root_key(path: &Path) -> Result<PublicKey> {
    let key = EdKey::generate()?;
    let mut options = std::fs::OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let written = options
        .write(true)
        .create_new(true)
        .open(path)
        .and_then(|mut file| file.write_all(key.export().as_bytes()).and(file.sync_all()));
    written
        .map(|()| key.public())
        .map_err(|cause| Problem::input("bad_input", format!("cannot write {}: {cause}", path.display())))
}

/// Makes the keys that are missing.
pub(crate) fn first_root(config: &Config, keyring: &Keyring, now: Timestamp) -> Result<TufRoot> {
    let keys: Vec<EdKey> =
        TufRole::ALL.into_iter().map(|role| keyring.tuf(role).held_or_made()).collect::<Result<_>>()?;
    let mut root = RootDraft::new(1, config.tuf.root_expires.after(now), |role| {
        (vec![keys[role as usize].public()], 1)
    })?;
    root.sign(&keys[TufRole::Root as usize])?;
    Ok(root.recorded())
}

pub(crate) fn newest_root(control: &Control) -> Result<RootDraft> {
    RootDraft::parse(control.state().tuf().roots().last().map_or("", |root| &root.text))
}

/// The next root, signed by the root keys in the key folder and by those of `offline`.
pub fn draft_root(control: &Control, change: &RootChange, offline: &[EdKey]) -> Result<RootDraft> {
    let present = newest_root(control)?;
    let mut keys = change.keys.clone();
    change.check()?;
    control.check_clock()?;
    if let Some(role) = change.role.filter(|_| keys.is_empty()) {
        keys.push(control.keyring.tuf(role).make_spare()?.public());
    }
    let holders = |role| match change.role == Some(role) {
        true => change.holders(&keys),
        false => (present.keys(role), present.threshold(role)),
    };
    let mut next = RootDraft::new(
        present.version() + 1,
        control.state().config().tuf.root_expires.after(control.now()),
        holders,
    )?;
    let signers = [present.keys(TufRole::Root), next.keys(TufRole::Root)].concat();
    if let Some(stranger) = offline.iter().find(|key| !signers.contains(&key.public())) {
        return Err(Problem::refused(
            "wrong_key",
            format!("{} is not a root key, now or next", stranger.public()),
        ));
    }
    for public in &signers {
        control.keyring.tuf(TufRole::Root).find(public)?.iter().try_for_each(|key| next.sign(key))?;
    }
    offline.iter().try_for_each(|key| next.sign(key))?;
    Ok(next)
}

/// The key that [`draft_root`] made for `next`, if it made one.
pub fn keys_made_for(control: &Control, change: &RootChange, next: &RootDraft) -> Option<NewKeys> {
    let role = change.role.filter(|_| change.keys.is_empty())?;
    NewKeys::of(next.keys(role).iter().map(|key| control.keyring.tuf(role).file_of(key)))
}

/// Commits a root that has its signatures, with the other metadata signed anew under it.
pub fn submit_root(control: &mut Control, next: &RootDraft, author: &Author) -> Result<Outcome> {
    let place = usize::try_from(next.version()).ok().and_then(|version| version.checked_sub(2));
    let before = place.and_then(|place| control.state().tuf().roots().get(place));
    let before = before.ok_or_else(|| {
        Problem::input(
            "bad_input",
            format!("root {} does not follow any root of this product", next.version()),
        )
    })?;
    next.check_signed(&RootDraft::parse(&before.text)?)?;
    if next.expires() <= control.now() {
        return Err(Problem::refused("expired", format!("root {} has already expired", next.version()))
            .hint("run: flotilla root renew"));
    }
    let outcome = control.commit(Request::SetRoot(next.recorded()), Default::default(), author, &Silent)?;
    let root = newest_root(control)?;
    TufRole::ALL.into_iter().try_for_each(|role| control.keyring.tuf(role).adopt(&root.keys(role)))?;
    Ok(outcome)
}
