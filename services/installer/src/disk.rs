//! Writes that a crash cannot leave half done.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use flotilla_workflows::{Problem, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

#[cfg(unix)]
pub(crate) use std::os::unix::fs::symlink;
#[cfg(windows)]
pub(crate) use std::os::windows::fs::symlink_file as symlink;

pub(crate) fn failed(doing: &str, path: &Path) -> impl Fn(io::Error) -> Problem + use<> {
    Problem::io(format!("{doing} {}", path.display()))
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

pub(crate) fn replace_json(path: &Path, value: &impl Serialize) -> Result<()> {
    let next = path.with_extension("next");
    write(&next, &serde_json::to_vec_pretty(value).map_err(Problem::io("write JSON"))?)?;
    rename(&next, path)
}

/// Parses a document whose `format` is at most `newest`.
pub(crate) fn parse<T: DeserializeOwned>(text: &str, newest: u32) -> Result<T> {
    #[derive(Deserialize)]
    struct Head {
        format: u32,
    }
    let (text, damaged) =
        (text.trim_start_matches('\u{feff}'), |cause| Problem::environment("damaged", cause));
    let Head { format } = serde_json::from_str(text).map_err(damaged)?;
    if format > newest {
        return Err(Problem::environment(
            "format_too_new",
            format!("it has format {format}, which needs a newer flotilla-install"),
        ));
    }
    serde_json::from_str(text).map_err(damaged)
}

/// `None` if there is no such file.
pub(crate) fn read_json<T: DeserializeOwned>(path: &Path, newest: u32) -> Result<Option<T>> {
    match fs::read_to_string(path) {
        Ok(text) => parse(&text, newest).map(Some).map_err(|problem| problem.about(path.display())),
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
