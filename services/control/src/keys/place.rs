//! The key of one role or component, and the others that lie beside it around a rotation.

use std::fs;
use std::path::{Path, PathBuf};

use flotilla_signing::{Digest, PublicKey};
use flotilla_workflows::{Problem, Result};
use zeroize::Zeroizing;

use super::key::Key;
use super::maker::Maker;
use super::source::{Source, load_file, write};

/// The variable lists several keys with commas, and the file has others beside it, whose names add a
/// fingerprint to its own.
#[derive(Clone)]
pub(crate) struct Place {
    pub(crate) source: Source,
    pub(crate) maker: Maker,
}

impl Place {
    pub(crate) fn read(&self, file: &Path) -> Result<Option<Key>> {
        load_file(file, |text| self.maker.read(text))
    }

    /// The key that has the file's own name.
    fn named(&self) -> Result<Option<Key>> {
        self.read(&self.source.file)
    }

    /// An RSA key never rotates, and its PEM text may have commas of its own.
    fn each_in<'a>(&self, text: &'a str) -> impl Iterator<Item = &'a str> {
        let most = if self.maker.purpose.is_rsa() { 1 } else { usize::MAX };
        text.splitn(most, ',').filter(|one| !one.trim().is_empty())
    }

    pub(super) fn listed_in_variable(&self) -> Result<Vec<Key>> {
        let listed = |text: &str| self.each_in(text).map(|one| self.maker.read(one)).collect();
        Ok(self.source.load_variable(listed)?.unwrap_or_default())
    }

    /// The first key of the variable, or else that of the file.
    pub(crate) fn held(&self) -> Result<Option<Key>> {
        self.source.load(|text| self.maker.read(self.each_in(text).next().unwrap_or(text)))
    }

    pub(crate) fn held_or_made(&self) -> Result<Key> {
        if let Some(key) = self.held()? {
            return Ok(key);
        }
        let key = self.maker.make()?;
        self.save(&key).map(|()| key)
    }

    /// Whether no file or variable has the key, or its device no longer does.
    pub(crate) fn has_lost(&self, key: &PublicKey) -> Result<bool> {
        self.find(key)?.map_or(Ok(true), |key| key.is_gone())
    }

    /// Where a key lies while it is not, or no longer, the one in use.
    pub(crate) fn spare(&self, key: &PublicKey) -> PathBuf {
        self.source.file.with_added_extension(format!("{:.8}", Digest::of(key.as_bytes())))
    }

    /// The file that holds a key which was made here, whether or not it is in use yet.
    pub(crate) fn file_of(&self, key: &PublicKey) -> PathBuf {
        Some(self.spare(key)).filter(|spare| spare.exists()).unwrap_or_else(|| self.source.file.clone())
    }

    /// It is saved before anything is committed, so that the ledger never names a key that nobody holds.
    pub(crate) fn make_spare(&self) -> Result<Key> {
        let key = self.maker.make()?;
        write(&self.spare(&key.public()), key.text()?.as_bytes()).map(|()| key)
    }

    pub(crate) fn is_in_variable(&self, key: &PublicKey) -> Result<bool> {
        Ok(self.listed_in_variable()?.iter().any(|listed| listed.public() == *key))
    }

    pub(crate) fn find(&self, wanted: &PublicKey) -> Result<Option<Key>> {
        let listed = self.listed_in_variable()?;
        let in_files = [self.source.file.clone(), self.spare(wanted)]
            .into_iter()
            .filter_map(|file| self.read(&file).transpose());
        let mut only_named = None;
        for key in listed.into_iter().map(Ok).chain(in_files) {
            match key? {
                other if other.public() != *wanted => {}
                // With no device in the config, a copy that a backup has brought back is of more use.
                named if named.is_in_hsm() && self.maker.hsm.is_none() => only_named = Some(named),
                key => return Ok(Some(key)),
            }
        }
        Ok(only_named)
    }

    /// Like [`Place::find`], for any of `wanted`. `what` names it in the refusal.
    pub(crate) fn require(&self, wanted: &[PublicKey], what: &str) -> Result<Key> {
        match wanted.iter().find_map(|public| self.find(public).transpose()) {
            Some(found) => found,
            None => Err(self.lacking(self.held()?.is_some(), what)),
        }
    }

    fn lacking(&self, holds_another: bool, what: &str) -> Problem {
        let problem = match holds_another {
            true => {
                Problem::refused("wrong_key", format!("{what} on this machine is not the one in the ledger"))
            }
            false => Problem::refused("missing_key", format!("{what} is not on this machine")),
        };
        problem.hint(format!("put the right key in {}", self.source))
    }

    /// Before a rotation, takes the file's own name from the key that is to go. Whenever the
    /// process dies, that name is then on the key in use, or on none.
    pub(crate) fn set_aside(&self) -> Result<()> {
        self.named()?.map_or(Ok(()), |old| self.make_spare_of(&old))
    }

    /// A key and a reference to it have the same name as spares, and neither may replace the other.
    fn make_spare_of(&self, named: &Key) -> Result<()> {
        let file = &self.source.file;
        let mut spare = self.spare(&named.public());
        if self
            .read(&spare)
            .is_ok_and(|there| there.is_some_and(|there| there.is_in_hsm() != named.is_in_hsm()))
        {
            spare = self.replaced(named.text()?.as_bytes());
        }
        fs::rename(file, spare).map_err(Problem::io(format!("rename {}", file.display())))
    }

    fn replaced(&self, contents: &[u8]) -> PathBuf {
        self.source.file.with_added_extension(format!("replaced-{:.8}", Digest::of(contents)))
    }

    /// Finishes a rotation that was cut off. A key that this ledger has never had may be newer, and stays.
    pub(super) fn tidy(&self, in_use: &[PublicKey], earlier: &[PublicKey]) -> Result<()> {
        let is_waiting = in_use.iter().any(|key| self.spare(key).exists());
        if is_waiting && self.named()?.is_none_or(|named| earlier.contains(&named.public())) {
            self.adopt(in_use)?;
        }
        Ok(())
    }

    /// After a rotation, gives the file's own name to a key that is in use.
    pub(crate) fn adopt(&self, in_use: &[PublicKey]) -> Result<()> {
        let failed = Problem::io(format!("rename {}", self.source.file.display()));
        if let Some(old) = self.named()?.filter(|key| !in_use.contains(&key.public())) {
            self.make_spare_of(&old)?;
        }
        let spare = in_use
            .iter()
            .map(|key| self.spare(key))
            .find(|spare| spare.exists() && !self.source.file.exists());
        spare.map_or(Ok(()), |spare| fs::rename(spare, &self.source.file).map_err(failed))
    }

    /// Keeps a key that it replaces, since something may already trust that one.
    pub(crate) fn save(&self, key: &Key) -> Result<()> {
        let text = key.text()?;
        if let Ok(old) = fs::read(&self.source.file).map(Zeroizing::new) {
            if *old == text.as_bytes() {
                return Ok(());
            }
            fs::rename(&self.source.file, self.replaced(&old))
                .map_err(Problem::io(format!("move {} aside", self.source.file.display())))?;
        }
        write(&self.source.file, text.as_bytes())
    }
}
