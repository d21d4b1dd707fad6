//! A channel's download page for people, and its Atom feed.

mod atom;
mod html;
mod shown;

use flotilla_compat::ChannelName;
use flotilla_workflows::Catalogue;

use super::Site;
use super::static_feeds::{StaticFeed, last_moved};

/// Its `Content-Security-Policy`. Release notes may show pictures.
pub const PAGE_POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; img-src https:; base-uri 'none'";

fn page_path(catalogue: &Catalogue) -> String {
    format!("/download/{}/index.html", catalogue.channel)
}

fn atom_path(catalogue: &Catalogue) -> String {
    format!("/download/{}/releases.atom", catalogue.channel)
}

/// Whether a path is that of a download page, or of its Atom feed.
pub fn is_page(path: &str) -> bool {
    let name = path.strip_prefix("/download/").and_then(|rest| rest.split_once('/'));
    matches!(name, Some((_, "index.html" | "releases.atom")))
}

impl Site {
    /// `None` if the channel has no download page.
    pub fn page_url(&self, channel: &ChannelName) -> Option<String> {
        let catalogue =
            self.catalogues.get(channel).filter(|_| self.state.channels_with_pages().contains(&channel))?;
        Some(format!("{}{}", catalogue.base_url, page_path(catalogue)))
    }

    /// They name files, and no updater reads them, so they are written last.
    pub fn pages(&self) -> Vec<StaticFeed> {
        let mut pages = Vec::new();
        for catalogue in
            self.state.channels_with_pages().into_iter().filter_map(|name| self.catalogues.get(name))
        {
            let components = shown::components(catalogue);
            let moved = catalogue.components.values().filter_map(last_moved);
            let entry = moved.map(|offering| offering.since()).max().unwrap_or(0);
            let links = Links {
                page: format!("{}{}", catalogue.base_url, page_path(catalogue)),
                atom: format!("{}{}", catalogue.base_url, atom_path(catalogue)),
            };
            let page = |path, content_type, body: String| StaticFeed {
                path,
                content_type,
                marked: format!("{body}<!-- ledger entry {entry} -->\n"),
                body,
                turn: (true, isize::MAX),
                yields: false,
                names_extras: true,
            };
            let html = html::page(catalogue, &components, &links);
            pages.push(page(page_path(catalogue), "text/html; charset=utf-8", html));
            let atom = atom::feed(catalogue, &components, &links);
            pages.push(page(atom_path(catalogue), "application/atom+xml; charset=utf-8", atom));
        }
        pages
    }
}

struct Links {
    page: String,
    atom: String,
}
