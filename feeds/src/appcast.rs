//! The RSS frame that apps and bundles share.

use flotilla_workflows::Offered;
use jiff::Timestamp;

use crate::artifact_url;
use crate::feed::Asked;
use crate::xml::Xml;

/// How many of the newest releases an appcast lists.
pub(crate) const RECENT: usize = 3;

/// Opens `rss/channel`. Sparkle can match by the prefix and WinSparkle only by the URI: keep both.
pub(crate) fn begin(asked: &Asked) -> Xml {
    let Asked { catalogue, feed, .. } = asked;
    let mut xml = Xml::new();
    xml.open(
        "rss",
        &[("version", "2.0"), ("xmlns:sparkle", "http://www.andymatuschak.org/xml-namespaces/sparkle")],
    );
    xml.open("channel", &[]);
    xml.text("title", &format!("{} {}", catalogue.product, feed.component));
    xml.text("link", &format!("{}{}", catalogue.base_url, feed.path));
    xml.text("description", &format!("Updates on the {} channel", catalogue.channel));
    xml
}

/// The one date pattern that Sparkle parses.
pub(crate) fn pub_date(xml: &mut Xml, at: Timestamp) {
    xml.text("pubDate", &at.strftime("%a, %d %b %Y %H:%M:%S +0000").to_string());
}

/// Writes an enclosure. `system` holds the attributes that say which clients it is for.
pub(crate) fn enclosure(xml: &mut Xml, asked: &Asked, offered: Offered, system: &[(&'static str, &str)]) {
    let file = offered.payload;
    let url = artifact_url(&asked.catalogue.base_url, &offered.release.id, file);
    let (length, signature) =
        (file.size.to_string(), asked.signature(file).map(|signature| signature.to_string()));
    let content_type =
        if file.name.has_extension("zip") { "application/zip" } else { "application/octet-stream" };
    let mut attributes = vec![("url", url.as_str())];
    attributes.extend(system);
    attributes.extend(signature.as_deref().map(|signature| ("sparkle:edSignature", signature)));
    attributes.extend([("length", length.as_str()), ("type", content_type)]);
    xml.empty("enclosure", &attributes);
}
