//! From bytes to one of the documents that we know.

use encoding_rs::{Encoding, UTF_8};
use flotilla_workflows::{Element, Problem, Result, is_web};
use quick_xml::events::Event;
use roxmltree::Node;
use url::Url;

use super::electron::ElectronFeed;
use super::item::Item;
use super::{Oddities, cli, manifest, velopack, xml_limits};
use crate::protocols::appcast::NAMESPACE;

const MAX_ITEMS: usize = 2000;
const MAX_ITEM_ELEMENTS: usize = 1000;
/// Each relative URL gets a copy of the feed's own.
const MAX_URL_BYTES: usize = 4096;
const MAX_UNDECLARED: usize = 8;
/// The elements whose children mean something. Of any other, clients read only the text.
const CONTAINERS: [&str; 3] = ["sparkle:deltas", "sparkle:tags", "sparkle:informationalUpdate"];

pub(super) enum Document {
    Appcast { items: Vec<Item>, is_signed: bool },
    Manifest(Vec<manifest::Check>),
    Cli(cli::Manifest),
    Extensions(Vec<String>),
    Electron(ElectronFeed),
    Tauri(serde_json::Value),
    Velopack(velopack::Feed),
}

pub(super) fn unreadable(why: impl std::fmt::Display) -> Problem {
    Problem::input("bad_feed", format!("no client could read this feed: {why}"))
}

/// What the XML declaration names, if there is one.
fn declared_encoding(bytes: &[u8]) -> Option<&'static Encoding> {
    let text = String::from_utf8_lossy(bytes);
    let Ok(Event::Decl(declaration)) = quick_xml::Reader::from_str(&text).read_event() else { return None };
    let label = declaration.encoding()?.ok()?;
    // A declaration that can be read as ASCII is not in UTF-16, whatever it says.
    Encoding::for_label(label.as_bytes()).map(Encoding::output_encoding)
}

/// By its byte order mark, or else its XML declaration, or else as UTF-8.
pub fn decode_feed(bytes: &[u8]) -> Result<String> {
    let (text, encoding, is_damaged) = declared_encoding(bytes).unwrap_or(UTF_8).decode(bytes);
    match text.split_once('\u{fffd}').filter(|_| is_damaged) {
        Some((before, _)) => {
            let line = before.split('\n').count();
            let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
            Err(unreadable(format!("at line {line}, column {column}, it is not {} text", encoding.name())))
        }
        None => Ok(text.into_owned()),
    }
}

