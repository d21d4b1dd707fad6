//! Which addresses may stand for a file for good.

use flotilla_compat::ReleaseId;
use url::Url;

use crate::config::is_web;
use crate::ledger::State;
use crate::problem::{Problem, Result};
use crate::release::File;

const MAX_URL_BYTES: usize = 2000;
/// Each is in the name of a parameter of some host's signed links.
const SIGNED: [&str; 6] = ["signature", "sig", "token", "expires", "jwt", "credential"];

fn has_word(text: &str, words: &[&str]) -> bool {
    text.split(|c: char| !c.is_ascii_alphanumeric())
        .any(|word| words.iter().any(|known| word.eq_ignore_ascii_case(known)))
}

/// The address as feeds will have it. A refusal quotes none that may hold a secret.
pub fn hosted_url(typed: &str, release: &ReleaseId) -> Result<String> {
    let bad = |message: &str, hint: &str| Err(Problem::input("bad_url", message).hint(hint));
    let url = Url::parse(typed.trim()).ok().filter(|url| is_web(url) && url.as_str().len() <= MAX_URL_BYTES);
    let Some(mut url) = url else {
        return bad(
            &format!("--url takes an http or https address of up to {MAX_URL_BYTES} bytes"),
            "give the one that clients are to download",
        );
    };
    let has_login = !url.username().is_empty() || url.password().is_some();
    if has_login || url.query_pairs().any(|(name, _)| has_word(&name, &SIGNED)) {
        return bad(
            "its address has a login or a signature, which feeds would publish and which may expire",
            "give an address that is public for good",
        );
    }
    url.set_fragment(None);
    let place = percent_encoding::percent_decode_str(&url[url::Position::BeforePath..]).decode_utf8_lossy();
    let is_ours = |text: &str| has_word(text, &["latest"]);
    if is_ours(&place.replace(&release.version.to_string(), "")) && !is_ours(release.component.as_str()) {
        return bad(
            &format!("{url} is a \"latest\" alias, which will serve other bytes after the next release"),
            "give the address of this version, like https://github.com/OWNER/REPO/releases/download/TAG/FILE",
        );
    }
    Ok(url.into())
}

/// One address serves one file, so a second would break the release that has the first.
pub(super) fn check_is_free(state: &State, id: &ReleaseId, file: &File, given: &[File]) -> Result<()> {
    let Some(url) = &file.hosted_at else { return Ok(()) };
    let known = state.checked_files().filter(|(other, _)| *other != id || state.was_shown(id));
    let mut others = known.chain(given.iter().map(|other| (id, other)));
    match others.find(|(_, other)| other.hosted_at.as_ref() == Some(url) && other.sha256 != file.sha256) {
        None => Ok(()),
        Some((owner, other)) => Err(Problem::input(
            "bad_url",
            format!("{url} is also the address of {} in {owner}, which has other bytes", other.name),
        )
        .hint("give each file an address of its own, with its version in it")),
    }
}
