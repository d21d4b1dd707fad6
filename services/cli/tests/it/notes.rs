//! Release notes reach every update dialog as text, and nothing hidden comes with them.

use flotilla_feeds::{NotesFormat, render_notes, safe_notes};

use crate::import::appcast;
use crate::support::{Product, xml_values};

const KINDS: [&str; 3] = ["app", "electron", "tauri"];

/// A product with one component of each kind whose feed has notes, named after the kind.
fn product() -> Product {
    let product = Product::new();
    for kind in KINDS {
        product.configure(&format!("[components.{kind}]\nkind = '{kind}'\nplatforms = ['windows-x64']"));
    }
    product.ok("apply");
    product
}

fn feed(product: &Product, path: &str) -> String {
    product.json(&format!("feed /feeds/alpha/{path}"))["body"].as_str().unwrap().to_owned()
}

/// The notes of the newest release, as the client has them once it has parsed the feed.
fn served(product: &Product, kind: &str) -> String {
    match kind {
        "app" => xml_values(&feed(product, "app/windows-x64/appcast.xml"), "description", None).remove(1),
        "electron" => {
            let latest = feed(product, "electron/latest.yml");
            // JSON reads this YAML string, once its escapes have four digits and not eight.
            let quoted = latest.split_once("releaseNotes: ").unwrap().1.replace("\\U0000", "\\u");
            serde_json::from_str(&quoted).unwrap()
        }
        _ => {
            let latest: serde_json::Value =
                serde_json::from_str(&feed(product, "tauri/latest.json")).unwrap();
            latest["notes"].as_str().unwrap().to_owned()
        }
    }
}

fn ship(product: &Product, release: &str, file: &str, notes: &str) {
    product.write("Setup.exe", format!("MZ {release}"));
    product.write(file, notes);
    product.ok(&format!("stage {release} --file windows-x64=Setup.exe --notes {file}"));
    product.ok(&format!("promote alpha {release}"));
}

/// Each of these notes says "Faster", and marks with "HIDDEN" what no reader should get.
#[track_caller]
fn assert_safe(notes: &str) {
    let lower = notes.to_lowercase();
    for banned in ["hidden", "<!--", "<script", "<iframe", "<style", "<svg", "<img src=x", "javascript:"] {
        assert!(!lower.contains(banned), "{banned} in {notes}");
    }
    assert!(notes.contains("Faster"), "{notes}");
}

#[test]
fn no_feed_carries_a_script_or_hidden_text_from_notes_of_any_format() {
    let product = product();
    let notes = [
        (
            "n.md",
            "<!-- HIDDEN\n\nHIDDEN -->\n\n[//]: # (HIDDEN)\n\n* Faster <!-- HIDDEN --> <ScRiPt>a()</script>\n\
             * <img src=x onerror=a()> [more](javascript:a()) [too][b]\n\n[b]: javascript:a()\n\n\
             <iframe\nsrc=//a.example>\n\n```\n<script>a()</script>\n```\n\n<!-- HIDDEN, never closed",
        ),
        ("n.txt", "Faster <!-- HIDDEN -->\n<script>a()</script> <svg/onload=a()>"),
        (
            "n.html",
            "<!DOCTYPE html><html><head><title>HIDDEN</title><style>/* HIDDEN */</style></head><body>\
             <!-- HIDDEN --><p>Faster</p><script>HIDDEN()</script><div hidden><p>HIDDEN</p></div>\
             <span style='display: none'>HIDDEN</span><a href='java&#1;script:a()'>more</a></body></html>",
        ),
    ];
    for (minor, (file, text)) in notes.into_iter().enumerate() {
        for kind in KINDS {
            ship(&product, &format!("{kind}@1.{minor}.0"), file, text);
            assert_safe(&served(&product, kind));
        }
    }
    assert_eq!(product.json("show app@1.1.0")["notes"]["source"], notes[1].1);
}

