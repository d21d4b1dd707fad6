//! Sending operations to an admin plane.

use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use backon::{BlockingRetryable, ExponentialBuilder};
use flotilla_control::api::{GetFile, Method, Opening, Operation, WhoAmI};
use flotilla_control::{Progress, Staged, Staging};
use flotilla_net::{certificate_hint, may_pass, no_client, reason};
use flotilla_signing::TokenSecret;
use flotilla_workflows::{BaseUrl, Class, Code, PlainHttp, Problem, Result, Transit};
use reqwest::blocking::multipart::{Form, Part};
use reqwest::blocking::{Client, RequestBuilder};
use reqwest::{StatusCode, Url};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::logins;
use crate::ui::Ui;

/// Before each further try at a request that got no answer from Flotilla: 1, 2 and 4 seconds.
const PAUSES: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_secs(1)).with_max_times(3);
/// Room for the manifest and the part headers of an upload.
const FRAMING_BYTES: u64 = 4096;
/// The variable in which GitHub Actions says where a job gets its OIDC token.
const OIDC_URL: &str = "ACTIONS_ID_TOKEN_REQUEST_URL";

pub(crate) struct Remote<'a> {
    pub(crate) server: &'a BaseUrl,
    plain_http: PlainHttp,
    reason: Option<&'a str>,
    client: Client,
    /// Set to use this token, whatever the environment has.
    session: Option<&'a TokenSecret>,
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

impl Miss {
    fn of(server: impl std::fmt::Display, error: reqwest::Error) -> Self {
        let Some(hint) = certificate_hint(&error) else { return Self::Unanswered(reason(error)) };
        let message = format!("nothing was sent to {server}, since {}", reason(error));
        Self::Final(Problem::environment("bad_certificate", message).hint(hint))
    }

    fn may_pass(&self) -> bool {
        match self {
            Self::Unanswered(_) => true,
            Self::Final(problem) => problem.is(Code::IssuerUnreachable),
        }
    }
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
    // By default an upload is dropped when its receiver, though alive, takes nothing for 30 seconds.
    #[cfg(target_os = "linux")]
    let builder = builder.tcp_user_timeout(None);
    let builder = match transit {
        Transit::Loopback => builder.no_proxy(),
        Transit::Encrypted | Transit::Clear => builder,
    };
    builder.build().map_err(no_client)
}

impl<'a> Remote<'a> {
    pub(crate) fn new(server: &'a BaseUrl, plain_http: PlainHttp, reason: Option<&'a str>) -> Result<Self> {
        let client = client_for_tokens("--server", server.transit(), plain_http)?;
        Ok(Self { server, plain_http, reason, client, session: None })
    }

    pub(crate) fn using(&self, session: &'a TokenSecret) -> Self {
        Self { session: Some(session), client: self.client.clone(), ..*self }
    }

    /// `FLOTILLA_TOKEN`, or in GitHub Actions a new OIDC token, since those last only minutes, or else
    /// the session that `login` opened.
    fn token(&self) -> Result<String> {
        if let Some(session) = self.session {
            return Ok(session.export().to_owned());
        }
        if let Some(token) = variable("FLOTILLA_TOKEN") {
            let is_usable = token.bytes().all(|byte| byte.is_ascii_graphic());
            return is_usable.then_some(token).ok_or_else(|| {
                Problem::input(
                    "bad_input",
                    "FLOTILLA_TOKEN holds a space or another character that no token has",
                )
            });
        }
        if let Some((url, secret)) = variable(OIDC_URL).zip(variable("ACTIONS_ID_TOKEN_REQUEST_TOKEN")) {
            return self.job_token(&url, &secret);
        }
        let session = logins::saved(self.server).map(|session| session.export().to_owned());
        session.ok_or_else(|| {
            let lead =
                "set FLOTILLA_TOKEN; in GitHub Actions, grant id-token: write; or with single sign-on, run";
            Problem::unauthenticated("--server needs a token").advise(lead, vec![vec!["login".to_owned()]])
        })
    }

    fn job_token(&self, url: &str, secret: &str) -> Result<String> {
        let url =
            Url::parse(url).map_err(|_| Problem::input("bad_input", format!("{OIDC_URL} is not a URL")))?;
        let client = client_for_tokens(OIDC_URL, Transit::to(&url), self.plain_http)?;
        let ask = || {
            let request = client.get(url.clone()).query(&[("audience", self.server.to_string())]);
            request
                .bearer_auth(secret)
                .timeout(Duration::from_secs(30))
                .send()?
                .error_for_status()?
                .json::<Value>()
        };
        let failed = Problem::io("get an OIDC token from GitHub Actions");
        let reply = ask.retry(PAUSES).when(may_pass).call().map_err(|error| failed(reason(error)))?;
        reply["value"].as_str().map(str::to_owned).ok_or_else(|| failed("its answer holds none".to_owned()))
    }

    fn with_reason(&self, operation: &impl Operation) -> Value {
        let mut body = json!(operation);
        body["reason"] = json!(self.reason);
        body
    }

    /// Tries again until Flotilla answers. Every operation is safe to repeat.
    fn send<T: DeserializeOwned>(&self, mut build: impl FnMut() -> Result<RequestBuilder>) -> Result<T> {
        let attempt = || {
            let request = build().and_then(|request| Ok(request.bearer_auth(self.token()?)));
            self.send_once(request.map_err(Miss::Final)?)
        };
        attempt.retry(PAUSES).when(Miss::may_pass).call().map_err(|miss| self.given_up(miss))
    }

    fn given_up(&self, miss: Miss) -> Problem {
        match miss {
            Miss::Final(problem) => problem,
            Miss::Unanswered(why) => {
                Problem::environment("unreachable", format!("{} gave no answer: {why}", self.server))
                    .hint(match self.server.is_https() {
                        true => "run the same command again; it does only what is still undone",
                        false => "if the plane speaks TLS, use https; otherwise run the same command again, which does only what is still undone",
                    })
            }
        }
    }

    /// A step of signing in. It takes no token, and is not safe to repeat.
    pub(crate) fn open<O: Opening>(&self, opening: &O) -> Result<O::Reply> {
        let request = self.client.post(format!("{}{}", self.server, O::PATH)).json(opening);
        self.send_once(request).map_err(|miss| self.given_up(miss))
    }

    fn send_once<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, Miss> {
        let unanswered = |error| Miss::of(self.server, error);
        let reply = request.send().map_err(unanswered)?;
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
        let unanswered = |error| self.given_up(Miss::of(self.server, error));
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
        caller.author().check(Staging::route().role, |grant| grant.check_component(&staging.component))?;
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
