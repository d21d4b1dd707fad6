//! Indented XML, in which text is always text.

use std::borrow::Cow;

use flotilla_workflows::Element;
use quick_xml::escape::{escape, partial_escape};

/// Writes one element a line. The bundle updater loses elements from XML with no white space.
pub(crate) struct Xml {
    out: String,
    open: Vec<&'static str>,
}

type Attributes<'a> = &'a [(&'a str, &'a str)];

/// Whether XML 1.0 cannot carry the character, even when escaped.
pub(crate) fn is_illegal(c: char) -> bool {
    (c < ' ' && !matches!(c, '\t' | '\n' | '\r')) || matches!(c, '\u{fffe}' | '\u{ffff}')
}

fn legal(text: &str) -> Cow<'_, str> {
    if text.contains(is_illegal) { text.replace(is_illegal, "").into() } else { text.into() }
}

impl Xml {
    pub(crate) fn new() -> Self {
        Self { out: "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n".to_owned(), open: Vec::new() }
    }

    fn indent(&mut self) {
        self.out.extend(std::iter::repeat_n("  ", self.open.len()));
    }

    fn tag(&mut self, name: &str, attributes: Attributes, end: &str) {
        self.indent();
        self.out.extend(["<", name]);
        for (key, value) in attributes {
            self.out.extend([" ", key, "=\"", &escape(legal(value)), "\""]);
        }
        self.out.push_str(end);
    }

    pub(crate) fn open(&mut self, name: &'static str, attributes: Attributes) {
        self.tag(name, attributes, ">\n");
        self.open.push(name);
    }

    pub(crate) fn close(&mut self) {
        if let Some(name) = self.open.pop() {
            self.indent();
            self.out.extend(["</", name, ">\n"]);
        }
    }

    pub(crate) fn empty(&mut self, name: &str, attributes: Attributes) {
        self.tag(name, attributes, "/>\n");
    }

    pub(crate) fn text(&mut self, name: &str, text: &str) {
        self.tag(name, &[], ">");
        self.out.extend([&partial_escape(legal(text)), "</", name, ">\n"]);
    }

    pub(crate) fn element(&mut self, Element { name, attributes, text, children }: &Element) {
        let mut attributes =
            Vec::from_iter(attributes.iter().map(|(key, value)| (key.as_str(), value.as_str())));
        // People look for the address first.
        attributes.sort_by_key(|(key, _)| *key != "url");
        if !children.is_empty() {
            self.tag(name, &attributes, ">\n");
            self.open.push("");
            children.iter().for_each(|child| self.element(child));
            self.open.pop();
            self.indent();
        } else if text.is_empty() {
            return self.empty(name, &attributes);
        } else {
            self.tag(name, &attributes, ">");
            self.out.push_str(&partial_escape(legal(text)));
        }
        self.out.extend(["</", name, ">\n"]);
    }

    /// Closes whatever is still open.
    pub(crate) fn finish(mut self) -> String {
        while !self.open.is_empty() {
            self.close();
        }
        self.out
    }
}
