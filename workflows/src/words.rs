//! Enums that people type.

use std::fmt::Display;

use flotilla_compat::{ParseError, listed};
use strum::{EnumMessage, VariantArray};

/// The word that each variant is written as.
pub(crate) fn words<T: VariantArray + Display>() -> Vec<String> {
    T::VARIANTS.iter().map(T::to_string).collect()
}

/// Unlike strum's own parser, this passes over space around the word, and its error lists the choices.
pub(crate) fn parse<T: VariantArray + EnumMessage + Display + Copy>(
    text: &str,
    what: &str,
) -> Result<T, ParseError> {
    let word = text.trim().to_ascii_lowercase();
    let found = T::VARIANTS.iter().find(|variant| variant.get_serializations().contains(&word.as_str()));
    found.copied().ok_or_else(|| ParseError::new(text, what, format!("use {}", listed(words::<T>()))))
}

/// Parses and stores an enum as the words that strum gives it, in any letter case.
macro_rules! serde_as_word {
    ($type:ty, $what:literal) => {
        impl ::std::str::FromStr for $type {
            type Err = ::flotilla_compat::ParseError;

            fn from_str(text: &str) -> ::std::result::Result<Self, Self::Err> {
                $crate::words::parse(text, $what)
            }
        }

        ::flotilla_compat::serde_as_text!($type, one of ($crate::words::words::<$type>()));
    };
}

pub(crate) use serde_as_word;
