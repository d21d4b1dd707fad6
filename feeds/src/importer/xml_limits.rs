//! Refusing XML whose tree would cost far more than its length.
//!
//! The parser that builds the tree recurses, and cannot be stopped. So a streaming one measures first.

use std::collections::BTreeMap;

use flotilla_workflows::{Code, Problem, Result};
use quick_xml::events::{BytesStart, Event};

const MAX_DEPTH: usize = 64;
const MAX_ELEMENTS: usize = 500_000;
/// Each attribute is compared with all before it.
const MAX_ATTRIBUTES: usize = 256;
/// An element that declares a namespace gets a copy of all that are in force around it.
const MAX_NAMESPACES: usize = 64;
/// Entities could hide depth.
const MAX_DOCTYPE_TAGS: usize = 64;
const MAX_DOCTYPE_BYTES: usize = 64 << 10;
const MAX_EXPANDED_BYTES: usize = 8 << 20;
/// The parser refuses entities that lie deeper inside one another.
const ENTITY_DEPTH: usize = 10;

fn too_large(excess: String) -> Problem {
    Problem::input(Code::TooLarge, format!("the feed {excess}"))
}

/// Text that is not well formed passes, since the other parser says better what is wrong with it.
pub fn check(text: &str) -> Result<()> {
    check_elements(text)?;
    let Some(prolog) = prolog_with_doctype(text) else { return Ok(()) };
    if prolog.len() > MAX_DOCTYPE_BYTES || prolog.matches('<').count() > MAX_DOCTYPE_TAGS {
        return Err(too_large("declares too much in its DOCTYPE".to_owned()));
    }
    let entities = Vec::from_iter(entities_in(prolog));
    entities.iter().try_for_each(|(_, value)| check_elements(value))?;
    if expansion(&text[prolog.len()..], &expanded_sizes(&entities)) > MAX_EXPANDED_BYTES {
        return Err(too_large(format!(
            "has entities that stand for more than {} MiB",
            MAX_EXPANDED_BYTES >> 20
        )));
    }
    Ok(())
}

fn lenient_reader(text: &str) -> quick_xml::Reader<&[u8]> {
    let mut reader = quick_xml::Reader::from_str(text);
    let config = reader.config_mut();
    config.check_end_names = false;
    config.allow_unmatched_ends = true;
    config.allow_dangling_amp = true;
    reader
}

fn check_elements(text: &str) -> Result<()> {
    let mut reader = lenient_reader(text);
    // For each open element, how many namespaces are in force inside it.
    let mut open: Vec<usize> = Vec::new();
    let mut elements = 0;
    loop {
        let (tag, stays_open) = match reader.read_event() {
            Ok(Event::Start(tag)) => (tag, true),
            Ok(Event::Empty(tag)) => (tag, false),
            Ok(Event::End(_)) => {
                open.pop();
                continue;
            }
            Ok(Event::Eof) | Err(_) => return Ok(()),
            Ok(_) => continue,
        };
        let namespaces = checked_namespaces(&tag, open.last().copied().unwrap_or(0))?;
        if stays_open {
            open.push(namespaces);
        }
        if open.len() > MAX_DEPTH {
            return Err(too_large(format!("nests elements more than {MAX_DEPTH} deep")));
        }
        elements += 1;
        if elements > MAX_ELEMENTS {
            return Err(too_large(format!("has more than {MAX_ELEMENTS} elements")));
        }
    }
}

/// Checks a tag's attributes, and returns how many namespaces are in force inside it.
fn checked_namespaces(tag: &BytesStart, inherited: usize) -> Result<usize> {
    let mut namespaces = inherited;
    for (index, attribute) in tag.attributes().with_checks(false).map_while(Result::ok).enumerate() {
        namespaces += usize::from(attribute.key.as_namespace_binding().is_some());
        if namespaces > MAX_NAMESPACES {
            return Err(too_large(format!(
                "declares more than {MAX_NAMESPACES} namespaces around one element"
            )));
        }
        if index == MAX_ATTRIBUTES {
            return Err(too_large(format!("has an element with more than {MAX_ATTRIBUTES} attributes")));
        }
    }
    Ok(namespaces)
}

/// The text up to the end of its DOCTYPE, if it has one.
fn prolog_with_doctype(text: &str) -> Option<&str> {
    let mut reader = lenient_reader(text);
    loop {
        match reader.read_event().ok()? {
            Event::DocType(_) => return text.get(..reader.buffer_position() as usize),
            Event::Start(_) | Event::Empty(_) | Event::Eof => return None,
            _ => {}
        }
    }
}

/// The name and the value of all that looks like an entity's declaration, even in a comment.
fn entities_in(prolog: &str) -> impl Iterator<Item = (&str, &str)> {
    prolog.match_indices("<!ENTITY").filter_map(|(at, keyword)| {
        let declaration = prolog[at + keyword.len()..].trim_start().trim_start_matches('%').trim_start();
        let (name, rest) = declaration.split_once(char::is_whitespace)?;
        let rest = rest.trim_start();
        let quote = rest.chars().next().filter(|quote| matches!(quote, '"' | '\''))?;
        Some((name, rest[1..].split_once(quote)?.0))
    })
}

/// The length of each entity once those inside it are expanded.
fn expanded_sizes<'a>(entities: &[(&'a str, &str)]) -> BTreeMap<&'a str, usize> {
    let mut sizes = BTreeMap::new();
    for _ in 0..ENTITY_DEPTH {
        for (name, value) in entities {
            let size = value.len().saturating_add(expansion(value, &sizes));
            let largest = sizes.entry(*name).or_default();
            *largest = size.max(*largest);
        }
    }
    sizes
}

/// How many bytes the references in `text` stand for.
fn expansion(text: &str, sizes: &BTreeMap<&str, usize>) -> usize {
    let names = text.split('&').skip(1).filter_map(|rest| Some(rest.split_once(';')?.0));
    names.filter_map(|name| sizes.get(name).copied()).fold(0, usize::saturating_add)
}
