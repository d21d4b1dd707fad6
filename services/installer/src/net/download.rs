//! Downloading one signed file, over a network that breaks.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use flotilla_workflows::{Code, File, Problem, Result};
use reqwest::{Response, StatusCode, header};

use super::failure::{Failure, unreachable};
use super::http::{Http, SILENCE, TRIES, is_too_slow, pause_after, too_slow};
use crate::disk::{self, failed};
use crate::progress::{Progress, Step};

pub(crate) struct Download<'a> {
    pub(crate) http: &'a Http,
    pub(crate) url: &'a str,
    pub(crate) file: &'a File,
    pub(crate) step: Step,
    pub(crate) progress: &'a dyn Progress,
}

/// What has happened over all the tries of one download.
struct Effort {
    start: Instant,
    received: u64,
    has_resumed: bool,
    /// What the host last asked for, in `Retry-After`.
    asked_pause: Duration,
}

/// How much of the file for `path` an earlier run has left.
pub(crate) fn bytes_at_hand(path: &Path) -> u64 {
    length(&path.with_extension("part"))
}

fn length(path: &Path) -> u64 {
    fs::metadata(path).map_or(0, |found| found.len())
}

fn asked_pause(response: &Response) -> Option<Duration> {
    let seconds = response.headers().get(header::RETRY_AFTER)?.to_str().ok()?.parse().ok()?;
    Some(Duration::from_secs(seconds).min(SILENCE))
}

impl Download<'_> {
    /// Nothing appears at `path` but the file that was signed.
    pub(crate) fn save_as(&self, path: &Path) -> Result<()> {
        let part = path.with_extension("part");
        // The bad bytes may have been those of an earlier try.
        for is_last in [false, true] {
            let has_resumed = self.fetch_to_the_end(&part)?;
            if disk::holds(&part, self.file)? {
                return disk::rename(&part, path);
            }
            let is_too_long = length(&part) > self.file.size;
            fs::remove_file(&part).map_err(failed("remove", &part))?;
            if is_too_long && (is_last || !has_resumed) {
                return Err(self.refusal("too_long", "is longer than"));
            }
            if !has_resumed {
                break;
            }
        }
        Err(self.refusal("changed_file", "is not"))
    }

    fn refusal(&self, code: &'static str, what: &str) -> Problem {
        Problem::refused(code, format!("{} {what} the file that was signed", self.url))
            .hint("nothing was changed; if it goes on, tell the publisher")
    }

    /// Goes on after a broken connection, until [`TRIES`] tries in a row have gained nothing.
    /// Returns whether the file was put together from several replies.
    fn fetch_to_the_end(&self, part: &Path) -> Result<bool> {
        let mut furthest = length(part);
        let mut effort = Effort {
            start: Instant::now(),
            received: 0,
            has_resumed: furthest > 0,
            asked_pause: Duration::ZERO,
        };
        let mut stalls = 0;
        loop {
            self.progress.step(&self.step, self.file.size);
            let failure = match self.http.wait(self.fetch(part, &mut effort)) {
                Ok(()) => return Ok(effort.has_resumed),
                Err(failure) => failure,
            };
            stalls = if length(part) > furthest { 0 } else { stalls + 1 };
            furthest = furthest.max(length(part));
            if !failure.may_pass() || stalls == TRIES {
                let problem = failure.into_problem();
                return Err(match length(part) {
                    1.. if problem.hint.is_none() => {
                        problem.hint("run it again: the download goes on where it stopped")
                    }
                    _ => problem,
                });
            }
            let asked = std::mem::take(&mut effort.asked_pause);
            std::thread::sleep(pause_after(stalls.saturating_sub(1)).max(asked));
        }
    }

    async fn request(&self, from: u64) -> reqwest::Result<Response> {
        let whole = || self.http.client.get(self.url);
        if from > 0 {
            let response = whole().header(header::RANGE, format!("bytes={from}-")).send().await?;
            // Some proxies and firewalls turn down every range.
            if !matches!(response.status(), StatusCode::RANGE_NOT_SATISFIABLE | StatusCode::FORBIDDEN) {
                return Ok(response);
            }
        }
        whole().send().await
    }

    /// Continues `part`, until it is as long as the signed file, or longer.
    async fn fetch(&self, part: &Path, effort: &mut Effort) -> Result<(), Failure> {
        let size = self.file.size;
        let unwritable = failed("write", part);
        let broken = |cause| Failure::Passing(unreachable(self.url, &cause));
        let mut into = OpenOptions::new().create(true).append(true).open(part).map_err(&unwritable)?;
        let mut has = into.metadata().map_err(&unwritable)?.len();
        if has >= size {
            return Ok(());
        }

        let response = self.request(has).await.map_err(broken)?;
        effort.asked_pause = asked_pause(&response).unwrap_or_default();
        let mut response = response.error_for_status().map_err(broken)?;
        effort.has_resumed = response.status() == StatusCode::PARTIAL_CONTENT;
        if !effort.has_resumed {
            into = fs::File::create(part).map_err(&unwritable)?;
            has = 0;
        }
        self.progress.advance(has);

        while has <= size {
            if is_too_slow(effort.start, effort.received) {
                return Err(Failure::Lasting(too_slow(self.url)));
            }
            let chunk = match response.chunk().await {
                Ok(Some(chunk)) => chunk,
                Ok(None) | Err(_) if has == size => break,
                Ok(None) => {
                    let early = Problem::environment(Code::Unreachable, format!("{} ended early", self.url));
                    return Err(Failure::Passing(early));
                }
                Err(cause) => return Err(broken(cause)),
            };
            into.write_all(&chunk).map_err(&unwritable)?;
            self.progress.advance((chunk.len() as u64).min(size - has));
            has += chunk.len() as u64;
            effort.received += chunk.len() as u64;
        }
        Ok(())
    }
}
