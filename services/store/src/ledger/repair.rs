//! Getting past a damaged entry: putting it back from a backup, or dropping the ledger's end.
//!
//! Whatever is replaced or removed is first copied to `replaced/`.

use flotilla_signing::{Digest, PublicKey, copy_hashed};
use flotilla_workflows::{Code, Entry, Problem, Result};

use super::audit::read_singly;
use super::{FOLDER, Ledger, MAX_ENTRY_BYTES, checked, key, key_rotation, numbered, numbers, snapshot};
use crate::backend::{Headers, Store, Upload, Written};
use crate::replaced::Replaced;

/// The first entry that cannot be replayed.
#[derive(Debug, Clone)]
pub struct Break {
    pub entry: u64,
    /// The last entry in the store.
    pub last: u64,
    pub cause: Problem,
    /// The entries after it that can still be read.
    pub later: Vec<Entry>,
    /// Why dropping the ledger from here on is no way out, if it is none.
    pub cannot_drop: Option<&'static str>,
}

impl Break {
    /// Replays the whole ledger. `None` if that reaches its end.
    pub fn find(store: &Store, trusted: Option<&PublicKey>) -> Result<Option<Self>> {
        let entries = numbers(store, FOLDER, 0)?;
        let at = |entry: u64, cause: Problem| {
            if !cause.is(Code::LedgerDamaged) {
                return Err(cause);
            }
            let last = entries.last().copied().unwrap_or(entry);
            Ok(Self { entry, last, cause, later: Vec::new(), cannot_drop: None })
        };
        let mut ledger = match Ledger::first(store.clone()) {
            Ok(ledger) => ledger,
            Err(cause) => {
                return Ok(Some(Self { cannot_drop: Some("nothing would be left"), ..at(1, cause)? }));
            }
        };
        let Err(cause) = ledger.last_stored().and_then(|last| ledger.read_to(last)) else { return Ok(None) };
        let mut found = at(ledger.state().seq() + 1, cause)?;

        let later = Vec::from_iter(entries.iter().copied().filter(|seq| *seq > found.entry));
        found
            .later
            .extend(read_singly(&ledger, &later, trusted).into_iter().flatten().map(|(entry, _)| entry));
        if key_rotation::check_trusted(ledger.state(), trusted, store).is_err() {
            found.cannot_drop = Some("the entries before it do not lead to the configured ledger key");
        } else if Ledger::open(store.clone(), trusted).is_ok() {
            found.cannot_drop = Some("a snapshot carries every command past it");
        }
        Ok(Some(found))
    }

    /// Removes this entry, all after it, and their snapshots.
    ///
    /// The damaged entry goes last, so that wherever this stops, nobody builds on a half-removed end.
    pub fn drop_entries(&self, store: &Store) -> Result<()> {
        if let Some(why) = self.cannot_drop {
            let message = format!("the ledger is not dropped from entry {}, since {why}", self.entry);
            return Err(Problem::refused("cannot_drop", message)
                .hint("with a backup, run: flotilla repair --from BACKUP"));
        }
        let mut keys = Vec::new();
        for folder in [snapshot::FOLDER, FOLDER] {
            let newest_first = numbers(store, folder, self.entry - 1)?.into_iter().rev();
            keys.extend(newest_first.map(|seq| numbered(folder, seq)));
        }
        keys.iter().try_for_each(|key| keep_copy(store, key))?;
        keys.iter().try_for_each(|key| store.delete(key))
    }
}

/// Removes the snapshots of entries that are lost for good, which would stop every command.
pub fn drop_snapshots_ahead(store: &Store) -> Result<()> {
    let Some(last) = numbers(store, FOLDER, 0)?.pop() else { return Ok(()) };
    for key in numbers(store, snapshot::FOLDER, last)?.into_iter().map(|seq| numbered(snapshot::FOLDER, seq))
    {
        keep_copy(store, &key)?;
        store.delete(&key)?;
    }
    Ok(())
}

fn keep_copy(store: &Store, key: &str) -> Result<()> {
    // The digest that a bucket has noted may be that of the object before it was damaged.
    let Some(stream) = store.open(key, None)? else { return Ok(()) };
    let (digest, _) =
        copy_hashed(stream, |_| Ok(())).map_err(Problem::io(format!("read {key} in {store}")))?;
    Replaced::new(store.clone()).keep(store, key, digest).map(drop)
}

/// Puts back each entry that `store` has lost, or holds damaged, and returns their numbers.
///
/// It writes nothing if the backup is of another history.
pub fn restore_entries(store: &Store, backup: &Ledger) -> Result<Vec<u64>> {
    let mut restored = Vec::new();
    for seq in entries_to_restore(store, backup)? {
        let Some(bytes) = sound_entry(backup, seq)? else { continue };
        if store.stat(&key(seq))?.is_some() {
            keep_copy(store, &key(seq))?;
            let upload = Upload {
                from: &mut bytes.as_slice(),
                size: bytes.len() as u64,
                sha256: Digest::of(&bytes),
                headers: Headers::PRIVATE,
            };
            store.put(&key(seq), upload)?;
        } else if store.create(&key(seq), &bytes)? == Written::Conflict {
            return Err(diverged(store, backup, seq));
        }
        restored.push(seq);
    }
    Ok(restored)
}

fn entries_to_restore(store: &Store, backup: &Ledger) -> Result<Vec<u64>> {
    let state = backup.state();
    let mut wanted = Vec::new();
    for seq in 1..=state.seq() {
        let Some(theirs) = sound_entry(backup, seq)? else { continue };
        let Some(ours) = store.read(&key(seq), MAX_ENTRY_BYTES)? else {
            wanted.push(seq);
            continue;
        };
        if ours == theirs {
            continue;
        }
        // Under the backup's key, every entry of another product would look damaged.
        let is_other_product = seq == 1 && Ledger::first(store.clone()).is_ok();
        match checked(&ours, seq, state.ledger_key_at(seq - 1)) {
            Err(fault) if fault.is(Code::LedgerDamaged) && !is_other_product => wanted.push(seq),
            Err(_) | Ok(_) => return Err(diverged(store, backup, seq)),
        }
    }

    // The histories may part at the backup's last entry, which only the entry after it shows.
    let next = state.seq() + 1;
    let ours = store.read(&key(next), MAX_ENTRY_BYTES)?;
    match ours.and_then(|bytes| checked(&bytes, next, state.ledger_key()).ok()) {
        Some((entry, _)) if entry.prev != Some(backup.head) => Err(diverged(store, backup, state.seq())),
        _ => Ok(wanted),
    }
}

/// The stored bytes of an entry, unless the backup's own is lost or damaged.
fn sound_entry(backup: &Ledger, seq: u64) -> Result<Option<Vec<u8>>> {
    let bytes = backup.store().read(&key(seq), MAX_ENTRY_BYTES)?;
    Ok(bytes.filter(|bytes| checked(bytes, seq, backup.state().ledger_key_at(seq - 1)).is_ok()))
}

fn diverged(store: &Store, backup: &Ledger, seq: u64) -> Problem {
    let message =
        format!("{} holds another history than {store}: their entries {seq} differ", backup.store());
    Problem::refused("diverged", message).hint("use a backup of this store")
}
