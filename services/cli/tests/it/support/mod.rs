mod product;
mod server;

pub(crate) use product::{Product, Run};
pub(crate) use server::Server;

/// Edits a product's text file.
pub(crate) fn replace_in(path: &std::path::Path, from: &str, to: &str) {
    let text = std::fs::read_to_string(path).unwrap();
    assert!(text.contains(from), "{from} is not in {text}");
    std::fs::write(path, text.replace(from, to)).unwrap();
}

/// The text of each element with this local name, or the value of its attribute.
pub(crate) fn xml_values(xml: &str, element: &str, attribute: Option<&str>) -> Vec<String> {
    let document = roxmltree::Document::parse(xml).unwrap();
    let nodes = document.descendants().filter(|node| node.tag_name().name() == element);
    let value = |node: roxmltree::Node| match attribute {
        Some(name) => {
            node.attributes().find(|found| found.name() == name).map(|found| found.value().to_owned())
        }
        None => node.text().map(str::to_owned),
    };
    nodes.filter_map(value).collect()
}
