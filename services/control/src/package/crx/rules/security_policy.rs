//! The content security policies that Manifest V3 allows.

use super::Review;

pub(super) fn check(review: &mut Review) {
    let policies = &review.manifest["content_security_policy"];
    for field in ["extension_pages", "sandbox"] {
        let Some(policy) = policies[field].as_str() else { continue };
        let place = format!("its content_security_policy.{field}");
        let policy = policy.to_ascii_lowercase();
        if policy.contains([',', '\r', '\n', '\0']) {
            review
                .reject(format!("{place} has a comma or a line break"), "put only ; between its directives");
        } else if field == "sandbox" {
            check_sandbox(review, &place, &policy);
        } else {
            check_pages(review, &place, &policy);
        }
    }
}

/// The values of the first directive of that name.
fn directive<'a>(policy: &'a str, name: &str) -> Option<Vec<&'a str>> {
    policy.split(';').find_map(|directive| {
        let mut words = directive.split_whitespace();
        (words.next() == Some(name)).then(|| words.collect())
    })
}

fn is_local(source: &str) -> bool {
    let is_this_machine =
        |host: &str| source.strip_prefix(host).is_some_and(|rest| rest.is_empty() || rest.starts_with(':'));
    ["'self'", "'none'", "'wasm-unsafe-eval'"].contains(&source)
        || is_this_machine("http://localhost")
        || is_this_machine("http://127.0.0.1")
}

fn check_pages(review: &mut Review, place: &str, policy: &str) {
    let Some(for_scripts) =
        ["script-src", "default-src"].into_iter().find(|name| directive(policy, name).is_some())
    else {
        return review.reject(format!("{place} has no script-src"), "add: script-src 'self'");
    };
    for name in [for_scripts, "object-src", "worker-src"] {
        for source in
            directive(policy, name).unwrap_or_default().into_iter().filter(|source| !is_local(source))
        {
            review.reject(
                format!("{place} has {source:.100} in {name}"),
                "Manifest V3 allows only 'self', 'none' and 'wasm-unsafe-eval' there; other code must run in a sandbox page",
            );
        }
    }
}

fn check_sandbox(review: &mut Review, place: &str, policy: &str) {
    if directive(policy, "sandbox").is_none_or(|values| values.contains(&"allow-same-origin")) {
        review.reject(
            format!("{place} needs a sandbox directive without allow-same-origin"),
            "begin it with: sandbox allow-scripts;",
        );
    }
}
