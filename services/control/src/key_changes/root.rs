//! New roots: for other keys, another threshold, or a later expiry.

use std::path::Path;

use flotilla_signing::{EdKey, PublicKey, Silent};
use flotilla_workflows::plan::Request;
use flotilla_workflows::{Author, Problem, Result};
use jiff::Timestamp;
use zeroize::Zeroizing;

use super::export::write_secret;
use super::rotation::{OldKey, not_lost};
use crate::commit::Outcome;
use crate::control::Control;
use crate::keys::new_keys::NewKeys;
use crate::keys::source::MAX_KEY_BYTES;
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
    /// If its key is lost, so is each other role's that is missing, and one root must replace them all.
    pub old: OldKey,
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

    /// The roles that get new keys.
    fn roles(&self, control: &Control, present: &RootDraft) -> Result<Vec<TufRole>> {
        let Some(named) = self.role.filter(|_| self.old == OldKey::Lost) else {
            return Ok(Vec::from_iter(self.role));
        };
        if named == TufRole::Root {
            let problem = Problem::refused(
                "cannot_rotate",
                "installers take a new root only if the old root's keys sign it",
            );
            return Err(problem.hint("with enough of those keys left, leave out --lost; with fewer, there is no way on for installers"));
        }
        let mut lost = Vec::new();
        for role in TufRole::ALL.into_iter().filter(|role| *role != TufRole::Root) {
            let held = control.keyring.require_tuf(role, &present.keys(role));
            if held.map_or(Ok(true), |key| key.is_gone())? {
                lost.push(role);
            }
        }
        if lost.contains(&named) { Ok(lost) } else { Err(not_lost(&format!("tuf-{named}"))) }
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
    write_secret(path, &key.export()).map(|()| key.public())
}

pub(crate) fn newest_root(control: &Control) -> Result<RootDraft> {
    let off = || {
        Problem::refused("tuf_off", "TUF is off for this product, so it has no root")
            .hint("remove enabled = false from [tuf] in the config, and run: flotilla apply")
    };
    RootDraft::parse(&control.state().tuf().roots().last().ok_or_else(off)?.text)
}

/// The next root, signed by the root keys in the key folder and by those of `offline`.
pub fn draft_root(control: &Control, change: &RootChange, offline: &[EdKey]) -> Result<RootDraft> {
    let present = newest_root(control)?;
    change.check()?;
    control.check_clock()?;
    let mut new = Vec::new();
    for role in change.roles(control, &present)? {
        let is_given = !change.keys.is_empty();
        new.push((
            role,
            if is_given {
                change.keys.clone()
            } else {
                vec![control.keyring.tuf(role).make_spare()?.public()]
            },
        ));
    }
    let holders = |role| match new.iter().find(|(changed, _)| *changed == role) {
        Some((_, keys)) => change.holders(keys),
        None => (present.keys(role), present.threshold(role)),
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
        control
            .keyring
            .tuf(TufRole::Root)
            .find(public)?
            .iter()
            .try_for_each(|key| next.add_signature(key))?;
    }
    offline.iter().try_for_each(|key| next.sign(key))?;
    Ok(next)
}

/// The keys that [`draft_root`] made for `next`, which is yet to be committed.
pub fn keys_made_for(control: &Control, next: &RootDraft) -> Vec<(TufRole, PublicKey)> {
    let present = newest_root(control).ok();
    let all =
        TufRole::ALL.into_iter().flat_map(|role| next.keys(role).into_iter().map(move |key| (role, key)));
    let is_new =
        |role: TufRole, key: &PublicKey| present.as_ref().is_none_or(|root| !root.keys(role).contains(key));
    all.filter(|(role, key)| is_new(*role, key) && control.keyring.tuf(*role).spare(key).exists()).collect()
}

/// Where those keys are now.
pub fn files_of(control: &Control, made: &[(TufRole, PublicKey)]) -> Option<NewKeys> {
    NewKeys::of(made.iter().map(|(role, key)| control.keyring.tuf(*role).file_of(key)))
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
    for (role, _) in keys_made_for(control, next) {
        control.keyring.tuf(role).set_aside()?;
    }
    let outcome = control.commit(Request::SetRoot(next.recorded()), Default::default(), author, &Silent);
    // The entry may have landed although publishing it failed.
    let root = newest_root(control)?;
    TufRole::ALL.into_iter().try_for_each(|role| control.keyring.tuf(role).adopt(&root.keys(role)))?;
    outcome
}
