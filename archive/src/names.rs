//! Which names an archive's entries may have.

use flotilla_workflows::{Code, Problem, Result};

use crate::limits::MAX_PATH_BYTES;

/// An entry's path from the top of its archive, with `/` between its parts and nothing else. The top itself is empty.
pub fn plain_path(name: &str) -> Result<String> {
    if name.len() > MAX_PATH_BYTES {
        let message = format!("its entry {name:.60}... has a path of more than {MAX_PATH_BYTES} bytes");
        return Err(Problem::input(Code::TooLarge, message));
    }
    // Some Windows tools write their own separator.
    let parts = Vec::from_iter(name.split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")));
    let has_drive = parts.first().is_some_and(|first| first.get(1..2) == Some(":"));
    if name.starts_with(['/', '\\']) || has_drive || parts.contains(&"..") {
        let message = format!("its entry {name:.200?} would be unpacked outside the folder");
        return Err(Problem::input("bad_package", message)
            .hint("archive it from inside its folder, by relative paths"));
    }
    Ok(parts.join("/"))
}

/// Windows would write such a file to a device, to a stream of another file, or under another name.
pub(crate) fn unfit_for_windows(name: &str) -> Option<&'static str> {
    let stem = name.split('.').next().unwrap_or_default().trim_end().to_ascii_uppercase();
    let port = stem.strip_prefix("COM").or(stem.strip_prefix("LPT"));
    let is_device = ["CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$"].contains(&stem.as_str())
        || port.is_some_and(|number| number.chars().count() == 1 && "123456789¹²³".contains(number));
    if is_device {
        Some("has a name that Windows keeps for a device")
    } else if name.contains(|c: char| c < ' ' || r#"<>:"|?*"#.contains(c)) {
        Some("has a character that Windows does not allow in a name")
    } else if name.ends_with(['.', ' ']) {
        Some("has a name that ends in a dot or a space, which Windows drops")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_names_that_windows_cannot_hold_are_unfit_for_it() {
        for name in ["con", "Aux.tar.gz", "nul .txt", "COM1", "lpt\u{b2}.log", "a:b", "a?", "a\n", "a.", "a "]
        {
            assert!(unfit_for_windows(name).is_some(), "{name}");
        }
        for name in ["console", "COM10", "COM", ".aux", "a.con", "caf\u{e9}"] {
            assert_eq!(unfit_for_windows(name), None, "{name}");
        }
    }

    #[test]
    fn a_path_stays_inside_and_within_the_limit() {
        assert_eq!(plain_path("./a\\b//c/"), Ok("a/b/c".to_owned()));
        assert!(plain_path(&"a/".repeat(2048)).is_ok());
        for name in ["/a", "\\a", "a/../b", "C:/a", "./C:a", &"a/".repeat(2049)] {
            assert!(plain_path(name).is_err(), "{name}");
        }
    }
}
