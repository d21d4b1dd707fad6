//! Text files, as people save them.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use flotilla_workflows::{Problem, Result};

/// A path that the person named could not be read.
pub(crate) fn unreadable(path: &Path) -> impl Fn(io::Error) -> Problem {
    move |cause| Problem::input("unreadable_file", format!("cannot read {}: {cause}", path.display()))
}

/// Reads to the end, refusing more than `limit` bytes.
pub(crate) fn read_limited(from: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    from.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        return Err(io::Error::other(format!("it is larger than the limit of {} KiB", limit / 1024)));
    }
    Ok(bytes)
}

/// UTF-8, or UTF-16 with a byte order mark, with any line endings.
pub(crate) fn decode(bytes: &[u8]) -> io::Result<String> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) if !text.contains('\0') => Ok(text.replace("\r\n", "\n").replace('\r', "\n")),
        _ => Err(io::Error::other("it is not UTF-8 text; save it as UTF-8")),
    }
}

pub(crate) fn read_text(path: &Path, limit: u64) -> Result<String> {
    File::open(path).and_then(|file| decode(&read_limited(file, limit)?)).map_err(unreadable(path))
}

/// Reads a JSON file that some command once printed. `what` names it for the message.
pub fn read_json<T: serde::de::DeserializeOwned>(path: &Path, what: &str) -> Result<T> {
    let bad = |cause| Problem::input("bad_input", format!("{} is not {what}: {cause}", path.display()));
    serde_json::from_str(&read_text(path, 16 << 20)?).map_err(bad)
}

/// Parses TOML, naming the file and the line of a mistake but quoting none of it.
pub(crate) fn read_toml<T: serde::de::DeserializeOwned>(path: &Path, code: &'static str) -> Result<T> {
    let text = read_text(path, 1 << 20)?;
    toml::from_str(&text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        let line = before.matches('\n').count() + 1;
        let message = format!("{}, line {line}: {}", path.display(), error.message().trim());
        let hint = typing_mistake(text.lines().nth(line - 1).unwrap_or_default());
        Problem { hint: hint.map(str::to_owned), ..Problem::input(code, message) }
    })
}

/// What makes a line of TOML that looks right unreadable.
fn typing_mistake(line: &str) -> Option<&'static str> {
    if line.contains(['\u{a0}', '\u{202f}', '\u{200b}', '\u{3000}']) {
        Some("that line has a no-break space (U+00A0) or another invisible character; type it again")
    } else if line.contains(['\u{201c}', '\u{201d}', '\u{2018}', '\u{2019}']) {
        Some("that line has curly quotes; use straight ones")
    } else if line.contains('"') && line.contains('\\') {
        Some("between double quotes a backslash starts an escape; put a Windows path in single quotes")
    } else {
        None
    }
}
