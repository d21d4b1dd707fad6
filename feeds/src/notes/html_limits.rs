//! Refusing HTML whose parsing would cost far more than its length.
//!
//! Only an HTML parser knows which tags are left open, or copied. So the sanitizer's own parser reads
//! the page a word at a time, builds no tree, and is stopped at the first limit that it passes.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

use flotilla_workflows::{Code, Problem, Result};
use html5ever::tendril::{StrTendril, TendrilSink};
use html5ever::tree_builder::{ElementFlags, NodeOrText, QuirksMode, Tracer, TreeSink};
use html5ever::{Attribute, ParseOpts, QualName, local_name, ns};

/// The parser looks through the open elements for each tag.
const MAX_OPEN: usize = 256;
/// The parser always holds the document, its root, and the element that the page is read into.
const ALWAYS_OPEN: usize = 3;
const MAX_ATTRIBUTES: usize = 64;
/// Each attribute is compared with all before it, and their number shows only when the tag ends.
const MAX_WORDS_IN_TAG: usize = 10_000;
/// Each is moved to its place by a search.
const MAX_MISPLACED: usize = 1000;
/// Formatting that is left open is copied, with its attributes, into each later paragraph.
const MAX_GROWTH: usize = 4;
const FREE_BYTES: usize = 16 << 10;

pub(super) fn check(page: &str) -> Result<()> {
    let context = QualName::new(None, ns!(html), local_name!("div"));
    let mut parser =
        html5ever::parse_fragment(Meter::default(), ParseOpts::default(), context, vec![], false);
    let max_markup_bytes = page.len() * MAX_GROWTH + FREE_BYTES;
    for word in page.split_inclusive(|c: char| c.is_ascii_whitespace() || matches!(c, '/' | '>' | '"' | '\''))
    {
        parser.process(word.into());
        let builder = &parser.tokenizer.sink;
        let meter = &builder.sink;
        if !word.trim_ascii().is_empty() {
            meter.words_in_tag.update(|words| words + 1);
        }
        let open = OpenElements::default();
        if word.ends_with('>') {
            builder.trace_handles(&open);
        }

        let excess = if open.are_more_than(MAX_OPEN + ALWAYS_OPEN) {
            format!("nest elements more than {MAX_OPEN} deep")
        } else if meter.most_attributes.get() > MAX_ATTRIBUTES {
            format!("have a tag with more than {MAX_ATTRIBUTES} attributes")
        } else if meter.words_in_tag.get() > MAX_WORDS_IN_TAG {
            format!("have a tag or a comment of more than {MAX_WORDS_IN_TAG} words")
        } else if meter.misplaced.get() > MAX_MISPLACED {
            format!("have more than {MAX_MISPLACED} tags or words where HTML allows none")
        } else if meter.markup_bytes.get() > max_markup_bytes {
            format!("leave so much formatting open that they grow to over {MAX_GROWTH} times their size")
        } else {
            continue;
        };
        return Err(Problem::input(Code::TooLarge, format!("the notes {excess}")));
    }
    Ok(())
}

type Node = Rc<QualName>;

#[derive(Default)]
struct OpenElements(RefCell<Vec<*const QualName>>);

impl OpenElements {
    fn are_more_than(self, limit: usize) -> bool {
        let mut elements = self.0.into_inner();
        // The parser lists formatting elements twice.
        if elements.len() > limit {
            elements.sort_unstable();
            elements.dedup();
        }
        elements.len() > limit
    }
}

impl Tracer for OpenElements {
    type Handle = Node;

    fn trace_handle(&self, node: &Node) {
        self.0.borrow_mut().push(Rc::as_ptr(node));
    }
}

/// Counts what the parser asks to have built.
#[derive(Default)]
struct Meter {
    /// The words that were read since the parser last had anything to add.
    words_in_tag: Cell<usize>,
    most_attributes: Cell<usize>,
    misplaced: Cell<usize>,
    markup_bytes: Cell<usize>,
}

fn nameless() -> Node {
    Rc::new(QualName::new(None, ns!(), local_name!("")))
}

impl Meter {
    fn count_attributes(&self, attributes: &[Attribute]) {
        let bytes = attributes.iter().map(|attribute| attribute.name.local.len() + attribute.value.len());
        self.markup_bytes.update(|total| total + bytes.sum::<usize>());
        self.most_attributes.update(|most| most.max(attributes.len()));
    }

    fn count_misplaced(&self) {
        self.misplaced.update(|count| count + 1);
        self.words_in_tag.set(0);
    }
}

impl TreeSink for Meter {
    type Handle = Node;
    type Output = ();
    type ElemName<'a> = &'a QualName;

    fn create_element(&self, name: QualName, attributes: Vec<Attribute>, _: ElementFlags) -> Node {
        self.markup_bytes.update(|total| total + name.local.len() + "<>".len());
        self.count_attributes(&attributes);
        Rc::new(name)
    }

    fn append(&self, _: &Node, _: NodeOrText<Node>) {
        self.words_in_tag.set(0);
    }

    fn append_based_on_parent_node(&self, _: &Node, _: &Node, _: NodeOrText<Node>) {
        self.count_misplaced();
    }

    fn append_before_sibling(&self, _: &Node, _: NodeOrText<Node>) {
        self.count_misplaced();
    }

    fn add_attrs_if_missing(&self, _: &Node, attributes: Vec<Attribute>) {
        self.count_attributes(&attributes);
        self.count_misplaced();
    }

    fn elem_name<'a>(&'a self, element: &'a Node) -> &'a QualName {
        element
    }

    fn same_node(&self, first: &Node, second: &Node) -> bool {
        Rc::ptr_eq(first, second)
    }

    fn get_document(&self) -> Node {
        nameless()
    }

    fn get_template_contents(&self, _: &Node) -> Node {
        nameless()
    }

    fn create_comment(&self, _: StrTendril) -> Node {
        nameless()
    }

    fn create_pi(&self, _: StrTendril, _: StrTendril) -> Node {
        nameless()
    }

    fn append_doctype_to_document(&self, _: StrTendril, _: StrTendril, _: StrTendril) {}

    fn remove_from_parent(&self, _: &Node) {}

    fn reparent_children(&self, _: &Node, _: &Node) {}

    fn set_quirks_mode(&self, _: QuirksMode) {}

    fn parse_error(&self, _: Cow<'static, str>) {}

    fn finish(self) {}
}
