//! The checks of the deployment.

use flotilla_control::Severity;
use flotilla_control::api::Doctor;
use flotilla_workflows::{Result, printable};
use maud::html;

use super::parts::{self, Tone};
use super::{Answer, Page, Visit};

pub(super) fn show(visit: &mut Visit) -> Result<Answer> {
    let mut findings = visit.call(Doctor {})?.findings;
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    let lead = html! { "As this admin plane found it just now, with the worst first." };
    let body = html! {
        div.stack.narrow {
            (parts::heading("Deployment", lead, html! { a.button href="/doctor" { "Check again" } }))
            ul.card.items { @for finding in &findings { li {
                p.row {
                    strong.sentence { (finding.check) }
                    @match finding.severity {
                        Severity::Ok => (parts::badge(Tone::Good, "✓ Well")),
                        Severity::Warning => (parts::badge(Tone::Warning, "Warning")),
                        Severity::Fault => (parts::badge(Tone::Bad, "Fault")),
                    }
                }
                p { (printable(&finding.message)) }
                @if let Some(fix) = &finding.fix { p.muted { "To fix it: " (printable(fix)) } }
            } } }
        }
    };
    Ok(Page::new("/", "Deployment", body).into())
}
