//! Sending a staged file to someone on the team.

use axum::http::header;
use axum::response::{IntoResponse, Response};
use flotilla_control::Control;
use flotilla_control::api::GetFile;
use flotilla_workflows::Result;

use crate::public::download::body::body;

pub(super) fn response(control: &Control, get: &GetFile) -> Result<Response> {
    let (file, stream) = get.open(control)?;
    let name = flotilla_feeds::encoded(file.name.as_str());
    let headers = [
        // A browser must never show it as a page of the console's origin.
        (header::CONTENT_TYPE, "application/octet-stream".to_owned()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename*=UTF-8''{name}")),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff".to_owned()),
        (header::CONTENT_LENGTH, file.size.to_string()),
    ];
    Ok((headers, body(stream)).into_response())
}
