//! Input that is small, and would be costly: it is refused past a stated limit, and taken up to it.

use std::io::Write;
use std::process::Stdio;

use crate::packages;
use crate::support::{Product, Run, Team};

#[track_caller]
fn is_too_large(product: &Product, line: &str) {
    let error = product.unchanged(2, &format!("{line} --json")).json()["error"].take();
    assert_eq!(error["code"], "too_large", "{error:#}");
}

fn numbered(count: usize, text: impl Fn(usize) -> String) -> String {
    (0..count).map(text).collect()
}

fn appcast(prolog: &str, attributes: &str, item: &str) -> String {
    format!(
        r#"{prolog}<rss xmlns:sparkle="http://www.andymatuschak.org/xml-namespaces/sparkle"{attributes}><channel><item>
        <sparkle:version>1</sparkle:version> <enclosure url="https://example.com/a.dmg"/>{item}</item></channel></rss>"#
    )
}

#[test]
fn notes_that_would_be_costly_to_parse_are_refused() {
    let product = Product::new();
    let staging = product.staging("cli@1.0.0", &["linux-x64"]);
    let wide_table = format!("{}\n{}\n{}\n", "|a".repeat(400), "|-".repeat(400), "b\n".repeat(400));
    for (name, text) in [
        ("quotes.md", ">".repeat(26_000)),
        ("quotes.txt", ">".repeat(26_000)),
        ("lists.md", "- ".repeat(100_000) + "a"),
        ("indented.md", numbered(300, |level| format!("{}- a\n", "  ".repeat(level)))),
        ("joined.md", "><!---->".repeat(200)),
        ("emphasis.md", format!("{}a{}", "*a ".repeat(20_000), " a*".repeat(20_000))),
        ("tables.md", wide_table.repeat(50)),
        ("nested.html", "<div>".repeat(50_000)),
        ("ignored-ends.html", "<div></span>".repeat(20_000)),
        ("attributes.html", format!("<p{}>", numbered(65, |n| format!(" a{n}")))),
        ("end-tag.html", format!("</p{}>", numbered(30_000, |n| format!(" a{n}")))),
        ("misplaced.html", format!("<table>{}", "<br>".repeat(60_000))),
        ("copied.html", format!("<p><a href='/{}'>{}", "a".repeat(100_000), "<p>a".repeat(30_000))),
    ] {
        product.write(name, text);
        is_too_large(&product, &format!("{staging} --notes {name}"));
    }
}

#[test]
fn long_and_deep_notes_within_the_limits_are_served() {
    let product = Product::new();
    for (version, name, text) in [
        ("1.0.0", "lists.md", "- ".repeat(100) + "words"),
        ("1.1.0", "generics.md", "- `Vec<T>` and <div> words\n".repeat(2000)),
        ("1.2.0", "unclosed.html", format!("<ul>{}", "<li><p>words".repeat(2000))),
        ("1.3.0", "nested.html", "<b>".repeat(256) + "words"),
    ] {
        product.write(name, text);
        product.ship(&format!("browser@{version}"), &format!("--notes {name}"));
    }
    let feed = product.serve().text("/feeds/alpha/browser/macos-arm64/appcast.xml");
    assert!(feed.contains("words"));
}

#[test]
fn a_feed_that_would_be_costly_to_parse_is_refused() {
    let product = Product::new();
    let namespaces = |count| numbered(count, |n| format!(" xmlns:n{n}='urn:{n}'"));
    let attributes = |count| format!("<a{}/>", numbered(count, |n| format!(" a{n}=''")));
    let entities =
        format!("<!DOCTYPE rss [<!ENTITY a '{}'><!ENTITY b '{}'>]>", "a".repeat(9000), "&a;".repeat(200));
    for feed in [
        appcast("", &namespaces(25_000), &"<a xmlns:z='urn:z'/>".repeat(500)),
        appcast("", &namespaces(40), &format!("<a{}/>", namespaces(40))),
        appcast("", "", &attributes(257)),
        appcast(&format!("<!DOCTYPE rss [<!ENTITY a \"{}\">]>", attributes(257)), "", "&a;"),
        appcast(&entities, "", &format!("<title>{}</title>", "&b;".repeat(10_000))),
        appcast("", "", &"<enclosure url='https://example.com/b.dmg'/>".repeat(1000)),
        appcast("", "", &format!("<title>{}</title>", "<a/>".repeat(500_000))),
    ] {
        product.write("feed.xml", feed);
        is_too_large(&product, "check feed.xml");
    }
    product.write("feed.xml", appcast(&entities, &namespaces(63), &(attributes(256) + "<title>&b;</title>")));
    assert_eq!(product.json("check feed.xml")["picks"][0]["version"], "1");

    let notes = format!("<description><![CDATA[<script></script>{}]]></description>", "<div>".repeat(50_000));
    product.write("feed.xml", appcast("", "", &notes));
    is_too_large(&product, "import feed.xml --channel alpha --component browser");
}

/// A binary plist whose one value is a list that holds the next list twice, `levels` times over.
fn doubling_plist(levels: u8) -> Vec<u8> {
    let mut objects = vec![vec![0xd1, 1, 2], b"\x51a".to_vec()];
    objects.extend((0..levels).map(|level| vec![0xa2, level + 3, level + 3]));
    objects.push(vec![0x09]);
    let mut plist = b"bplist00".to_vec();
    let mut offsets = Vec::new();
    for object in &objects {
        offsets.push(u8::try_from(plist.len()).unwrap());
        plist.extend(object);
    }
    let trailer = [objects.len(), 0, plist.len()].map(|number| (number as u64).to_be_bytes());
    [&plist[..], &offsets, &[0, 0, 0, 0, 0, 0, 1, 1], trailer.as_flattened()].concat()
}

