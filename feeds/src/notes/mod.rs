//! Release notes, as update dialogs get them: nothing in them runs, and nothing hidden comes along.
//!
//! The ledger keeps notes as they were written or imported, for the team to read, so every feed cleans
//! what it serves. Signed feeds cover exact bytes, so clean notes must pass unchanged.

mod html;
mod html_limits;
mod markdown;
mod markdown_limits;
mod tags;

use std::borrow::Cow;

use flotilla_workflows::{Code, Element, Notes, Problem, Result};
use pulldown_cmark::Event;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MAX_PAGE_BYTES: usize = 4 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum NotesFormat {
    Text,
    Markdown,
    Html,
}

/// Refuses new notes that would cost far more than their length, here or in a feed.
///
/// Stored notes are never checked: what was taken once is served.
pub fn check_notes(format: NotesFormat, text: &str) -> Result<()> {
    // Some feeds read notes of any format as Markdown.
    markdown_limits::check(text)?;
    match format {
        NotesFormat::Text => Ok(()),
        NotesFormat::Html => html_limits::check(text),
        NotesFormat::Markdown => {
            let shown = visible(format, trimmed(text));
            // Dropping comments can join what they kept apart.
            markdown_limits::check(&shown)?;
            let page = markdown::to_html(&shown);
            if page.len() > MAX_PAGE_BYTES {
                let message = format!("the notes come to more than {} MiB of HTML", MAX_PAGE_BYTES >> 20);
                return Err(Problem::input(Code::TooLarge, message));
            }
            html_limits::check(&page)
        }
    }
}

/// Like [`check_notes`], for the notes among the elements of an item that is to be imported.
pub(crate) fn check_imported(elements: &[Element]) -> Result<()> {
    for element in elements {
        check_imported(&element.children)?;
        match imported_format(element) {
            Some(NotesFormat::Text | NotesFormat::Markdown) => markdown_limits::check(&element.text)?,
            Some(NotesFormat::Html) if !html::is_clean_document(&element.text) => {
                html_limits::check(&element.text)?
            }
            Some(NotesFormat::Html) | None => {}
        }
    }
    Ok(())
}

/// `None` for an element that holds no notes.
fn imported_format(element: &Element) -> Option<NotesFormat> {
    if !element.name.ends_with("description") {
        return None;
    }
    Some(match element.attribute("sparkle:format").map(str::to_ascii_lowercase).as_deref() {
        Some("plain-text") => NotesFormat::Text,
        Some("markdown") => NotesFormat::Markdown,
        _ => NotesFormat::Html,
    })
}

/// What to store for notes that were written as `text`: that text, and its safe HTML.
pub fn render_notes(format: NotesFormat, text: &str) -> Notes {
    let mut notes = for_readers(format, text);
    notes.source = trimmed(text).to_owned();
    notes
}

/// All of `text` that a reader is meant to see, in its own format and as HTML.
fn for_readers(format: NotesFormat, text: &str) -> Notes {
    let mut notes = Notes::default();
    notes.source = visible(format, trimmed(text));
    notes.html = match format {
        NotesFormat::Text => text_to_html(&notes.source),
        NotesFormat::Markdown => html::sanitize(&markdown::to_html(&notes.source)),
        NotesFormat::Html => html::sanitize(trimmed(text)),
    };
    notes
}

/// Stored notes, less all that a reader is not meant to see.
pub fn safe_notes(stored: &Notes) -> Cow<'_, Notes> {
    let mut notes = Cow::Borrowed(stored);
    if !html::is_clean(&stored.source) || markdown::may_hide_text(&stored.source) {
        let again = for_readers(format_of(stored), &stored.source);
        if again.source != stored.source {
            notes.to_mut().source = again.source;
            notes.to_mut().html = again.html;
        }
    }
    // Of a translation, only the HTML was kept.
    for (language, page) in &stored.translations {
        if let Some(page) = html::mended(page) {
            notes.to_mut().translations.insert(language.clone(), page);
        }
    }
    notes
}

/// The notes in their own format, for an app that may show them as text, as Markdown or as HTML.
pub(crate) fn for_any_view(stored: &Notes) -> String {
    let notes = safe_notes(stored);
    let is_html = notes.source.contains('<') && format_of(stored) == NotesFormat::Html;
    if is_html && html::is_clean(&notes.source) && !markdown::has_unsafe_links(&notes.source) {
        return notes.source.clone();
    }
    markdown::inert(&notes.source)
}

/// Cleans the notes among the elements of an imported item. Returns whether anything changed.
pub(crate) fn clean_imported(elements: &mut [Element]) -> bool {
    let mut changed = false;
    for element in elements {
        changed |= clean_imported(&mut element.children);
        let Some(format) = imported_format(element) else { continue };
        let safe = match format {
            // WinSparkle and older Sparkles ignore the format, and show any notes as HTML.
            NotesFormat::Text | NotesFormat::Markdown => markdown::inert(&visible(format, &element.text)),
            NotesFormat::Html if html::is_clean_document(&element.text) => continue,
            NotesFormat::Html => visible(format, &element.text),
        };
        changed |= safe != element.text;
        element.text = safe;
    }
    changed
}

fn trimmed(text: &str) -> &str {
    text.trim_start_matches('\n').trim_end()
}

fn visible(format: NotesFormat, text: &str) -> String {
    let kept = match format {
        NotesFormat::Text => markdown::without_comments(text, &[]),
        NotesFormat::Markdown => markdown::without_hidden_text(text),
        NotesFormat::Html if html::is_clean(text) => text.to_owned(),
        NotesFormat::Html => html::sanitize(text),
    };
    trimmed(&kept).to_owned()
}

fn text_to_html(text: &str) -> String {
    let lines = text.lines().flat_map(|line| [Event::HardBreak, Event::Text(line.into())]);
    let mut page = String::new();
    pulldown_cmark::html::push_html(&mut page, lines.skip(1));
    html::sanitize(&page)
}

/// The ledger does not record the format, but the stored HTML shows which one made it.
fn format_of(notes: &Notes) -> NotesFormat {
    let Notes { source, html, .. } = notes;
    let is_made_as = |format| *html == for_readers(format, source).html;
    // The first release kept comments and titles, so its HTML for each format is the second case.
    if is_made_as(NotesFormat::Text) || *html == text_to_html(source) {
        NotesFormat::Text
    } else if html_limits::check(source).is_err() && is_made_as(NotesFormat::Markdown) {
        // Markdown may quote tags that would be costly to read as HTML.
        NotesFormat::Markdown
    } else if is_made_as(NotesFormat::Html) || html == ammonia::clean(source).trim() {
        NotesFormat::Html
    } else {
        NotesFormat::Markdown
    }
}
