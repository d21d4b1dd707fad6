//! Adding settings to a config file, and leaving the rest of it as its owner saved it.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use flotilla_workflows::{Problem, Result};

/// A top-level key of the config, and its text.
pub(crate) type Setting = (&'static str, String);

pub(super) fn line((key, value): &Setting) -> String {
    // A JSON string is also a TOML string.
    format!("{key} = {}", serde_json::json!(value))
}

/// The new lines follow `base_url`, which every config has above its first table.
fn with_settings(text: &str, settings: &[Setting]) -> String {
    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let is_base_url =
        |line: &str| line.trim_start_matches(['\u{feff}', ' ', '\t', '"', '\'']).starts_with("base_url");
    let mut lines = Vec::from_iter(text.split_inclusive('\n').map(str::to_owned));
    let after = lines.iter().position(|line| is_base_url(line)).unwrap_or(0);
    if let Some(last) = lines.get_mut(after).filter(|line| !line.ends_with('\n')) {
        last.push_str(line_end);
    }
    let at = lines.len().min(after + 1);
    lines.splice(at..at, settings.iter().map(|setting| line(setting) + line_end));
    lines.concat()
}

/// Drops the lines above the first table that give one of these keys.
pub(crate) fn without(text: &str, keys: &[&str]) -> String {
    let key_of = |line: &str| {
        line.split('=').next().unwrap_or_default().trim_matches(['\u{feff}', ' ', '\t', '"', '\'']).to_owned()
    };
    let mut is_top = true;
    let is_kept = |line: &&str| {
        is_top &= !line.trim_start().starts_with('[');
        !is_top || !keys.contains(&key_of(line).as_str())
    };
    text.split_inclusive('\n').filter(is_kept).collect()
}

/// Adds the settings, in place of any that have their keys. The file is replaced whole or not at all.
pub(crate) fn set(path: &Path, settings: &[Setting]) -> Result<()> {
    let keys = Vec::from_iter(settings.iter().map(|(key, _)| *key));
    let add = || -> io::Result<()> {
        let path = path.canonicalize()?;
        let bytes = fs::read(&path)?;
        let text = String::from_utf8(bytes.clone()).or_else(|_| crate::text::decode(&bytes))?;
        let edited = with_settings(&without(&text, &keys), settings);
        if toml::from_str::<toml::Table>(&crate::text::decode(edited.as_bytes())?).is_err() {
            return Err(io::Error::other("there is no plain base_url line to put it after"));
        }
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
        file.write_all(edited.as_bytes())?;
        file.as_file().set_permissions(fs::metadata(&path)?.permissions())?;
        file.as_file().sync_all()?;
        file.persist(&path).map(drop).map_err(io::Error::from)
    };
    let lines = flotilla_compat::listed(settings.iter().map(line));
    add().map_err(Problem::io(format!("add {lines} to {}", path.display())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_keeps_its_mark_and_its_line_ends() {
        let pin = [("ledger_key", "a\\b".to_owned())];
        for (before, after) in [
            (
                "\u{feff}base_url = 'x'\r\n[tuf]\r\n",
                "\u{feff}base_url = 'x'\r\nledger_key = \"a\\\\b\"\r\n[tuf]\r\n",
            ),
            (
                "# base_url\n  \"base_url\" = 'x'",
                "# base_url\n  \"base_url\" = 'x'\nledger_key = \"a\\\\b\"\n",
            ),
        ] {
            assert_eq!(with_settings(before, &pin), after);
        }
    }
}
