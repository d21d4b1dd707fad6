//! Secrets that their own text gives away, whoever they belong to.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use memchr::memmem;
use regex::bytes::Regex;

pub(super) const PEM_START: &str = "-----BEGIN ";
pub(super) const PRIVATE_KEY: &str = "a private key";
pub(super) const AWS_CREDENTIALS: &str = "AWS credentials";
/// As the environment, the credentials file, and the SDKs spell it.
pub(super) const AWS_SECRET_NAMES: [&str; 3] = ["SECRET_ACCESS_KEY", "secret_access_key", "ecretAccessKey"];

/// Room for an RSA key of 16384 bits.
const MAX_PEM_BYTES: usize = 15 << 10;

pub(super) struct Token {
    pub(super) prefix: &'static str,
    /// How many letters and digits follow the prefix.
    length: std::ops::RangeInclusive<usize>,
    pub(super) name: &'static str,
}

pub(super) static TOKENS: [Token; 9] = [
    Token { prefix: "flt_", length: 64..=128, name: "a Flotilla token" },
    Token { prefix: "ghp_", length: 36..=36, name: "a GitHub token" },
    Token { prefix: "gho_", length: 36..=36, name: "a GitHub token" },
    Token { prefix: "ghr_", length: 36..=76, name: "a GitHub token" },
    Token { prefix: "ghu_", length: 36..=36, name: "a GitHub token" },
    Token { prefix: "ghs_", length: 36..=36, name: "a GitHub token" },
    Token { prefix: "github_pat_", length: 22..=22, name: "a GitHub token" },
    Token { prefix: "npm_", length: 36..=36, name: "an npm token" },
    Token { prefix: "sk_live_", length: 24..=128, name: "a Stripe key" },
];

static PEM_HEADER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY( BLOCK)?-----"));
static AWS_SECRET: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"^["']?[ \t]{0,40}[=:][ \t]{0,40}["']?(?<secret>[A-Za-z0-9+/]{40})([^A-Za-z0-9+/]|$)"#)
});

/// Compiles a pattern of this module's own, for ASCII.
pub(super) fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?-u){text}")).expect("the pattern is a constant")
}

impl Token {
    /// Whether `text`, which comes after the prefix, completes a token.
    pub(super) fn is_completed_by(&self, text: &[u8]) -> bool {
        let longest = text.iter().take(self.length.end() + 1);
        let length = longest.take_while(|byte| byte.is_ascii_alphanumeric()).count();
        self.length.contains(&length) && looks_random(&text[..length])
    }
}

/// Whether `text`, which comes after one of [`AWS_SECRET_NAMES`], gives it a value that is not from AWS's manual.
pub(super) fn assigns_aws_secret(text: &[u8]) -> bool {
    let is_real = |secret: &[u8]| looks_random(secret) && memmem::find(secret, b"EXAMPLE").is_none();
    AWS_SECRET.captures(text).is_some_and(|found| is_real(&found["secret"]))
}

/// Tells a real secret from a name, or from a stand-in such as `xxxx`.
fn looks_random(text: &[u8]) -> bool {
    BTreeSet::from_iter(text).len() >= 10 && text.iter().any(u8::is_ascii_digit)
}

/// What stands between the two markers, if `text` starts with a private key in PEM.
pub(super) fn private_pem_body(text: &[u8]) -> Option<&[u8]> {
    let rest = &text[PEM_HEADER.find(text)?.end()..];
    let length = memmem::find(&rest[..rest.len().min(MAX_PEM_BYTES)], b"-----")?;
    rest[length..].starts_with(b"-----END ").then_some(&rest[..length])
}

/// A parser holds both markers and a manual holds a shortened key, but neither holds a whole one.
pub(super) fn is_whole_key(body: &[u8]) -> bool {
    let is_text = body.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace());
    let mut words = body.split(|byte| !byte.is_ascii_alphanumeric() && !b"+/\\".contains(byte));
    is_text
        && memmem::find(body, b"...").is_none()
        && words.any(|word| word.len() >= 60 && looks_random(word))
}
