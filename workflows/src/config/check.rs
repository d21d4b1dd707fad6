//! An outside signal that a rollout must pass: where to ask, and how to read the answer.

use flotilla_compat::{ChannelName, Name, ReleaseId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Number, Value};
use strum::{Display, EnumMessage, VariantArray};
use url::Url;
use url::form_urlencoded::byte_serialize;

use super::base_url::is_web;
use crate::problem::{Problem, Result};
use crate::words::serde_as_word;

/// Either `prometheus` with a `query`, or a `url` with a `pointer`. The query, the URL and the pointer
/// may hold `{version}`, `{component}` and `{channel}`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Check {
    /// The address of a Prometheus server.
    #[serde(skip_serializing_if = "Option::is_none")]
    prometheus: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    query: Option<String>,
    /// An address that answers with JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<String>,
    /// Where the number is in that answer, like `/data/0/rate`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pointer: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    at_least: Option<Number>,
    #[serde(skip_serializing_if = "Option::is_none")]
    at_most: Option<Number>,
    /// Empty for all.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) components: Vec<Name>,
    pub(crate) on_failure: OnFailure,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Display, EnumMessage, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum OnFailure {
    #[default]
    Hold,
    Halt,
}

serde_as_word!(OnFailure, "what a failed check does");

/// What a check says of one release.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reading {
    Passed,
    /// Like `0.97, below 0.99`.
    Failed(String),
    NoAnswer(String),
}

/// `spell` makes a value fit for where it goes.
fn fill(template: &str, channel: &ChannelName, release: &ReleaseId, spell: fn(&str) -> String) -> String {
    let values = [
        ("{version}", release.version.as_str()),
        ("{component}", release.component.as_str()),
        ("{channel}", channel.as_str()),
    ];
    values.iter().fold(template.to_owned(), |text, (name, value)| text.replace(name, &spell(value)))
}

/// Prometheus, and some others, write numbers as text.
fn number(value: &Value) -> Option<f64> {
    let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
    number.filter(|number| !number.is_nan())
}

/// The value of each series in the answer to an instant query.
fn prometheus_values(answer: &Value) -> Option<Vec<f64>> {
    let result = &answer["data"]["result"];
    match answer["data"]["resultType"].as_str()? {
        "scalar" => Some(vec![number(&result[1])?]),
        "vector" => result.as_array()?.iter().map(|series| number(&series["value"][1])).collect(),
        _ => None,
    }
}

impl Check {
    pub(crate) fn applies_to(&self, component: &Name) -> bool {
        self.components.is_empty() || self.components.contains(component)
    }

    pub(super) fn validate(&self) -> Result<()> {
        let bad = |message: &str, hint: &str| Err(Problem::input("bad_config", message).hint(hint));
        let address = match (&self.prometheus, &self.query, &self.url, &self.pointer) {
            (Some(address), Some(_), None, None) | (None, None, Some(address), Some(_)) => address,
            _ => {
                return bad(
                    "a check must say what to ask",
                    "give prometheus and query, or else url and pointer",
                );
            }
        };
        let Some(url) = Url::parse(address).ok().filter(is_web) else {
            return bad(
                "its address is not an http or https URL",
                "write it like https://example.com/health",
            );
        };
        if !url.username().is_empty() || url.password().is_some() {
            let hint = "the ledger keeps this address for good; put the secret in FLOTILLA_CHECK_NAME_TOKEN";
            return bad("its address holds a user name or a password", hint);
        }
        if self.pointer.as_ref().is_some_and(|pointer| !pointer.is_empty() && !pointer.starts_with('/')) {
            return bad("a pointer starts with a slash", "write it like /data/0/rate");
        }
        if self.at_least.is_none() && self.at_most.is_none() {
            return bad("a check needs a threshold", "add at_least or at_most");
        }
        Ok(())
    }

