//! The digest of an unpacked tree.

use std::collections::BTreeMap;

use flotilla_signing::Digest;

/// What is at one path. A folder is listed only if nothing in it is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Node<F> {
    Folder,
    File { contents: F, is_executable: bool },
    Link(String),
    HardLink(String),
}

/// By plain path.
pub(crate) type Tree<F> = BTreeMap<String, Node<F>>;

/// It covers every path, what is there, and whether that may be run.
pub(crate) fn digest<F>(tree: &Tree<F>, of_file: impl Fn(&F) -> Digest) -> Digest {
    let line = |(path, node): (&String, &Node<F>)| {
        let what = match node {
            Node::Folder => "folder".to_owned(),
            Node::File { contents, is_executable: true } => format!("program {}", of_file(contents)),
            Node::File { contents, is_executable: false } => format!("file {}", of_file(contents)),
            Node::Link(target) => format!("link {}", Digest::of(target)),
            Node::HardLink(original) => format!("hard-link {}", Digest::of(original)),
        };
        Digest::of(format!("{what} {path}")).to_string()
    };
    Digest::of(String::from_iter(tree.iter().map(line)))
}
