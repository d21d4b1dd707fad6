//! The files of content scripts.

use std::collections::BTreeSet;

use flotilla_workflows::Result;

use super::{Review, file_path, has_extension};
use crate::package::crx::manifest::{strings_at, values_at};

/// The field, what it names, and the extensions of the files that Chromium loads from it.
const FILES: [(&str, &str, &str); 2] = [
    ("content_scripts.*.js.*", "content script", "js mjs"),
    ("content_scripts.*.css.*", "style sheet", "css scss"),
];

/// Unicode keeps these for a program's own use, and Chromium does not count them as UTF-8.
fn is_noncharacter(c: char) -> bool {
    matches!(c, '\u{fdd0}'..='\u{fdef}') || u32::from(c) & 0xfffe == 0xfffe
}

pub(super) fn check(review: &mut Review) -> Result<()> {
    let manifest = review.manifest;
    for (place, script) in
        values_at(manifest, "content_scripts.*").into_iter().filter(|(_, one)| one.is_object())
    {
        if values_at(script, "js.*").is_empty() && values_at(script, "css.*").is_empty() {
            review.reject(format!("its {place} names no js or css file"), "add one, or remove the entry");
        }
    }
    for (field, what, extensions) in FILES {
        for written in
            BTreeSet::from_iter(strings_at(manifest, field).into_iter().map(|(_, written)| written))
        {
            let path = file_path(written);
            let is_plain = !path.contains([':', '\\']) && path.split('/').all(|part| part != "..");
            if !is_plain || !has_extension(&path, extensions) {
                review.doubt(format!(
                    "Chromium does not load its {what} {written:.200?}, for its path or its extension"
                ));
            } else if review.require(what, &path) {
                check_text(review, what, &path)?;
            }
        }
    }
    Ok(())
}

fn check_text(review: &mut Review, what: &str, path: &str) -> Result<()> {
    match str::from_utf8(&review.read(path)?).map(|text| text.chars().find(|c| is_noncharacter(*c))) {
        Ok(None) => {}
        Ok(Some(c)) => review.reject(
            format!("its {what} {path} holds U+{:04X}, which Chromium does not take for UTF-8", u32::from(c)),
            "have the minifier write only ASCII, as with charset: 'ascii' or ascii_only",
        ),
        Err(_) => review.reject(format!("its {what} {path} is not UTF-8 text"), "save it as UTF-8"),
    }
    Ok(())
}
