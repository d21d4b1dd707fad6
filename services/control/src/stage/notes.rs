//! Release notes, from the files that a staging brings.

use std::collections::BTreeMap;
use std::path::Path;

use flotilla_feeds::{check_notes, render_notes, safe_notes};
use flotilla_workflows::{Code, Notes, Problem, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text::read_text;
pub use flotilla_feeds::NotesFormat;

const MAX_NOTES_BYTES: u64 = 256 * 1024;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NotesFile {
    pub format: NotesFormat,
    pub text: String,
}

impl NotesFile {
    /// The extension gives the format: `.md`, `.html`, or else plain text.
    pub fn read(path: &Path) -> Result<Self> {
        let format =
            match path.extension().map(|extension| extension.to_string_lossy().to_lowercase()).as_deref() {
                Some("md" | "markdown") => NotesFormat::Markdown,
                Some("html" | "htm") => NotesFormat::Html,
                _ => NotesFormat::Text,
            };
        Ok(Self { format, text: read_text(path, MAX_NOTES_BYTES)? })
    }

    /// `None` for notes that say nothing.
    pub(crate) fn render(&self) -> Result<Option<Notes>> {
        if self.text.len() as u64 > MAX_NOTES_BYTES {
            return Err(Problem::input(
                Code::TooLarge,
                format!("the notes are larger than {} KiB", MAX_NOTES_BYTES / 1024),
            ));
        }
        if self.text.trim_start().starts_with("{\\rtf") {
            let problem = Problem::input(
                "bad_input",
                "the notes are RTF, which update dialogs would show with all its codes",
            );
            return Err(problem
                .hint("save them as Markdown, HTML or plain text; in TextEdit, choose Make Plain Text"));
        }
        let uncoloured = anstream::adapter::strip_str(&self.text).to_string();
        let text = without_front_matter(&uncoloured);
        check_notes(self.format, text)?;
        let notes = render_notes(self.format, text);
        let says_something = !safe_notes(&notes).source.is_empty();
        Ok(says_something.then_some(notes))
    }
}

/// Static site generators keep a page's settings at its top, between two lines of `---` or `+++`.
fn without_front_matter(text: &str) -> &str {
    let is_setting = |line: &str| {
        let key =
            line.split([':', '=']).next().filter(|key| key.len() < line.len()).unwrap_or_default().trim_end();
        !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
    };
    let mut lines = text.trim_start_matches('\n').split_inclusive('\n');
    let Some(fence) = lines.next().map(str::trim_end).filter(|line| ["---", "+++"].contains(line)) else {
        return text;
    };
    // A page may also begin with a rule.
    if !lines.clone().next().is_some_and(is_setting) || !lines.any(|line| line.trim_end() == fence) {
        return text;
    }
    &text[text.len() - lines.map(str::len).sum::<usize>()..]
}

/// The main notes are taken to be in English, which may also be given as a translation.
pub(crate) fn render_all(
    main: Option<&NotesFile>,
    translations: &BTreeMap<String, NotesFile>,
    remarks: &mut Vec<String>,
) -> Result<Option<Notes>> {
    let bad = |message: String| Err(Problem::input("bad_input", message));
    let is_tag = |tag: &&String| {
        (2..=35).contains(&tag.len()) && tag.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    };
    if let Some(tag) = translations.keys().find(|tag| !is_tag(tag)) {
        return bad(format!("{tag:.40?} is not a language, like de or pt-BR"));
    }
    let (english, others): (Vec<_>, Vec<_>) =
        translations.iter().partition(|(tag, _)| tag.eq_ignore_ascii_case("en"));
    let mut mains = main.into_iter().chain(english.into_iter().map(|(_, file)| file));
    let rendered = mains.next().map(NotesFile::render).transpose()?;
    if matches!(rendered, Some(None)) {
        remarks.push("the notes file is empty, or has only comments, so it adds no notes".to_owned());
    }
    let notes = rendered.flatten();
    let second = mains.next();
    if second.is_some() || (notes.is_none() && !others.is_empty()) {
        return bad(
            "give one set of notes with no language, or in en, for users of any other language".into()
        );
    }
    let Some(mut notes) = notes else { return Ok(None) };
    for (tag, file) in others {
        match file.render()? {
            Some(rendered) => drop(notes.translations.insert(tag.replace('_', "-"), rendered.html)),
            None => remarks.push(format!("the notes file for {tag} is empty, so it adds no translation")),
        }
    }
    Ok(Some(notes))
}
