//! Files that are secrets by what they are: the places where tools keep their credentials.

use std::sync::LazyLock;

use memchr::memmem;
use regex::bytes::Regex;

use super::settings::{has_login, has_secret, is_real};
use super::shapes::{self, AWS_CREDENTIALS, PRIVATE_KEY, pattern};

/// A `.env` with one of these in its name shows what to fill in.
const SAMPLES: [&str; 6] = ["example", "sample", "template", "tmpl", "dist", "schema"];

/// The object identifiers that mark a private key in JKS, JCEKS and PKCS#12.
const KEY_ENTRIES: [&[u8]; 4] = [
    b"\x2b\x06\x01\x04\x01\x2a\x02\x11\x01\x01",
    b"\x2b\x06\x01\x04\x01\x2a\x02\x13\x01",
    b"\x2a\x86\x48\x86\xf7\x0d\x01\x0c\x0a\x01\x01",
    b"\x2a\x86\x48\x86\xf7\x0d\x01\x0c\x0a\x01\x02",
];

static JAVA_KEYSTORE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(\xfe\xed\xfe\xed|\xce{4})\x00{3}[\x01\x02]"));
static JAVA_STORE_OF_CERTIFICATES: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?s)^.{8}(\x00{4}|.{4}\x00{3}\x02)"));
static PKCS12: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)^\x30.{1,4}\x02\x01\x03\x30"));
static DER_KEY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?s)^\x30.{1,3}\x02\x01(\x00(\x30.\x06.(\x2a\x86\x48|\x2b\x65)|\x02[\x81\x82])|\x01\x04[\x20\x30\x42])",
    )
});
static KEY_FILE_NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(ledger|(component|tuf|webhook)-.+)\.key($|\.)|(priv|secret).*(key|pem|txt)$|^(sparkle|eddsa).*\.key$",
    )
});
static LONE_KEY: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*(whsec_)?[A-Za-z0-9+/]{43,128}={0,2}\s*$"));

static NETRC: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^([^#\n]*\s)?password\s+(?<secret>\S+)"));
static GIT_LOGIN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)(https?://|authorization:\s*\w+\s+)(?<secret>[\w+/=-]{20,})(@|\s*$|\s*\n|\x22)")
});
static YAML_LOGIN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?m)^[\s-]*(token|oauth_token|password|client-key-data|npmAuthToken):[ \t]*["']?(?<secret>[^\s"']+)"#,
    )
});
static DOCKER_LOGIN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#""(auth|password|identitytoken)"\s*:\s*"(?<secret>[^"]+)""#));
static GOOGLE_ACCOUNT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#""type"\s*:\s*"(service_account|authorized_user)""#));
static GOOGLE_SECRET: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#""(private_key|refresh_token)"\s*:\s*"(?<secret>[^"]+)""#));
static PGPASS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^[^#:\n]*(:[^:\n]*){3}:(?<secret>.+)$"));

/// What kind of secret the file at `path` is, judged by its first bytes.
pub(super) fn kind_of_secret(path: &str, head: &[u8]) -> Option<&'static str> {
    let path = format!("/{}", path.to_lowercase());
    let path =
        [".bz2", ".gz", ".xz", ".zst"].into_iter().find_map(|end| path.strip_suffix(end)).unwrap_or(&path);
    let name = path.rsplit('/').next().unwrap_or_default();
    // macOS puts the attributes of a file beside it, under such a name.
    if head.is_empty() || (name.starts_with("._") && head.starts_with(b"\0\x05\x16\x07")) {
        return None;
    }
    if path.contains("/.flotilla/keys/") && name != ".gitignore" {
        return Some("a key of a Flotilla product");
    }
    // Git packs its objects in a way that is not searched. This one file stands for all of them.
    if path.ends_with("/.git/head") {
        return Some("the way into a Git repository's whole history");
    }
    if is_keystore(name, head) {
        return Some("a keystore");
    }
    if is_private_key(name, head) {
        return Some(PRIVATE_KEY);
    }
    credentials(path, name, head)
}

