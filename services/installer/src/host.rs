//! Downloads from a host that is not trusted, and reports to it.

use std::fs::{self, OpenOptions};
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use backon::BlockingRetryable;
use flotilla_compat::ReleaseId;
use flotilla_feeds::artifact_url;
use flotilla_signing::{Counted, Progress, copy_hashed};
use flotilla_workflows::fleet::{Outcome, Report};
use flotilla_workflows::{File, Problem, Result};
use reqwest::blocking::Client;
use reqwest::{StatusCode, header};

use crate::disk::{self, failed};
use crate::failure::{Failure, unreachable};
use crate::folder::Folder;
use crate::memory::Memory;

pub(crate) const USER_AGENT: &str = concat!("flotilla-install/", env!("CARGO_PKG_VERSION"));
pub(crate) const SILENCE: Duration = Duration::from_secs(30);
/// After the first minute, so that a trickle cannot hold an installer for ever.
const LEAST_BYTES_A_SECOND: u64 = 1024;
const TRIES: usize = 3;
/// Enough for the largest delta that staging makes.
const MAX_WINDOW_LOG: u32 = 29;

pub(crate) struct Host<'a> {
    client: Client,
    folder: &'a Folder,
    memory: &'a Memory,
    progress: &'a dyn Progress,
}

pub(crate) fn holds(path: &Path, file: &File) -> bool {
    fs::File::open(path)
        .and_then(|found| copy_hashed(found, |_| Ok(())))
        .is_ok_and(|found| found == (file.sha256, file.size))
}

pub(crate) fn is_too_slow(start: Instant, received: u64) -> bool {
    start.elapsed().as_secs() > 60 + received / LEAST_BYTES_A_SECOND
}

pub(crate) fn too_slow(url: &str) -> Problem {
    Problem::environment(
        "too_slow",
        format!("{url} arrives at less than {LEAST_BYTES_A_SECOND} bytes a second"),
    )
}

fn length(path: &Path) -> u64 {
    fs::metadata(path).map_or(0, |found| found.len())
}

impl<'a> Host<'a> {
    pub(crate) fn new(folder: &'a Folder, memory: &'a Memory, progress: &'a dyn Progress) -> Result<Self> {
        let client = Client::builder()
            .user_agent(USER_AGENT)
            .timeout(SILENCE)
            .build()
            .map_err(Problem::io("prepare for HTTP"))?;
        Ok(Self { client, folder, memory, progress })
    }

    /// Returns the path of the verified file: from the cache, by one of `deltas`, or downloaded whole.
    pub(crate) fn obtain(&self, id: &ReleaseId, file: &File, deltas: &[&File]) -> Result<PathBuf> {
        let path = self.folder.cached(file.sha256);
        let remaining = file.size.saturating_sub(length(&path.with_extension("part")));
        let patched = |delta: &&File| delta.size < remaining && self.patch(id, delta, file).is_some();
        if holds(&path, file) || deltas.iter().any(patched) { Ok(path) } else { self.download(id, file) }
    }

    /// Whatever goes wrong here, the whole file is still to be had.
    fn patch(&self, id: &ReleaseId, delta: &File, file: &File) -> Option<()> {
        let old = fs::read(self.folder.cached(delta.details.delta_base?)).ok()?;
        let patch = fs::File::open(self.download(id, delta).ok()?).ok()?;
        let mut decoder = zstd::Decoder::with_ref_prefix(BufReader::new(patch), &old).ok()?;
        decoder.window_log_max(MAX_WINDOW_LOG).ok()?;
        let workspace = self.folder.workspace().ok()?;
        let made = workspace.path().join("patched");
        let mut into = fs::File::create(&made).ok()?;
        let found = copy_hashed(decoder.take(file.size), |chunk| into.write_all(chunk)).ok()?;
        drop(into);
        (found == (file.sha256, file.size))
            .then(|| disk::rename(&made, &self.folder.cached(file.sha256)).ok())?
    }

