//! Asking the site that clients see, which a folder becomes only once someone deploys it.

use std::time::Duration;

use flotilla_store::Ledger;
use flotilla_workflows::{BaseUrl, Outline, Problem, Result};
use reqwest::StatusCode;

use super::MAX_FEED_BYTES;
use crate::http::get_public;
use crate::text::read_limited;

pub(crate) struct Live<'a> {
    pub(crate) base: &'a BaseUrl,
    pub(crate) patience: Duration,
}

impl Live<'_> {
    pub(crate) const PATIENCE: Duration = Duration::from_secs(15);

    fn failed(&self, path: &str, why: impl std::fmt::Display) -> Problem {
        Problem::environment(
            "live_site_unread",
            format!("cannot learn from {}{path} what clients are offered: {why}", self.base),
        )
    }

    /// `None` if nothing is published there.
    pub(crate) fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        if self.base.is_example() {
            return Ok(None);
        }
        // No CDN has this address in its cache.
        let url = format!("{}{path}?at={}", self.base, jiff::Timestamp::now().as_nanosecond());
        let patience = self.patience;
        let ask = move || {
            let response = get_public(&url, patience)?;
            match response.status() {
                StatusCode::OK => read_limited(response, MAX_FEED_BYTES)
                    .map(Some)
                    .map_err(|_| "its answer broke off".to_owned()),
                // A bucket that may not be listed answers 403 for what it does not have.
                StatusCode::NOT_FOUND | StatusCode::FORBIDDEN | StatusCode::GONE => Ok(None),
                status => Err(format!("it answers {status}")),
            }
        };
        // On a thread, since an answer that trickles in would otherwise hold up a halt.
        let (sender, answer) = std::sync::mpsc::channel();
        std::thread::spawn(move || sender.send(ask()));
        let late = |_| Err(format!("it gave no answer in {} s", patience.as_secs()));
        answer.recv_timeout(patience).unwrap_or_else(late).map_err(|why| self.failed(path, why))
    }

    pub(crate) fn outline(&self) -> Result<Option<Outline>> {
        let parse = |bytes: Vec<u8>| {
            Outline::parse(&bytes).ok_or_else(|| self.failed(Outline::PATH, "its answer is not Flotilla's"))
        };
        self.read(Outline::PATH)?.map(parse).transpose()
    }
}

/// Whether an outline is of an entry that this ledger holds, or has recovered from losing.
pub(crate) fn is_known(ledger: &Ledger, outline: &Outline) -> Result<bool> {
    let is_held =
        (1..=ledger.state().seq()).contains(&outline.entry) && ledger.entry(outline.entry)?.at == outline.at;
    Ok(is_held || ledger.state().has_recovered_from(outline.witness()))
}
