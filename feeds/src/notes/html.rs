//! Notes in HTML.

use std::sync::LazyLock;

use ammonia::Builder;
use regex::bytes::{Captures, Regex};

use super::tags::{self, pattern};

const ATTRIBUTE: &str = r#"\s+([a-z][a-z0-9:-]*)(?:\s*=\s*(?:"([^"<]*)"|'([^'<]*)'|([^\s"'<>=`]+)))?"#;

/// Attributes that only describe or lay out what is shown.
const HARMLESS: &str = "align alt bgcolor border cellpadding cellspacing char charoff class color colspan \
    datetime dir face headers height hreflang id lang name open rel rowspan scope size span start summary \
    target title type valign width xml:lang xmlns";

const VOID: [&str; 6] = ["area", "br", "col", "hr", "img", "wbr"];

static ATTRIBUTES: LazyLock<Regex> = LazyLock::new(|| pattern(ATTRIBUTE));
/// A tag that every parser reads alike.
static PLAIN_TAG: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"^</?(?<name>[a-z][a-z0-9]*)(?<attributes>(?:{ATTRIBUTE})*)\s*/?>")));
/// A tag as the sanitizer writes it.
static WRITTEN_TAG: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"<(?<end>/?)(?<name>[a-z0-9]+)(?<attributes>(?: [a-z-]+="[^"]*")*)>"#));
static HIDING_STYLE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"display\s*:\s*none|visibility\s*:\s*(hidden|collapse)|(opacity|font-size)\s*:\s*0[a-z%]*\s*([;!}]|$)",
    )
});
static ACTIVE_STYLE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"url|image|expression|behavior|position|/\*|[\\&@]"));
static STYLE_SHEET: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"<style( type=["']text/css["'])?>(?<rules>[^<]*)</style>"#));
static PAGE_FRAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"<!doctype html>|</?head>|<meta charset=["']?utf-8["']?\s*/?>"#));
/// Code is matched too, so that a comment inside it is passed over.
static SHOWN_COMMENT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?s)(?<code><code>.*?</code>)|&lt;!--.*?--&gt;"));

fn sanitizer() -> Builder<'static> {
    let mut builder = Builder::default();
    builder.add_clean_content_tags(&tags::UNSEEN);
    // An appcast drops such characters, which could turn a relative address into a script.
    builder.attribute_filter(|_, _, value| (!value.contains(crate::xml::is_illegal)).then_some(value.into()));
    builder
}

/// Keeps the markup of ordinary text, and drops the rest.
pub(super) fn sanitize(page: &str) -> String {
    let shown = without_hidden_elements(page);
    sanitizer().clean(shown.as_deref().unwrap_or(page)).to_string().trim().to_owned()
}

/// Whether a page can be served as it is. What is odd in any way is left to [`sanitize`].
pub(super) fn is_clean(page: &str) -> bool {
    let rests = page.match_indices('<').map(|(at, _)| &page.as_bytes()[at..]);
    rests.filter(|rest| tags::opens_tag(rest)).all(|rest| {
        PLAIN_TAG.captures(rest).is_some_and(|tag| {
            !tags::is_active(&String::from_utf8_lossy(&tag["name"]))
                && attributes(&tag).all(|(name, value)| is_harmless(&name, &value))
        })
    })
}

/// Like [`is_clean`], for a page that has a web view to itself, and so may have a head and style sheets.
pub(super) fn is_clean_document(page: &str) -> bool {
    let are_harmless = STYLE_SHEET.captures_iter(page.as_bytes()).all(|sheet| {
        let rules = String::from_utf8_lossy(&sheet["rules"]).replace("@media", "");
        is_harmless("style", &rules)
    });
    // A tag takes each sheet's place, so that what only looks like one, inside an attribute, does not pass.
    let rest = STYLE_SHEET.replace_all(page.as_bytes(), b"<br>");
    let rest = PAGE_FRAME.replace_all(&rest, b"<br>");
    are_harmless && is_clean(&String::from_utf8_lossy(&rest))
}

/// A stored page whose source is lost, less the comments that were turned into text. `None` if it needs no change.
pub(super) fn mended(page: &str) -> Option<String> {
    let (head, tail) = page.as_bytes().split_at(end_of_shown_comments(page));
    let kept = [&*SHOWN_COMMENT.replace_all(head, b"$code"), tail].concat();
    let is_sound = *kept == *page.as_bytes() && is_clean(page);
    (!is_sound).then(|| sanitize(&String::from_utf8_lossy(&kept)))
}

/// A place outside code after which no comment ends. Each that starts there would be searched to the end.
fn end_of_shown_comments(page: &str) -> usize {
    let Some(last) = page.rfind("--&gt;") else { return 0 };
    page[last..].find("</code>").map_or(page.len(), |code| last + code + "</code>".len())
}

/// Each name, in lower case, and its value.
fn attributes<'a>(tag: &'a Captures) -> impl Iterator<Item = (String, String)> + 'a {
    ATTRIBUTES.captures_iter(&tag["attributes"]).map(|attribute| {
        let value = attribute.iter().skip(2).flatten().next().map_or(&[][..], |value| value.as_bytes());
        (String::from_utf8_lossy(&attribute[1]).to_lowercase(), String::from_utf8_lossy(value).into_owned())
    })
}

fn is_harmless(name: &str, value: &str) -> bool {
    match name {
        "href" | "src" | "cite" => tags::is_safe_address(value),
        "style" => !hides(name, value) && !ACTIVE_STYLE.is_match(value.as_bytes()),
        _ => HARMLESS.split(' ').any(|harmless| harmless == name),
    }
}

fn hides(name: &str, value: &str) -> bool {
    name == "hidden" || (name == "style" && HIDING_STYLE.is_match(value.as_bytes()))
}

/// The sanitizer would drop the attribute that hides an element, and so show it. `None` if nothing is hidden.
fn without_hidden_elements(page: &str) -> Option<String> {
    let lower = page.to_ascii_lowercase();
    if !lower.contains("hidden") && !lower.contains("style") {
        return None;
    }
    // After this pass, every element is closed and every attribute is quoted.
    let regular = sanitizer()
        .add_tags(["address", "button", "font", "form", "label", "main", "section", "textarea", "tfoot"])
        .add_generic_attributes(["hidden", "style"])
        .clean(page)
        .to_string();
    let mut kept = String::new();
    let mut kept_from = 0;
    let mut hidden_depth = 0usize;
    for tag in WRITTEN_TAG.captures_iter(regular.as_bytes()) {
        let place = tag.get_match().range();
        if hidden_depth == 0 {
            if !attributes(&tag).any(|(name, value)| hides(&name, &value)) {
                continue;
            }
            kept.push_str(&regular[kept_from..place.start]);
        }
        if !tag["end"].is_empty() {
            hidden_depth = hidden_depth.saturating_sub(1);
        } else if !VOID.iter().any(|void| void.as_bytes() == &tag["name"]) {
            hidden_depth += 1;
        }
        kept_from = place.end;
    }
    (kept_from > 0).then(|| kept + &regular[kept_from..])
}
