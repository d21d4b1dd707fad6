//! Writes that a crash cannot leave half done, and looks at a folder that follow no link.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use flotilla_signing::copy_hashed;
use flotilla_workflows::{Code, Problem, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::backoff;

/// Their pauses add up to five seconds.
const RENAME_RETRIES: u32 = 9;

/// For `map_err`. Where the machine is at fault, the hint says what it lacks.
pub(crate) fn failed(doing: &str, path: &Path) -> impl Fn(io::Error) -> Problem + use<> {
    let doing = format!("{doing} {}", path.display());
    move |cause| {
        let hint = match cause.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                Some("free some space, and run it again")
            }
            io::ErrorKind::ReadOnlyFilesystem => Some("make the disk writable, and run it again"),
            io::ErrorKind::PermissionDenied => Some("run it as the user who owns the folder"),
            _ => None,
        };
        Problem { hint: hint.map(str::to_owned), ..Problem::io(&doing)(cause) }
    }
}

/// Whether `path` holds just that file. A fault in reading it is an error, and not a no.
pub(crate) fn holds(path: &Path, file: &flotilla_workflows::File) -> Result<bool> {
    match File::open(path).and_then(|found| copy_hashed(found, |_| Ok(()))) {
        Ok(found) => Ok(found == (file.sha256, file.size)),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(false),
        Err(cause) => Err(failed("read", path)(cause)),
    }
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

/// The names in a folder, for a caller that must not take a fault for an empty folder.
pub(crate) fn names(folder: &Path) -> Result<Vec<String>> {
    let entries = match fs::read_dir(folder) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.map_err(failed("read", folder))?,
    };
    let names = entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
    names.collect::<io::Result<_>>().map_err(failed("read", folder))
}

/// All of `root`, each folder before what it holds. What cannot be read is an error.
pub(crate) fn walk_whole(root: &Path) -> Result<Vec<PathBuf>> {
    let found = WalkDir::new(root).min_depth(1).sort_by_file_name().into_iter();
    found.map(|entry| Ok(entry?.into_path())).collect::<io::Result<_>>().map_err(failed("read", root))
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

/// On Windows, a virus scanner or an indexer opens new files for a moment, and nothing can be renamed meanwhile.
fn is_held_open(cause: &io::Error) -> bool {
    const ACCESS_DENIED: i32 = 5;
    const SHARING_VIOLATION: i32 = 32;
    cfg!(windows) && matches!(cause.raw_os_error(), Some(ACCESS_DENIED | SHARING_VIOLATION))
}

pub(crate) fn rename(from: &Path, to: &Path) -> Result<()> {
    let mut renamed = fs::rename(from, to);
    for failures in 0..RENAME_RETRIES {
        if !renamed.as_ref().is_err_and(is_held_open) {
            break;
        }
        std::thread::sleep(backoff::doubled(Duration::from_millis(10), failures, Duration::MAX));
        renamed = fs::rename(from, to);
    }
    match renamed.and_then(|()| to.parent().map_or(Ok(()), sync_folder)) {
        Err(cause) if is_held_open(&cause) => {
            Err(failed("write", to)(cause).hint("another program may have it open; run it again"))
        }
        renamed => renamed.map_err(failed("write", to)),
    }
}

#[cfg(unix)]
pub(crate) fn link(target: &Path, path: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, path)
}

/// It needs a privilege, so the installer does without links on Windows.
#[cfg(windows)]
pub(crate) fn link(_: &Path, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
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
    Problem::environment(Code::Damaged, cause)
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
    match fs::read(path) {
        Ok(bytes) => {
            let parsed = parse(&String::from_utf8_lossy(&bytes), newest, damaged);
            parsed.map(Some).map_err(|problem| problem.about(path.display()))
        }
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

#[cfg(unix)]
pub(crate) fn is_executable(path: &Path) -> bool {
    use std::os::unix::fs::PermissionsExt;
    fs::symlink_metadata(path).is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o100 != 0)
}

/// Windows has no such right.
#[cfg(windows)]
pub(crate) fn is_executable(_: &Path) -> bool {
    false
}

#[cfg(target_os = "macos")]
pub(crate) fn set_attribute(path: &Path, name: &str, value: &[u8]) -> io::Result<()> {
    xattr::set(path, name, value)
}

/// The attributes that archives bring mean something only to macOS.
#[cfg(not(target_os = "macos"))]
pub(crate) fn set_attribute(_: &Path, _: &str, _: &[u8]) -> io::Result<()> {
    Ok(())
}
