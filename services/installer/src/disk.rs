//! Writes that a crash cannot leave half done, and looks at a folder that follow no link.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use flotilla_workflows::{Problem, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

#[cfg(unix)]
pub(crate) use std::os::unix::fs::symlink;
#[cfg(windows)]
pub(crate) use std::os::windows::fs::symlink_file as symlink;

pub(crate) fn failed(doing: &str, path: &Path) -> impl Fn(io::Error) -> Problem + use<> {
    Problem::io(format!("{doing} {}", path.display()))
}

/// Whether anything has that name, be it a link that leads nowhere.
pub(crate) fn is_taken(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok()
}

/// Whether that name is known to be free. One that cannot be looked at is neither taken nor gone.
pub(crate) fn is_gone(path: &Path) -> bool {
    fs::symlink_metadata(path).is_err_and(|cause| cause.kind() == io::ErrorKind::NotFound)
}

/// A link to a folder is not one.
pub(crate) fn is_folder(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|found| found.is_dir())
}

pub(crate) fn is_full_folder(path: &Path) -> bool {
    is_folder(path) && fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_some())
}

/// The name and path of each thing in a folder, in order of name.
pub(crate) fn entries(folder: &Path) -> impl Iterator<Item = (String, PathBuf)> + use<> {
    let found = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut entries =
        Vec::from_iter(found.map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path())));
    entries.sort();
    entries.into_iter()
}

/// All that can be seen under `root`, each folder before what it holds.
pub(crate) fn walk(root: &Path) -> Vec<PathBuf> {
    if !is_folder(root) {
        return Vec::new();
    }
    let found = WalkDir::new(root).min_depth(1).sort_by_file_name().into_iter();
    found.flatten().map(walkdir::DirEntry::into_path).collect()
}

pub(crate) fn create_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).map_err(failed("create", path))
}

/// Puts at `to` the file or link at `from`, or an empty folder for a folder. Unlike a rename, it
/// never replaces what has appeared there meanwhile.
pub(crate) fn put_back(from: &Path, to: &Path) -> Result<()> {
    let made = if is_folder(from) { fs::create_dir(to) } else { fs::hard_link(from, to) };
    made.map_err(failed("write", to))
}

/// Windows cannot open a folder as a file.
pub(crate) fn sync_folder(path: &Path) -> io::Result<()> {
    if cfg!(windows) { Ok(()) } else { File::open(path)?.sync_all() }
}

pub(crate) fn rename(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to).and_then(|()| to.parent().map_or(Ok(()), sync_folder)).map_err(failed("write", to))
}

pub(crate) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    File::create(path)
        .and_then(|mut file| file.write_all(bytes).and_then(|()| file.sync_all()))
        .map_err(failed("write", path))
}

pub(crate) fn json(value: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec_pretty(value).map_err(Problem::io("write JSON"))
}

/// Words the error for a document that cannot be parsed.
type Damaged = fn(serde_json::Error) -> Problem;

pub(crate) fn damaged(cause: serde_json::Error) -> Problem {
    Problem::environment("damaged", cause)
}

/// Parses a document whose `format` is at most `newest`.
pub(crate) fn parse<T: DeserializeOwned>(text: &str, newest: u32, damaged: Damaged) -> Result<T> {
    #[derive(Deserialize)]
    struct Head {
        format: u32,
    }
    let (text, _) = encoding_rs::UTF_8.decode_with_bom_removal(text.as_bytes());
    let Head { format } = serde_json::from_str(&text).map_err(damaged)?;
    if format > newest {
        return Err(Problem::environment(
            "format_too_new",
            format!("it has format {format}, which needs a newer flotilla-install"),
        ));
    }
    serde_json::from_str(&text).map_err(damaged)
}

/// `None` if there is no such file.
pub(crate) fn read_json<T: DeserializeOwned>(
    path: &Path,
    newest: u32,
    damaged: Damaged,
) -> Result<Option<T>> {
    match fs::read_to_string(path) {
        Ok(text) => parse(&text, newest, damaged).map(Some).map_err(|problem| problem.about(path.display())),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(failed("read", path)(cause)),
    }
}

#[cfg(unix)]
pub(crate) fn make_executable(path: &Path) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;
    let mode = fs::metadata(path)?.permissions().mode();
    fs::set_permissions(path, fs::Permissions::from_mode(mode | (mode & 0o444) >> 2))
}

#[cfg(windows)]
pub(crate) fn make_executable(_: &Path) -> io::Result<()> {
    Ok(())
}
