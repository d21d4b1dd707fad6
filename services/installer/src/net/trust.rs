//! Getting a channel's catalogue, verified by TUF.

use std::fs;
use std::path::Path;
use std::time::Duration;

use flotilla_compat::ChannelName;
use flotilla_feeds::catalogue_target;
use flotilla_signing::Digest;
use flotilla_workflows::{BaseUrl, Class, Follower, InstallerCatalogue, Problem, Result};
use serde::{Deserialize, Serialize};
use tough::error::Error;
use tough::schema::{Root, Signed};
use tough::{IntoVec, RepositoryLoader, TargetName, TransportErrorKind};

use super::failure::{Failure, unreachable};
use super::http::{Http, TRIES, pause_after};
use super::transport::{Documents, Fetcher};
use crate::disk;

/// Where a catalogue comes from, and where the work on it is done.
pub(crate) struct Source<'a> {
    pub(crate) http: &'a Http,
    pub(crate) base: &'a BaseUrl,
    pub(crate) channel: &'a ChannelName,
    pub(crate) scratch: &'a Path,
    /// For a caller that would rather go on without it than wait. There is then only one try.
    pub(crate) patience: Option<Duration>,
}

/// The newest metadata that has verified. Nothing older is accepted again.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Trust {
    root: String,
    timestamp: Option<String>,
    snapshot: Option<String>,
    /// The snapshot, the targets and the catalogue as they were served, so that they are downloaded once.
    #[serde(default, skip_serializing_if = "Documents::is_empty")]
    documents: Documents,
}

impl Trust {
    /// Also returns a digest of the root that does not depend on how it was saved.
    pub(crate) fn pin(text: &str) -> Result<(Self, Digest)> {
        let bad = |cause: String| {
            Problem::input("bad_root", format!("the pinned root is not a signed TUF root: {cause}"))
                .hint("the publisher prints it with: flotilla root show")
        };
        let (text, _) = encoding_rs::UTF_8.decode_with_bom_removal(text.as_bytes());
        let root: Signed<Root> = serde_json::from_str(&text).map_err(|cause| bad(cause.to_string()))?;
        root.signed.verify_role(&root).map_err(|cause| bad(cause.to_string()))?;
        let canonical =
            tough::schema::Role::canonical_form(&root.signed).map_err(|cause| bad(cause.to_string()))?;
        let trust =
            Self { root: text.into_owned(), timestamp: None, snapshot: None, documents: Documents::new() };
        Ok((trust, Digest::of(canonical)))
    }

    /// What was seen so far, under another root. Whatever that root does not vouch for is ignored.
    pub(crate) fn under(self, pinned: Self) -> Self {
        Self { root: pinned.root, ..self }
    }

    /// Even when it fails, `self` moves on to whatever did verify, such as a root that retires a key.
    pub(crate) fn refresh(&mut self, source: &Source) -> Result<InstallerCatalogue> {
        // Replicas and CDN nodes may be a moment apart.
        let tries = if source.patience.is_some() { 1 } else { TRIES };
        let mut failures = 0;
        loop {
            match self.try_with_kept(source) {
                Err(failure) if failure.may_pass() && failures + 1 < tries => {
                    std::thread::sleep(pause_after(failures));
                    failures += 1;
                }
                outcome => return outcome.map_err(Failure::into_problem),
            }
        }
    }

    fn try_with_kept(&mut self, source: &Source) -> Result<InstallerCatalogue, Failure> {
        let has_kept = !self.documents.is_empty();
        match self.try_once(source, self.documents.clone()) {
            // A kept file may be damaged, or may come from another host.
            Err(Failure::Lasting(problem)) if has_kept && problem.class == Class::Refused => {
                self.try_once(source, Documents::new())
            }
            outcome => outcome,
        }
    }

    fn try_once(&mut self, source: &Source, kept: Documents) -> Result<InstallerCatalogue, Failure> {
        // tough rewrites its files in place, so it works on copies, where a crash can lose nothing.
        let failed = disk::failed("write in", source.scratch);
        let copies = tempfile::tempdir_in(source.scratch).map_err(&failed)?;
        let path = |role: &str| copies.path().join(format!("{role}.json"));
        for (role, text) in [("timestamp", &self.timestamp), ("snapshot", &self.snapshot)] {
            text.iter().try_for_each(|text| fs::write(path(role), text)).map_err(&failed)?;
        }
        let fetcher = Fetcher::new(source.http.client.clone(), kept);
        let loading = load(&self.root, source.base, source.channel, copies.path(), fetcher.clone());
        let in_time = async { tokio::time::timeout(source.patience.unwrap_or(Duration::MAX), loading).await };
        let loaded =
            source.http.wait(in_time).map_err(|late| unreachable(&source.base.to_string(), &late))?;

        // A full disk may have cut a copy short, and what was seen before must then not be forgotten.
        let read = |role| {
            let text = fs::read_to_string(path(role)).ok();
            text.filter(|text| serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok())
        };
        let is_whole = |role| read(role).is_some() || disk::is_gone(&path(role));
        if let Some(root) = read("root").filter(|root| Self::pin(root).is_ok())
            && is_whole("timestamp")
            && is_whole("snapshot")
        {
            self.root = root;
            self.timestamp = read("timestamp");
            self.snapshot = read("snapshot");
        }
        let catalogue = loaded?;
        self.documents = fetcher.worth_keeping();
        Ok(catalogue)
    }
}

