//! A query or a form, as a browser sends it: a blank field means nothing.

use std::fmt::Display;
use std::str::FromStr;

use flotilla_workflows::{Problem, Result};
use jiff::Timestamp;

#[derive(Debug, Clone, Default)]
pub(super) struct Query {
    pub(super) pairs: Vec<(String, String)>,
    /// Why the form that sent it is shown again.
    pub(super) mistake: Option<Problem>,
}

impl FromIterator<(String, String)> for Query {
    fn from_iter<I: IntoIterator<Item = (String, String)>>(pairs: I) -> Self {
        Self { pairs: Vec::from_iter(pairs), mistake: None }
    }
}

impl Query {
    pub(super) fn parse(bytes: &[u8]) -> Self {
        let pairs =
            form_urlencoded::parse(bytes).map(|(name, value)| (name.into_owned(), value.trim().to_owned()));
        pairs.filter(|(_, value)| !value.is_empty()).collect()
    }

    pub(super) fn all(&self, name: &str) -> Vec<&str> {
        self.pairs.iter().filter(|(own, _)| own == name).map(|(_, value)| value.as_str()).collect()
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.all(name).pop()
    }

    /// A form that is shown again for a mistake takes what it cannot read as blank.
    pub(super) fn parsed_all<T: FromStr<Err: Display>>(&self, name: &'static str) -> Result<Vec<T>> {
        let parsed = self.all(name).into_iter().map(|text| text.parse::<T>());
        if self.mistake.is_some() {
            return Ok(parsed.flatten().collect());
        }
        parsed.map(|one| one.map_err(|cause| mistake(name, cause))).collect()
    }

    /// One choice of a form may stand for several, joined by commas.
    pub(super) fn parsed_lists<T: FromStr<Err: Display>>(&self, name: &'static str) -> Result<Vec<T>> {
        let items = self.all(name).into_iter().flat_map(|list| list.split(','));
        items.fold(Self::default(), |query, item| query.with(name, item)).parsed_all(name)
    }

    pub(super) fn parsed<T: FromStr<Err: Display>>(&self, name: &'static str) -> Result<Option<T>> {
        Ok(self.parsed_all(name)?.pop())
    }

    pub(super) fn required<T: FromStr<Err: Display>>(&self, name: &'static str) -> Result<T> {
        self.parsed(name)?.ok_or_else(|| mistake(name, "this is needed"))
    }

    /// A time with no offset is in UTC, as the console shows it.
    pub(super) fn time(&self, name: &'static str) -> Result<Option<Timestamp>> {
        if let Ok(Some(exact)) = self.parsed(name) {
            return Ok(Some(exact));
        }
        let in_utc = |time| {
            jiff::tz::TimeZone::UTC.to_timestamp(time).map_err(|_| mistake(name, "that is out of range"))
        };
        match self.parsed(name)?.map(in_utc).transpose() {
            Err(_) if self.mistake.is_some() => Ok(None),
            time => time,
        }
    }

    /// Times are shown to the second, so looking back to one includes all that happened within it.
    pub(super) fn end_of_second(&self, name: &'static str) -> Result<Option<Timestamp>> {
        Ok(self.time(name)?.map(|time| Timestamp::new(time.as_second(), 999_999_999).unwrap_or(time)))
    }

    /// What is wrong with one field, if the mistake is about it.
    pub(super) fn mistake_in(&self, name: &str) -> Option<&str> {
        let message = &self.mistake.as_ref().filter(|mistake| mistake.field == Some(name))?.message;
        Some(message.strip_prefix(&format!("{name}: ")).unwrap_or(message))
    }

    /// For a value that a page must not go on without, even to show a mistake.
    pub(super) fn strictly<T: FromStr<Err: Display>>(&self, name: &'static str) -> Result<Option<T>> {
        self.get(name).map(|text| text.parse().map_err(|cause| mistake(name, cause))).transpose()
    }

    pub(super) fn without(&self, names: &[&str]) -> Self {
        self.pairs.iter().filter(|(name, _)| !names.contains(&name.as_str())).cloned().collect()
    }

    pub(super) fn with(mut self, name: &str, value: impl Display) -> Self {
        self.pairs.push((name.to_owned(), value.to_string()));
        self
    }

    pub(super) fn at(&self, path: &str) -> String {
        format!(
            "{path}?{}",
            form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.pairs).finish()
        )
    }
}

/// It names the field, for a page that does not show that.
pub(super) fn mistake(field: &'static str, cause: impl Display) -> Problem {
    Problem::input("bad_input", cause).about(field).in_field(field)
}

pub(super) fn link(path: &str, pairs: &[(&str, &dyn Display)]) -> String {
    pairs.iter().fold(Query::default(), |query, (name, value)| query.with(name, value)).at(path)
}
