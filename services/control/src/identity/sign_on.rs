//! Single sign-on: OpenID Connect's code flow, with PKCE.
//!
//! A plane keeps nothing between the two halves. The browser or the command holds the [`Attempt`], so
//! any plane can finish what another began.

use std::collections::BTreeMap;
use std::io::{self, Read};

use flotilla_net::reason;
use flotilla_signing::{Digest, Silent};
use flotilla_workflows::plan::{Request, SignIn};
use flotilla_workflows::{Author, BaseUrl, Problem, Result, SignOn, Transit};
use oauth2::basic::{
    BasicErrorResponse, BasicRevocationErrorResponse, BasicTokenIntrospectionResponse, BasicTokenType,
};
use oauth2::{
    AuthType, AuthUrl, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointNotSet, EndpointSet,
    ExtraTokenFields, HttpRequest, HttpResponse, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl,
    RequestTokenError, Scope, StandardRevocableToken, StandardTokenResponse, TokenResponse, TokenUrl,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::issuers::{Issuers, MAX_DOCUMENT_BYTES, Published, fetch, unusable};
use super::presented::Presented;
use super::session::SESSION_LIFE;
use crate::commit::Terms;
use crate::control::Control;
use crate::http::http_client;

/// How the state of a command's attempt begins. Its loopback port follows.
const FROM_COMMAND: &str = "port-";

#[derive(Debug, Serialize, Deserialize)]
struct IdToken {
    id_token: Option<String>,
}

impl ExtraTokenFields for IdToken {}

type Tokens = StandardTokenResponse<IdToken, BasicTokenType>;
type Client<Endpoint = EndpointSet> = oauth2::Client<
    BasicErrorResponse,
    Tokens,
    BasicTokenIntrospectionResponse,
    StandardRevocableToken,
    BasicRevocationErrorResponse,
    Endpoint,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    Endpoint,
>;

/// The secrets of one try at signing in. Whoever began it hands them back to finish it.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Attempt {
    pub state: String,
    pub nonce: String,
    pub verifier: String,
}

fn parameters(query: &str) -> BTreeMap<String, String> {
    url::form_urlencoded::parse(query.as_bytes()).into_owned().collect()
}

impl Attempt {
    /// Whether the provider's answer, which is the query that it sent the browser back with, is to this attempt.
    pub fn is_answered_by(&self, answer: &str) -> bool {
        // By digest, so that the time of the comparison tells nothing.
        parameters(answer).get("state").is_some_and(|state| Digest::of(state) == Digest::of(&self.state))
    }

    /// If the answer is to a command's attempt, the loopback port on which that waits.
    pub fn port_in(answer: &str) -> Option<u16> {
        parameters(answer).get("state")?.strip_prefix(FROM_COMMAND)?.split_once('.')?.0.parse().ok()
    }
}

fn configured(control: &Control) -> Result<&SignOn> {
    control.state().config().sign_on.as_deref().ok_or_else(|| {
        Problem::refused("no_sign_on", "single sign-on is not set up for this product")
            .hint("use a token; or have an admin add [sign_on] to the config")
    })
}

fn client(control: &Control, sign_on: &SignOn, provider: &Published) -> Result<Client> {
    let named = provider.description["issuer"].as_str().unwrap_or_default();
    if named.parse::<BaseUrl>().ok().as_ref() != Some(&sign_on.issuer) {
        let hint = "an admin must make issuer under [sign_on] that very address; where nobody can sign in to \
            approve it, apply it where the keys are, with --break-glass REASON";
        return Err(unusable(&sign_on.issuer, format!("calls itself {named:.200}")).hint(hint));
    }
    let redirect = RedirectUrl::new(sign_on.redirect_uri()).map_err(Problem::io("make the redirect URI"))?;
    let mut client = Client::<EndpointNotSet>::new(ClientId::new(sign_on.client_id.clone()))
        .set_auth_uri(AuthUrl::from_url(provider.address("authorization_endpoint")?))
        .set_token_uri(TokenUrl::from_url(provider.address("token_endpoint")?))
        .set_redirect_uri(redirect);
    if let Some(secret) = control.keyring.of_sign_on().load(|text| Ok(text.trim().to_owned()))? {
        client = client.set_client_secret(ClientSecret::new(secret));
    }
    let takes = |method| provider.lists("token_endpoint_auth_methods_supported", method);
    let is_in_body = takes("client_secret_post") && !takes("client_secret_basic");
    Ok(client.set_auth_type(if is_in_body { AuthType::RequestBody } else { AuthType::BasicAuth }))
}

