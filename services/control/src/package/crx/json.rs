//! JSON, in each of the dialects that Chromium reads in an extension.

use serde::de::DeserializeOwned;
use serde_json_lenient::de::SliceRead;
use serde_json_lenient::error::Category;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    /// Of rule sets.
    Strict,
    /// Of manifests and messages: with comments, line breaks in strings, and `\x` escapes.
    Manifest,
    /// The same, and a comma may end a list.
    Schema,
}

/// The error reads after the name of the file. `shape` is like `an object`.
pub(super) fn parse<T: DeserializeOwned>(bytes: &[u8], dialect: Dialect, shape: &str) -> Result<T, String> {
    let text = str::from_utf8(bytes).map_err(|_| "is not UTF-8 text".to_owned())?;
    let is_loose = dialect != Dialect::Strict;
    let source = SliceRead::new(
        text.trim_start_matches('\u{feff}').as_bytes(),
        false,
        is_loose,
        false,
        false,
        is_loose,
    );
    let mut reader = serde_json_lenient::Deserializer::new(source);
    reader.set_allow_comments(is_loose);
    reader.set_ignore_trailing_commas(dialect == Dialect::Schema);
    let parsed = T::deserialize(&mut reader).and_then(|value| reader.end().map(|()| value));
    parsed.map_err(|cause| match cause.classify() {
        Category::Data => format!("is not {shape}"),
        Category::Eof | Category::Io => "is empty, or ends too soon".to_owned(),
        Category::Syntax => format!(
            "is not valid JSON at line {}, column {}; look there for a stray comma, quote, tab or backslash",
            cause.line(),
            cause.column()
        ),
    })
}
