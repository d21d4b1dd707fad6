//! Which elements and addresses notes may hold.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::bytes::Regex;
use url::{ParseError, Url};

/// Elements that go with all that is in them, since a page does not show that as text.
pub(super) const UNSEEN: [&str; 10] =
    ["iframe", "noembed", "noframes", "noscript", "object", "script", "style", "svg", "template", "title"];

/// Other elements that load something, take input, or change how the text after them is parsed.
const ACTIVE: [&str; 20] = [
    "applet",
    "audio",
    "base",
    "button",
    "dialog",
    "embed",
    "form",
    "frame",
    "frameset",
    "head",
    "input",
    "link",
    "math",
    "meta",
    "plaintext",
    "select",
    "source",
    "textarea",
    "video",
    "xmp",
];

static MARKUP: LazyLock<HashSet<&str>> = LazyLock::new(|| ammonia::Builder::default().clone_tags());
static SCHEMES: LazyLock<HashSet<&str>> = LazyLock::new(|| ammonia::Builder::default().clone_url_schemes());

/// Compiles a pattern of this module's own, for ASCII markup in any case.
pub(super) fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?i-u){text}")).expect("the pattern is a constant")
}

/// Whether the element does something even with no attributes.
pub(super) fn is_active(name: &str) -> bool {
    UNSEEN.iter().chain(&ACTIVE).any(|active| active.eq_ignore_ascii_case(name))
}

/// Whether it is an element for ordinary text, such as `b` or `table`.
pub(super) fn is_markup(name: &str) -> bool {
    MARKUP.contains(name.to_ascii_lowercase().as_str())
}

/// Whether a web view would take the start of `text` for a tag, a comment or a declaration.
pub(super) fn opens_tag(text: &[u8]) -> bool {
    matches!(text, [b'<', b'a'..=b'z' | b'A'..=b'Z' | b'/' | b'!' | b'?', ..])
}

pub(super) fn is_safe_address(address: &str) -> bool {
    // A character reference could spell a scheme, and so could what is left once an appcast drops a character.
    let start = address.split(['/', '?', '#', ':']).next().unwrap_or_default();
    if start.contains('&') || address.contains(crate::xml::is_illegal) {
        return false;
    }
    match Url::parse(address) {
        Ok(url) => SCHEMES.contains(url.scheme()),
        Err(ParseError::RelativeUrlWithoutBase) => true,
        Err(_) => SCHEMES.contains(start),
    }
}