/// The address to send a browser to. `port` is where a command waits for the answer, on the browser's own machine.
pub fn begin_sign_on(control: &Control, issuers: &Issuers, port: Option<u16>) -> Result<(String, Attempt)> {
    let sign_on = configured(control)?;
    // It is asked anew, so that nobody is sent to a provider that is down.
    let provider = issuers.fresh(&sign_on.issuer)?;
    let random = || CsrfToken::new_random_len(24).into_secret();
    let state = port.map_or_else(random, |port| format!("{FROM_COMMAND}{port}.{}", random()));
    let nonce = random();
    let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();

    let mut scopes = sign_on.scopes.clone();
    scopes.extend(["openid", "email", "profile"].map(str::to_owned));
    // Some providers list no groups without this scope, and others refuse it.
    scopes.extend(provider.lists("scopes_supported", "groups").then(|| "groups".to_owned()));
    let (url, _) = client(control, sign_on, &provider)?
        .authorize_url(|| CsrfToken::new(state.clone()))
        .add_scopes(scopes.into_iter().map(Scope::new))
        .add_extra_param("nonce", &nonce)
        .set_pkce_challenge(challenge)
        .url();
    Ok((url.into(), Attempt { state, nonce, verifier: verifier.into_secret() }))
}

fn code_in(attempt: &Attempt, answer: &str) -> Result<String> {
    let refuse = |why: String| Problem::unauthenticated(why).hint("sign in again");
    if !attempt.is_answered_by(answer) {
        return Err(refuse("the provider's answer is to another try at signing in".to_owned()));
    }
    let mut answer = parameters(answer);
    answer.remove("code").ok_or_else(|| {
        let why = answer.get("error_description").or(answer.get("error"));
        refuse(format!(
            "the provider did not sign you in: {:.300}",
            why.map_or("it gives no reason", |why| why)
        ))
    })
}

fn post(request: HttpRequest) -> io::Result<HttpResponse> {
    let failed = |error| io::Error::other(reason(error));
    let request = reqwest::blocking::Request::try_from(request).map_err(failed)?;
    let client = http_client(Transit::to(request.url())).map_err(io::Error::other)?;
    let reply = client.execute(request).map_err(failed)?;
    if reply.status().is_server_error() {
        return Err(io::Error::other(format!("its server replies {}", reply.status())));
    }
    let mut response = HttpResponse::default();
    *response.status_mut() = reply.status();
    *response.headers_mut() = reply.headers().clone();
    reply.take(MAX_DOCUMENT_BYTES).read_to_end(response.body_mut())?;
    Ok(response)
}

type NotRedeemed = RequestTokenError<io::Error, BasicErrorResponse>;

/// A code works once, so this is not tried again.
fn redeem(client: &Client, code: String, verifier: PkceCodeVerifier) -> Result<Tokens, Box<NotRedeemed>> {
    client
        .exchange_code(AuthorizationCode::new(code))
        .set_pkce_verifier(verifier)
        .request(&post)
        .map_err(Box::new)
}

fn is_about_client(refusal: &BasicErrorResponse) -> bool {
    matches!(refusal.error().as_ref(), "invalid_client" | "unauthorized_client")
}

fn explained(control: &Control, issuer: &BaseUrl, cause: NotRedeemed) -> Problem {
    match cause {
        RequestTokenError::ServerResponse(refusal) => {
            let secret = control.keyring.of_sign_on().variable;
            let hint = match is_about_client(&refusal) {
                true => format!(
                    "an admin must check client_id, and the client's secret in sign-on.key or {secret}"
                ),
                false => "sign in again".to_owned(),
            };
            Problem::unauthenticated(format!("the provider refused: {:.300}", refusal.to_string())).hint(hint)
        }
        RequestTokenError::Request(cause) => unusable(issuer, format!("gave no tokens: {cause}")),
        RequestTokenError::Parse(..) | RequestTokenError::Other(_) => {
            unusable(issuer, "answered with something else than tokens")
        }
    }
}

