//! Text files, as people save them.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::LazyLock;

use flotilla_workflows::{Problem, Result};
use regex::{Captures, Regex};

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

pub fn read_text(path: &Path, limit: u64) -> Result<String> {
    File::open(path).and_then(|file| decode(&read_limited(file, limit)?)).map_err(unreadable(path))
}

/// Reads a JSON file that some command once printed. `what` names it for the message.
pub fn read_json<T: serde::de::DeserializeOwned>(path: &Path, what: &str) -> Result<T> {
    let bad = |cause| Problem::input("bad_input", format!("{} is not {what}: {cause}", path.display()));
    serde_json::from_str(&read_text(path, 16 << 20)?).map_err(bad)
}

/// Parses TOML, naming the file and the line of a mistake but quoting no address in it.
pub(crate) fn read_toml<T: serde::de::DeserializeOwned>(path: &Path, code: &'static str) -> Result<T> {
    let text = read_text(path, 1 << 20)?;
    toml::from_str(&text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        let line = before.matches('\n').count() + 1;
        let place = format!("{}, line {line}", path.display());
        let message = in_plain_words(error.message().trim());
        match typing_mistake(text.lines().nth(line - 1).unwrap_or_default()) {
            Some((cause, hint)) => Problem::input(code, format!("{place} has {cause}: {message}")).hint(hint),
            None => Problem::input(code, format!("{place}: {message}")),
        }
    })
}

/// The parser's message, without the names of our types, and without any address, which may be a secret.
fn in_plain_words(message: &str) -> String {
    static QUOTED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""[^"]*"|`[^`]*`"#).expect("it is a valid pattern"));
    static TYPE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"expected struct [A-Za-z0-9]+").expect("it is a valid pattern"));
    let hide = |quoted: &Captures| match quoted[0].matches('/').count() {
        0 | 1 => quoted[0].to_owned(),
        _ => "\"…\"".to_owned(),
    };
    TYPE.replace(&QUOTED.replace_all(message, hide), "expected a table, like { key = \"value\" }")
        .into_owned()
}

/// What makes a line of TOML that looks right unreadable, and how to mend it.
fn typing_mistake(line: &str) -> Option<(&'static str, &'static str)> {
    let is_invisible = |c: char| {
        !c.is_ascii() && (c.is_whitespace() || "\u{200b}\u{200c}\u{200d}\u{2060}\u{feff}\u{ad}".contains(c))
    };
    // Whatever follows a # may be a comment, which can hold anything.
    let line = line.split(" #").next().unwrap_or(line);
    let has_decimal_comma =
        line.as_bytes().windows(3).any(|three| matches!(three, [b'0'..=b'9', b',', b'0'..=b'9']));
    if line.contains(is_invisible) {
        Some(("a no-break space (U+00A0) or another invisible character", "type that line again"))
    } else if line.trim_start().starts_with("client_secret") {
        Some((
            "a secret",
            "take it out, and put it in sign-on.key in the key folder, or in FLOTILLA_SIGN_ON_SECRET",
        ))
    } else if line.contains([
        '\u{201c}', '\u{201d}', '\u{201e}', '\u{2018}', '\u{2019}', '\u{201a}', '\u{ab}', '\u{bb}',
    ]) {
        Some(("curly quotes", "use straight ones, like \"stable\""))
    } else if has_decimal_comma && !line.contains(['[', ':']) {
        Some(("a comma in a number", "write a decimal point, like 2.5, and no mark between thousands"))
    } else if line.contains('"') && line.contains('\\') {
        Some((
            "a backslash between double quotes, where it starts an escape",
            "put a Windows path in single quotes",
        ))
    } else {
        None
    }
}
