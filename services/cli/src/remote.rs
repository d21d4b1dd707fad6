//! Sending operations to an admin plane.

use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use backon::{BlockingRetryable, ExponentialBuilder};
use flotilla_control::api::{GetFile, Method, Operation, WhoAmI};
use flotilla_control::{Progress, Staged, Staging};
use flotilla_workflows::{BaseUrl, Class, Code, PlainHttp, Problem, Result, Transit};
use reqwest::blocking::multipart::{Form, Part};
use reqwest::blocking::{Client, RequestBuilder};
use reqwest::{StatusCode, Url};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::ui::Ui;

/// Before each further try at a request that got no answer from Flotilla: 1, 2 and 4 seconds.
const PAUSES: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_secs(1)).with_max_times(3);
/// Room for the manifest and the part headers of an upload.
const FRAMING_BYTES: u64 = 4096;
/// The variable in which GitHub Actions says where a job gets its OIDC token.
const OIDC_URL: &str = "ACTIONS_ID_TOKEN_REQUEST_URL";

pub(crate) struct Remote<'a> {
    server: &'a BaseUrl,
    plain_http: PlainHttp,
    reason: Option<&'a str>,
    client: Client,
}

fn variable(name: &str) -> Option<String> {
    let text = std::env::var(name).ok()?;
    // A file that PowerShell wrote starts with a byte order mark.
    let (text, _) = encoding_rs::UTF_8.decode_with_bom_removal(text.trim().as_bytes());
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

/// Why one try at a request failed.
enum Miss {
    /// No answer came, or a proxy gave it.
    Unanswered(String),
    Final(Problem),
}

/// The innermost cause, which is the one that says what happened. The URL may hold a secret, and is left out.
pub(crate) fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let chain = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    chain.last().map(ToString::to_string).unwrap_or_default()
}

struct Shown<R>(R, Arc<Ui>);

impl<R: Read> Read for Shown<R> {
    fn read(&mut self, into: &mut [u8]) -> std::io::Result<usize> {
        self.0.read(into).inspect(|count| self.1.advance(*count as u64))
    }
}

/// The only way to a client that may carry a token. `setting` names where the address came from.
fn client_for_tokens(setting: &str, transit: Transit, plain_http: PlainHttp) -> Result<Client> {
    if !plain_http.allows(transit) {
        let message = format!(
            "{setting} is plain http to another machine, so anyone on the way could read the token and use it"
        );
        return Err(Problem::input("plain_http", message)
            .hint("use an https address; or to accept that, add --send-token-in-clear"));
    }
    // A gate or a staging may rightly take long, so only connecting and a dead peer time out.
    let builder = Client::builder()
        .timeout(None)
        .connect_timeout(Duration::from_secs(10))
        .tcp_keepalive(Duration::from_secs(15))
        .redirect(reqwest::redirect::Policy::none())
        .user_agent(concat!("flotilla/", env!("CARGO_PKG_VERSION")));
    let builder = match transit {
        Transit::Loopback => builder.no_proxy(),
        Transit::Encrypted | Transit::Clear => builder,
    };
    builder.build().map_err(Problem::io("make an HTTP client"))
}

impl<'a> Remote<'a> {
    pub(crate) fn new(server: &'a BaseUrl, plain_http: PlainHttp, reason: Option<&'a str>) -> Result<Self> {
        let client = client_for_tokens("--server", server.transit(), plain_http)?;
        Ok(Self { server, plain_http, reason, client })
    }

    /// `FLOTILLA_TOKEN`, or in GitHub Actions a new OIDC token, since those last only minutes.
    fn token(&self) -> Result<String> {
        if let Some(token) = variable("FLOTILLA_TOKEN") {
            let is_usable = token.bytes().all(|byte| byte.is_ascii_graphic());
            return is_usable.then_some(token).ok_or_else(|| {
                Problem::input(
                    "bad_input",
                    "FLOTILLA_TOKEN holds a space or another character that no token has",
                )
            });
        }
        let lacking = || {
            Problem::unauthenticated("--server needs a token")
                .hint("set FLOTILLA_TOKEN; or in GitHub Actions, grant id-token: write")
        };
        let (url, secret) =
            variable(OIDC_URL).zip(variable("ACTIONS_ID_TOKEN_REQUEST_TOKEN")).ok_or_else(lacking)?;
        let url =
            Url::parse(&url).map_err(|_| Problem::input("bad_input", format!("{OIDC_URL} is not a URL")))?;
        let client = client_for_tokens(OIDC_URL, Transit::to(&url), self.plain_http)?;
        let request = client.get(url).query(&[("audience", self.server.to_string())]).bearer_auth(secret);
        let reply = request
            .timeout(Duration::from_secs(30))
            .send()
            .and_then(|reply| reply.error_for_status()?.json::<Value>());
        let reply = reply.map_err(cause).map_err(Problem::io("get an OIDC token from GitHub Actions"))?;
        reply["value"].as_str().map(str::to_owned).ok_or_else(lacking)
    }

    fn with_reason(&self, operation: &impl Operation) -> Value {
        let mut body = json!(operation);
        body["reason"] = json!(self.reason);
        body
    }

