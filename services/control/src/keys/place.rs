//! Where one key is kept: an environment variable, or a file that only its owner reads.

use std::fs::{self, DirBuilder};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use flotilla_signing::{Digest, EdKey, PublicKey};
use flotilla_workflows::{Problem, Result};
use zeroize::Zeroizing;

use super::keyring::MAX_KEY_BYTES;
use crate::text::read_text;

/// Around a rotation there are several Ed25519 keys in one place: the variable lists them with
/// commas, and the file has others beside it, whose names add a fingerprint to its own.
pub(crate) struct Place {
    pub(crate) variable: String,
    /// False where only the folder counts, as in a backup.
    pub(super) reads_variable: bool,
    pub(crate) file: PathBuf,
}

fn import(text: &str) -> Result<EdKey> {
    Ok(EdKey::import(text)?)
}

fn load_file<T>(file: &Path, import: impl Fn(&str) -> Result<T>) -> Result<Option<T>> {
    let load = || {
        import(&Zeroizing::new(read_text(file, MAX_KEY_BYTES)?))
            .map_err(|problem| problem.about(file.display()))
    };
    file.exists().then(load).transpose()
}

impl Place {
    pub(super) fn text_of_variable(&self) -> Option<Zeroizing<String>> {
        // CI systems set a secret that is not available to an empty string.
        let text = std::env::var(&self.variable).ok().map(Zeroizing::new);
        text.filter(|text| self.reads_variable && !text.trim().is_empty())
    }

    pub(super) fn listed_in_variable(&self) -> Result<Vec<EdKey>> {
        let listed = |text: &str| text.split(',').filter(|one| !one.trim().is_empty()).map(import).collect();
        Ok(self.load_variable(listed)?.unwrap_or_default())
    }

    fn load_variable<T>(&self, import: impl Fn(&str) -> Result<T>) -> Result<Option<T>> {
        self.text_of_variable()
            .map(|text| import(&text).map_err(|problem| problem.about(&self.variable)))
            .transpose()
    }

    pub(super) fn load<T>(&self, import: impl Fn(&str) -> Result<T>) -> Result<Option<T>> {
        self.load_variable(&import)?.map_or_else(|| load_file(&self.file, &import), |found| Ok(Some(found)))
    }

    /// The first key of the variable, or else that of the file.
    pub(crate) fn held(&self) -> Result<Option<EdKey>> {
        self.load(|text| import(text.split(',').next().unwrap_or(text)))
    }

    pub(crate) fn held_or_made(&self) -> Result<EdKey> {
        self.held()?.map_or_else(
            || {
                EdKey::generate()
                    .map_err(Problem::from)
                    .and_then(|key| self.save(&key.export()).map(|()| key))
            },
            Ok,
        )
    }

    /// Where a key lies while it is not, or no longer, the one in use.
    pub(crate) fn spare(&self, key: &PublicKey) -> PathBuf {
        self.file.with_added_extension(format!("{:.8}", Digest::of(key.as_bytes())))
    }

    /// The file that holds a key which was made here, whether or not it is in use yet.
    pub(crate) fn file_of(&self, key: &PublicKey) -> PathBuf {
        Some(self.spare(key)).filter(|spare| spare.exists()).unwrap_or_else(|| self.file.clone())
    }

    /// It is saved before anything is committed, so that the ledger never names a key that nobody holds.
    pub(crate) fn make_spare(&self) -> Result<EdKey> {
        let key = EdKey::generate()?;
        write(&self.spare(&key.public()), key.export().as_bytes()).map(|()| key)
    }

    pub(crate) fn is_in_variable(&self, key: &PublicKey) -> Result<bool> {
        Ok(self.listed_in_variable()?.iter().any(|listed| listed.public() == *key))
    }

    pub(crate) fn find(&self, wanted: &PublicKey) -> Result<Option<EdKey>> {
        let listed = self.listed_in_variable()?;
        let in_files = [self.file.clone(), self.spare(wanted)]
            .into_iter()
            .filter_map(|file| load_file(&file, import).transpose());
        let mut all = listed.into_iter().map(Ok).chain(in_files);
        all.find(|key| key.as_ref().map_or(true, |key| key.public() == *wanted)).transpose()
    }

