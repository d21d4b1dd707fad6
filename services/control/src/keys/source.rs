//! Where one secret is kept: an environment variable, or a file that only its owner reads.

use std::fmt;
use std::fs::{self, DirBuilder};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use flotilla_workflows::{Problem, Result};
use zeroize::Zeroizing;

use super::hsm::key::is_reference;
use crate::text::read_text;

pub(crate) const MAX_KEY_BYTES: u64 = 64 * 1024;

#[derive(Clone)]
pub(crate) struct Source {
    pub(crate) variable: String,
    /// False where only the folder counts, as in a backup.
    pub(super) reads_variable: bool,
    pub(crate) file: PathBuf,
}

pub(super) fn load_file<T>(file: &Path, import: impl Fn(&str) -> Result<T>) -> Result<Option<T>> {
    let load = || {
        import(&Zeroizing::new(read_text(file, MAX_KEY_BYTES)?))
            .map_err(|problem| problem.about(file.display()))
    };
    file.exists().then(load).transpose()
}

/// Whether a file only names a key that is in an HSM.
pub(crate) fn holds_reference(file: &Path) -> bool {
    load_file(file, |text| Ok(is_reference(text))) == Ok(Some(true))
}

impl Source {
    pub(super) fn text_of_variable(&self) -> Option<Zeroizing<String>> {
        // CI systems set a secret that is not available to an empty string.
        let text = std::env::var(&self.variable).ok().map(Zeroizing::new);
        text.filter(|text| self.reads_variable && !text.trim().is_empty())
    }

    pub(super) fn load_variable<T>(&self, import: impl Fn(&str) -> Result<T>) -> Result<Option<T>> {
        self.text_of_variable()
            .map(|text| import(&text).map_err(|problem| problem.about(&self.variable)))
            .transpose()
    }

    pub(crate) fn load<T>(&self, import: impl Fn(&str) -> Result<T>) -> Result<Option<T>> {
        self.load_variable(&import)?.map_or_else(|| load_file(&self.file, &import), |found| Ok(Some(found)))
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} or in {}", self.file.display(), self.variable)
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
