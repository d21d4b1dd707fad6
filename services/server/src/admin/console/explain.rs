//! Why a client got what it got.

use flotilla_compat::{Platform, listed};
use flotilla_control::api::Explain;
use flotilla_feeds::Decision;
use flotilla_workflows::{Config, Result};
use maud::{Markup, html};

use super::parts::{self, Tone};
use super::query::{link, mistake};
use super::{Answer, Page, Query, Visit};

const COOKIE: &str = "flotilla-install=";

/// Reads what was pasted: any of an id, a URL, a cookie and an address.
fn client(pasted: &str) -> Result<Explain> {
    let mut explain = Explain::default();
    let (mut cookies, mut others) = (Vec::new(), Vec::new());
    for word in pasted.split_whitespace().map(|word| word.trim_matches(['"', '\'', ';'])) {
        let starts_with_host = word.split_once('/').is_some_and(|(host, _)| host.contains(['.', ':']));
        if word.starts_with('/') || word.contains("://") {
            explain.feed = Some(word.to_owned());
        } else if starts_with_host {
            explain.feed = Some(format!("https://{word}"));
        } else if word.starts_with("flotilla-") && word.contains('=') {
            cookies.push(word);
        } else if let Ok(address) = word.parse() {
            explain.address = Some(address);
        } else if !["cookie:", "get"].contains(&word.to_lowercase().as_str()) {
            others.push(word);
        }
    }
    explain.cookie = (!cookies.is_empty()).then(|| cookies.join("; "));
    // The rest of a Cookie header belongs to other programs.
    others.retain(|word| cookies.is_empty() || !word.contains('='));
    explain.id = match others[..] {
        [] => None,
        [id] => Some(id.trim_start_matches('?').trim_start_matches("id=").to_owned()),
        _ => {
            return Err(mistake("client", format!("which of {} is the id is not clear", listed(&others))));
        }
    };
    Ok(explain)
}

/// How the paste was read, so that a wrong reading shows.
fn understood(explain: &Explain) -> String {
    let address = explain.address.map(|address| address.to_string());
    let parts =
        [("id", &explain.id), ("URL", &explain.feed), ("cookie", &explain.cookie), ("address", &address)];
    listed(parts.iter().filter_map(|(what, value)| Some(format!("the {what} {}", value.as_ref()?))))
}

/// Each way to read the form, under a heading where there are two.
fn questions(query: &Query, config: &Config) -> Result<Vec<(Option<&'static str>, Explain)>> {
    let mut explain = client(query.get("client").unwrap_or_default())?;
    explain.os_version = query.parsed("os_version")?;
    explain.at = query.end_of_second("at")?;
    if explain.feed.is_none() {
        explain.channel = query.parsed("channel")?;
        explain.component = query.parsed_all("component")?;
        let is_meant = |name| explain.component.is_empty() || explain.component.contains(name);
        let mut fitting =
            config.components.iter().filter(|(name, _)| is_meant(*name)).flat_map(|(_, one)| &one.platforms);
        explain.platform = query.parsed("platform")?.or(fitting.next().copied());
    }
    let have = query.get("have").unwrap_or_default().split([' ', ',']).filter(|one| !one.is_empty());
    explain.have =
        have.map(|one| one.parse().map_err(|cause| mistake("have", cause))).collect::<Result<_>>()?;

    // The value of a cookie, without its name, looks just like some ids.
    let could_be_cookie = |id: &&String| id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    let Some(value) = explain.id.as_ref().filter(could_be_cookie) else { return Ok(vec![(None, explain)]) };
    let as_cookie = Explain { id: None, cookie: Some(format!("{COOKIE}{value}")), ..explain.clone() };
    Ok(vec![(Some("If that is Chromium's cookie"), as_cookie), (Some("If that is an install id"), explain)])
}

fn answers(visit: &mut Visit) -> Result<Markup> {
    let mut answers = Vec::new();
    for (reading, question) in questions(&visit.query, visit.control.state().config())? {
        answers.push((reading, understood(&question), question.platform, visit.call(question)?));
    }
    Ok(html! { @for (reading, understood, platform, answer) in &answers {
        @let decisions = Vec::from_iter(answer.feeds.iter().flat_map(|feed| &feed.decisions));
        @if let Some(reading) = reading { h2 { (reading) } }
        @for one in &decisions { (decision(one)) }
        @if decisions.is_empty() { p.notice.plain { "No such component is shipped" @if let Some(platform) = platform { " for " (platform) } "." } }
        p.muted { @if !understood.is_empty() { "It goes by " (understood) ". " } "This is as of " a href=(link("/entry", &[("seq", &answer.entry)])) { "entry " (answer.entry) } "." }
    } })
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
    let is_asked = ["client", "channel"].iter().any(|name| visit.query.get(name).is_some());
    let answer = (is_asked && visit.query.mistake.is_none()).then(|| answers(visit)).transpose()?;
    let query = &visit.query;
    let config = visit.control.state().config();
    let platforms = Platform::ALL
        .iter()
        .filter(|platform| config.components.values().any(|one| one.platforms.contains(platform)));
    let body = html! {
        (parts::heading("Explain a client", html! { "What one install is offered, and every reason why." }, html! {}))
        div.split {
            form.card.stack {
                (parts::field("Its id, URL, cookie or address", "client", "Paste what you have", query))
                (parts::mistake(query, "feed"))
                (parts::field("What it runs", "have", "name@1.0 other@2.1", query))
                (parts::field("Version of its system", "os_version", "15.1", query))
                (parts::time_field("In the past, at", "at", query))
                p.muted { "Without a URL:" }
                (parts::select("Channel", "channel", None, visit.tabs(&channel), &[channel.as_str()]))
                (parts::select("Component", "component", Some("All"), config.components.keys(), &query.all("component")))
                (parts::select("Platform", "platform", Some("The first that fits"), platforms, &query.all("platform")))
                button.primary { "Explain" }
            }
            div.stack { @match answer {
                None => (parts::empty("Describe a client", html! { "Paste what you know of it, or choose its platform. The answer comes from the code that serves the feeds." })),
                Some(answer) => (answer),
            } }
        }
    };
    Ok(Page::new("/explain", "Explain a client", body).into())
}
