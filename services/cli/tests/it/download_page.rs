//! The page from which people download, and its Atom feed.

use std::fs;

use crate::support::{Product, replace_in, xml_values};

const PAGE: &str = "/download/stable/index.html";
const ATOM: &str = "/download/stable/releases.atom";

#[test]
fn the_default_channel_shows_what_everyone_is_offered_on_the_server_and_on_the_site() {
    let product = Product::with_site("");
    let server = product.serve();
    assert!(server.text("/download/stable/").contains("Nothing has been released"));
    product.release("browser@1.0.0", "");
    product.write("notes.md", "A *faster* start & more.<script>alert(1)</script>");
    product.release("browser@1.1.0", "--notes notes.md");
    product.release("browser@1.2.0", "");
    product.ok("halt stable browser");
    product.ship("browser@1.3.0", "");
    product.ok("promote stable browser@1.3.0 --percent 10");
    server.sync(&product);

    let page = server.text("/download/stable");
    let (current, earlier) = page.split_once("Earlier releases").unwrap();
    assert!(current.contains("Version 1.1.0") && earlier.contains("Version 1.0.0"), "{page}");
    assert!(current.contains("<em>faster</em> start &amp; more") && !page.contains("<script"), "{page}");
    assert!(!page.contains("1.2.0") && !page.contains("1.3.0"), "{page}");
    let links = current.split("<a href=\"").filter_map(|rest| rest.split('"').next());
    let files = Vec::from_iter(links.filter(|link| link.contains("/artifacts/")));
    assert_eq!(files.len(), 3);
    for file in files {
        assert!(current.contains(&flotilla_signing::Digest::of(server.get(file).body).to_string()), "{file}");
    }
    assert_eq!(xml_values(&server.text(ATOM), "title", None)[1..], ["browser 1.1.0", "browser 1.0.0"]);
    for path in [PAGE, ATOM] {
        let on_site = fs::read_to_string(product.path(&format!("public{path}"))).unwrap();
        assert!(on_site.starts_with(&server.text(path)), "{path}");
    }
    assert_eq!(server.get("/download/alpha/").status, 404);
}

#[test]
fn the_config_names_the_channels_that_have_one() {
    let product = Product::with_site("");
    let server = product.serve();
    replace_in(&product.path("flotilla.toml"), "channels = [", "download_pages = ['alpha']\nchannels = [");
    product.ok("apply");
    server.sync(&product);
    assert_eq!([server.get("/download/alpha/").status, server.get(PAGE).status], [200, 404]);
    assert!(!product.path(&format!("public{PAGE}")).exists());
    product.ok("status alpha").says("/download/alpha/index.html");

    replace_in(&product.path("flotilla.toml"), "['alpha']\n", "['beta']\n");
    product.unchanged(2, "apply").says("download_pages");
}

#[test]
fn an_amendment_and_a_takedown_reach_the_site() {
    let product = Product::with_site("");
    product.release("browser@1.0.0", "");
    product.release("browser@1.1.0", "");
    let page = || fs::read_to_string(product.path(&format!("public{PAGE}"))).unwrap();
    product.ok("amend browser@1.1.0 --critical --exclude-os macos=15.1");
    assert!(page().contains("<mark>Critical") && page().contains("Not for macOS 15.1."), "{}", page());
    product.ok("takedown browser@1.0.0 --reason test");
    assert!(!page().contains("1.0.0"));
}
