//! Translations: the folders under `_locales`, their messages, and the fields that name one.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_workflows::Result;
use serde_json::{Map, Value};

use super::Review;
use crate::package::crx::json::{self, Dialect};
use crate::package::crx::manifest::strings_at;

/// The languages whose folders Chromium looks at. It passes over any other.
const LANGUAGES: &str = "af ak am ar as az be bg bm bn bo br bs ca ce cs cy da de dz ee el en eo es et eu fa ff fi fil fo fr fy \
    ga gd gl gu gv ha haw he hi hr hu hy ia id ig ii is it ja jv ka ki kk kl km kn ko kok ks ku kw ky lb lg ln lo lt lu lv mg mi \
    mk ml mn mr ms mt my nb nd ne nl nn no om or os pa pl ps pt qu rm rn ro ru rw sa sc sd se sg si sk sl sn so sq sr su sv sw \
    ta te tg th ti tk to tr tt ug uk ur uz vi wo xh yi yo zh zu";

const TRANSLATED: [&str; 6] = [
    "name",
    "short_name",
    "description",
    "action.default_title",
    "commands.*.description",
    "omnibox.keyword",
];

/// By name, in small letters.
type Messages = BTreeMap<String, String>;

fn is_locale(name: &str) -> bool {
    let mut parts = name.split('_');
    let language = parts.next().unwrap_or_default();
    LANGUAGES.split(' ').any(|known| known.eq_ignore_ascii_case(language))
        && parts.all(|part| (2..=4).contains(&part.len()) && part.chars().all(|c| c.is_ascii_alphanumeric()))
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '@')
}

/// The names in `text` that stand between two marks, in small letters. What is no name is left as text.
fn names_between(mut text: &str, opening: &str, closing: &str) -> Vec<String> {
    let mut names = Vec::new();
    while let Some((_, rest)) = text.split_once(opening) {
        let Some((name, after)) = rest.split_once(closing) else { break };
        text = if is_name(name) { after } else { rest };
        names.extend(is_name(name).then(|| name.to_ascii_lowercase()));
    }
    names
}

pub(super) fn check(review: &mut Review) -> Result<()> {
    let inside =
        Vec::from_iter(review.source.entries.keys().filter_map(|path| path.strip_prefix("_locales/")));
    let has_folder = !inside.is_empty();
    let folders =
        BTreeSet::from_iter(inside.into_iter().filter_map(|path| Some(path.split_once('/')?.0.to_owned())));
    let Some(default) = review.manifest["default_locale"].as_str() else {
        if has_folder {
            review.reject("it has _locales, but its manifest.json has no default_locale", "add one, like en");
        }
        return Ok(());
    };
    if !is_locale(default) {
        review.reject(
            format!("its default_locale {default:.40?} is not one that Chromium knows"),
            "write it like en or pt_BR",
        );
    } else if let Some(messages) = read(review, default)? {
        check_uses(review, default, &messages);
    }
    for folder in folders.iter().filter(|folder| *folder != default) {
        if is_locale(folder) {
            read(review, folder)?;
        } else if is_locale(&folder.replace('-', "_")) {
            review.doubt(format!("Chromium ignores _locales/{folder}; it needs _ in place of -"));
        }
    }
    Ok(())
}

/// A wrong message is found only by a Chromium that runs in that language, and there it rejects the package.
fn read(review: &mut Review, locale: &str) -> Result<Option<Messages>> {
    let path = format!("_locales/{locale}/messages.json");
    if !review.source.has(&path) {
        review.reject(format!("it has no {path}"), "add that file, or remove the folder");
        return Ok(None);
    }
    let parsed = json::parse::<Map<String, Value>>(&review.read(&path)?, Dialect::Manifest, "a JSON object");
    let entries = match parsed {
        Ok(entries) => entries,
        Err(why) => {
            review.reject(format!("its {path} {why}"), "correct that file");
            return Ok(None);
        }
    };
    let mut messages = Messages::new();
    for (name, entry) in &entries {
        if let Err(why) = check_entry(name, entry) {
            review.reject(format!("the entry {name:.100?} of its {path} {why}"), "correct that entry");
        }
        messages.insert(name.to_ascii_lowercase(), entry["message"].as_str().unwrap_or("?").to_owned());
    }
    Ok(Some(messages))
}

fn check_entry(name: &str, entry: &Value) -> Result<(), String> {
    if !is_name(name) || name.starts_with("@@") {
        return Err("has a name with more than letters, digits and _ in it".to_owned());
    }
    let message = entry["message"].as_str().ok_or("has no message")?;
    let mut defined = BTreeSet::new();
    if let Some(placeholders) = entry.get("placeholders") {
        for (name, placeholder) in
            placeholders.as_object().ok_or("has placeholders that are not an object")?
        {
            if !is_name(name) || !placeholder["content"].is_string() {
                return Err(format!(
                    "has the placeholder {name:.100?}, which lacks a plain name or its content"
                ));
            }
            defined.insert(name.to_ascii_lowercase());
        }
    }
    match names_between(message, "$", "$").into_iter().find(|used| !defined.contains(used)) {
        Some(used) => Err(format!("uses ${used:.100}$, which is not among its placeholders")),
        None => Ok(()),
    }
}

fn check_uses(review: &mut Review, locale: &str, messages: &Messages) {
    for (place, text) in TRANSLATED.iter().flat_map(|path| strings_at(review.manifest, path)) {
        for name in names_between(text, "__MSG_", "__").into_iter().filter(|name| !name.starts_with("@@")) {
            let is_all_of_name = place == "name" && text.len() == "__MSG___".len() + name.len();
            if messages.get(&name).is_none_or(|message| message.is_empty() && is_all_of_name) {
                let cause = format!(
                    "its {place} uses the message {name:.100}, which _locales/{locale}/messages.json does not give"
                );
                review.reject(cause, "add it there");
            }
        }
    }
}
