//! The form that amends a release. It leads to a plan, and changes nothing.

use flotilla_control::api::Amend;
use flotilla_control::{NotesFile, NotesFormat};
use flotilla_workflows::Result;
use maud::html;

use super::{Answer, Page, Visit, parts};

/// What the form asks for. Notes that were left as they are do not count as a change.
pub(super) fn asked(visit: &Visit) -> Result<Amend> {
    let query = &visit.query;
    let mut amend = Amend::new(query.required("release")?);
    let present =
        visit.control.state().release(&amend.release)?.notes.as_ref().map(|notes| notes.source.trim());
    let format = match query.get("format") {
        Some("HTML") => NotesFormat::Html,
        Some("Plain text") => NotesFormat::Text,
        _ => NotesFormat::Markdown,
    };
    // A browser sends every line end as CRLF.
    let text = query.get("notes").map(|text| text.replace("\r\n", "\n"));
    amend.notes = text.filter(|text| Some(text.as_str()) != present).map(|text| NotesFile { format, text });
    amend.critical = query.get("urgency").map(|urgency| urgency == "Critical");
    amend.min_os = query.parsed_all("min_os")?;
    amend.exclude_os = query.parsed_all("exclude_os")?;
    amend.all_systems = query.get("all_systems").is_some();
    Ok(amend)
}

pub(super) fn form(visit: &mut Visit) -> Result<Answer> {
    let query = &visit.query;
    let release = visit.control.state().release(&query.required("release")?)?;
    let excluded = &release.amendment.excluded;
    let urgency = if release.is_critical() { "Stays critical" } else { "Stays ordinary" };
    let body = html! {
        (parts::heading(format!("Amend {}", release.id), html! { "Its files and its contract never change. Nothing else does until you have read the plan." }, html! {}))
        form.stack.narrow method="post" action="/plan" {
            input type="hidden" name="action" value="amend";
            input type="hidden" name="release" value=(release.id);
            input type="hidden" name="csrf" value=(visit.csrf);
            fieldset.card {
                legend { "What its users are told" }
                label { "Notes" textarea name="notes" rows="10" { (query.get("notes").or(release.notes.as_ref().map(|notes| notes.source.as_str())).unwrap_or_default()) } }
                div.fields {
                    (parts::select("Written in", "format", None, ["Markdown", "HTML", "Plain text"], &query.all("format")))
                    (parts::select("Urgency", "urgency", Some(urgency), ["Critical", "Not critical"], &query.all("urgency")))
                }
            }
            fieldset.card {
                legend { "Which systems get it" }
                div.fields {
                    (parts::fields("Keep it from", "exclude_os", "macos=15.1", query))
                    (parts::fields("Oldest system", "min_os", "macos=13.5", query))
                }
                (parts::mistake(query, "exclude"))
                @if !excluded.is_empty() {
                    label.check { input type="checkbox" name="all_systems" checked[query.get("all_systems").is_some()]; span { "Offer it to " (flotilla_compat::listed(excluded)) " again" } }
                }
            }
            div.actions { button.primary { "Show the plan" } }
        }
    };
    Ok(Page::new("/releases", format!("Amend {}", release.id), body).into())
}