    fn download(&self, id: &ReleaseId, file: &File) -> Result<PathBuf> {
        let url = artifact_url(&self.memory.base_url, id, file);
        let path = self.folder.cached(file.sha256);
        let part = path.with_extension("part");
        let was_resumed = length(&part) > 0;
        self.fetch_to_the_end(id, &url, &part, file.size)?;
        if holds(&part, file) {
            return disk::rename(&part, &path).map(|()| path);
        }

        let is_too_long = length(&part) > file.size;
        fs::remove_file(&part).map_err(failed("remove", &part))?;
        // What an earlier run left may have been the bad part.
        if was_resumed {
            return self.download(id, file);
        }
        let (code, what) =
            if is_too_long { ("too_long", "is longer than") } else { ("changed_file", "is not") };
        Err(Problem::refused(code, format!("{url} {what} the file that was signed"))
            .hint("nothing was changed; if it goes on, tell the publisher"))
    }

    /// Goes on after a broken connection, until [`TRIES`] tries have gained nothing.
    fn fetch_to_the_end(&self, id: &ReleaseId, url: &str, part: &Path, size: u64) -> Result<()> {
        let attempt = || {
            self.progress.begin(&format!("downloading {id}"), size);
            let fetched = self.fetch(url, part, size);
            if length(part) >= size {
                return Ok(());
            }
            fetched?;
            Err(Failure::Passing(Problem::environment("unreachable", format!("{url} ended early"))))
        };
        let mut furthest = length(part);
        let mut stalls = 0;
        let is_worth_another = |failure: &Failure| {
            stalls += usize::from(length(part) <= furthest);
            furthest = furthest.max(length(part));
            failure.may_pass() && stalls < TRIES
        };
        let at_once = std::iter::repeat(Duration::ZERO);
        match attempt.retry(at_once).when(is_worth_another).call().map_err(Failure::into_problem) {
            Err(problem) if length(part) > 0 => {
                Err(problem.hint("run it again: the download goes on where it stopped"))
            }
            fetched => fetched,
        }
    }

    /// Continues `part`, up to one byte past `size`.
    fn fetch(&self, url: &str, part: &Path, size: u64) -> Result<(), Failure> {
        let mut into =
            OpenOptions::new().create(true).append(true).open(part).map_err(failed("write", part))?;
        let mut has = length(part);
        let mut request = self.client.get(url);
        if has >= size {
            return Ok(());
        } else if has > 0 {
            request = request.header(header::RANGE, format!("bytes={has}-"));
        }
        let response = request
            .send()
            .and_then(|response| response.error_for_status())
            .map_err(|cause| Failure::Passing(unreachable(url, &cause)))?;
        if response.status() != StatusCode::PARTIAL_CONTENT {
            has = fs::File::create(part).map(|_| 0).map_err(failed("write", part))?;
        }
        self.progress.advance(has);
        let mut body = Counted(response.take((size - has).saturating_add(1)), self.progress);
        let start = Instant::now();
        let mut chunk = vec![0; 1 << 16];
        let mut received = 0;
        while !is_too_slow(start, received) {
            match body.read(&mut chunk) {
                Ok(0) => return Ok(()),
                Ok(count) => {
                    into.write_all(&chunk[..count]).map_err(failed("write", part))?;
                    received += count as u64;
                }
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                Err(cause) => return Err(Failure::Passing(unreachable(url, &cause))),
            }
        }
        Err(Failure::Lasting(too_slow(url)))
    }

    /// A static site takes no reports, so failure means nothing.
    pub(crate) fn report(&self, releases: &[ReleaseId], outcome: Outcome) {
        let Memory { id, channel, base_url, reports, .. } = self.memory;
        for ReleaseId { component, version } in releases.iter().filter(|_| *reports).cloned() {
            let report = Report { id: id.clone(), channel: channel.clone(), component, version, outcome };
            if self
                .client
                .post(format!("{base_url}/v1/report"))
                .timeout(Duration::from_secs(5))
                .json(&report)
                .send()
                .is_err()
            {
                return;
            }
        }
    }
}
