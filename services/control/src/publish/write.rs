//! One write to the site.

use flotilla_feeds::{Artifact, FEED_CACHE, FILE_CACHE, StaticFeed};
use flotilla_signing::{Checked, Counted, Digest, Progress};
use flotilla_store::{Blobs, Headers, Store, Tag, Upload, Written};
use flotilla_workflows::Result;

use super::key;

pub(super) enum Write<'a> {
    /// Only if the path still has the tag, or with `None`, only if it is free.
    Feed(&'a StaticFeed, Option<Tag>),
    /// At its own path.
    File(&'a Artifact),
    Alias(&'a str, &'a Artifact),
    /// An alias of the file that the site itself has at `source`.
    Borrowed {
        path: &'a str,
        source: &'a str,
        artifact: Artifact,
    },
    Delete(&'a str),
}

impl Write<'_> {
    pub(super) fn path(&self) -> &str {
        match self {
            Self::Feed(feed, _) => &feed.path,
            Self::File(artifact) => &artifact.path,
            Self::Alias(path, _) | Self::Borrowed { path, .. } | Self::Delete(path) => path,
        }
    }

    /// Whether a later state may want something else at its path.
    pub(super) fn can_be_outdated(&self) -> bool {
        !matches!(self, Self::File(_))
    }

    pub(super) fn bytes_to_copy(&self) -> u64 {
        match self {
            Self::File(artifact) | Self::Alias(_, artifact) => artifact.size,
            Self::Borrowed { artifact, .. } => artifact.size,
            Self::Feed(..) | Self::Delete(_) => 0,
        }
    }

    /// The path that has the same file, and its digest.
    fn original(&self) -> Option<(&str, Digest)> {
        match self {
            Self::File(artifact) => Some((artifact.copy_of.as_ref()?, artifact.sha256)),
            Self::Alias(_, artifact) => Some((&artifact.path, artifact.sha256)),
            Self::Borrowed { source, artifact, .. } => Some((source, artifact.sha256)),
            Self::Feed(..) | Self::Delete(_) => None,
        }
    }

    pub(super) fn send(&self, site: &Store, blobs: &Blobs, progress: &dyn Progress) -> Result<Written> {
        let key = key(self.path());
        // A damaged blob is never published.
        let copy = |stream, artifact: &Artifact, cache_control, download_as| {
            let Artifact { sha256, size, content_type, .. } = *artifact;
            let from = &mut Checked::new(Counted(stream, progress), sha256);
            let headers = Headers { content_type, cache_control, download_as, metadata: &artifact.metadata };
            site.put(key, Upload { from, size, sha256, headers })
        };
        if let Some((original, sha256)) = self.original()
            && site.link(key, super::key(original), sha256)?
        {
            return Ok(Written::Yes);
        }
        match self {
            Self::Feed(feed, tag) => {
                let headers = Headers {
                    content_type: feed.content_type,
                    cache_control: FEED_CACHE,
                    ..Headers::PRIVATE
                };
                return site.write_if(key, tag.as_ref(), feed.marked.as_bytes(), headers);
            }
            Self::File(artifact) => copy(blobs.open(artifact.sha256, None)?, artifact, FILE_CACHE, None)?,
            Self::Alias(_, artifact) => copy(
                blobs.open(artifact.sha256, None)?,
                artifact,
                FEED_CACHE,
                artifact.path.rsplit('/').next(),
            )?,
            Self::Borrowed { source, artifact, .. } => {
                if let Some(stream) = site.open(super::key(source), None)? {
                    copy(stream, artifact, FEED_CACHE, source.rsplit('/').next())?;
                }
            }
            Self::Delete(_) => site.delete(key)?,
        }
        Ok(Written::Yes)
    }
}
