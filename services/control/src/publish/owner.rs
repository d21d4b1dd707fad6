//! Telling Flotilla's files on the site from other people's.

use flotilla_compat::listed_briefly;
use flotilla_feeds::unmarked;
use flotilla_signing::Digest;
use flotilla_store::{Store, Tag};
use flotilla_workflows::{Code, Problem, Result};

use super::record::Record;
use super::{MAX_FEED_BYTES, key};

/// An object on the site.
pub(super) struct Found {
    pub(super) digest: Digest,
    /// For a feed, the digest of its text without the mark of an entry.
    body: Digest,
    /// Set if it was read whole.
    pub(super) tag: Option<Tag>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Owner {
    Flotilla,
    /// Flotilla published the path, and someone has changed the file since.
    Altered,
    Stranger,
}

impl Found {
    pub(super) fn file(site: &Store, path: &str) -> Result<Option<Self>> {
        Ok(site.digest(key(path))?.map(|digest| Self { digest, body: digest, tag: None }))
    }

    pub(super) fn feed(site: &Store, path: &str) -> Result<Option<Self>> {
        let (bytes, tag) = match site.read_tagged(key(path), MAX_FEED_BYTES) {
            Ok(Some(read)) => read,
            Ok(None) => return Ok(None),
            Err(cause) if cause.is(Code::TooLarge) => {
                return Err(
                    Problem::refused(Code::InTheWay, cause).hint("move it away, and run the command again")
                );
            }
            Err(cause) => return Err(cause),
        };
        let digest = Digest::of(&bytes);
        let body = std::str::from_utf8(&bytes).map_or(digest, |text| Digest::of(unmarked(text)));
        Ok(Some(Self { digest, body, tag: Some(tag) }))
    }

    /// For a path that once held a feed or an alias, and is no longer published.
    pub(super) fn leftover(site: &Store, path: &str) -> Result<Option<Self>> {
        match site.stat(key(path))? {
            Some(stat) if stat.size <= MAX_FEED_BYTES => Self::feed(site, path),
            Some(_) => Self::file(site, path),
            None => Ok(None),
        }
    }

    /// `wanted` is what the path should hold, if anything.
    pub(super) fn owner(&self, record: &Record, path: &str, wanted: Option<Digest>) -> Owner {
        let is_ours = |digest| wanted == Some(digest) || record.vouches_for(path, digest);
        if is_ours(self.digest) || is_ours(self.body) {
            Owner::Flotilla
        } else if record.paths.contains_key(path) {
            Owner::Altered
        } else {
            Owner::Stranger
        }
    }
}

/// The refusal to write over these files. There is at least one.
pub(super) fn in_the_way(site: &Store, paths: &[String]) -> Problem {
    let keys = Vec::from_iter(paths.iter().map(|path| key(path)));
    let (verb, them) = if keys.len() == 1 { ("is", "it") } else { ("are", "them") };
    let message =
        format!("{} in {site} {verb} in the way, and Flotilla did not write {them}", listed_briefly(&keys));
    // A path holds no NUL, which is the only thing that cannot be quoted.
    let arguments = shlex::try_join(keys.iter().copied()).unwrap_or_default();
    let hint = format!(
        "move {them} away; or to let Flotilla replace {them}, and keep a copy, run: flotilla publish --overwrite {arguments}"
    );
    let mut problem = Problem::refused(Code::InTheWay, message).hint(hint);
    if keys.len() > 1 {
        problem.causes = keys.iter().map(|key| Problem::refused(Code::InTheWay, key)).collect();
    }
    problem
}
