//! What is around every page.

use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use flotilla_workflows::Problem;
use maud::{DOCTYPE, Markup, html};

use super::query::link;
use super::{Plane, Visit, parts};
use crate::error::Failure;

const SECTIONS: [(&str, &str); 8] = [
    ("/", "Overview"),
    ("/releases", "Releases"),
    ("/channels", "Channels"),
    ("/shipments", "Shipments"),
    ("/rollout", "Rollouts"),
    ("/matrix", "Matrix"),
    ("/explain", "Explain"),
    ("/history", "History"),
];

const REFRESH_SECONDS: u8 = 15;

pub(super) struct Page {
    pub(super) status: StatusCode,
    title: String,
    /// The path of the section that it is in.
    section: &'static str,
    body: Markup,
    is_watched: bool,
}

fn document(title: &str, refreshes: bool, body: Markup) -> Html<String> {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                @if refreshes { meta http-equiv="refresh" content=(REFRESH_SECONDS); }
                title { (title) }
                link rel="stylesheet" href="/console.css";
                link rel="icon" href="/icon.svg";
            }
            body { (body) }
        }
    };
    Html(page.into_string())
}

impl Page {
    pub(super) fn new(section: &'static str, title: impl ToString, body: Markup) -> Self {
        Self { status: StatusCode::OK, title: title.to_string(), section, body, is_watched: false }
    }

    /// It loads itself again, so it must have nothing to type in.
    pub(super) fn watched(self) -> Self {
        Self { is_watched: true, ..self }
    }

    pub(super) fn with_mistake(self, visit: &Visit, mistake: &Problem) -> Self {
        let body = html! { (parts::problem(visit, mistake)) (self.body) };
        Self { status: StatusCode::BAD_REQUEST, body, is_watched: false, ..self }
    }

    pub(super) fn failed(visit: &Visit, problem: Problem) -> Self {
        let body = html! {
            (parts::heading("That did not work", html! {}, html! {}))
            (parts::problem(visit, &problem))
            p { a.button href="/" { "Back to the overview" } }
        };
        Self { status: Failure::admin(problem).0, ..Self::new("", "That did not work", body) }
    }

    pub(super) fn render(self, visit: &Visit, path: &str) -> Response {
        let refreshes = self.is_watched && visit.query.get("paused").is_none();
        let product = &visit.control.state().config().product;
        let body = html! {
            a.skip href="#main" { "Skip to the page" }
            header.top {
                a.brand href="/" { img src="/icon.svg" alt="" width="26" height="26"; span { (product) } }
                nav aria-label="Sections" {
                    @for (path, name) in SECTIONS {
                        a href=(path) aria-current=[(path == self.section).then_some("page")] { (name) }
                    }
                }
                form.who method="post" action="/sign-out" {
                    span { (visit.author.actor) " " small { (visit.author.grant.role) } }
                    button.quiet { "Sign out" }
                }
            }
            @if visit.is_demo() { p.demo { "This is a demo. The product is a sample, and all fleet traffic is simulated." } }
            main #main {
                (self.body)
                @if self.is_watched { p.muted {
                    "As of " (parts::time(visit.control.now())) ". "
                    @if refreshes { "This page refreshes itself. " a href=(visit.query.clone().with("paused", 1).at(path)) { "Pause" } }
                    @else { a href=(visit.query.without(&["paused"]).at(path)) { "Refresh by itself again" } }
                } }
            }
        };
        (self.status, document(&format!("{} · {product}", self.title), refreshes, body)).into_response()
    }
}

/// Says why nobody can sign in here, and offers no form.
pub(super) fn closed(problem: Problem) -> Response {
    let body = html! {
        main.gate {
            h1 { "You cannot sign in here" }
            (parts::plain_problem(&problem))
        }
    };
    (Failure::admin(problem).0, document("Sign in · Flotilla", false, body)).into_response()
}

/// It names nothing of the product.
pub(super) fn signed_out(plane: &Plane, problem: Option<Problem>, back: &str) -> Response {
    // The provider sends the browser back to that address, so its cookie must be set there.
    let sign_on = plane
        .last_known()
        .state()
        .config()
        .sign_on
        .as_ref()
        .map(|sign_on| format!("{}{}", sign_on.console_url, link("/sign-on", &[("back", &back)])));
    let body = html! {
        main.gate {
            img src="/icon.svg" alt="" width="44" height="44";
            h1 { "Sign in to Flotilla" }
            @if let Some(problem) = problem.as_ref().filter(|problem| !problem.message.is_empty()) { (parts::plain_problem(problem)) }
            @if let Some(url) = &sign_on {
                a.button.primary href=(url) { "Sign in with your company account" }
                p.muted { "or" }
            }
            form.card.stack method="post" action="/sign-in" {
                input type="hidden" name="back" value=(back);
                label { "Your token" input type="password" name="token" placeholder="flt_…" autocomplete="current-password" required autofocus[sign_on.is_none()]; }
                button.primary[sign_on.is_none()] { "Sign in" }
            }
            @if sign_on.is_none() { p.muted { "An admin makes one with" br; code { "flotilla token create NAME --role manager" } } }
        }
    };
    (
        problem.map_or(StatusCode::OK, |problem| Failure::admin(problem).0),
        document("Sign in · Flotilla", false, body),
    )
        .into_response()
}
