//! The download page: one file of plain HTML, with no script.

use flotilla_compat::{Os, Platform, listed};
use flotilla_workflows::{Catalogue, Release};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::shown::{Component, Download, Shown};
use super::{Links, PAGE_POLICY};
use crate::notes::safe_notes;

fn system(os: Os) -> &'static str {
    match os {
        Os::Macos => "macOS",
        Os::Linux => "Linux",
        Os::Windows => "Windows",
    }
}

/// Like `macOS (Apple silicon), Windows`. A system whose two processors are both there needs no more words.
fn for_people(platforms: &[Platform]) -> String {
    let mut platforms = platforms.to_vec();
    platforms.sort();
    listed(platforms.chunk_by(|a, b| a.os() == b.os()).map(|alike| {
        let processor = match (alike, alike[0].os(), alike[0].is_arm()) {
            ([_, _, ..], ..) => "",
            (_, Os::Macos, true) => " (Apple silicon)",
            (_, Os::Macos, false) => " (Intel)",
            (_, Os::Linux | Os::Windows, true) => " (ARM)",
            (_, Os::Linux | Os::Windows, false) => " (x64)",
        };
        format!("{}{processor}", system(alike[0].os()))
    }))
}

fn size(bytes: u64) -> String {
    match bytes {
        ..1_000_000 => format!("{} kB", bytes.div_ceil(1000)),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}

/// Which systems a file is for, where it is not for all.
fn limits(release: &Release, download: &Download) -> Vec<String> {
    let mut limits = Vec::new();
    for platform in &download.platforms {
        let os = platform.os();
        let minimum = download.file.details.min_os_on(*platform).cloned().max(release.amendment.minimum(os));
        limits.extend(minimum.map(|version| format!("Needs {} {version} or newer.", system(os))));
        for exclusion in release.amendment.exclusions(os).filter(|one| one.versions.minimum().is_some()) {
            limits.push(format!(
                "Not for {} {}.",
                system(os),
                exclusion.versions.to_string().trim_start_matches('=')
            ));
        }
    }
    limits.dedup();
    limits
}

fn files(shown: &Shown) -> Markup {
    html! { ul.files { @for download in &shown.downloads { li {
        a href=(download.url) {
            strong { (for_people(&download.platforms)) }
            span { (download.file.public_name()) @if let Some(bytes) = download.file.known_size() { " · " (size(bytes)) } }
        }
        @for limit in limits(shown.release, download) { small { (limit) } }
        @if let Some(digest) = download.file.known_sha256() { small { "SHA-256 " code { (digest) } } }
    } } } }
}

fn title(shown: &Shown) -> Markup {
    html! {
        "Version " (shown.release.id.version) " "
        time datetime=(shown.at.strftime("%Y-%m-%d")) { (shown.at.strftime("%-d %B %Y")) }
        @if shown.release.is_critical() { " " mark { "Critical" } }
    }
}

fn notes(release: &Release) -> Markup {
    html! { @if let Some(notes) = &release.notes { div.notes { (PreEscaped(&safe_notes(notes).html)) } } }
}

fn section(component: &Component) -> Markup {
    html! { section id=(component.name) {
        h2 { (component.name) }
        @for shown in &component.current { h3 { (title(shown)) } (files(shown)) (notes(shown.release)) }
        @if !component.earlier.is_empty() { details {
            summary { "Earlier releases" }
            @for shown in &component.earlier { h3 { (title(shown)) } (files(shown)) (notes(shown.release)) }
        } }
    } }
}

pub(super) fn page(catalogue: &Catalogue, components: &[Component], links: &Links) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                // A static host sends no such header.
                meta http-equiv="Content-Security-Policy" content=(PAGE_POLICY);
                title { "Download " (catalogue.product) }
                link rel="alternate" type="application/atom+xml" title="Releases" href=(links.atom);
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body { main {
                h1 { "Download " (catalogue.product) }
                p.lead { "The " (catalogue.channel) " channel · " a href=(links.atom) { "Atom feed" } }
                @if components.is_empty() { section { p { "Nothing has been released here yet." } } }
                @for component in components { (section(component)) }
            } }
        }
    };
    page.into_string() + "\n"
}