fn tar_gz(path: &str, contents: &[u8]) -> Vec<u8> {
    let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    let mut header = tar::Header::new_gnu();
    header.set_size(contents.len() as u64);
    tar.append_data(&mut header, path, contents).unwrap();
    tar.into_inner().unwrap().finish().unwrap()
}

#[test]
fn a_package_that_would_be_costly_to_inspect_is_refused() {
    let product = Product::new();
    for archive in [
        tar_gz("A.app/Contents/Info.plist", &doubling_plist(60)),
        tar_gz(&"a".repeat(5000), b"a"),
        tar_gz(&"a".repeat(17 << 20), b"a"),
    ] {
        product.write("app.tar.gz", archive);
        is_too_large(&product, "stage browser@1.0.0 --file macos-arm64=app.tar.gz");
    }
    product.write("cli.tar.gz", tar_gz("cli", &vec![0; 17 << 20]));
    product.ok("stage cli@1.0.0 --file linux-x64=cli.tar.gz");

    let terms = numbered(1001, |n| format!(" --provides api{n}=1"));
    is_too_large(&product, &format!("{}{terms}", product.staging("cli@1.1.0", &["linux-x64"])));
}

#[test]
fn an_actor_must_be_a_name() {
    let product = Product::new();
    let staging = product.staging("cli@1.0.0", &["linux-x64"]) + " --json";
    let stage_as = |actor: &str| Run::of(product.command(&staging).env("FLOTILLA_ACTOR", actor));
    assert_eq!(stage_as(&"a".repeat(101)).exits(2).json()["error"]["code"], "too_large");
    for actor in ["a\nb", "a\u{202e}b"] {
        assert_eq!(stage_as(actor).exits(2).json()["error"]["code"], "bad_input");
    }
    stage_as(&"a".repeat(100)).exits(0);
}

#[test]
fn the_log_passes_on_nothing_that_reorders_text() {
    let product = Product::new();
    let reason = "a\u{202e}b\u{2066}c\u{2028}d\u{9b}e";
    product.stage("cli@1.0.0", &format!("--reason '{reason}'"));
    assert!(product.ok("log").out.contains("a\u{fffd}b\u{fffd}c\u{fffd}d\u{fffd}e"));
    let log = product.ok("log -n 1 --json");
    assert!(log.out.is_ascii());
    assert_eq!(log.json()["entries"][0]["reason"], reason);
}

#[test]
fn uploads_at_once_take_turns_and_all_land() {
    let team = Team::new("");
    let upload = |minor| {
        let staging = team.desk.staging(&format!("cli@1.{minor}.0"), &["linux-x64"]);
        let mut command = team.desk.command(&format!("{staging} --server http://{}", team.address()));
        command.env("FLOTILLA_TOKEN", &team.tokens["ci"]).stdout(Stdio::null()).spawn().unwrap()
    };
    let uploads = Vec::from_iter((0..6).map(upload));
    assert!(uploads.into_iter().all(|mut upload| upload.wait().unwrap().success()));
    assert_eq!(team.product.json("status")["staged"].as_array().unwrap().len(), 6);
}

#[cfg(unix)]
#[test]
fn a_server_that_is_killed_during_an_upload_leaves_nothing_behind() {
    let product = Product::new();
    let token = product.ok("token create ci --role stager").out;
    let scratch = tempfile::tempdir().unwrap();
    let mut serving = product.command("serve --listen 127.0.0.1:0 --admin-listen 127.0.0.1:0 --json");
    let server = crate::support::Server::start(serving.env("TMPDIR", scratch.path()));

    let mut stream = std::net::TcpStream::connect(server.ready["admin_listen"].as_str().unwrap()).unwrap();
    let head = format!(
        "POST /api/v1/stage HTTP/1.1\r\nhost: a\r\nauthorization: Bearer {}\r\ncontent-length: 1000000000\r\n\
         content-type: multipart/form-data; boundary=b\r\n\r\n\
         --b\r\ncontent-disposition: form-data; name=manifest\r\n\r\n{}\r\n\
         --b\r\ncontent-disposition: form-data; name=file; filename=a.zip\r\n\r\n",
        token.trim(),
        r#"{"component": "agent-server", "version": "1.0.0", "files": [{"platform": "any"}]}"#,
    );
    stream.write_all(head.as_bytes()).unwrap();
    stream.write_all(&packages::zip(&[("server", "1")]).unwrap()).unwrap();
    // It is more than sockets buffer, so the server has begun to save it.
    stream.write_all(&vec![0; 64 << 20]).unwrap();
    drop(server);
    assert_eq!(std::fs::read_dir(scratch.path()).unwrap().count(), 0);
}

#[test]
fn a_long_mistyped_path_is_not_compared_or_repeated() {
    let product = Product::new();
    let path = format!("/feeds/alpha/cli/version.txt{}", "a".repeat(50_000));
    let error = product.unchanged(2, &format!("feed {path} --json")).json()["error"].take();
    assert_eq!(error["code"], "unknown_feed");
    assert!(error["message"].as_str().unwrap().len() < 400);
    assert_eq!(flotilla_compat::closest(&path, ["/feeds/alpha/cli/version.txt"]), None);
}
