//! The releases, and each one's files.

use flotilla_compat::{Name, ReleaseId};
use flotilla_control::api::GetFile;
use flotilla_control::{Standing, placings};
use flotilla_workflows::{Custody, File, Release, Result, State, TeamRole};
use maud::{Markup, html};

use super::parts::{self, Tone, badge, table};
use super::query::link;
use super::{Answer, Page, Visit, candidate, pick};

const PAGE: usize = 50;

/// Where a release stands on each channel that has offered it.
fn standing(state: &State, id: &ReleaseId) -> Markup {
    if state.find(id).is_some_and(|release| release.taken_down.is_some()) {
        return badge(Tone::Bad, "Taken down");
    }
    let placings = placings(state, id);
    let unplaced = if state.was_shown(id) { "No longer offered" } else { "Staged" };
    html! { span.badges {
        @if placings.is_empty() { (badge(Tone::Plain, unplaced)) }
        @for one in &placings { (badge(tone(one.standing), format!("{}: {}", one.channel, one.standing.word(one.percent)))) }
    } }
}

pub(super) fn tone(standing: Standing) -> Tone {
    match standing {
        Standing::Live => Tone::Good,
        Standing::Held | Standing::RollingOut => Tone::Active,
        Standing::Superseded => Tone::Plain,
        Standing::Halted => Tone::Warning,
        Standing::Withdrawn => Tone::Bad,
    }
}

pub(super) fn list(visit: &mut Visit) -> Result<Answer> {
    let state = visit.control.state();
    let query = &visit.query;
    let (component, skip): (Option<Name>, usize) =
        (query.parsed("component")?, query.parsed("skip")?.unwrap_or(0));
    let is_meant = |id: &ReleaseId| {
        component.as_ref().is_none_or(|name| id.component == *name)
            && query.get("version").is_none_or(|part| id.version.as_str().contains(part))
    };
    let mut releases = Vec::from_iter(state.all_releases().filter(|release| is_meant(&release.id)));
    releases.sort_by(|a, b| (b.staged_at, &b.id).cmp(&(a.staged_at, &a.id)));
    let rows = html! {
        @for release in releases.iter().skip(skip).take(PAGE) {
            tr { td { (parts::release(&release.id)) } td { (standing(state, &release.id)) } td.muted { (release.contract) } td.muted { (parts::time(release.staged_at)) } }
        }
    };
    let page = |skip: usize| query.without(&["skip"]).with("skip", skip).at("/releases");
    let body = html! {
        (parts::heading("Releases", html! { (parts::number(releases.len() as u64)) ", newest first" }, html! {}))
        form.filters {
            (parts::select("Component", "component", Some("All"), state.config().components.keys(), &query.all("component")))
            (parts::field("Version", "version", "1.2", query))
            button { "Filter" }
        }
        @if releases.is_empty() {
            (parts::empty("No release matches", html! { "Releases appear here once they are staged, with " code { "flotilla stage" } "." }))
        } @else { (table("Releases", &["Release", "Where", "Contract", "Staged"], rows)) }
        div.actions {
            @if skip > 0 { a.button href=(page(skip.saturating_sub(PAGE))) { "Newer" } }
            @if skip.saturating_add(PAGE) < releases.len() { a.button href=(page(skip + PAGE)) { "Older" } }
        }
        (candidate::list(state.candidates().filter(|one| one.identity.releases.iter().any(is_meant)), query, "/releases"))
    };
    Ok(Page::new("/releases", "Releases", body).into())
}

pub(super) fn download(visit: &mut Visit) -> Result<Answer> {
    visit.author.check_role(GetFile::route().role)?;
    let query = &visit.query;
    let get = GetFile {
        release: query.required("release")?,
        platform: query.parsed("platform")?,
        name: query.parsed("name")?,
    };
    crate::admin::download::response(&visit.control, &get).map(Answer::File)
}

