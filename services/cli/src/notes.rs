//! The values of `--notes`.

use std::collections::BTreeMap;
use std::path::Path;

use flotilla_control::NotesFile;
use flotilla_workflows::{Problem, Result};

/// Reads each `[LANGUAGE=]FILE`. Returns the notes with no language, and the others.
pub(crate) fn read(given: &[String]) -> Result<(Option<NotesFile>, BTreeMap<String, NotesFile>)> {
    let mut main = None;
    let mut translations = BTreeMap::new();
    for text in given {
        let repeated = match text.split_once('=').filter(|_| !Path::new(text).exists()) {
            Some((language, path)) => {
                translations.insert(language.to_owned(), NotesFile::read(path.as_ref())?)
            }
            None => main.replace(NotesFile::read(text.as_ref())?),
        };
        if repeated.is_some() {
            return Err(Problem::input("bad_input", "--notes is given twice for one language"));
        }
    }
    Ok((main, translations))
}