    /// Like [`Place::find`], for any of `wanted`. `what` names it in the refusal.
    pub(crate) fn require(&self, wanted: &[PublicKey], what: &str) -> Result<EdKey> {
        match wanted.iter().find_map(|public| self.find(public).transpose()) {
            Some(found) => found,
            None => Err(self.lacking(self.held()?.is_some(), what)),
        }
    }

    pub(super) fn lacking(&self, holds_another: bool, what: &str) -> Problem {
        let problem = match holds_another {
            true => {
                Problem::refused("wrong_key", format!("{what} on this machine is not the one in the ledger"))
            }
            false => Problem::refused("missing_key", format!("{what} is not on this machine")),
        };
        problem.hint(format!("put the right key in {} or in {}", self.file.display(), self.variable))
    }

    /// Before a rotation, takes the file's own name from the key that is to go. Whenever the
    /// process dies, that name is then on the key in use, or on none.
    pub(crate) fn set_aside(&self) -> Result<()> {
        let Some(old) = load_file(&self.file, import)? else { return Ok(()) };
        fs::rename(&self.file, self.spare(&old.public()))
            .map_err(Problem::io(format!("rename {}", self.file.display())))
    }

    /// Finishes a rotation that was cut off. A key that this ledger has never had may be newer, and stays.
    pub(super) fn tidy(&self, in_use: &[PublicKey], earlier: &[PublicKey]) -> Result<()> {
        let is_waiting = in_use.iter().any(|key| self.spare(key).exists());
        if is_waiting && load_file(&self.file, import)?.is_none_or(|named| earlier.contains(&named.public()))
        {
            self.adopt(in_use)?;
        }
        Ok(())
    }

    /// After a rotation, gives the file's own name to a key that is in use.
    pub(crate) fn adopt(&self, in_use: &[PublicKey]) -> Result<()> {
        let failed = Problem::io(format!("rename {}", self.file.display()));
        if let Some(old) = load_file(&self.file, import)?.filter(|key| !in_use.contains(&key.public())) {
            fs::rename(&self.file, self.spare(&old.public())).map_err(&failed)?;
        }
        let spare =
            in_use.iter().map(|key| self.spare(key)).find(|spare| spare.exists() && !self.file.exists());
        spare.map_or(Ok(()), |spare| fs::rename(spare, &self.file).map_err(failed))
    }

    /// Keeps a key that it replaces, since something may already trust that one.
    pub(super) fn save(&self, text: &str) -> Result<()> {
        if let Ok(old) = fs::read(&self.file).map(Zeroizing::new) {
            if *old == text.as_bytes() {
                return Ok(());
            }
            let kept = self.file.with_added_extension(format!("replaced-{:.8}", Digest::of(&*old)));
            fs::rename(&self.file, kept)
                .map_err(Problem::io(format!("move {} aside", self.file.display())))?;
        }
        write(&self.file, text)
    }
}

/// Keeps git from picking up a key folder, or anything in a `.flotilla` that holds `folder`.
/// An ignore file that is there already is only added to.
pub(crate) fn hide_from_git(folder: &Path) -> io::Result<()> {
    let (folder, patterns) = match folder.parent().filter(|parent| parent.ends_with(".flotilla")) {
        Some(own) => (own, "*\n"),
        None => (folder, "*.key\n*.key.*\n*.pem\n*.pem.*\n"),
    };
    let mut file =
        fs::File::options().create(true).read(true).append(true).open(folder.join(".gitignore"))?;
    let mut present = Vec::new();
    file.read_to_end(&mut present)?;
    let present = String::from_utf8_lossy(&present);
    if patterns.lines().all(|pattern| present.lines().any(|line| line == pattern)) {
        return Ok(());
    }
    let line_end = if present.is_empty() || present.ends_with('\n') { "" } else { "\n" };
    write!(file, "{line_end}{patterns}")
}

pub(crate) fn write(path: &Path, text: impl AsRef<[u8]>) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    let write = || -> io::Result<()> {
        fs::create_dir_all(folder.parent().unwrap_or(folder))?;
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(folder)?;
        hide_from_git(folder)?;
        // A temporary file is created with mode 0600.
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(text.as_ref())?;
        file.persist_noclobber(path)?.sync_all()?;
        #[cfg(unix)]
        fs::File::open(folder)?.sync_all()?;
        Ok(())
    };
    write().map_err(Problem::io(format!("write {}", path.display())))
}
