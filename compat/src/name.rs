//! Names of components, capabilities, channels and releases.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use crate::text::{ParseError, serde_as_text};
use crate::version::Version;

const MAX_NAME_LENGTH: usize = 64;

/// Names appear in URLs, file names and variable names, so they are folded to lower case and
/// kept to characters that need no escaping in any of those.
fn checked(text: &str, what: &str) -> Result<Arc<str>, ParseError> {
    let name = text.trim().to_ascii_lowercase();
    let allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    if name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.len() <= MAX_NAME_LENGTH
        && name.chars().all(allowed)
    {
        return Ok(name.into());
    }
    let expected =
        format!("use up to {MAX_NAME_LENGTH} letters, digits, '-' and '_', starting with a letter or digit");
    Err(ParseError::new(text, what, expected))
}

macro_rules! name_type {
    ($(#[$doc:meta])* $type:ident, $what:literal) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $type(Arc<str>);

        impl $type {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $type {
            type Err = ParseError;

            fn from_str(text: &str) -> Result<Self, ParseError> {
                checked(text, $what).map(Self)
            }
        }

        impl std::borrow::Borrow<str> for $type {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        serde_as_text!($type);
    };
}

/// A name as it is spelled within the name of an environment variable.
pub fn in_variable(name: impl fmt::Display) -> String {
    name.to_string().to_uppercase().replace('-', "_")
}

name_type!(
    /// The name of a component or of a capability. Contracts name both, so they share one namespace.
    Name,
    "a name"
);
name_type!(
    /// The name of a release channel, such as `stable`.
    ChannelName,
    "a channel name"
);

/// One release, written `component@version`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ReleaseId {
    pub component: Name,
    pub version: Version,
}

impl ReleaseId {
    pub fn new(component: &Name, version: &Version) -> Self {
        Self { component: component.clone(), version: version.clone() }
    }

    /// Adds releases to a map. It refuses two versions of one name, rather than pick one.
    pub fn add_all(versions: &mut BTreeMap<Name, Version>, more: Vec<Self>) -> Result<(), ParseError> {
        for Self { component, version } in more {
            if let Some(other) =
                versions.insert(component.clone(), version.clone()).filter(|other| *other != version)
            {
                return Err(ParseError::new(
                    component.as_str(),
                    "at one version",
                    format!("it is given as both {other} and {version}"),
                ));
            }
        }
        Ok(())
    }
}

impl FromStr for ReleaseId {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let (component, version) = text
            .split_once(['@', '='])
            .ok_or_else(|| ParseError::new(text, "an exact version of something", "write NAME@VERSION"))?;
        Ok(Self { component: component.parse()?, version: version.parse()? })
    }
}

impl fmt::Display for ReleaseId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.component, self.version)
    }
}

serde_as_text!(ReleaseId);
