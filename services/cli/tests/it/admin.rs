//! The admin plane: routes, roles, tokens and limits.

use std::io::{Read, Write};

use serde_json::{Value, json};

use crate::packages;
use crate::support::{Product, Run, Team, eventually};

/// The routes that take more than a viewer. Any other route must be a read, or a plan.
const ROLES: [(&str, &str); 4] = [
    ("responder", "post:halt"),
    ("stager", "post:stage post:record post:candidates/open post:candidates/attest post:candidates/gate"),
    (
        "manager",
        "post:ship post:cancel-shipment post:tick post:promote post:rollout post:resume post:rollback post:takedown post:amend post:create-channel post:delete-channel post:discard post:retire post:approve post:cancel post:publish post:verify get:doctor",
    ),
    ("admin", "post:import post:import-all post:apply get:tokens post:tokens post:tokens/revoke post:gc"),
];

#[test]
fn every_route_is_tried_with_no_token_and_with_each_role() {
    let mut team = Team::new("");
    team.issue("root", "pager", "--role responder");
    // The router and this document are made from one table, so no route can be missing from it.
    let document = team.send(None, "GET", "/api/openapi.json", &[], &[]).json();
    let mut seen = 0;
    for (path, methods) in document["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let name = format!("{method}:{}", path.trim_start_matches("/api/v1/"));
            if name.starts_with("post:login/") {
                assert_eq!(operation["security"], serde_json::json!([]), "{name}");
                continue;
            }
            let listed = ROLES.iter().position(|(_, names)| names.split(' ').any(|known| known == name));
            assert!(
                listed.is_some()
                    || method == "get"
                    || name.starts_with("post:plans/")
                    || name == "post:logout",
                "say which role {name} takes"
            );
            assert_eq!(operation["x-role"], listed.map_or("viewer", |at| ROLES[at].0), "{name}");
            seen += usize::from(listed.is_some());

            let method = method.to_uppercase();
            let status = |who| team.send(who, &method, path, &[], &[]).status;
            let unknown = format!("flt_{}", "0".repeat(64));
            assert_eq!(
                [None, Some(""), Some("flt_1"), Some(unknown.as_str())].map(status),
                [401; 4],
                "{name}"
            );
            for (who, roles) in [
                ("guest", ""),
                ("pager", "responder"),
                ("ci", "stager"),
                ("alice", "responder stager manager"),
                ("root", "responder stager manager admin"),
            ] {
                let expected: &[u16] = match listed {
                    Some(needed) if !roles.contains(ROLES[needed].0) => &[403],
                    None if name == "post:logout" => &[409],
                    Some(_) | None => &[200, 400],
                };
                assert!(expected.contains(&status(Some(who))), "{who} got {} from {name}", status(Some(who)));
            }
            let public = team.server.send(
                &method,
                path,
                &[("authorization", &format!("Bearer {}", team.tokens["root"]))],
                &[],
            );
            assert!([404, 405].contains(&public.status), "{name} is on the public plane");
        }
    }
    assert_eq!(seen, ROLES.iter().map(|(_, names)| names.split(' ').count()).sum::<usize>());
    for (method, path) in [
        ("GET", "/api/v1/nothing"),
        ("GET", "/healthz"),
        ("DELETE", "/api/v1/status"),
        ("POST", "/api/openapi.json"),
    ] {
        assert_eq!(
            [None, Some("guest")].map(|who| team.send(who, method, path, &[], &[]).status),
            [401, 404],
            "{path}"
        );
    }
}

#[test]
fn a_viewers_dry_run_of_apply_makes_no_rsa_key() {
    let team = Team::new("");
    let mut config = team.product.json("log")["entries"][0]["events"][0]["config"].clone();
    for number in 0..20 {
        config["components"][format!("extension-{number}")] = config["components"]["extension"].clone();
    }
    let body = serde_json::json!({ "config": config }).to_string();
    let new_keys = || {
        let plan = team.send(Some("guest"), "POST", "/api/v1/plans/apply", &[], body.as_bytes()).json();
        assert_eq!(plan["blockers"], serde_json::json!([]), "{plan}");
        let keys = plan["events"].as_array().unwrap().iter().filter_map(|event| event["key"].as_str());
        Vec::from_iter(keys.map(|key| key.parse::<flotilla_signing::PublicKey>().unwrap()))
    };
    let keys = new_keys();
    assert_eq!(keys.len(), 20);
    assert!(keys.iter().all(|key| key.rsa_modulus().is_none()));
    assert_eq!(keys, new_keys());
}

