mod browser;
pub(crate) mod builds;
pub(crate) mod issuer;
mod machine;
mod meter;
mod mock;
mod product;
pub(crate) mod provider;
mod sealed;
mod server;
mod team;

pub(crate) use browser::{Browser, lacks, says, sign_in};
pub(crate) use machine::{Cdn, Machine, Twist};
pub(crate) use meter::Meter;
pub(crate) use mock::Mock;
pub(crate) use product::{Product, Run};
pub(crate) use server::{Reply, Server};
pub(crate) use team::Team;

/// Waits for something that another process does.
#[track_caller]
pub(crate) fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = std::time::Instant::now() + std::time::Duration::from_secs(60);
    while !holds() {
        assert!(std::time::Instant::now() < deadline, "it never happened that {what}");
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
}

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