    /// What to get, to learn about a release.
    pub fn address(&self, channel: &ChannelName, release: &ReleaseId) -> Option<Url> {
        if let Some(url) = &self.url {
            return fill(url, channel, release, |value| byte_serialize(value.as_bytes()).collect())
                .parse()
                .ok();
        }
        let mut url: Url = self.prometheus.as_ref()?.parse().ok()?;
        url.path_segments_mut().ok()?.pop_if_empty().extend(["api", "v1", "query"]);
        url.query_pairs_mut()
            .append_pair("query", &fill(self.query.as_ref()?, channel, release, str::to_owned));
        Some(url)
    }

    /// Reads the body of a successful answer.
    pub fn read(&self, channel: &ChannelName, release: &ReleaseId, body: &[u8]) -> Reading {
        let Ok(answer) = serde_json::from_slice::<Value>(body) else {
            return Reading::NoAnswer("the reply is not JSON".to_owned());
        };
        let (values, lack) = match &self.pointer {
            Some(pointer) => {
                let pointer = fill(pointer, channel, release, str::to_owned);
                let value = answer.pointer(&pointer).and_then(number);
                (Vec::from_iter(value), format!("the reply has no number at {pointer}"))
            }
            None => (prometheus_values(&answer).unwrap_or_default(), "the query gives no number".to_owned()),
        };
        if values.is_empty() {
            return Reading::NoAnswer(lack);
        }
        values.into_iter().find_map(|value| self.breach(value)).map_or(Reading::Passed, Reading::Failed)
    }

    fn breach(&self, value: f64) -> Option<String> {
        let least = self.at_least.as_ref().and_then(Number::as_f64).filter(|least| value < *least);
        let most = self.at_most.as_ref().and_then(Number::as_f64).filter(|most| value > *most);
        let below = least.map(|least| format!("{value}, below {least}"));
        below.or(most.map(|most| format!("{value}, above {most}")))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(check: Value, answer: Value) -> Reading {
        let check: Check = serde_json::from_value(check).unwrap();
        check.validate().unwrap();
        check.read(&"stable".parse().unwrap(), &"app@1.2.0".parse().unwrap(), answer.to_string().as_bytes())
    }

    #[test]
    fn every_series_must_pass_and_no_number_is_no_pass() {
        let of = |values: &[&str]| {
            let series = Vec::from_iter(values.iter().map(|value| json!({ "value": [1, value] })));
            let check = json!({ "prometheus": "http://localhost", "query": "up", "at_most": 0.5 });
            read(check, json!({ "data": { "resultType": "vector", "result": series } }))
        };
        assert_eq!(of(&["0.1", "0.5"]), Reading::Passed);
        assert_eq!(of(&["0.1", "+Inf"]), Reading::Failed("inf, above 0.5".into()));
        assert!(matches!((of(&[]), of(&["NaN"])), (Reading::NoAnswer(_), Reading::NoAnswer(_))));
    }

    #[test]
    fn a_pointer_can_name_the_version() {
        let check = json!({ "url": "http://localhost", "pointer": "/rates/{version}", "at_least": 0.99 });
        let of = |rate: Value| read(check.clone(), json!({ "rates": { "1.2.0": rate } }));
        assert_eq!(of(json!("0.995")), Reading::Passed);
        assert_eq!(of(json!(0.9)), Reading::Failed("0.9, below 0.99".into()));
        assert!(matches!(of(Value::Null), Reading::NoAnswer(_)));
    }

    #[test]
    fn a_version_stays_one_value_in_an_address() {
        let address = |check: Value| {
            let check: Check = serde_json::from_value(check).unwrap();
            check.address(&"stable".parse().unwrap(), &"app@1.2.0+7".parse().unwrap()).unwrap().to_string()
        };
        assert_eq!(
            address(json!({ "url": "https://a.example/?v={version}" })),
            "https://a.example/?v=1.2.0%2B7"
        );
        assert_eq!(
            address(json!({ "prometheus": "https://a.example/p/", "query": "x{v='{version}'}" })),
            "https://a.example/p/api/v1/query?query=x%7Bv%3D%271.2.0%2B7%27%7D"
        );
    }
}