fn bad_id_token(why: &str) -> Problem {
    Problem::unauthenticated(format!("the provider's ID token {why}"))
        .hint("sign in again; if it lasts, an admin must check [sign_on] and the admin plane's clock")
}

fn checked_claims(sign_on: &SignOn, issuers: &Issuers, tokens: &Tokens, nonce: &str) -> Result<Value> {
    let text = tokens.extra_fields().id_token.as_deref().ok_or_else(|| bad_id_token("is missing"))?;
    let token = Presented::parse(text).ok_or_else(|| bad_id_token("is not a signed token"))?;
    if token.issuer != sign_on.issuer {
        return Err(bad_id_token("is from another issuer"));
    }
    let claims = token.claims(issuers, bad_id_token)?;
    let is_us = |client: &Value| *client == *sign_on.client_id;
    let is_for_us = match &claims["aud"] {
        Value::Array(several) if several.len() > 1 => several.iter().any(is_us) && is_us(&claims["azp"]),
        Value::Array(one) => one.first().is_some_and(is_us),
        one => is_us(one),
    };
    if !is_for_us || claims.get("azp").is_some_and(|party| !is_us(party)) {
        return Err(bad_id_token("is meant for another client"));
    }
    if claims["nonce"] != nonce {
        return Err(bad_id_token("is from another try at signing in"));
    }
    Ok(claims)
}

/// Many providers leave the name or the groups out of an ID token, and tell them only when asked.
fn add_user_info(claims: &mut Value, sign_on: &SignOn, provider: &Published, tokens: &Tokens) -> Result<()> {
    if sign_on.has_all_in(claims) || provider.description["userinfo_endpoint"].is_null() {
        return Ok(());
    }
    let address = provider.address("userinfo_endpoint")?;
    let info = fetch(&sign_on.issuer, &address, Some(tokens.access_token().secret()))?;
    if info["sub"] != claims["sub"] {
        return Err(bad_id_token("is about someone else than its user info"));
    }
    for (name, value) in info.as_object().into_iter().flatten() {
        if claims[name].is_null() {
            claims[name] = value.clone();
        }
    }
    Ok(())
}

/// Checks the provider's answer, and records a session whose secret has the digest `sha256`.
pub fn finish_sign_on(
    control: &mut Control,
    issuers: &Issuers,
    attempt: &Attempt,
    answer: &str,
    sha256: Digest,
) -> Result<Author> {
    let sign_on = configured(control)?;
    let code = code_in(attempt, answer)?;
    let provider = issuers.kept(&sign_on.issuer)?;
    let verifier = PkceCodeVerifier::new(attempt.verifier.clone());
    let tokens = redeem(&client(control, sign_on, &provider)?, code, verifier)
        .map_err(|cause| explained(control, &sign_on.issuer, *cause))?;
    let mut claims = checked_claims(sign_on, issuers, &tokens, &attempt.nonce)?;
    add_user_info(&mut claims, sign_on, &provider, &tokens)?;
    let (person, vouched) = sign_on.person(&claims)?;
    let request = SignIn { vouched, sha256, until: control.now() + SESSION_LIFE };
    control.commit(Request::SignIn(request), Terms::default(), &person, &Silent)?;
    control.state().holder(sha256, control.now())
}

/// Fails unless the provider knows this client and its secret, as far as a code that it never issued can show.
pub(crate) fn check_provider(control: &Control) -> Result<()> {
    let sign_on = configured(control)?;
    let provider = Published::fetch(&sign_on.issuer)?;
    let client = client(control, sign_on, &provider)?;
    let (_, verifier) = PkceCodeChallenge::new_random_sha256();
    match redeem(&client, "trial".to_owned(), verifier).map_err(|cause| *cause) {
        Err(RequestTokenError::ServerResponse(refusal)) if !is_about_client(&refusal) => Ok(()),
        other => other.map(drop).map_err(|cause| explained(control, &sign_on.issuer, cause)),
    }
}
