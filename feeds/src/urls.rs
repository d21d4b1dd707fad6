//! Where files live.

use flotilla_compat::ReleaseId;
use flotilla_workflows::{BaseUrl, File};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// Everything but `/` and the characters that no client, shell or CDN treats specially.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// The permanent address of a promoted file.
pub fn artifact_url(base: &BaseUrl, release: &ReleaseId, file: &File) -> String {
    file.elsewhere().map_or_else(|| url_of(base, &file.public_path(release)), str::to_owned)
}

/// The address of a path, which is not yet percent-encoded.
pub fn url_of(base: &BaseUrl, path: &str) -> String {
    format!("{base}{}", encoded(path))
}

/// A path, percent-encoded.
pub fn encoded(path: &str) -> String {
    utf8_percent_encode(path, ESCAPED).to_string()
}

/// The same address, with the first letter of `word` percent-encoded wherever it stands, so that a search does not find it.
pub(crate) fn disguised(url: &str, word: &str) -> String {
    let (first, rest) = word.split_at(1);
    url.replace(word, &format!("{}{rest}", percent_encoding::percent_encode_byte(first.as_bytes()[0])))
}
