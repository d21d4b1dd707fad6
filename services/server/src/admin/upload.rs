//! Taking a staging's files as a stream, in flat memory.

use std::fs::File;
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::multipart::{Field, MultipartError};
use axum::extract::{DefaultBodyLimit, FromRequest, Multipart, Request};
use axum::http::StatusCode;
use axum::response::Response;
use flotilla_control::Staging;
use flotilla_control::api::Operation;
use flotilla_workflows::{Code, Problem, Result};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::block_in_place;

use super::table::{Call, MAX_BODY_BYTES, declares_more_than, parse_body, run, too_large};

const MAX_FILES: usize = 100;
const SILENCE: Duration = Duration::from_secs(60);

/// Each upload holds open files, and room on the disk.
const MAX_UPLOADS: usize = 32;
/// Making a delta holds the old file in memory, beside the compressor's tables.
const MAX_STAGINGS: usize = 2;

/// Uploads wait here for their turn. They are two queues, so that a slow sender holds up no staging.
pub(super) struct Turns {
    uploading: Arc<Semaphore>,
    staging: Arc<Semaphore>,
}

impl Turns {
    pub(super) fn new() -> Self {
        Self { uploading: Semaphore::new(MAX_UPLOADS).into(), staging: Semaphore::new(MAX_STAGINGS).into() }
    }
}

async fn turn(queue: &Arc<Semaphore>) -> Result<OwnedSemaphorePermit> {
    Arc::clone(queue).acquire_owned().await.map_err(Problem::io("wait for other uploads"))
}

/// Gives up on a sender that has gone quiet.
pub(super) async fn patiently<T>(reading: impl Future<Output = T>) -> Result<T> {
    let stalled =
        |_| Problem::input("bad_input", format!("the request stalled for {} seconds", SILENCE.as_secs()));
    tokio::time::timeout(SILENCE, reading).await.map_err(stalled)
}

fn misshapen(why: impl std::fmt::Display) -> Problem {
    Problem::input("bad_input", format!("the upload is not valid: {why}")).hint(
        "send multipart/form-data: a JSON part named manifest, then a part for each of its files, in order",
    )
}

struct Upload {
    limit: u64,
}

impl Upload {
    async fn read<T>(&self, reading: impl Future<Output = Result<T, MultipartError>>) -> Result<T> {
        patiently(reading).await?.map_err(|cause| match cause.status() {
            StatusCode::PAYLOAD_TOO_LARGE => too_large("an upload", self.limit),
            _ => misshapen(cause.body_text()),
        })
    }

    async fn manifest(&self, parts: &mut Multipart) -> Result<Vec<u8>> {
        let first = self.read(parts.next_field()).await?.filter(|part| part.name() == Some("manifest"));
        let mut part = first.ok_or_else(|| misshapen("it does not start with the manifest"))?;
        let mut bytes = Vec::new();
        while let Some(chunk) = self.read(part.chunk()).await? {
            bytes.extend(chunk);
            if bytes.len() > MAX_BODY_BYTES {
                return Err(too_large("a manifest", MAX_BODY_BYTES as u64));
            }
        }
        Ok(bytes)
    }

    async fn save(&self, mut part: Field<'_>) -> Result<File> {
        let failed = Problem::io("keep the upload in a temporary file");
        let mut file = tempfile::tempfile().map_err(&failed)?;
        while let Some(chunk) = self.read(part.chunk()).await? {
            block_in_place(|| file.write_all(&chunk)).map_err(&failed)?;
        }
        Ok(file)
    }
}

pub(super) async fn stage(mut call: Call, mut request: Request) -> Result<Response> {
    let upload = Upload { limit: call.plane.max_upload_bytes };
    if declares_more_than(request.headers(), upload.limit) {
        return Err(too_large("an upload", upload.limit));
    }
    let uploading = turn(&call.plane.turns.uploading).await?;
    DefaultBodyLimit::max(upload.limit.try_into().unwrap_or(usize::MAX)).apply(&mut request);
    let mut parts =
        Multipart::from_request(request, &()).await.map_err(|cause| misshapen(cause.body_text()))?;
    let mut staging: Staging = parse_body(&upload.manifest(&mut parts).await?, &mut call.author)?;
    call.author.check(Staging::route().role, |grant| grant.check_component(&staging.component))?;
    call.control.state().config().component(&staging.component)?;
    if staging.files.len() > MAX_FILES {
        return Err(Problem::input(Code::TooLarge, format!("an upload may have at most {MAX_FILES} files")));
    }

    for file in &mut staging.files {
        let part = upload.read(parts.next_field()).await?.ok_or_else(|| misshapen("a file is missing"))?;
        if file.name.is_none() {
            file.name = Some(part.file_name().ok_or_else(|| misshapen("a file has no name"))?.parse()?);
        }
        file.received = Some(upload.save(part).await?.into());
    }
    if upload.read(parts.next_field()).await?.is_some() {
        return Err(misshapen("it has more files than its manifest"));
    }
    let working = turn(&call.plane.turns.staging).await?;
    run(call, staging, (uploading, working)).await
}
