//! Turning operations into routes. Each has a description, and all but the steps of signing in have a role.

use std::sync::Arc;

use axum::body::{Bytes, to_bytes};
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, get, on, post};
use axum::{Json, Router};
use flotilla_control::api::{Action, Change, GetFile, Method, Opening, Operation, PlanOf};
use flotilla_control::{Control, Silent, Staging};
use flotilla_signing::Digest;
use flotilla_workflows::{Author, Code, Problem, Result, TeamRole, checked_reason};
use futures_util::future::BoxFuture;
use headers::{ContentLength, HeaderMapExt};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::auth::{Freshness, authenticate};
use super::openapi::Document;
use super::{Plane, blocking, download, upload};
use crate::error::Failure;

pub(super) const MAX_BODY_BYTES: usize = 4 << 20;
/// Of a body from someone who is not known yet.
const MAX_OPENING_BYTES: usize = 64 << 10;

/// A request whose author is known, and has the route's role.
pub(super) struct Call {
    pub(super) plane: Arc<Plane>,
    pub(super) control: Control,
    pub(super) author: Author,
}

type Handler = fn(Call, Request) -> BoxFuture<'static, Result<Response>>;

pub(super) struct Table {
    router: Router<Arc<Plane>>,
    document: Document,
}

impl Table {
    pub(super) fn new() -> Self {
        Self { router: Router::new(), document: Document::new() }
    }

    fn mount(
        mut self,
        method: Method,
        path: &str,
        role: TeamRole,
        freshness: Freshness,
        handler: Handler,
    ) -> Self {
        let filter = if method == Method::Get { MethodFilter::GET } else { MethodFilter::POST };
        let guarded = move |State(plane), request| guard(plane, request, role, freshness, handler);
        self.router = self.router.route(path, on(filter, guarded));
        self
    }

    pub(super) fn operation<O: Operation>(mut self) -> Self {
        let route = O::route();
        self.document.operation::<O>();
        self.mount(route.method, &route.path, route.role, Freshness::Newest, |call, request| {
            Box::pin(answer::<O>(call, request))
        })
    }

    pub(super) fn action<A: Action>(self) -> Self {
        self.operation::<PlanOf<A>>().operation::<Change<A>>()
    }

    pub(super) fn opening<O: Opening>(mut self) -> Self {
        self.document.opening::<O>();
        let open = |State(plane): State<Arc<Plane>>, request: Request| async {
            let answered = open::<O>(plane, request).await;
            let response = answered.unwrap_or_else(|problem| Failure::admin(problem).into_response());
            ([(header::CACHE_CONTROL, "no-store")], response)
        };
        self.router = self.router.route(O::PATH, post(open));
        self
    }

    pub(super) fn staging(mut self) -> Self {
        let route = Staging::route();
        self.document.upload::<Staging>();
        self.mount(route.method, &route.path, route.role, Freshness::Newest, |call, request| {
            Box::pin(upload::stage(call, request))
        })
    }

    pub(super) fn download(mut self) -> Self {
        let route = GetFile::route();
        self.document.download::<GetFile>(&route);
        self.mount(route.method, &route.path, route.role, Freshness::Newest, |call, request| {
            let get = serde_html_form::from_str(request.uri().query().unwrap_or_default()).map_err(malformed);
            Box::pin(blocking(move || download::response(&call.control, &get?)))
        })
    }

    /// Metrics matter most while the store is down, so the last known tokens open them.
    pub(super) fn metrics(mut self) -> Self {
        let path = "/metrics";
        let role = TeamRole::Viewer;
        self.document.text(path, role, "Prometheus metrics");
        self.mount(Method::Get, path, role, Freshness::LastKnown, |call, _| {
            Box::pin(async move { Ok(crate::replica::metrics::scrape(&call.plane.replica)) })
        })
    }

    pub(super) fn into_router(self, plane: Arc<Plane>) -> Router {
        let document = Bytes::from(self.document.finish().to_string());
        let unknown = |State(plane), request| {
            guard(plane, request, TeamRole::Viewer, Freshness::Newest, |_, _| {
                Box::pin(async {
                    Err(Problem::input(Code::NotFound, "there is no such route")
                        .hint("see /api/openapi.json"))
                })
            })
        };
        self.router
            .route("/api/openapi.json", get(([(header::CONTENT_TYPE, "application/json")], document)))
            .method_not_allowed_fallback(unknown)
            .fallback(unknown)
            // Each handler has a limit of its own.
            .layer(DefaultBodyLimit::disable())
            .with_state(plane)
    }
}