#[test]
fn every_reference_in_the_openapi_document_resolves() {
    let reply = Team::new("").send(None, "GET", "/api/openapi.json", &[], &[]);
    let (text, document) = (reply.text(), reply.json());
    let targets =
        Vec::from_iter(text.split("\"$ref\":\"#").skip(1).map(|rest| rest.split('"').next().unwrap()));
    assert!(targets.len() > 100);
    assert_eq!(targets.iter().find(|target| document.pointer(target).is_none()), None);
}

#[test]
fn every_release_command_gives_the_same_through_the_server_with_no_keys_at_hand() {
    let team = Team::new("");
    std::fs::remove_file(team.desk.path("flotilla.toml")).unwrap();
    team.desk.write("ext/manifest.json", r#"{"manifest_version": 3, "name": "x", "version": "1.0.0"}"#);
    team.desk.write("notes.md", "*Né* <b>");
    team.ok(
        "ci",
        "stage extension --file ext --notes notes.md --requires 'agent-server >=1' --reason 'nightly ☂'",
    );
    team.product.unchanged(0, &format!("stage extension --file {}", team.desk.path("ext").display()));
    team.run("ci", "stage agent-server@1.0.0 --file ext").exits(2).says("not a folder");
    team.run("ci", "stage agent-sever@1.0.0 --file notes.md").exits(2).says("did you mean agent-server");
    team.ship("agent-server@1.0.0");
    team.ship("agent-server@1.1.0");
    team.ok("ci", "record tested extension@1.0.0 agent-server@1.1.0 --link https://example.com/1");
    for line in [
        "promote alpha extension@1.0.0",
        "halt alpha",
        "resume alpha",
        "retire alpha 'agent-server <1.1'",
        "rollback alpha extension",
    ] {
        assert_eq!(team.json("alice", line)["changed"], true, "{line}");
    }
    let reads = [
        "status",
        "status alpha",
        "releases",
        "diff alpha stable",
        "channel list",
        "log",
        "log --component extension -n 2",
        "keys list",
        "show extension@1.0.0",
        "matrix extension agent-server",
        "matrix alpha",
        "resolve alpha --platform linux-x64 --have agent-server@1.0.0 --have chromium@140",
        "policy alpha",
        "checkpoint",
        "verify",
        "feed /feeds/alpha/agent-server/appcast.xml",
        "proposals",
        "candidate list",
    ];
    for line in reads {
        assert_eq!(team.json("alice", line), team.product.json(line), "{line}");
    }
    // A preview's feeds are dated at the second in which it was asked for.
    let date = regex::Regex::new("<pubDate>[^<]+").unwrap();
    let undated = |plan: Value| date.replace_all(&plan.to_string(), "<pubDate>").into_owned();
    let preview = "promote stable agent-server@1.1.0 --dry-run";
    assert_eq!(undated(team.json("alice", preview)), undated(team.product.json(preview)));
    assert_eq!(team.json("root", "gc"), team.product.json("gc"));
    let staged = &team.json("guest", "log --action stage")["entries"][0];
    assert_eq!([&staged["actor"], &staged["via"]["type"], &staged["reason"]], ["ci", "token", "nightly ☂"]);
    team.run("root", "keys generate cli --replace").exits(2).says("not through --server");
}

#[test]
fn a_component_added_through_the_server_gets_its_key_there() {
    let team = Team::new("");
    team.desk.configure("[components.helper]\nkind = 'bundle'");
    team.refused("alice", "apply", "forbidden");
    assert!(!team.product.path(".flotilla/keys/component-helper.key").exists());
    team.ok("root", "apply");
    team.desk.write("helper.zip", packages::zip(&[("helper", "1")]).unwrap());
    team.ok("ci", "stage helper@1.0.0 --file helper.zip");
    assert!(!team.desk.path(".flotilla").exists());
}

#[test]
fn a_stager_can_ask_whether_it_could_ship_but_cannot_promote() {
    let team = Team::new("");
    team.ok("ci", &team.desk.staging_all("cli@1.0.0"));
    team.ok("ci", &team.desk.staging_all("browser@1.0.0"));
    team.ok("ci", "promote alpha cli@1.0.0 --dry-run");
    team.refused("ci", "promote alpha cli@1.0.0", "forbidden");
    team.refused("ci", "record bad cli@1.0.0 browser@1.0.0 --reason x", "forbidden");
    team.refused("guest", &team.desk.staging_all("cli@1.1.0"), "forbidden");
}

#[test]
fn a_scope_limits_changes_but_not_the_dependents_that_a_halt_takes_along() {
    let mut team = Team::new("");
    team.issue("root", "servers", "--role manager --component agent-server --channel alpha");
    team.ship("agent-server@1.0.0");
    team.ok("ci", &format!("{} --requires 'agent-server >=1'", team.desk.staging_all("cli@1.0.0")));
    team.refused("servers", &team.desk.staging_all("cli@2.0.0"), "forbidden");
    team.refused("servers", "promote alpha cli@1.0.0", "forbidden");
    team.refused("servers", "promote stable agent-server@1.0.0", "forbidden");
    team.ok("alice", "promote alpha cli@1.0.0");
    for line in [
        "halt alpha",
        "halt alpha cli",
        "rollback alpha --to 1",
        "record bad cli@1.0.0 agent-server@1.0.0 --reason x",
    ] {
        team.refused("servers", line, "forbidden");
    }
    team.ok("servers", "halt alpha agent-server").says("also halts cli@1.0.0");
    team.run("root", "token create half --role admin --channel alpha").exits(2);
}

#[test]
fn an_expired_or_revoked_token_is_refused() {
    let mut team = Team::new("");
    team.issue("root", "brief", "--role viewer --expires 1s");
    eventually("the token expired", || team.run("brief", "status").code == 3);
    team.refused("brief", "status", "unauthenticated").says("expired");
    team.product.ok("token revoke ALICE");
    team.refused("alice", "halt alpha", "unauthenticated").says("revoked");
    team.refused("root", "token create bob --role viewer", "token_exists");
    team.issue("root", "alice", "--role viewer");
    team.ok("alice", "token whoami").says("alice: viewer");
}

#[test]
fn tokens_are_made_freely_on_the_store_only_until_an_admin_token_is_used() {
    let team = Team::new("");
    team.ok("alice", "status");
    team.product.ok("token create early --role manager");
    team.ok("root", "status");
    team.product.unchanged(3, "token create late --role manager").says("--break-glass");
    team.product.ok("token create late --role admin --break-glass 'lost the laptop'");
    team.product.ok("log -n 1").says("BREAK GLASS").says("lost the laptop");
}

#[test]
fn a_retry_is_not_carried_out_again_even_after_the_change_was_undone() {
    let team = Team::new("");
    team.ok("ci", &team.desk.staging_all("cli@1.0.0"));
    let body =
        json!({ "scope": { "channel": "alpha" }, "releases": ["cli@1.0.0"], "reason": "go" }).to_string();
    let promote = |key| {
        team.send(Some("alice"), "POST", "/api/v1/promote", &[("idempotency-key", key)], body.as_bytes())
            .json()["entry"]
            .clone()
    };
    let first = promote("one");
    team.ok("bob", "halt alpha");
    assert_eq!((promote("one"), team.product.on_alpha("cli")), (first.clone(), "-".into()));
    assert_eq!(promote("two"), json!(null), "a new request is planned anew, and refused");
}

#[test]
fn the_cli_repeats_a_request_whose_reply_a_proxy_lost() {
    let team = Team::new("");
    team.ship("cli@1.0.0");
    let address = team.address().to_owned();
    let proxy = crate::support::Mock::start(move |_, heard, before| {
        let headers =
            ["authorization", "idempotency-key"].map(|name| (name, heard.headers[name].to_str().unwrap()));
        let reply =
            crate::support::Server::send_to(&address, "POST", heard.uri.path(), &headers, &heard.body);
        if before == 1 { (502, "Bad Gateway".into()) } else { (reply.status, reply.text()) }
    });
    let mut command = team.desk.command(&format!("halt alpha --json --server {}", proxy.url));
    let halted = Run::of(command.env("FLOTILLA_TOKEN", &team.tokens["bob"])).exits(0).json();
    assert_eq!((&halted["entry"], proxy.heard().len()), (&team.product.json("status")["entry"], 3));
}

/// Sends only the head of a request, and returns the status line.
fn declare(team: &Team, path: &str, bytes: u64) -> String {
    let mut stream = std::net::TcpStream::connect(team.address()).unwrap();
    let token = &team.tokens["alice"];
    write!(
        stream,
        "POST {path} HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {token}\r\ncontent-length: {bytes}\r\n\r\n"
    )
    .unwrap();
    let mut line = [0; 12];
    stream.read_exact(&mut line).unwrap();
    String::from_utf8_lossy(&line).into()
}

fn multipart(parts: &[(&str, &[u8])]) -> Vec<u8> {
    let part = |(name, body): &(&str, &[u8])| {
        [
            format!("--b\r\ncontent-disposition: form-data; name={name}; filename=a.zip\r\n\r\n").as_bytes(),
            body,
            b"\r\n",
        ]
        .concat()
    };
    parts.iter().flat_map(part).chain(*b"--b--\r\n").collect()
}

#[test]
fn bodies_and_uploads_past_their_limits_are_refused_before_they_are_read() {
    let product = Product::new();
    crate::support::replace_in(
        &product.path("flotilla.toml"),
        "channels =",
        "max_upload_mib = 1\nchannels =",
    );
    let team = Team::of(product);
    assert_eq!(declare(&team, "/api/v1/promote", (4 << 20) + 1), "HTTP/1.1 413");
    assert_eq!(declare(&team, "/api/v1/stage", (1 << 20) + 1), "HTTP/1.1 413");
    team.desk.write("big.zip", vec![1; 2 << 20]);
    team.run("ci", "stage agent-server@1.0.0 --file big.zip").exits(2).says("at most 1 MiB");

    let manifest =
        json!({ "component": "agent-server", "version": "1.0.0", "files": [{ "platform": "any" }] })
            .to_string();
    let upload = |parts: &[(&str, &[u8])], chunked: &[(&str, &str)]| {
        let headers = [&[("content-type", "multipart/form-data; boundary=b")], chunked].concat();
        team.send(Some("ci"), "POST", "/api/v1/stage", &headers, &multipart(parts)).status
    };
    let (zip, big) = (packages::zip(&[("server", "1")]).unwrap(), vec![1; 1 << 20]);
    let (manifest, file) = (("manifest", manifest.as_bytes()), ("file", &zip[..]));
    assert_eq!(upload(&[manifest, ("file", &big)], &[("transfer-encoding", "chunked")]), 413);
    assert_eq!([&[file][..], &[manifest], &[manifest, file, file]].map(|parts| upload(parts, &[])), [400; 3]);
    let own_file =
        json!({ "component": "cli", "files": [{ "platform": "any", "path": "flotilla.toml" }] }).to_string();
    assert_eq!(upload(&[("manifest", own_file.as_bytes()), file], &[]), 400);
    assert_eq!(upload(&[manifest, file], &[]), 200);
}

#[test]
fn a_misspelt_field_is_an_error_and_not_a_default() {
    let team = Team::new("");
    let reply = team.send(
        Some("alice"),
        "POST",
        "/api/v1/halt",
        &[],
        br#"{"scope": {"channel": "alpha"}, "component": ["cli"]}"#,
    );
    assert_eq!((reply.status, reply.text().contains("component")), (400, true));
}

#[test]
fn no_secret_reaches_the_store_a_log_or_an_error() {
    let team = Team::new("");
    team.ship("cli@1.0.0");
    let made = team
        .send(
            Some("root"),
            "POST",
            "/api/v1/tokens",
            &[],
            br#"{"name": "curl", "grant": {"role": "viewer"}}"#,
        )
        .json();
    let (made, root) = (made["token"].as_str().unwrap(), &team.tokens["root"]);
    let mut said = vec![team.ok(made, "log --json").out, team.ok("root", "token list --json").out];
    team.ok("root", "token revoke curl");
    for wrong in [made, &root[..60], &format!("{root} x"), &format!("{root}é")] {
        let run = team.run(wrong, "status");
        assert_ne!(run.code, 0);
        said.extend([run.out, run.err]);
    }
    said.push(team.desk.run(&format!("status --server http://x:{root}@127.0.0.1")).exits(2).err);
    said.extend(
        [None, Some("guest")]
            .map(|who| team.send(who, "GET", &format!("/{root}?token={root}"), &[], &[]).text()),
    );
    said.extend(team.product.store().values().map(|bytes| String::from_utf8_lossy(bytes).into_owned()));
    said.push(team.log());
    let key = std::fs::read_to_string(team.product.path(".flotilla/keys/ledger.key")).unwrap();
    assert!(team.log().contains("admin request"));
    for secret in team.tokens.values().map(String::as_str).chain([made, key.trim()]) {
        assert!(said.iter().all(|text| !text.contains(&secret[8..40])));
    }
}

#[test]
fn the_admin_plane_repairs_a_site_that_a_writer_left_behind() {
    let product = Product::new();
    product.ship("cli@1.0.0", "");
    crate::support::replace_in(&product.path("flotilla.toml"), "# site", "site");
    let team = Team::of(product);
    eventually("the site was published", || team.product.json("status")["site_problem"] == Value::Null);
    assert_eq!(
        std::fs::read_to_string(team.product.path("public/feeds/alpha/cli/version.txt")).unwrap(),
        "1.0.0"
    );
}
