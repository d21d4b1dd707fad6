//! The RSS frame that apps and bundles share.

use flotilla_workflows::{Element, File, Offered};
use jiff::Timestamp;

use super::asked::Asked;
use crate::xml::Xml;

pub(crate) const NAMESPACE: &str = "http://www.andymatuschak.org/xml-namespaces/sparkle";

/// How many of the newest releases an appcast lists.
pub(crate) const RECENT: usize = 3;

/// Opens `rss/channel`. Sparkle can match by the prefix and WinSparkle only by the URI: keep both.
pub(crate) fn begin(asked: &Asked) -> Xml {
    let Asked { catalogue, feed, .. } = asked;
    // Where a side channel offers what its parent does, it can then use the parent's signature.
    let channel = if feed.is_signed { &catalogue.source } else { &catalogue.channel };
    let path =
        feed.path.replacen(&format!("/feeds/{}/", catalogue.channel), &format!("/feeds/{channel}/"), 1);
    let mut xml = Xml::new();
    xml.open("rss", &[("version", "2.0"), ("xmlns:sparkle", NAMESPACE)]);
    xml.open("channel", &[]);
    xml.text("title", &format!("{} {}", catalogue.product, feed.component));
    xml.text("link", &format!("{}{path}", catalogue.base_url));
    xml.text("description", &format!("Updates on the {channel} channel"));
    xml
}

/// The one date pattern that Sparkle parses.
pub(crate) fn pub_date(at: Timestamp) -> Element {
    Element::new("pubDate", at.strftime("%a, %d %b %Y %H:%M:%S +0000"))
}

pub(crate) fn enclosure(asked: &Asked, offered: Offered, file: &File) -> Element {
    let content_type =
        if file.name.has_extension("zip") { "application/zip" } else { "application/octet-stream" };
    Element::new("enclosure", "")
        .with("url", Some(asked.url(offered, file)))
        .with("sparkle:edSignature", asked.signature(file))
        .with("length", file.known_size())
        .with("type", Some(content_type))
}