/// No byte of a body is read before its sender is known.
async fn guard(
    plane: Arc<Plane>,
    request: Request,
    role: TeamRole,
    freshness: Freshness,
    handler: Handler,
) -> Response {
    let method = request.method().clone();
    let path = request.uri().path().to_owned();
    let mut actor = None;
    let answered = async {
        let (control, author) =
            authenticate(&plane, request.headers().get(header::AUTHORIZATION).cloned(), freshness).await?;
        actor = Some(author.actor.clone());
        author.check_role(role)?;
        handler(Call { plane, control, author }, request).await
    };
    let answered = answered.await;
    let code = answered.as_ref().err().map(|problem| problem.code.to_string());
    let mut response = answered.unwrap_or_else(|problem| Failure::admin(problem).into_response());
    response.headers_mut().insert(header::CACHE_CONTROL, header::HeaderValue::from_static("no-store"));
    // A path that is not a route is the sender's text, and could be a pasted secret.
    let path = if actor.is_some() && response.status() != StatusCode::NOT_FOUND { &path } else { "" };
    if method != axum::http::Method::GET || code.is_some() {
        tracing::info!(%method, path, status = response.status().as_u16(), actor, code, "admin request");
    }
    response
}

async fn open<O: Opening>(plane: Arc<Plane>, request: Request) -> Result<Response> {
    let body = upload::patiently(to_bytes(request.into_body(), MAX_OPENING_BYTES)).await?;
    let body = body.map_err(|_| malformed(format!("it has more than {MAX_OPENING_BYTES} bytes")))?;
    let opening: O = crate::json::parse(&body).map_err(malformed)?;
    let reply = plane.sign_on(|control, issuers| opening.run(control, issuers)).await?;
    Ok(Json(reply).into_response())
}

pub(super) fn too_large(what: &str, limit: u64) -> Problem {
    Problem::input(Code::TooLarge, format!("{what} may be at most {} MiB", limit >> 20))
}

pub(super) fn declares_more_than(headers: &HeaderMap, limit: u64) -> bool {
    headers.typed_get::<ContentLength>().is_some_and(|length| length.0 > limit)
}

fn malformed(cause: impl std::fmt::Display) -> Problem {
    Problem::input("bad_input", format!("the request is not valid: {cause:.500}", cause = cause.to_string()))
        .hint("see /api/openapi.json")
}

/// Reads a JSON object, and gives its `reason` to the author.
pub(super) fn parse_body<T: DeserializeOwned>(body: &[u8], author: &mut Author) -> Result<T> {
    let mut fields: Map<String, Value> =
        if body.is_empty() { Map::new() } else { crate::json::parse(body).map_err(malformed)? };
    let reason: Option<String> =
        serde_json::from_value(fields.remove("reason").unwrap_or_default()).map_err(malformed)?;
    author.reason = reason.as_deref().map(checked_reason).transpose()?;
    serde_json::from_value(fields.into()).map_err(malformed)
}

async fn answer<O: Operation>(mut call: Call, request: Request) -> Result<Response> {
    let (head, body) = request.into_parts();
    let operation: O = match O::route().method {
        Method::Get => serde_html_form::from_str(head.uri.query().unwrap_or_default()).map_err(malformed)?,
        Method::Post => {
            let refusal = || too_large("a request's body", MAX_BODY_BYTES as u64);
            if declares_more_than(&head.headers, MAX_BODY_BYTES as u64) {
                return Err(refusal());
            }
            let body = upload::patiently(to_bytes(body, MAX_BODY_BYTES)).await?.map_err(|_| refusal())?;
            // The key counts only for the same person asking the same thing.
            let asked = |key: &header::HeaderValue| {
                json!([call.author.actor, key.as_bytes(), head.uri.path(), Digest::of(&body)])
            };
            call.author.retry_key =
                head.headers.get("idempotency-key").map(|key| Digest::of(asked(key).to_string()));
            parse_body(&body, &mut call.author)?
        }
    };
    run(call, operation, ()).await
}

/// `held` lives until the operation is over, even if the caller hangs up before.
pub(super) async fn run<O: Operation>(
    Call { mut control, author, .. }: Call,
    operation: O,
    held: impl Send + 'static,
) -> Result<Response> {
    let reply = blocking(move || {
        let reply = operation.run(&mut control, &author, &Silent);
        drop(held);
        Ok(json!(reply?))
    });
    let reply = reply.await?;
    let status = if reply["proposal"].is_string() { StatusCode::ACCEPTED } else { StatusCode::OK };
    Ok((status, Json(reply)).into_response())
}