impl Document {
    /// As a sentence would name it.
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Appcast { .. } => "an appcast",
            Self::Manifest(_) => "an update manifest",
            Self::Cli(_) => "a CLI manifest",
            Self::Extensions(_) => "a list of extensions",
            Self::Electron(_) => "an Electron feed",
            Self::Tauri(_) => "a Tauri feed",
            Self::Velopack(_) => "a Velopack feed",
        }
    }

    pub(super) fn parse(text: &str, url: Option<&str>, odd: &mut Oddities) -> Result<Self> {
        let (text, _) = UTF_8.decode_with_bom_removal(text.as_bytes());
        let is_yaml = |line: &str| ["version:", "files:", "path:"].iter().any(|key| line.starts_with(key));
        if !text.trim_start().starts_with(['<', '{']) && text.lines().any(is_yaml) {
            return ElectronFeed::read(&text).map(Self::Electron);
        }
        if text.trim_start().starts_with('{') {
            let json: serde_json::Value = serde_json::from_str(&text).map_err(unreadable)?;
            if let Some(feed) = velopack::Feed::read(&json) {
                return Ok(Self::Velopack(feed));
            }
            if ["platforms", "signature", "url"].iter().any(|key| json.get(key).is_some()) {
                return Ok(Self::Tauri(json));
            }
            return match json["extensions"].as_object() {
                Some(extensions) => Ok(Self::Extensions(extensions.keys().cloned().collect())),
                None => cli::Manifest::read(&text).map(Self::Cli),
            };
        }
        let start = text.trim_start().get(..14).unwrap_or_default().to_ascii_lowercase();
        if start == "<!doctype html" || start.starts_with("<html") {
            return Err(unreadable(
                "at line 1, column 1, it is a web page, such as a host sends for an error",
            ));
        }
        xml_limits::check(&text)?;
        if url.is_some_and(|url| url.len() > MAX_URL_BYTES) {
            let message = format!("a feed's address may be at most {MAX_URL_BYTES} bytes");
            return Err(Problem::input("too_large", message));
        }
        let mut text = text.into_owned();
        for _ in 0..=MAX_UNDECLARED {
            match roxmltree::Document::parse_with_options(
                &text,
                roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() },
            ) {
                Ok(document) => {
                    return Self::of_xml(&document, url.and_then(|url| url.parse().ok()).filter(is_web), odd);
                }
                // Sparkle goes by the prefix alone, so it reads such a feed.
                Err(roxmltree::Error::UnknownNamespace(prefix, _)) if text.contains("<rss") => {
                    odd.add("a namespace prefix is not declared, which only Sparkle tolerates", &prefix);
                    text =
                        text.replacen("<rss", &format!("<rss xmlns:{prefix}=\"urn:undeclared:{prefix}\""), 1);
                }
                Err(cause) => return Err(malformed(&cause, &text)),
            }
        }
        Err(unreadable("it uses too many namespace prefixes that it does not declare"))
    }

    fn of_xml(document: &roxmltree::Document, base: Option<Url>, odd: &mut Oddities) -> Result<Self> {
        let root = document.root_element();
        let named = |name: &'static str| move |node: &Node| node.tag_name().name() == name;
        if document.descendants().filter(|node| named("item")(node) || named("updatecheck")(node)).count()
            > MAX_ITEMS
        {
            return Err(Problem::input("too_large", format!("a feed may have at most {MAX_ITEMS} items")));
        }
        match root.tag_name().name() {
            "gupdate" => Ok(Self::Manifest(manifest::read(root, odd))),
            "rss" => {
                let nodes = root
                    .children()
                    .filter(named("channel"))
                    .flat_map(|channel| channel.children().filter(named("item")));
                if nodes
                    .clone()
                    .any(|item| item.children().filter(Node::is_element).count() > MAX_ITEM_ELEMENTS)
                {
                    let message = format!("an item may have at most {MAX_ITEM_ELEMENTS} elements");
                    return Err(Problem::input("too_large", message));
                }
                let mut line = 1;
                let mut seen = 0;
                let text = document.input_text();
                let item = |node: Node| {
                    line +=
                        text.get(seen..node.range().start).map_or(0, |skipped| skipped.matches('\n').count());
                    seen = seen.max(node.range().start);
                    Item::new(
                        node.children().filter_map(|child| element(child, odd)).collect(),
                        line,
                        base.as_ref(),
                        odd,
                    )
                };
                let mut items = Vec::from_iter(nodes.map(item));
                super::item::guess_systems(&mut items);
                Ok(Self::Appcast { items, is_signed: text.contains("<!-- sparkle-signatures:") })
            }
            other => {
                let at = document.text_pos_at(root.range().start);
                Err(unreadable(format!(
                    "at line {}, column {}, it starts with <{other:.50}>, not with <rss> or <gupdate>",
                    at.row, at.col
                )))
            }
        }
    }
}

fn malformed(cause: &roxmltree::Error, text: &str) -> Problem {
    use roxmltree::Error::{NoRootNode, UnclosedRootNode, UnexpectedEndOfStream};
    let (line, column) = match cause {
        NoRootNode | UnclosedRootNode | UnexpectedEndOfStream => {
            (text.split('\n').count(), text.rsplit('\n').next().unwrap_or_default().chars().count() + 1)
        }
        _ => (cause.pos().row as usize, cause.pos().col as usize),
    };
    let why = cause.to_string().replace(&format!(" at {}", cause.pos()), "");
    unreadable(format!("at line {line}, column {column}, it is not well-formed XML: {why:.200}"))
}

/// The name as we write it. `None` for a namespace that no updater reads.
fn spelled(node: Node, namespace: Option<&str>, name: &str, odd: &mut Oddities) -> Option<String> {
    match namespace {
        None | Some("") => Some(name.to_owned()),
        Some(NAMESPACE) => Some(format!("sparkle:{name}")),
        Some(roxmltree::NS_XML_URI) => Some(format!("xml:{name}")),
        Some(other) if node.lookup_namespace_uri(Some("sparkle")) == Some(other) => {
            odd.add(
                "the sparkle prefix does not stand for Sparkle's namespace, so WinSparkle sees no versions",
                "",
            );
            Some(format!("sparkle:{name}"))
        }
        Some(other) => (node.lookup_namespace_uri(None) == Some(other)).then(|| name.to_owned()),
    }
}

fn element(node: Node, odd: &mut Oddities) -> Option<Element> {
    let tag = Some(node.tag_name()).filter(|_| node.is_element())?;
    let mut found = Element::new(&spelled(node, tag.namespace(), tag.name(), odd)?, "");
    found.attributes.extend(
        node.attributes().filter_map(|one| {
            Some((spelled(node, one.namespace(), one.name(), odd)?, one.value().to_owned()))
        }),
    );
    if CONTAINERS.contains(&found.name.as_str()) {
        found.children.extend(node.children().filter_map(|child| element(child, odd)));
        found.children.iter_mut().for_each(|child| child.children.clear());
    } else {
        found.text = node
            .descendants()
            .filter(Node::is_text)
            .filter_map(|text| text.text())
            .collect::<String>()
            .trim()
            .to_owned();
    }
    Some(found)
}