fn file(release: &Release, file: &File) -> Markup {
    let details = &file.details;
    let platform = file.platform.platforms().next().filter(|_| release.is_available() && !file.is_unread());
    html! {
        li {
            div.row { strong { (file.public_name()) } span.badges {
                (badge(Tone::Plain, file.platform))
                @if file.role != flotilla_workflows::Role::Update { (badge(Tone::Plain, serde_json::json!(file.role).as_str().unwrap_or_default().replace('_', " "))) }
                @match file.outside.as_ref().map(|outside| outside.custody) {
                    Some(Custody::Verified) => (badge(Tone::Good, "Imported and verified")),
                    Some(Custody::Page) => (badge(Tone::Plain, "Only a page")),
                    Some(_) => (badge(Tone::Warning, "Imported, unverified")),
                    None => {}
                }
                @if let Some(platform) = platform {
                    a.button href=(link("/download", &[("release", &release.id), ("platform", &platform), ("name", &file.name)])) aria-label={ "Download " (file.name) } { "Download" }
                }
            } }
            dl {
                @if let Some(url) = file.elsewhere() { dt { "Address" } dd { code { (url) } } }
                @if let Some(size) = file.known_size() { dt { "Size" } dd { (parts::number(size)) " bytes" } }
                @if let Some(digest) = file.known_sha256() { dt { "SHA-256" } dd { code { (digest) } } }
                @for signature in file.signatures().flatten() { dt { "Ed25519" } dd { code { (signature) } } }
                @if file.name.has_extension("crx") { dt { "Signature" } dd { "CRX3, inside the file" } }
                @if let Some(build) = &details.build { dt { "Build" } dd { (build) } }
                @if let Some(os) = &details.min_os { dt { "Oldest OS" } dd { (os) } }
                @if !details.health_check.is_empty() { dt { "Health check" } dd { code { (details.health_check.join(" ")) } } }
                @if !details.app.is_empty() { dt { "For Sparkle" } dd { code { (serde_json::json!(details.app)) } } }
            }
        }
    }
}

pub(super) fn show(visit: &mut Visit) -> Result<Answer> {
    let state = visit.control.state();
    let release = state.release(&visit.query.required("id")?)?;
    let id = &release.id;
    let is_changeable =
        visit.has_role(TeamRole::Manager, None, Some(&id.component)) && release.is_available();
    let actions = html! {
        a.button href=(link("/history", &[("component", &id.component)])) { "History" }
        @if is_changeable && !state.was_shown(id) { a.button href=(link("/plan", &[("action", &"discard"), ("release", id)])) { "Discard" } }
        @if is_changeable { a.button href=(link("/amend", &[("release", id)])) { "Amend" } }
        @if is_changeable { a.button href=(link("/plan", &[("action", &"takedown"), ("release", id)])) { "Take down" } }
        @if is_changeable { a.button href=(link("/record", &[("first", id)])) { "Record a pair" } }
        @if let Some(button) = pick::promote_button(visit, id).filter(|_| is_changeable) { (button) }
    };
    let body = html! {
        (parts::heading(format!("{} {}", id.component, id.version), html! { (standing(state, id)) " Staged " (parts::time(release.staged_at)) }, actions))
        @if let Some(original) = &release.restores { p.notice.active { "This is a rescue. It holds the code of " (parts::version(&id.component, original)) "." } }
        @if let Some(entry) = release.taken_down { p.notice.warning { "It was taken down by " a href=(link("/entry", &[("seq", &entry)])) { "entry " (entry) } ". Its files are no longer public, and it cannot be offered again." } }
        @if release.is_critical() { p.notice.active { "It is critical." } }
        @if !release.amendment.excluded.is_empty() { p.notice.warning { "It is kept from " (flotilla_compat::listed(&release.amendment.excluded)) "." } }
        @if release.expired { p.notice.warning { "Its files have been collected as garbage, so it cannot be offered again." } }
        div.columns {
            section.card {
                h2 { "Contract" }
                @if release.contract.is_empty() { p.muted { "It asks nothing of the other components." } } @else {
                    ul.lines { @for term in release.contract.to_string().split("; ") { li { code { (term) } } } }
                }
            }
            section.card {
                h2 { "Notes" }
                @match &release.notes {
                    Some(notes) => { p.notes { (notes.source) } @if !notes.translations.is_empty() { p.muted { "Also in " (flotilla_compat::listed(notes.translations.keys())) } } }
                    None => p.muted { "It has none." }
                }
            }
        }
        section { h2 { "Files" } ul.card.items { @for one in &release.files { (file(release, one)) } } }
        (candidate::list(visit.control.state_with_archives()?.candidates().filter(|one| one.identity.releases.contains(id)), &visit.query, "/release"))
    };
    Ok(Page::new("/releases", id, body).into())
}
