//! Enums that people type.

/// Spells each variant as a word, which is read in any letter case. Further words are aliases.
macro_rules! words {
    ($type:ty, $what:literal, $($variant:ident = $word:literal $(| $alias:literal)*),+) => {
        impl ::std::str::FromStr for $type {
            type Err = ::flotilla_compat::ParseError;

            fn from_str(text: &str) -> ::std::result::Result<Self, Self::Err> {
                match text.trim().to_ascii_lowercase().as_str() {
                    $($word $(| $alias)* => Ok(Self::$variant),)+
                    _ => {
                        let expected = format!("use {}", ::flotilla_compat::listed([$($word),+]));
                        Err(::flotilla_compat::ParseError::new(text, $what, expected))
                    }
                }
            }
        }

        impl ::std::fmt::Display for $type {
            fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                f.pad(match self {
                    $(Self::$variant => $word,)+
                })
            }
        }

        ::flotilla_compat::serde_as_text!($type, one of [$($word),+]);
    };
}