async fn load(
    root: &str,
    base: &BaseUrl,
    channel: &ChannelName,
    datastore: &Path,
    fetcher: Fetcher,
) -> Result<InstallerCatalogue, Failure> {
    let url = |path| format!("{base}{path}").parse().map_err(Problem::io("make the repository's address"));
    let refusal = |error| explain(&error, base);
    let loader = RepositoryLoader::new(&root, url("/tuf/")?, url("/tuf/targets/")?);
    let repository = loader.transport(fetcher).datastore(datastore).load().await.map_err(refusal)?;
    let read = async |channel: &ChannelName| {
        let name = TargetName::new(catalogue_target(channel)).map_err(refusal)?;
        match repository.read_target(&name).await.map_err(refusal)? {
            Some(stream) => stream.into_vec().await.map(Some).map_err(refusal),
            None => Ok(None),
        }
    };
    if let Some(own) = read(channel).await? {
        return Ok(InstallerCatalogue::parse(&own)?);
    }
    // A side channel that follows another is laid over that one's catalogue.
    if let Some(group) = Follower::group_of(channel)
        && let Some(group) = read(&group).await?
        && let Some(follower) = Follower::find(&group, channel)?
        && let Some(source) = read(follower.source()).await?
    {
        return Ok(follower.over(InstallerCatalogue::parse(&source)?));
    }
    let names = repository.all_targets().map(|(name, _)| name.raw());
    let channels = names.filter_map(|name| name.strip_prefix("catalogue-")?.split('.').nth(1));
    let channels = channels.filter(|name| !name.starts_with(Follower::GROUP_PREFIX));
    Err(Problem::unknown("unknown_channel", "channel", channel.as_str(), channels).into())
}

fn explain(error: &Error, base: &BaseUrl) -> Failure {
    let refused =
        |code, what: String, hint: &str| Problem::refused(code, format!("{base} {what}")).hint(hint);
    let suspect = "nothing was changed; if it goes on, tell the publisher";
    let causes = || std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    // What went wrong inside a download is wrapped as a failure of the transport.
    let problem = match causes().filter_map(|cause| cause.downcast_ref::<Error>()).last().unwrap_or(error) {
        Error::ExpiredMetadata { role, .. } => refused(
            "expired_metadata",
            format!("serves {role} metadata that has expired"),
            "check this machine's clock; otherwise the host is out of date, or is hiding newer releases",
        ),
        Error::OlderMetadata { .. } | Error::OlderSnapshotInTimestamp { .. } => {
            let what = "serves older metadata than this machine has already seen";
            return Failure::Passing(refused("replayed_metadata", what.into(), suspect));
        }
        Error::HashMismatch { .. } | Error::VersionMismatch { .. } => {
            refused("mixed_metadata", "serves metadata that does not belong together".into(), suspect)
        }
        Error::MaxSizeExceeded { .. } => {
            refused("too_long", "serves metadata that is longer than it may be".into(), suspect)
        }
        Error::VerifyMetadata { role, .. } => refused(
            "untrusted_key",
            format!("serves {role} metadata that no trusted key has signed"),
            "check that the root and the URL are of the same product",
        ),
        Error::Transport { source, url, .. } if source.kind() == TransportErrorKind::FileNotFound => {
            let problem = Problem::environment("not_found", format!("there is nothing at {url}"));
            return Failure::Passing(problem.hint("check the base URL"));
        }
        Error::Transport { url, .. } => match causes().find_map(|cause| cause.downcast_ref::<Problem>()) {
            Some(problem) => problem.clone(),
            None => return Failure::Passing(unreachable(url.as_str(), error)),
        },
        Error::DatastoreInit { .. }
        | Error::DatastoreCreate { .. }
        | Error::DatastoreOpen { .. }
        | Error::DatastoreRemove { .. } => Problem::io("verify the catalogue")(error),
        other => refused("bad_metadata", format!("serves metadata that cannot be used: {other}"), suspect),
    };
    Failure::Lasting(problem)
}
