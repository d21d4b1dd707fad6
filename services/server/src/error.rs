//! Problems as HTTP replies.

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use flotilla_workflows::{Class, Code, Problem};

/// A problem, and the status that it is sent with.
#[derive(Debug)]
pub(crate) struct Failure(pub(crate) StatusCode, Box<Problem>);

impl Failure {
    pub(crate) fn new(status: StatusCode, problem: Problem) -> Self {
        Self(status, Box::new(problem))
    }

    pub(crate) fn into_problem(self) -> Problem {
        *self.1
    }

    pub(crate) fn not_found(message: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, Problem::input(Code::NotFound, message))
    }

    /// The admin API tells apart more kinds of refusal than a poll needs.
    pub(crate) fn admin(problem: Problem) -> Self {
        let status = if problem.is(Code::Unauthenticated) {
            StatusCode::UNAUTHORIZED
        } else if problem.is(Code::Forbidden) {
            StatusCode::FORBIDDEN
        } else if problem.is(Code::NotFound) {
            StatusCode::NOT_FOUND
        } else if problem.is(Code::TooLarge) && problem.class == Class::Input {
            StatusCode::PAYLOAD_TOO_LARGE
        } else {
            return problem.into();
        };
        Self::new(status, problem)
    }

    /// Logs the cause, and tells an anonymous client nothing of the store.
    pub(crate) fn unavailable(cause: &Problem) -> Self {
        tracing::error!(code = %cause.code, "{cause}");
        Self::new(
            StatusCode::SERVICE_UNAVAILABLE,
            Problem::environment("unavailable", "the store cannot be read just now"),
        )
    }
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        let status = match problem.class {
            Class::Environment => StatusCode::SERVICE_UNAVAILABLE,
            Class::Input => StatusCode::BAD_REQUEST,
            Class::Refused => StatusCode::CONFLICT,
        };
        Self::new(status, problem)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        // A cached 404 would hide a file for a while after its promotion.
        let challenge =
            (self.0 == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        let pause = (self.0 == StatusCode::TOO_MANY_REQUESTS).then_some([(header::RETRY_AFTER, "60")]);
        (
            self.0,
            [(header::CACHE_CONTROL, "no-store")],
            challenge,
            pause,
            Json(serde_json::json!({ "error": self.1 })),
        )
            .into_response()
    }
}
