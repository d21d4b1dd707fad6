//! Keyboard shortcuts.

use flotilla_compat::Os;
use serde_json::Value;

use super::Review;

const MOST_SHORTCUTS: usize = 4;
const NAMED_KEYS: &str = "Comma Period Home End PageUp PageDown Space Insert Delete Up Down Left Right Tab";
const MEDIA_KEYS: [&str; 4] = ["MediaNextTrack", "MediaPlayPause", "MediaPrevTrack", "MediaStop"];
const ACTIONS: [&str; 3] = ["_execute_action", "_execute_browser_action", "_execute_page_action"];
const FIX: &str = "write it like Ctrl+Shift+K or Alt+K";

pub(super) fn check(review: &mut Review) {
    let mut shortcuts = 0;
    for (name, command) in
        review.manifest["commands"].as_object().into_iter().flatten().filter(|(_, one)| one.is_object())
    {
        let place = format!("its command {name:.100}");
        if !ACTIONS.contains(&name.as_str()) && command["description"].as_str().is_none_or(str::is_empty) {
            review.reject(format!("{place} has no description"), "add one");
        }
        let suggested = match &command["suggested_key"] {
            Value::Object(keys) => {
                Vec::from_iter(keys.iter().map(|(system, key)| (system.as_str(), key.as_str())))
            }
            Value::String(key) if !key.is_empty() => vec![("default", Some(key.as_str()))],
            _ => continue,
        };
        check_systems(review, &place, &suggested);
        for (system, key) in &suggested {
            if let Err(why) = check_shortcut(system, key.unwrap_or_default()) {
                review
                    .reject(format!("the shortcut {:.100?} of {place} {why}", key.unwrap_or_default()), FIX);
            }
        }
        shortcuts +=
            usize::from(suggested.iter().any(|(_, key)| !MEDIA_KEYS.contains(&key.unwrap_or_default())));
    }
    if shortcuts > MOST_SHORTCUTS {
        let cause = format!("its commands suggest {shortcuts} shortcuts, and at most {MOST_SHORTCUTS} may");
        review.reject(cause, "remove suggested_key from the others; users can still give them one");
    }
}

fn check_systems(review: &mut Review, place: &str, suggested: &[(&str, Option<&str>)]) {
    let has = |wanted: &str| suggested.iter().any(|(system, _)| *system == wanted);
    let spelt = |os: &Os| if *os == Os::Macos { "mac" } else { os.as_str() };
    if let Some(system) = review.systems.iter().map(spelt).find(|system| !has(system) && !has("default")) {
        review.reject(
            format!("{place} suggests no shortcut for {system}"),
            "add a default to its suggested_key",
        );
    }
}

fn check_shortcut(system: &str, shortcut: &str) -> Result<(), &'static str> {
    if !["default", "windows", "mac", "linux", "chromeos"].contains(&system) {
        return Err("is for a system that Chromium does not know");
    }
    let words = Vec::from_iter(shortcut.split('+').map(str::trim));
    if matches!(words[..], [only] if MEDIA_KEYS.contains(&only)) {
        return Ok(());
    }
    let is_mac = system == "mac";
    let is_control = |word: &&str| *word == "Ctrl" || (is_mac && ["Command", "MacCtrl"].contains(word));
    let is_alt = |word: &&str| *word == "Alt" || (is_mac && *word == "Option");
    let is_modifier =
        |word: &&str| is_control(word) || is_alt(word) || (system == "chromeos" && *word == "Search");
    let is_key = |word: &str| {
        matches!(word.as_bytes(), [b'A'..=b'Z' | b'0'..=b'9']) || NAMED_KEYS.split(' ').any(|key| key == word)
    };
    let others = Vec::from_iter(words.iter().filter(|word| !is_modifier(word) && **word != "Shift"));
    if !matches!(others[..], [key] if is_key(key)) {
        Err("does not have exactly one key that Chromium knows on that system, such as a capital letter")
    } else if !words.iter().any(is_modifier) {
        Err("has neither Ctrl nor Alt")
    } else if words.iter().any(is_control) && words.iter().any(is_alt) {
        Err("has both Ctrl and Alt, which many keyboards take for AltGr")
    } else if words.len() > 3 {
        Err("has more than two modifiers")
    } else {
        Ok(())
    }
}
