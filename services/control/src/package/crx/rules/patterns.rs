//! Match patterns, and the lists of those who may reach an extension.

use flotilla_signing::ExtensionId;

use super::Review;
use crate::package::crx::manifest::{strings_at, values_at};

const PAGE_SCHEMES: &str = "* http https file ftp";
const ALL_SCHEMES: &str = "* http https file ftp ws wss chrome chrome-extension filesystem";
const FIX: &str = "write it like https://*.example.com/*";

/// The path of a pattern, or what is wrong with it.
fn path_of<'a>(pattern: &'a str, schemes: &str) -> Result<&'a str, &'static str> {
    if pattern == "<all_urls>" {
        return Ok("/*");
    }
    let (scheme, rest) = pattern.split_once("://").ok_or("has no scheme with ://")?;
    if !schemes.split(' ').any(|allowed| allowed == scheme) {
        return Err("has a scheme that is not allowed there");
    }
    if rest.is_empty() || (rest.starts_with('/') && scheme != "file") {
        return Err("has no host");
    }
    match rest.find('/') {
        Some(slash) if scheme == "file" => Ok(&rest[slash..]),
        None if scheme == "file" => Ok("/*"),
        Some(slash) => check_host(scheme, &rest[..slash]).map(|()| &rest[slash..]),
        None => Err("has no path"),
    }
}

fn check_host(scheme: &str, authority: &str) -> Result<(), &'static str> {
    let (host, port) = match authority.rsplit_once(':') {
        Some((host, port)) if !port.ends_with(']') => (host, port),
        _ => (authority, "*"),
    };
    if port != "*" && (scheme == "*" || port.parse::<u16>().is_err()) {
        return Err("has a port that is not allowed");
    }
    let domain = host.strip_prefix("*.").unwrap_or(host);
    match domain {
        _ if host == "*" => Ok(()),
        "" => Err("has no host"),
        _ if domain.contains('*') => Err("has a * in its host that is not all of it, or its first part"),
        _ if domain.contains(['@', '?', '#', '\\']) => Err("has a host that is not valid"),
        _ => Ok(()),
    }
}

/// Returns the place and the path of each pattern that is sound.
fn check_patterns<'a>(
    review: &mut Review,
    patterns: Vec<(String, &'a str)>,
    schemes: &str,
) -> Vec<(String, &'a str)> {
    let mut sound = Vec::new();
    for (place, pattern) in patterns {
        match path_of(pattern, schemes) {
            Ok(path) => sound.push((place, path)),
            Err(why) => review.reject(format!("the pattern {pattern:.200?} in its {place} {why}"), FIX),
        }
    }
    sound
}

pub(super) fn check(review: &mut Review) {
    let manifest = review.manifest;
    for (script_place, script) in values_at(manifest, "content_scripts.*") {
        let placed = |field| {
            let own = strings_at(script, field).into_iter();
            own.map(|(place, pattern)| (format!("{script_place}.{place}"), pattern)).collect()
        };
        let matched = check_patterns(review, placed("matches.*"), PAGE_SCHEMES);
        check_patterns(review, placed("exclude_matches.*"), PAGE_SCHEMES);
        if script["matches"].as_array().is_some_and(Vec::is_empty) {
            review.reject(format!("its {script_place}.matches is empty"), FIX);
        }
        if script["match_origin_as_fallback"] == true {
            require_whole_origins(review, matched);
        }
    }
    let matched =
        check_patterns(review, strings_at(manifest, "web_accessible_resources.*.matches.*"), ALL_SCHEMES);
    require_whole_origins(review, matched);
    check_patterns(review, strings_at(manifest, "externally_connectable.matches.*"), ALL_SCHEMES);
    for (place, pattern) in strings_at(manifest, "host_permissions.*") {
        if let Err(why) = path_of(pattern, ALL_SCHEMES) {
            review.doubt(format!("Chromium ignores the pattern {pattern:.200?} in its {place}, which {why}"));
        }
    }
    check_audiences(review);
}

fn require_whole_origins(review: &mut Review, matched: Vec<(String, &str)>) {
    for (place, _) in matched.into_iter().filter(|(_, path)| *path != "/*") {
        review.reject(format!("the pattern in its {place} has a path, and there it must be /*"), FIX);
    }
}

fn check_audiences(review: &mut Review) {
    let manifest = review.manifest;
    for (place, entry) in
        values_at(manifest, "web_accessible_resources.*").into_iter().filter(|(_, one)| one.is_object())
    {
        if entry.get("matches").is_none()
            && entry.get("extension_ids").is_none()
            && entry["use_dynamic_url"] != true
        {
            review
                .reject(format!("its {place} does not say who may load it"), "add matches or extension_ids");
        }
        let ids = strings_at(entry, "extension_ids.*");
        if ids.len() > 1 && ids.iter().any(|(_, id)| *id == "*") {
            review.reject(format!("its {place}.extension_ids has both * and ids"), "keep one or the other");
        }
    }
    for path in ["web_accessible_resources.*.extension_ids.*", "externally_connectable.ids.*", "import.*.id"]
    {
        let is_id = |text: &str| text == "*" || text.to_ascii_lowercase().parse::<ExtensionId>().is_ok();
        for (place, _) in strings_at(manifest, path).into_iter().filter(|(_, id)| !is_id(id)) {
            review.reject(format!("its {place} is not an extension id"), "an id is 32 letters from a to p");
        }
    }
}