    /// Tries again until Flotilla answers. Every operation is safe to repeat.
    fn send<T: DeserializeOwned>(&self, mut build: impl FnMut() -> Result<RequestBuilder>) -> Result<T> {
        let attempt = || self.send_once(build().map_err(Miss::Final)?);
        let answer = attempt.retry(PAUSES).when(|miss| matches!(miss, Miss::Unanswered(_))).call();
        answer.map_err(|miss| match miss {
            Miss::Final(problem) => problem,
            Miss::Unanswered(why) => {
                Problem::environment("unreachable", format!("{} gave no answer: {why}", self.server))
                    .hint("run the same command again; it does only what is still undone")
            }
        })
    }

    fn send_once<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, Miss> {
        let unanswered = |error| Miss::Unanswered(cause(error));
        let token = self.token().map_err(Miss::Final)?;
        let reply = request.bearer_auth(token).send().map_err(unanswered)?;
        let status = reply.status();
        let body = reply.bytes().map_err(unanswered)?;
        if matches!(status.as_u16(), 429 | 502..=504) && problem_in(status.as_u16(), &body).is_none() {
            return Err(Miss::Unanswered(status.to_string()));
        }
        self.read(status, &body).map_err(Miss::Final)
    }

    fn read<T: DeserializeOwned>(&self, status: StatusCode, body: &[u8]) -> Result<T> {
        if !status.is_success() {
            return Err(self.refusal(status, body));
        }
        serde_json::from_slice(body).map_err(|_| self.foreign(status))
    }

    fn refusal(&self, status: StatusCode, body: &[u8]) -> Problem {
        if status.is_redirection() {
            let message = format!("{} answered {status}, and a token never follows a redirect", self.server);
            return Problem::environment("bad_server", message)
                .hint("give --server the admin plane's final address");
        }
        let problem = problem_in(status.as_u16(), body).filter(|problem| !problem.is(Code::NotFound));
        problem.unwrap_or_else(|| self.foreign(status))
    }

    fn foreign(&self, status: StatusCode) -> Problem {
        let message =
            format!("{} answered {status}, but not as an admin plane of this version does", self.server);
        Problem::environment("bad_server", message)
            .hint("--server is the address of --admin-listen, not of the feeds; a proxy must let large bodies through")
    }

    pub(crate) fn call<O: Operation>(&self, operation: &O) -> Result<O::Reply> {
        let url = format!("{}{}", self.server, O::route().path);
        if O::route().method == Method::Get {
            let query = serde_html_form::to_string(operation).map_err(Problem::io("write the query"))?;
            return self.send(|| Ok(self.client.get(format!("{url}?{query}"))));
        }
        let key = format!("{:032x}", fastrand::u128(..));
        self.send(|| {
            Ok(self.client.post(&url).header("idempotency-key", &key).json(&self.with_reason(operation)))
        })
    }

    pub(crate) fn download(&self, get: &GetFile) -> Result<impl Read + use<>> {
        let query = serde_html_form::to_string(get).map_err(Problem::io("write the query"))?;
        let request = self.client.get(format!("{}{}?{query}", self.server, GetFile::route().path));
        let unanswered = |error| {
            Problem::environment("unreachable", format!("{} gave no answer: {}", self.server, cause(error)))
        };
        let reply = request.bearer_auth(self.token()?).send().map_err(unanswered)?;
        let status = reply.status();
        if !status.is_success() {
            return Err(self.refusal(status, &reply.bytes().map_err(unanswered)?));
        }
        Ok(reply)
    }

    pub(crate) fn stage(&self, mut staging: Staging, ui: &Ui) -> Result<Staged> {
        // A server that refuses in the middle of an upload just hangs up, so ask first.
        let caller = self.call(&WhoAmI {})?;
        caller.grant.check_role(Staging::route().role)?;
        caller.grant.check_component(&staging.component)?;
        let status = self.call(&flotilla_control::api::ListKeys {})?;
        if status.keys.iter().all(|key| key.component != staging.component) {
            let known = status.keys.iter().map(|key| key.component.as_str());
            return Err(Problem::unknown(
                "unknown_component",
                "component",
                staging.component.as_str(),
                known,
            ));
        }
        let ui = Arc::new(ui.clone());
        self.send(|| {
            let files: Vec<_> =
                staging.files.iter_mut().map(|file| file.open_for_upload()).collect::<Result<_>>()?;
            let manifest = self.with_reason(&staging).to_string();
            let size = files.iter().map(|(_, size)| size).sum();
            if size + manifest.len() as u64 + FRAMING_BYTES * files.len() as u64 > caller.max_upload_bytes {
                let message = format!("an upload may be at most {} MiB", caller.max_upload_bytes >> 20);
                return Err(Problem::input(Code::TooLarge, message)
                    .hint("stage one platform at a time, or raise max_upload_mib on the server"));
            }
            ui.begin("uploading", size);
            let parts = files
                .into_iter()
                .map(|(file, size)| Part::reader_with_length(Shown(file, Arc::clone(&ui)), size));
            let form =
                parts.fold(Form::new().text("manifest", manifest), |form, part| form.part("file", part));
            Ok(self.client.post(format!("{}{}", self.server, Staging::route().path)).multipart(form))
        })
    }
}

fn problem_in(status: u16, body: &[u8]) -> Option<Problem> {
    let problem: Problem =
        serde_json::from_value(serde_json::from_slice::<Value>(body).ok()?.get("error")?.clone()).ok()?;
    let class = match status {
        401 | 403 | 409 => Class::Refused,
        400..500 => Class::Input,
        _ => Class::Environment,
    };
    Some(Problem { class, ..problem })
}