#[test]
fn clean_notes_reach_tauri_as_they_were_written() {
    let product = product();
    let notes = [
        (
            "n.md",
            "# New\n\n> `Vec<T>` & a < b, [more](https://a.example/?a=1&b=2), <https://a.example/b?c=d>\n\n`<!-- shown -->`",
        ),
        ("n.txt", "1 < 2 & Option<String>\n  indented"),
        ("n.html", "<h1 class='new'>New</h1>\n<p><a href=\"https://a.example\">More</a><br/></p>"),
    ];
    for (minor, (file, text)) in notes.into_iter().enumerate() {
        ship(&product, &format!("tauri@1.{minor}.0"), file, text);
        assert_eq!(served(&product, "tauri"), text);
    }
}

#[test]
fn imported_notes_are_cleaned_and_clean_ones_are_left_alone() {
    let product = product();
    let clean = "<!DOCTYPE html><style>h2 { font-size: 105% }</style><H2 style='color: red'>Faster</H2><ul><li>One &amp; two</ul>";
    let descriptions = [
        ("", clean),
        ("", "<!-- HIDDEN --><p onclick='HIDDEN()'>Faster</p><script>HIDDEN()</script>"),
        ("", "<style>@import 'https://a.example/HIDDEN';</style>Faster"),
        ("", "<a data-a='<style>' onclick='HIDDEN()' data-b='</style>'>Faster</a>"),
        (" sparkle:format='markdown'", "<!-- HIDDEN -->\n* Faster <script>a()</script>"),
        (" sparkle:format='plain-text'", "Faster <!-- HIDDEN --> <img src=x onerror=a()>"),
    ];
    let items = descriptions.iter().enumerate().map(|(index, (format, text))| {
        let enclosure =
            format!("<enclosure url='https://old.example/{index}.exe' sparkle:version='1.{index}'/>");
        format!("<item><description{format}><![CDATA[{text}]]></description>{enclosure}</item>")
    });
    product.write("old.xml", appcast(&String::from_iter(items)));
    let import = "import old.xml --component app --channel alpha";
    product.ok(import).says("without their scripts");
    product.unchanged(0, import);

    let notes = xml_values(&feed(&product, "app/windows-x64/appcast.xml"), "description", None);
    assert_eq!((notes.len(), notes[1].as_str()), (7, clean));
    notes[2..].iter().for_each(|notes| assert_safe(notes));
}

/// The first release made this store. Its notes hold scripts and comments, and its macOS feed is signed.
#[test]
fn notes_that_the_first_release_stored_are_served_safe_and_signed_again() {
    let product = Product::empty();
    let packed = include_bytes!("fixtures/format-1-notes.tar.gz");
    tar::Archive::new(flate2::read::GzDecoder::new(&packed[..])).unpack(product.path("")).unwrap();
    for kind in KINDS {
        assert_safe(&served(&product, kind));
    }
    product.unchanged(0, "stage tauri@1.1.0 --file windows-x64=Setup.exe --notes notes.md");

    let signed = || feed(&product, "app/macos-arm64/appcast.xml");
    assert!(!signed().contains("HIDDEN"));
    product.ok("publish");
    let notes = xml_values(&signed(), "description", None);
    assert!(signed().contains("sparkle-signatures") && notes.len() == 4, "{notes:?}");
    notes[1..].iter().for_each(|notes| assert_safe(notes));

    for kind in KINDS {
        product.ok(&format!("halt alpha {kind}@1.1.0"));
        assert_safe(&served(&product, kind));
    }
}

#[test]
fn no_mixture_of_markup_panics_or_leaves_a_script() {
    let pieces = [
        "<",
        ">",
        "<!--",
        "-->",
        "<script>",
        "</script>",
        "<p hidden>",
        "</p>",
        "<a href=",
        "<svg>",
        "\"",
        "`",
        "```",
        "[",
        "![",
        "](javascript:a)",
        "]: # (a)",
        "]",
        "\\",
        "\n",
        "\n\n",
        "    ",
        "é",
        "&lt;",
        "\u{1}",
        "|",
        "- ",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let text = String::from_iter((0..12).map(|_| pieces[random.usize(..pieces.len())]));
        for format in [NotesFormat::Text, NotesFormat::Markdown, NotesFormat::Html] {
            let stored = render_notes(format, &text);
            let html = &safe_notes(&stored).html;
            assert!(!html.contains("<script") && !html.contains("<!--"), "{text:?} became {html:?}");
        }
    }
}
