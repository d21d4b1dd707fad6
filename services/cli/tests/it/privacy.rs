//! Public answers hold only what their channel has offered, and nothing that was written for the team.

use crate::support::{Product, Team};

const MARKER: &str = "team-only";
const STAGED: &str = "7.7.7";
const ON_ALPHA: &str = "1.5.5";

fn planted() -> Team {
    let product = Product::with_site("");
    let run = |line: &str| {
        let mut command = product.command(&format!("{line} --yes --reason {MARKER}"));
        crate::support::Run::of(command.env("FLOTILLA_ACTOR", MARKER)).exits(0);
    };
    product.configure(&format!(
        "[[policy.stable.freeze]]\nfrom = \"2001-01-01\"\nuntil = \"2001-01-02\"\nwhy = \"{MARKER}\""
    ));
    run("apply");
    for release in ["agent-server@1.0.0", "neo-server@1.0.0", "cli@1.0.0", "extension@1.0"] {
        run(&product.staging_all(release));
        run(&format!("promote alpha {release}"));
        run(&format!("promote stable {release}"));
    }
    product.write("notes.md", MARKER);
    run(&format!(
        "{} --notes notes.md --provides {MARKER}=1",
        product.staging_all(&format!("neo-server@{STAGED}"))
    ));
    product.write(
        &format!("{MARKER}.zip"),
        std::fs::read(product.path("agent-server-1.0.0-linux-x64.zip")).unwrap(),
    );
    run(&format!("stage agent-server@1.0.0 --download linux-x64={MARKER}.zip"));
    run(&product.staging_all("cli@1.1.0"));
    run(&format!("promote stable cli@1.1.0 --percent 50 --skip-order {MARKER} --accept-skew {MARKER}"));
    run(&format!("{} --provides alpha-api=1", product.staging_all(&format!("agent-server@{ON_ALPHA}"))));
    run(&format!("promote alpha agent-server@{ON_ALPHA}"));
    run(&format!("record tested cli@1.0.0 extension@1.0 --link https://ci.example.com/{MARKER}"));
    for other in
        [format!("neo-server@{STAGED}"), format!("agent-server@{ON_ALPHA}"), "neo-server@1.0.0".to_owned()]
    {
        run(&format!("record bad cli@1.0.0 {other}"));
    }
    run("halt stable extension");
    run(&format!("token create {MARKER} --role viewer"));
    Team::of(product)
}

#[test]
fn no_public_path_and_no_file_of_the_site_holds_a_private_field() {
    let team = planted();
    let (product, server) = (&team.product, &team.server);
    server.sync(product);
    let mut answers = Vec::new();
    for (path, bytes) in product.files_in("public") {
        let path = format!("/{}", path.strip_prefix(product.path("public")).unwrap().display());
        answers.push((path.clone(), format!("{path} {}", String::from_utf8_lossy(&bytes))));
        for query in ["", "?have=cli@1.0.0&id=a&platform=linux-x64"] {
            let reply = server.get(&format!("{path}{query}"));
            answers.push((
                path.clone(),
                format!("{:?} {}", reply.headers, String::from_utf8_lossy(&reply.body)),
            ));
        }
    }
    for channel in ["alpha", "stable"] {
        for have in ["", "&have=cli@1.0.0", "&have=cli@1.0.0&have=neo-server@1.0.0"] {
            let path = format!("/v1/resolve?channel={channel}&platform=linux-x64{have}");
            answers.push((path.clone(), server.get(&path).text()));
        }
    }
    answers.push(("/readyz".to_owned(), server.text("/readyz")));
    assert!(
        answers.iter().any(|(path, text)| path.starts_with("/v1/") && text.contains("known not to work"))
    );
    assert!(
        answers.iter().any(|(path, text)| path.contains("catalogue-v1.alpha") && text.contains(ON_ALPHA))
    );

    for (path, text) in answers {
        assert!(!text.contains(MARKER) && !text.contains(STAGED), "{path}: {text}");
        let is_of_another_channel = text.contains(ON_ALPHA) || text.contains("alpha-api");
        assert!(!(path.contains("stable") && is_of_another_channel), "{path}: {text}");
    }
    product.ok("status").says(MARKER);
}
