//! Comparing the documents that scripts and browsers read as they are.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Answered, Comparison};

/// Each line of the old text must be in the new one, whatever its spacing.
pub(super) fn lines(old: Answered, new: Answered, found: &mut Comparison) {
    let [old, new] = [old, new].map(|one| {
        let tidied = one.text.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" "));
        BTreeSet::from_iter(tidied.filter(|line| !line.is_empty()))
    });
    for line in old.difference(&new) {
        let rival = new.iter().find(|other| other.split(' ').nth(1) == line.split(' ').nth(1));
        found.differ("an install script", format!("{line:.200}"), rival.map_or("nothing", String::as_str));
    }
}

fn json(old: Answered, new: Answered, found: &mut Comparison) -> Option<[Value; 2]> {
    let read = [old, new].map(|one| serde_json::from_str::<Value>(one.text).ok().filter(Value::is_object));
    let [old, new] = read.each_ref().map(|json| if json.is_some() { "JSON" } else { "no JSON" });
    match read {
        [Some(old), Some(new)] => Some([old, new]),
        _ => {
            found.differ("anyone", old, new);
            None
        }
    }
}

fn path_of(url: &Value) -> Option<String> {
    Some(url::Url::parse(url.as_str()?).ok()?.path().to_owned())
}

pub(super) fn extensions(old: Answered, new: Answered, found: &mut Comparison) {
    let Some([old, new]) = json(old, new, found) else { return };
    let ids =
        [&old, &new].into_iter().filter_map(|one| one["extensions"].as_object()).flat_map(|all| all.keys());
    for id in BTreeSet::from_iter(ids) {
        let [old, new] = [&old, &new].map(|one| path_of(&one["extensions"][id]["external_update_url"]));
        if old != new {
            let shown = |path: Option<String>| {
                path.map_or("not listed".to_owned(), |path| format!("updates from {path}"))
            };
            found.differ(format!("a browser, for {id:.40}"), shown(old), shown(new));
        }
    }
}

/// Each field of the old record must be in the new one.
pub(super) fn records(old: Answered, new: Answered, found: &mut Comparison) {
    if let Some([old, new]) = json(old, new, found) {
        fields("", &old, &new, found);
    }
}

fn fields(place: &str, old: &Value, new: &Value, found: &mut Comparison) {
    if let Some(all) = old.as_object().filter(|_| new.is_object()) {
        return all
            .iter()
            .for_each(|(name, value)| fields(&format!("{place}.{name}"), value, &new[name], found));
    }
    if let Some((old, new)) = old.as_str().zip(new.as_str()).filter(|_| place.ends_with(".url")) {
        found.files.insert((old.to_owned(), new.to_owned()));
    } else if old != new {
        let shown = |value: &Value| {
            if value.is_null() { "nothing".to_owned() } else { format!("{:.100}", value.to_string()) }
        };
        found.differ(format!("a reader of {place:.100}"), shown(old), shown(new));
    }
}
