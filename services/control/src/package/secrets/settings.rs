//! Telling a secret from a harmless setting, in files of `NAME=value` lines.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::shapes::pattern;

/// The names of settings that mention a secret without being one.
static ABOUT_A_SECRET: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix) PUBLIC_?KEY | PUB_?KEY | PUBLISHABLE | ANON_KEY | SITE_?KEY | ^SU_?PUBLIC
        | ^(USE|ENABLE|DISABLE|REQUIRE|SHOW|ALLOW|MAX|MIN)_
        | _(URL|URI|FILE|PATH|DIR|NAME|ID|ARN|TYPE|TTL|LENGTH|HEADER|ENDPOINT|ENABLED|REQUIRED|POLICY|ROUNDS
            |TIMEOUT|EXPIRY|EXPIRES|EXPIRES_IN|EXPIRATION|LIFETIME|SECONDS|MINUTES|HOURS|DAYS|PREFIX|PROVIDER)$",
    )
});
static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix) (SECRETS?|PASSWORD|PASSWD|PASSPHRASE|TOKEN|CREDENTIALS?)(_|[0-9]*$)
        | (^|_)(PASS|PAT)$ | _(PWD|AUTH)$
        | (API|SECRET|PRIVATE|ACCESS|SIGNING|ENCRYPTION|MASTER|AUTH|ADMIN)_?KEY | ^FLOTILLA_.*KEY",
    )
});
/// Settings that are meant for a browser are public whatever they hold, unless they are called secret.
static FOR_BROWSERS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)(^|_)PUBLIC_"));
static STAND_IN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix) ^( | true | false | yes | no | on | off | none | null | undefined | todo | tbd | x{3,} | \*+ | \.+
        | <.*> | \$\{.*\} | \$\(.*\) | (?-i:\$[A-Z_][A-Z0-9_]*) | %\w+% | \{\{.*\}\}
        | (change|replace)[-_\x20]?(me|this|it).* | your[-_\x20].* | .*[-_]here | placeholder | example | encrypted:.* )$",
    )
});
static LOGIN_IN_URL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)://[^\s/:@]*:(?<secret>[^\s/@]+)@|(password|pwd|accountkey)=(?<also>[^\s;&]+)")
});
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?mx) ^[\x20\t]* (export[\x20\t]+)? (?<name>[^\s=\#;]+?) [\x20\t]* (=|:[\x20\t]) [\x20\t]*
        ( "(?<double>[^"]*)" | '(?<single>[^']*)' | (?<bare>[^\s\#].*?)?? ([\x20\t]*\#.*)? [\x20\t]*$ )"#,
    )
});

/// Whether `value` is more than a mark where a secret is to go.
pub(super) fn is_real(value: &[u8]) -> bool {
    !STAND_IN.is_match(value.trim_ascii())
}

/// Whether `text` has an address or a connection string with a password in it.
pub(super) fn has_login(text: &[u8]) -> bool {
    let logins = LOGIN_IN_URL.captures_iter(text);
    logins
        .filter_map(|login| login.name("secret").or(login.name("also")))
        .any(|found| is_real(found.as_bytes()))
}

/// Whether some line gives a secret its value.
pub(super) fn has_secret(text: &[u8]) -> bool {
    ASSIGNMENT.captures_iter(text).any(|line| {
        let value = ["double", "single", "bare"].into_iter().find_map(|quoting| line.name(quoting));
        value.is_some_and(|value| is_secret(&line["name"], value.as_bytes()))
    })
}

fn is_secret(name: &[u8], value: &[u8]) -> bool {
    if has_login(value) {
        return true;
    }
    let upper = String::from_utf8_lossy(name).to_uppercase();
    let is_public = FOR_BROWSERS.is_match(name) && !upper.contains("SECRET");
    if is_public || ABOUT_A_SECRET.is_match(name) || !is_real(value) {
        return false;
    }
    // `SORT_KEY=name` is a setting, and `STRIPE_KEY` with a long, random value is not.
    let is_long_key = upper.ends_with("KEY") && value.len() >= 16 && value.iter().any(u8::is_ascii_digit);
    is_long_key || SECRET_NAME.is_match(name)
}