/// Cryptographic libraries carry keys for their self-tests, which are no secret.
pub(super) fn is_shared_library(path: &str, head: &[u8]) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default().to_lowercase();
    let is_named_so = name.split('.').skip(1).any(|part| matches!(part, "so" | "dylib" | "dll"));
    let magics: [&[u8]; 4] = [b"\x7fELF", b"MZ", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"];
    is_named_so && magics.iter().any(|magic| head.starts_with(magic))
}

/// A store of certificates alone, such as the `cacerts` of a Java runtime, is not one.
fn is_keystore(name: &str, head: &[u8]) -> bool {
    let has_key = || KEY_ENTRIES.iter().any(|entry| memmem::find(head, entry).is_some());
    let extension = name.rsplit_once('.').unwrap_or_default().1;
    if JAVA_KEYSTORE.is_match(head) {
        return has_key() || !JAVA_STORE_OF_CERTIFICATES.is_match(head);
    }
    if PKCS12.is_match(head) {
        return has_key();
    }
    matches!(extension, "jks" | "jceks" | "keystore" | "p12" | "pfx" | "kdbx" | "keychain-db")
}

fn is_private_key(name: &str, head: &[u8]) -> bool {
    let pem = shapes::private_pem_body(head.trim_ascii_start());
    pem.is_some_and(is_real)
        || head.starts_with(b"PuTTY-User-Key-File-")
        || head.starts_with(b"---- BEGIN SSH2 ENCRYPTED PRIVATE KEY")
        || DER_KEY.is_match(head)
        || (LONE_KEY.is_match(head) && KEY_FILE_NAME.is_match(name.as_bytes()) && !name.contains("pub"))
}

fn is_env(name: &str) -> bool {
    let is_named_so = name == ".envrc"
        || name.ends_with(".env")
        || [".env.", ".env-", ".env_", ".env~"].iter().any(|start| name.starts_with(start));
    let is_code = [".js", ".mjs", ".cjs", ".ts", ".map", ".md"].iter().any(|end| name.ends_with(end));
    is_named_so && !is_code && !name.split(['.', '-', '_']).any(|part| SAMPLES.contains(&part))
}

fn credentials(path: &str, name: &str, head: &[u8]) -> Option<&'static str> {
    // Few files get this far, so the others are never decoded.
    let text = || encoding_rs::UTF_8.decode(head).0.replace('\r', "\n").into_bytes();
    let names_secret = |rule: &Regex| rule.captures_iter(&text()).any(|found| is_real(&found["secret"]));
    let is_in = |folder: &str| path.contains(&format!("/{folder}/"));
    let (holds_secret, kind) = match name {
        _ if is_env(name) => (has_secret(&text()), "secret settings"),
        "credentials" | "config" if is_in(".aws") => (has_secret(&text()), AWS_CREDENTIALS),
        "credentials" | ".s3cfg" | ".boto" => (has_secret(&text()), "credentials"),
        "credentials.toml" if is_in(".cargo") => (has_secret(&text()), "a registry login"),
        ".npmrc" | ".pypirc" => (has_secret(&text()), "a registry login"),
        ".yarnrc.yml" => (names_secret(&YAML_LOGIN), "a registry login"),
        ".netrc" | "_netrc" => (names_secret(&NETRC), "a login"),
        ".pgpass" => (names_secret(&PGPASS), "a database login"),
        ".git-credentials" => (has_login(&text()) || text().contains(&b'@'), "a Git login"),
        "config" | ".gitconfig" if is_in(".git") || name == ".gitconfig" => {
            (has_login(&text()) || names_secret(&GIT_LOGIN), "a Git login")
        }
        "config.json" if is_in(".docker") => (names_secret(&DOCKER_LOGIN), "a registry login"),
        "config" if is_in(".kube") => (names_secret(&YAML_LOGIN), "a cluster login"),
        "hosts.yml" if is_in("gh") => (names_secret(&YAML_LOGIN), "a GitHub login"),
        _ if name.ends_with(".json") && head.len() <= 16 << 10 => {
            (GOOGLE_ACCOUNT.is_match(head) && names_secret(&GOOGLE_SECRET), "the key of a service account")
        }
        _ => return None,
    };
    holds_secret.then_some(kind)
}
