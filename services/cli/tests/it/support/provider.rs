//! A sign-on provider that says whatever a test tells it to. The conformance suite runs a real one.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use flotilla_signing::TokenSecret;
use jsonwebtoken::{Algorithm, EncodingKey};
use serde_json::{Value, json};

use super::issuer::{published, rsa_key, signed};
use super::{Mock, Reply, Team};

pub(crate) struct Provider {
    pub(crate) mock: Mock,
    pub(crate) key: EncodingKey,
    /// What it answers to the next code, and to a request for user info.
    answers: Arc<Mutex<(Value, Value)>>,
}

pub(crate) fn parameter(url: &str, name: &str) -> String {
    let all: BTreeMap<String, String> = serde_html_form::from_str(url.split_once('?').unwrap().1).unwrap();
    all[name].clone()
}

impl Provider {
    pub(crate) fn start() -> Self {
        let key = rsa_key();
        let keys = json!({ "keys": [{ "kty": "unheard-of" }, published(&key)] });
        let answers = Arc::new(Mutex::new((Value::Null, Value::Null)));
        let shared = Arc::clone(&answers);
        let mock = Mock::start(move |own, heard, _| match heard.uri.path() {
            "/.well-known/openid-configuration" => {
                let description = json!({
                    "issuer": own, "jwks_uri": format!("{own}/keys"), "authorization_endpoint": format!("{own}/ask"),
                    "token_endpoint": format!("{own}/token"), "userinfo_endpoint": format!("{own}/me"),
                });
                (200, description.to_string())
            }
            "/keys" => (200, keys.to_string()),
            "/token" => (200, shared.lock().unwrap().0.to_string()),
            _ => (200, shared.lock().unwrap().1.to_string()),
        });
        Self { mock, key, answers }
    }

    pub(crate) fn config(&self) -> String {
        format!(
            "[sign_on]\nissuer = '{}'\nclient_id = 'flotilla'\nconsole_url = 'https://admin.example.com'\n\
             [sign_on.groups]\nadmins = {{ role = 'admin' }}\nmanagers = {{ role = 'manager' }}\n\
             alpha-team = {{ role = 'manager', channels = ['alpha'] }}\non-call = {{ role = 'responder' }}\n",
            self.mock.url
        )
    }

    /// The claims of someone in these groups, for the attempt that sends a browser to `url`.
    pub(crate) fn claims(&self, url: &str, name: &str, groups: &[&str]) -> Value {
        json!({
            "iss": self.mock.url, "aud": "flotilla", "exp": jiff::Timestamp::now().as_second() + 300,
            "nonce": parameter(url, "nonce"), "sub": name, "email": format!("{name}@example.com"), "groups": groups,
            "email_verified": true,
        })
    }

    pub(crate) fn will_say(&self, id_token: Option<String>, user_info: Value) {
        let tokens = json!({ "access_token": "secret-access", "token_type": "Bearer", "id_token": id_token });
        *self.answers.lock().unwrap() = (tokens, user_info);
    }

    /// Signs in through the API. `speak` is given the address that a browser would open.
    pub(crate) fn attempt(&self, team: &Team, speak: impl FnOnce(&str)) -> (String, Reply) {
        let begun = team.send(None, "POST", "/api/v1/login/begin", &[], br#"{"port": 1}"#).json();
        let url = begun["url"].as_str().unwrap();
        speak(url);
        let secret = TokenSecret::generate().unwrap();
        let answer = format!("code=secret-code&state={}", parameter(url, "state"));
        let body = json!({ "attempt": begun["attempt"], "answer": answer, "sha256": secret.digest() });
        let reply = team.send(None, "POST", "/api/v1/login/finish", &[], body.to_string().as_bytes());
        (secret.export().to_owned(), reply)
    }

    pub(crate) fn vouch(&self, url: &str, name: &str, groups: &[&str], changes: &Value) {
        let token = signed(&self.key, Algorithm::RS256, self.claims(url, name, groups), changes);
        self.will_say(Some(token), json!({ "sub": name }));
    }

    /// Returns the session's token.
    #[track_caller]
    pub(crate) fn sign_in(&self, team: &Team, name: &str, groups: &[&str]) -> String {
        let (token, reply) = self.attempt(team, |url| self.vouch(url, name, groups, &json!({})));
        assert_eq!(reply.status, 200, "{}", reply.text());
        token
    }
}
