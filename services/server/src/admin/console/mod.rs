//! The web console: pages made on the server, with no script, from the operations that the API runs.

mod advice;
mod alerts;
mod amend;
mod candidate;
mod change;
mod channels;
mod charts;
mod doctor;
mod entry;
mod explain;
mod figures;
mod forms;
mod history;
mod matrix;
mod overview;
mod parts;
mod pick;
mod plan;
mod proposal;
mod query;
mod release;
mod rollout;
mod session;
mod shell;
mod shipments;
mod sign_on;
mod timeline;
mod waivers;

use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, HeaderValue, Method, Uri, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{MethodRouter, get};
use flotilla_compat::{ChannelName, Name};
use flotilla_control::api::Operation;
use flotilla_control::{Control, Silent};
use flotilla_workflows::{Author, Class, Problem, Result, SignOn, TeamRole};

use super::{Plane, Setting, blocking};
use query::Query;
use shell::Page;

/// Room for the longest release notes, percent-encoded.
const MAX_FORM_BYTES: usize = 1024 * 1024;
const POLICY: &str = "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'";

/// One request of someone who is signed in.
struct Visit {
    plane: Arc<Plane>,
    control: Control,
    author: Author,
    /// The query, or the form of a POST that has passed the CSRF check.
    query: Query,
    is_post: bool,
    csrf: String,
}

enum Answer {
    Page(Page),
    Go(String),
    File(Response),
}

impl From<Page> for Answer {
    fn from(page: Page) -> Self {
        Self::Page(page)
    }
}

impl Visit {
    fn call<O: Operation>(&mut self, operation: O) -> Result<O::Reply> {
        self.author.check_role(O::route().role)?;
        operation.run(&mut self.control, &self.author, &Silent)
    }

    fn is_manager(&self) -> bool {
        self.author.check_role(TeamRole::Manager).is_ok()
    }

    /// `None` leaves the channel or the component open.
    fn has_role(&self, role: TeamRole, channel: Option<&ChannelName>, component: Option<&Name>) -> bool {
        self.control.state().gives_role(&self.author, role, channel, component)
    }

    fn manages(&self, channel: &ChannelName, component: Option<&Name>) -> bool {
        self.has_role(TeamRole::Manager, Some(channel), component)
    }

    fn may_halt(&self, channel: &ChannelName, component: &Name) -> bool {
        self.has_role(TeamRole::Responder, Some(channel), Some(component))
    }

    fn is_demo(&self) -> bool {
        self.plane.entrance.setting == Setting::Demo
    }

    /// The main channels, and the side channel that the page is about.
    fn tabs(&self, current: &ChannelName) -> Vec<ChannelName> {
        let mut channels = self.control.state().main_channels();
        channels.extend((!channels.contains(current)).then(|| current.clone()));
        channels
    }

    /// The channel that the query names, or else the default one.
    fn channel(&self) -> Result<ChannelName> {
        let config = self.control.state().config();
        let channel = self.query.strictly("channel")?.or(config.default_channel().cloned());
        let channel = channel.ok_or_else(|| Problem::input("unknown_channel", "there is no channel"))?;
        self.control.state().check_channel(&channel).map(|()| channel)
    }
}

type Handler = fn(&mut Visit) -> Result<Answer>;

pub(super) fn router(plane: Arc<Plane>) -> Router {
    let asset = |content_type, text: &'static str| get(([(header::CONTENT_TYPE, content_type)], text));
    Router::new()
        .route("/", page(overview::show))
        .route("/releases", page(release::list))
        .route("/release", page(release::show))
        .route("/download", page(release::download))
        .route("/amend", page(amend::form))
        .route("/channels", page(channels::list))
        .route("/channel", page(channels::show))
        .route("/diff", page(channels::diff))
        .route("/candidate", page(candidate::show))
        .route("/matrix", page(matrix::show))
        .route("/shipments", page(shipments::show))
        .route("/ship", page(pick::ship))
        .route("/promote", page(pick::promote))
        .route("/rollback", page(pick::rollback))
        .route("/share", page(forms::share))
        .route("/retire", page(forms::retire))
        .route("/record", page(forms::record))
        .route("/plan", page(change::show))
        .route("/proposal", page(proposal::show))
        .route("/entry/feeds", page(entry::feeds))
        .route("/entry", page(entry::show))
        .route("/rollout", page(rollout::show))
        .route("/explain", page(explain::show))
        .route("/history", page(history::show))
        .route("/doctor", page(doctor::show))
        .route("/sign-on", get(sign_on::begin))
        .route(SignOn::RETURN_PATH, get(sign_on::finish))
        .route("/sign-in", get(session::follow_link).post(session::sign_in))
        .route("/sign-out", axum::routing::post(session::sign_out))
        .route("/console.css", asset("text/css; charset=utf-8", include_str!("console.css")))
        .route("/icon.svg", asset("image/svg+xml", include_str!("icon.svg")))
        .layer(DefaultBodyLimit::max(MAX_FORM_BYTES))
        .layer(axum::middleware::map_response(harden))
        .with_state(plane)
}

async fn harden(mut response: Response) -> Response {
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
    ];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

/// After a mistake in what was typed, the handler is asked again, to show its form with the mistake.
fn answer(handler: Handler, visit: &mut Visit) -> Answer {
    let problem = match handler(visit) {
        Ok(answer) => return answer,
        Err(problem) => problem,
    };
    if problem.class == Class::Input || problem.field.is_some() {
        visit.query.mistake = Some(problem.clone());
        visit.is_post = false;
        if let Ok(Answer::Page(page)) = handler(visit) {
            return page.with_mistake(visit, &problem).into();
        }
    }
    Page::failed(visit, problem).into()
}

fn page(handler: Handler) -> MethodRouter<Arc<Plane>> {
    let serve = move |State(plane): State<Arc<Plane>>,
                      method: Method,
                      uri: Uri,
                      headers: HeaderMap,
                      body: Bytes| async move {
        let back = uri
            .path_and_query()
            .filter(|_| method == Method::GET)
            .map_or("/".to_owned(), ToString::to_string);
        let refusal = session::plain_http_refusal(&plane, &headers);
        let shared = Arc::clone(&plane);
        let work = move || {
            let mut visit = session::visit(shared, &method, &uri, &headers, &body)?;
            Ok(match answer(handler, &mut visit) {
                Answer::Page(page) => page.render(&visit, uri.path()),
                Answer::Go(place) => Redirect::to(&place).into_response(),
                Answer::File(response) => response,
            })
        };
        blocking(work).await.unwrap_or_else(|problem| {
            refusal.unwrap_or_else(|| shell::signed_out(&plane, Some(problem), &back))
        })
    };
    get(serve).post(serve)
}
