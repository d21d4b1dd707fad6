//! Why a client got what it got.

use flotilla_compat::Platform;
use flotilla_control::api::Explain;
use flotilla_feeds::Decision;
use flotilla_workflows::{Problem, Result};
use maud::{Markup, html};

use super::parts::{self, Tone};
use super::{Answer, Page, Query, Visit};

fn question(query: &Query) -> Result<Explain> {
    let mut explain = Explain {
        feed: query.parsed("feed")?,
        id: query.parsed("id")?,
        cookie: query.parsed("cookie")?,
        os_version: query.parsed("os_version")?,
        at: query.time("at")?,
        ..Explain::default()
    };
    if explain.feed.is_none() {
        explain.channel = query.parsed("channel")?;
        explain.component = query.parsed_all("component")?;
        explain.platform = query.parsed("platform")?;
    }
    let have = query.get("have").unwrap_or_default().split([' ', ',']).filter(|one| !one.is_empty());
    explain.have = have.map(|one| one.parse().map_err(Problem::from)).collect::<Result<_>>()?;
    Ok(explain)
}

fn decision(one: &Decision) -> Markup {
    html! {
        section.card {
            div.row {
                h2 { (one.component) small { (one.channel) @if let Some(platform) = one.platform { ", " (platform) } @if let Some(installed) = &one.installed { ", runs " (installed) } } }
                @match &one.offer { Some(version) => (parts::badge(Tone::Good, format!("Offered {version}"))), None => (parts::badge(Tone::Plain, "Offered nothing")) }
            }
            ul.lines { @for judged in &one.releases { li.verdict {
                (parts::badge(if judged.allowed { Tone::Good } else { Tone::Bad }, if judged.allowed { "✓ may" } else { "✕ not" }))
                (parts::version(&one.component, &judged.version))
                span { @for reason in &judged.reasons { span.sentence { (reason.message) } } }
            } } }
            @for note in &one.notes { p.muted.sentence { (note) } }
        }
    }
}

pub(super) fn show(visit: &mut Visit) -> Result<Answer> {
    let channel = visit.channel()?;
    let query = visit.query.clone();
    let answer = (query.get("feed").is_some() || query.get("platform").is_some())
        .then(|| visit.call(question(&query)?));
    let config = visit.control.state().config();
    let platforms = Platform::ALL
        .iter()
        .filter(|platform| config.components.values().any(|one| one.platforms.contains(platform)));
    let body = html! {
        (parts::heading("Explain a client", html! { "What one install is offered, and every reason why." }, html! {}))
        div.split {
            form.card.stack {
                (parts::select("Channel", "channel", None, visit.tabs(&channel), &[channel.as_str()]))
                (parts::select("Platform", "platform", None, platforms, &query.all("platform")))
                (parts::select("Component", "component", Some("All"), config.components.keys(), &query.all("component")))
                (parts::field("Install id", "id", "If it sends one", &query))
                (parts::field("What it runs", "have", "name@1.0 other@2.1", &query))
                (parts::field("Version of its system", "os_version", "15.1", &query))
                details open[["feed", "cookie", "at"].iter().any(|name| query.get(name).is_some())] { summary { "From a log, or in the past" } div.stack {
                    (parts::field("The URL that it polled", "feed", "/feeds/stable/…", &query))
                    (parts::field("Its Cookie header", "cookie", "flotilla-install=…", &query))
                    (parts::time_field("At", "at", &query))
                } }
                button.primary { "Explain" }
            }
            div.stack { @match answer {
                None => (parts::empty("Describe a client", html! { "Choose its platform, or paste the URL that it polled. The answer comes from the code that serves the feeds." })),
                Some(Err(problem)) => (parts::problem(&problem)),
                Some(Ok(answer)) => @for one in answer.feeds.iter().flat_map(|feed| &feed.decisions) { (decision(one)) },
            } }
        }
    };
    Ok(Page::new("/explain", "Explain a client", body).into())
}
