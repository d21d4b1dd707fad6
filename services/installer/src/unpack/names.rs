//! Which names an archive's entries may have.

use std::fmt::Display;
use std::path::{Component, Path, PathBuf};

use flotilla_workflows::{Problem, Result};

/// Each folder above an entry is remembered by its whole path.
const MAX_PATH_BYTES: usize = 4096;

pub(super) fn bad(why: impl Display) -> Problem {
    Problem::refused("bad_package", format!("it cannot be unpacked: {why}"))
}

pub(crate) fn inside(root: &Path, name: &str) -> Result<PathBuf> {
    if name.len() > MAX_PATH_BYTES {
        return Err(bad(format!("{name:.60}... is a path of more than {MAX_PATH_BYTES} bytes")));
    }
    let plain = name.replace('\\', "/");
    if plain.get(1..2) == Some(":") || !goes_only_down(Path::new(&plain)) {
        return Err(bad(format!("{name:?} would be outside its folder")));
    }
    if cfg!(windows)
        && let Some(why) = plain.split('/').find_map(unfit_for_windows)
    {
        return Err(bad(format!("{name:?} {why}")));
    }
    Ok(root.join(plain).components().collect())
}

pub(super) fn goes_only_down(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

/// Windows would write such a file to a device, to a stream of another file, or under another name.
pub(super) fn unfit_for_windows(name: &str) -> Option<&'static str> {
    let stem = name.split('.').next().unwrap_or_default().trim_end().to_ascii_uppercase();
    let port = stem.strip_prefix("COM").or(stem.strip_prefix("LPT"));
    let is_device = ["CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$"].contains(&stem.as_str())
        || port.is_some_and(|number| number.chars().count() == 1 && "123456789¹²³".contains(number));
    if is_device {
        Some("has a name that Windows keeps for a device")
    } else if name.contains(|c: char| c < ' ' || r#"<>:"|?*"#.contains(c)) {
        Some("has a character that Windows does not allow in a name")
    } else if name != "." && name.ends_with(['.', ' ']) {
        Some("has a name that ends in a dot or a space, which Windows drops")
    } else {
        None
    }
}
