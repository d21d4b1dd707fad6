//! The channels that a token is for.

use std::fmt;
use std::str::FromStr;

use flotilla_compat::{ChannelName, ParseError, serde_as_text};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum ChannelScope {
    Named(ChannelName),
    /// Written like `pr-*`, for side channels that are yet to be made.
    StartingWith(ChannelName),
}

impl ChannelScope {
    pub(crate) fn includes(&self, channel: &ChannelName) -> bool {
        match self {
            Self::Named(name) => name == channel,
            Self::StartingWith(start) => channel.as_str().starts_with(start.as_str()),
        }
    }
}

impl FromStr for ChannelScope {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        match text.trim().strip_suffix('*') {
            Some(start) => start.parse().map(Self::StartingWith),
            None => text.parse().map(Self::Named),
        }
    }
}

impl fmt::Display for ChannelScope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(name) => write!(f, "{name}"),
            Self::StartingWith(start) => write!(f, "{start}*"),
        }
    }
}

serde_as_text!(ChannelScope);
