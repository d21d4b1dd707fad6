//! Notes in Markdown or plain text. A tag in them is something that the author wants read.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use regex::bytes::Regex;

use super::tags::{self, pattern};

/// Taking out a link or escaping a tag can bring another to life. After this many rounds, none is left at all.
const MAX_ROUNDS: usize = 4;

static TAG_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"^</?([a-z][^\s/<>]*)"));
/// A link in angle brackets whose `=` could not give a web view an attribute that it knows.
static LINK_WITH_QUERY: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^<https?://[^\s<>=?]*\?[^\s<>/"']*>"#));
/// A link definition that leads nowhere, which is Markdown's own way to write a comment.
static EMPTY_DEFINITION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?m)^ {0,3}\[[^\]\n]+\]:[ \t]*(#|<>)[ \t]+["'(].*["')][ \t]*$"#));

fn parser(text: &str) -> Parser<'_> {
    Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH)
}

pub(super) fn to_html(text: &str) -> String {
    let events = parser(text).map(|event| match event {
        Event::Html(text) | Event::InlineHtml(text) => Event::Text(text),
        Event::Start(Tag::HtmlBlock) => Event::Start(Tag::Paragraph),
        Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::Paragraph),
        other => other,
    });
    let mut page = String::new();
    pulldown_cmark::html::push_html(&mut page, events);
    page
}

/// Where the code spans and code blocks are, in order.
fn code_in(text: &str) -> Vec<Range<usize>> {
    let events = parser(text).into_offset_iter();
    let code = events.filter(|(event, _)| matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_))));
    code.map(|(_, place)| place).collect()
}

fn is_within(places: &[Range<usize>], at: usize) -> bool {
    let next = places.partition_point(|place| place.end <= at);
    places.get(next).is_some_and(|place| place.contains(&at))
}

/// `text` without `places`, which may overlap.
fn without(text: &str, mut places: Vec<Range<usize>>) -> String {
    places.sort_by_key(|place| place.start);
    let mut kept = String::new();
    let mut kept_from = 0;
    for place in places {
        kept.push_str(text.get(kept_from..place.start).unwrap_or_default());
        kept_from = kept_from.max(place.end);
    }
    kept + &text[kept_from..]
}

pub(super) fn may_hide_text(text: &str) -> bool {
    text.contains("<!--") || (text.contains("]:") && EMPTY_DEFINITION.is_match(text.as_bytes()))
}

/// Drops comments of both kinds, unless they are shown as code.
pub(super) fn without_hidden_text(text: &str) -> String {
    if !may_hide_text(text) {
        return text.to_owned();
    }
    let text = without_comments(text, &code_in(text));
    let code = code_in(&text);
    let definitions = EMPTY_DEFINITION.find_iter(text.as_bytes()).map(|found| found.range());
    without(&text, definitions.filter(|place| !is_within(&code, place.end - 1)).collect())
}

/// Drops the HTML comments that start outside `code`.
pub(super) fn without_comments(text: &str, code: &[Range<usize>]) -> String {
    let last_close = text.rfind("-->");
    let mut comments: Vec<Range<usize>> = Vec::new();
    for (start, _) in text.match_indices("<!--") {
        if is_within(&comments, start) || is_within(code, start) || text[..start].ends_with('\\') {
            continue;
        }
        // `<!-->` is a whole comment.
        let inside = start + "<!".len();
        let close = last_close.filter(|last| *last >= inside).and_then(|_| text[inside..].find("-->"));
        let before = text[..start].trim_end_matches(' ');
        match close {
            Some(close) => comments.push(start..inside + close + "-->".len()),
            // One that starts a line and is never closed hides all the rest.
            None if before.is_empty() || before.ends_with('\n') => comments.push(start..text.len()),
            None => {}
        }
    }
    without(text, comments)
}

/// The same text, in which no renderer finds a tag or a link that does anything.
pub(super) fn inert(text: &str) -> String {
    let mut text = text.to_owned();
    for _ in 0..MAX_ROUNDS {
        let safer = with_tags_escaped(&without(&text, unsafe_links(&text)));
        if safer == text {
            return text;
        }
        text = safer;
    }
    text.replace('[', "&#91;").replace('<', "&lt;")
}

/// `Vec<T>` and `a < b` stay as they are, for the apps that show notes as plain text.
fn with_tags_escaped(text: &str) -> String {
    if !text.contains('<') {
        return text.to_owned();
    }
    let code = code_in(text);
    let mut escaped = Vec::new();
    // Whether a tag that started here would end on its line, with no attribute value in it.
    let mut is_bare = false;
    for (at, byte) in text.bytes().enumerate().rev() {
        match byte {
            b'>' => is_bare = true,
            b'=' | b'\n' | b'\r' => is_bare = false,
            b'<' if must_escape(&text.as_bytes()[at..], is_bare, is_within(&code, at)) => escaped.push(at),
            _ => {}
        }
    }
    let mut safe = String::new();
    let mut kept_from = 0;
    for at in escaped.into_iter().rev() {
        safe.extend([&text[kept_from..at], "&lt;"]);
        kept_from = at + 1;
    }
    safe + &text[kept_from..]
}

fn must_escape(rest: &[u8], is_bare: bool, is_code: bool) -> bool {
    if !tags::opens_tag(rest) || LINK_WITH_QUERY.is_match(rest) {
        return false;
    }
    let Some(tag) = TAG_NAME.captures(rest) else { return !is_code };
    let name = String::from_utf8_lossy(&tag[1]);
    !is_bare || tags::is_active(&name) || (tags::is_markup(&name) && !is_code)
}

pub(super) fn has_unsafe_links(text: &str) -> bool {
    !unsafe_links(text).is_empty()
}

/// The markup around the words of each link whose address is not safe to open, and each definition of such an address.
fn unsafe_links(text: &str) -> Vec<Range<usize>> {
    let mut events = parser(text).into_offset_iter();
    let definitions = events.reference_definitions().iter().map(|(_, definition)| definition);
    let definitions = definitions.filter(|definition| !tags::is_safe_address(&definition.dest));
    let mut places = Vec::from_iter(definitions.map(|definition| definition.span.clone()));
    let mut are_unsafe = Vec::new();
    let mut words_end = 0;
    for (event, place) in &mut events {
        match event {
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                let is_unsafe = !tags::is_safe_address(&dest_url);
                words_end = place.start + if text[place.start..].starts_with('!') { 2 } else { 1 };
                places.extend(is_unsafe.then_some(place.start..words_end));
                are_unsafe.push(is_unsafe);
            }
            Event::End(TagEnd::Link | TagEnd::Image) => {
                places.extend((are_unsafe.pop() == Some(true)).then_some(words_end..place.end));
                words_end = place.end;
            }
            _ => words_end = place.end,
        }
    }
    places
}
