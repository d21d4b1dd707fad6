//! `login` and `logout`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use flotilla_control::api::{BeginLogin, FinishLogin, LoginBegun, Logout};
use flotilla_control::{Attempt, SESSION_LIFE};
use flotilla_signing::TokenSecret;
use flotilla_workflows::{Code, Problem, Result};
use serde_json::json;

use super::token::rights;
use crate::context::Context;
use crate::logins;
use crate::remote::Remote;
use crate::ui::{Done, Ui, document};

const PATIENCE: Duration = Duration::from_secs(15 * 60);
const MAX_HEAD_BYTES: u64 = 64 << 10;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only print the address, and open no browser
    #[arg(long)]
    no_browser: bool,
}

/// The provider's answer, and the browser that waits to hear how it went.
type Arrival = (String, Option<TcpStream>);

fn remote<'a>(cx: &'a Context, command: &str) -> Result<Remote<'a>> {
    cx.remote()?.ok_or_else(|| {
        let problem = Problem::input("usage", format!("{command} needs the address of the admin plane"));
        let sign_on = cx.settings().ok().and_then(|settings| settings.config().ok()?.sign_on.clone());
        match sign_on {
            Some(sign_on) => {
                problem.hint(format!("run: flotilla {command} --server {}", sign_on.console_url))
            }
            None => problem.hint("add --server URL, or set FLOTILLA_SERVER"),
        }
    })
}

/// The query of an address, or of the first line of a request.
fn query_in(line: &str) -> &str {
    let query = line.split_once('?').map_or("", |(_, query)| query);
    query.split(|c: char| c.is_whitespace() || c == '#').next().unwrap_or_default()
}

fn reply(mut browser: TcpStream, status: &str, text: &str) {
    let headers =
        "content-type: text/plain; charset=utf-8\r\nx-content-type-options: nosniff\r\nconnection: close";
    drop(write!(browser, "HTTP/1.1 {status}\r\n{headers}\r\ncontent-length: {}\r\n\r\n{text}", text.len()));
}

fn take_request(browser: TcpStream, attempt: &Attempt, arrivals: &Sender<Arrival>) {
    let lines = BufReader::new((&browser).take(MAX_HEAD_BYTES)).lines().map_while(std::io::Result::ok);
    let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
    let answer = query_in(head.first().map_or("", String::as_str));
    if attempt.is_answered_by(answer) {
        drop(arrivals.send((answer.to_owned(), Some(browser))));
    } else {
        reply(browser, "404 Not Found", "This is not the sign-in that flotilla login waits for.");
    }
}

/// The answer comes from a browser on this machine, or is pasted from one on another.
fn await_answer(listener: TcpListener, attempt: &Attempt, ui: &Ui) -> Result<Arrival> {
    let (arrivals, arrived) = mpsc::channel();
    let (own, sender) = (attempt.clone(), arrivals.clone());
    std::thread::spawn(move || {
        // A browser may open a connection that it never uses, so each has a thread.
        for browser in listener.incoming().flatten() {
            let (own, sender) = (own.clone(), sender.clone());
            std::thread::spawn(move || take_request(browser, &own, &sender));
        }
    });
    let (own, ui) = (attempt.clone(), ui.clone());
    std::thread::spawn(move || {
        for line in std::io::stdin().lines().map_while(std::io::Result::ok) {
            if own.is_answered_by(query_in(&line)) {
                return drop(arrivals.send((query_in(&line).to_owned(), None)));
            }
            ui.tell("That is not it. The address starts with http://127.0.0.1, and comes after you have signed in.");
        }
    });
    arrived.recv_timeout(PATIENCE).map_err(|_| {
        Problem::unauthenticated("nobody signed in within 15 minutes")
            .advise("run", vec![vec!["login".to_owned()]])
    })
}

/// Returns the entry, or `None` if the session was over already.
fn end(remote: &Remote, session: &TokenSecret) -> Result<Option<u64>> {
    match remote.using(session).call(&Logout {}) {
        Ok(outcome) => Ok(outcome.entry),
        Err(over) if over.is(Code::Unauthenticated) => Ok(None),
        Err(problem) => Err(problem),
    }
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    let remote = remote(cx, "login")?;
    let failed = Problem::io("listen on this machine for the browser");
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).map_err(&failed)?;
    let port = listener.local_addr().map_err(&failed)?.port();
    let LoginBegun { url, attempt } = remote.open(&BeginLogin { port })?;
    cx.ui.tell(format!(
        "To sign in, open this address:\n\n  {url}\n\nIf your browser is on another machine, it ends on a page of 127.0.0.1 that does not load. Paste that page's address here."
    ));
    // The address is the server's text, and the system would run whatever else it might name.
    let is_web = url.parse().is_ok_and(|url| flotilla_workflows::is_web(&url));
    if is_web && !args.no_browser && cx.ui.can_ask() {
        drop(open::that_detached(&url));
    }

    let (answer, browser) = await_answer(listener, &attempt, cx.ui)?;
    // Made here, so that a reply which is logged somewhere does not hold it.
    let secret = TokenSecret::generate().map_err(Problem::from)?;
    let earlier = logins::saved(remote.server);
    let caller = remote.open(&FinishLogin { attempt, answer, sha256: secret.digest() });
    let caller = caller.and_then(|caller| logins::save(remote.server, &secret).map(|()| caller));
    match (browser, &caller) {
        (Some(browser), Ok(_)) => {
            reply(browser, "200 OK", "You are signed in to Flotilla, and can close this tab.")
        }
        (Some(browser), Err(problem)) => {
            reply(browser, "403 Forbidden", &problem.described("You are not signed in"))
        }
        (None, _) => {}
    }
    let caller = caller?;
    // This machine has forgotten that session, so nobody could end it later.
    if let Some(Err(problem)) = earlier.map(|earlier| end(&remote, &earlier)) {
        cx.ui.warn(problem.about("your earlier session goes on until it expires"));
    }
    let hours = SESSION_LIFE.as_hours();
    cx.ui.say(format!(
        "Signed in to {} for {hours} hours, as {}: {}",
        remote.server,
        caller.actor,
        rights(&caller)
    ));
    if std::env::var_os("FLOTILLA_TOKEN").is_some_and(|token| !token.is_empty()) {
        cx.ui.warn("FLOTILLA_TOKEN is set, and commands use that instead; unset it");
    }
    document(caller)
}

pub(crate) fn logout(cx: &Context) -> Done {
    let remote = remote(cx, "logout")?;
    let server = remote.server;
    let Some(session) = logins::saved(server) else {
        cx.ui.say(format!("You are not signed in to {server}."));
        return Ok(json!({ "changed": false }));
    };
    // Until the plane has ended it, the file is the only way to try again.
    let entry = match end(&remote, &session) {
        Ok(entry) => entry,
        Err(problem) => {
            let hint = format!(
                "try again later; or so that only this machine forgets it, delete {}",
                logins::file(server)?.display()
            );
            return Err(problem.about("you are still signed in").hint(hint).into());
        }
    };
    logins::forget(server)?;
    cx.ui.say(format!("Signed out of {server}."));
    Ok(json!({ "changed": entry.is_some(), "entry": entry }))
}
