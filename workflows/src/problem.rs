//! The one error that people and scripts see, on a terminal and over HTTP.

use std::borrow::Cow;
use std::fmt::Display;

use flotilla_compat::{ParseError, closest, listed};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub type Result<T, E = Problem> = std::result::Result<T, E>;

/// Whose fault a problem is, which decides its exit code and HTTP status.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Class {
    Environment,
    Input,
    #[default]
    Refused,
}

/// The codes that some logic acts on. Every other code is only for people and scripts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Code {
    BlobDamaged,
    BlobMissing,
    BreakGlass,
    Busy,
    CountsDamaged,
    /// Of a file in an installation.
    Damaged,
    /// Of an archive.
    ExpandsTooFar,
    Forbidden,
    /// Something that Flotilla did not write lies where it needs to write.
    InTheWay,
    /// An operation failed in the environment, and may succeed when it is tried again.
    Io,
    /// An OIDC issuer gave no answer that could be used.
    IssuerUnreachable,
    LedgerDamaged,
    LedgerTailLost,
    NeedsSignatures,
    NotFound,
    /// The HSM cannot be reached, or does not sign.
    SignerDown,
    SiteDamaged,
    SiteUnreached,
    SnapshotDamaged,
    StaleStore,
    TooLarge,
    Unauthenticated,
    Unreachable,
    Usage,
}

impl Code {
    /// As JSON and the ledger spell it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::BlobDamaged => "blob_damaged",
            Self::BlobMissing => "blob_missing",
            Self::BreakGlass => "break_glass",
            Self::Busy => "busy",
            Self::CountsDamaged => "counts_damaged",
            Self::Damaged => "damaged",
            Self::ExpandsTooFar => "expands_too_far",
            Self::Forbidden => "forbidden",
            Self::InTheWay => "in_the_way",
            Self::Io => "io",
            Self::LedgerDamaged => "ledger_damaged",
            Self::LedgerTailLost => "ledger_tail_lost",
            Self::NeedsSignatures => "needs_signatures",
            Self::NotFound => "not_found",
            Self::IssuerUnreachable => "issuer_unreachable",
            Self::SignerDown => "signer_down",
            Self::SiteDamaged => "site_damaged",
            Self::SiteUnreached => "site_unreached",
            Self::SnapshotDamaged => "snapshot_damaged",
            Self::StaleStore => "stale_store",
            Self::TooLarge => "too_large",
            Self::Unauthenticated => "unauthenticated",
            Self::Unreachable => "unreachable",
            Self::Usage => "usage",
        }
    }
}

impl From<Code> for &'static str {
    fn from(code: Code) -> Self {
        code.as_str()
    }
}

/// Names the thing, the cause and the next step.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    #[serde(skip)]
    pub class: Class,
    /// Stable, for scripts.
    pub code: Cow<'static, str>,
    pub message: String,
    pub hint: Option<String>,
    /// Commands that get where the refused one was going, each as its arguments without `flotilla`.
    /// Empty where there is no way, or where a person must first decide or find something out.
    #[serde(default)]
    pub advice: Box<[Vec<String>]>,
    /// Each of several findings, where one sentence cannot hold them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub causes: Vec<Problem>,
    /// The field of the request that holds the mistake, for a form to show it there.
    #[serde(skip)]
    pub field: Option<&'static str>,
}

impl Class {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Environment => 1,
            Self::Input => 2,
            Self::Refused => 3,
        }
    }
}

/// Whether the character could drive a terminal, or make the text around it read in another order.
pub fn is_unprintable(c: char) -> bool {
    let sets_direction =
        matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let breaks_line = matches!(c, '\u{2028}' | '\u{2029}');
    sets_direction || breaks_line || (c.is_control() && c != '\n' && c != '\t')
}

/// Makes what others wrote, such as a reason or a file name, safe to show.
pub fn printable(text: impl Display) -> String {
    text.to_string().replace(is_unprintable, "\u{fffd}")
}

/// Most arguments need no quotes, and read better without them.
fn quoted(word: &str) -> String {
    let is_plain = word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.,:/@+".contains(c));
    match shlex::try_quote(word) {
        Ok(quoted) if word.is_empty() || !is_plain => quoted.into_owned(),
        Ok(_) | Err(_) => word.to_owned(),
    }
}

/// The end of a hint: one command after a colon, or several as a numbered list.
pub(crate) fn command_lines(commands: &[Vec<String>]) -> String {
    let line = |command: &Vec<String>| {
        format!("flotilla {}", Vec::from_iter(command.iter().map(|word| quoted(word))).join(" "))
    };
    match commands {
        [command] => format!(": {}", line(command)),
        _ => {
            let numbered =
                commands.iter().zip(1..).map(|(command, number)| format!("\n  {number}. {}", line(command)));
            format!(":{}", String::from_iter(numbered))
        }
    }
}

/// Each way to read a line of a hint as some words that lead up to a command, and that command's arguments.
pub fn commands_ending(line: &str) -> impl Iterator<Item = (&str, Vec<String>)> {
    line.match_indices("flotilla ")
        .filter_map(|(start, program)| Some((&line[..start], shlex::split(&line[start + program.len()..])?)))
}

impl Problem {
    /// From the text of an argument parser's error.
    pub fn usage(text: &str, program: &str) -> Self {
        let message = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
        Self::input(Code::Usage, message).hint(format!("run: {program} --help"))
    }

    /// For a terminal, under a label such as `error`.
    pub fn described(&self, label: &str) -> String {
        let hint =
            self.hint.as_ref().map(|hint| format!("\n{:>width$}: {hint}", "hint", width = label.len()));
        let causes: String = self.causes.iter().map(|cause| format!("\n  - {cause}")).collect();
        format!("{label}: {self}{causes}{}", hint.unwrap_or_default())
    }

    fn new(class: Class, code: &'static str, message: impl Display) -> Self {
        Self {
            class,
            code: code.into(),
            message: message.to_string(),
            hint: None,
            advice: Box::default(),
            causes: Vec::new(),
            field: None,
        }
    }

    pub fn environment(code: impl Into<&'static str>, message: impl Display) -> Self {
        Self::new(Class::Environment, code.into(), message)
    }

    pub fn input(code: impl Into<&'static str>, message: impl Display) -> Self {
        Self::new(Class::Input, code.into(), message)
    }

    pub fn refused(code: impl Into<&'static str>, message: impl Display) -> Self {
        Self::new(Class::Refused, code.into(), message)
    }

    /// The caller has not shown who they are.
    pub fn unauthenticated(message: impl Display) -> Self {
        Self::refused(Code::Unauthenticated, message)
    }

    /// For `map_err`: an operation, described by `doing`, failed in the environment.
    pub fn io<E: Display>(doing: impl Display) -> impl Fn(E) -> Self {
        move |cause| Self::environment(Code::Io, format!("cannot {doing}: {cause}"))
    }

    /// A name that is not among `known`, with the likeliest meaning as the hint.
    pub fn unknown<'a>(
        code: &'static str,
        what: &str,
        typed: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let known: Vec<&str> = known.into_iter().collect();
        let hint = match closest(typed, known.iter().copied()) {
            Some(meant) => format!("did you mean {meant}?"),
            None if known.is_empty() => "there are none yet".to_owned(),
            None => format!("choose from {}", listed(known)),
        };
        Self::input(code, format!("there is no {what} named {typed:.300}")).hint(hint)
    }

    pub fn is(&self, code: Code) -> bool {
        self.code == code.as_str()
    }

    #[must_use]
    pub fn hint(self, hint: impl Display) -> Self {
        Self { hint: Some(hint.to_string()), ..self }
    }

    #[must_use]
    pub fn in_field(self, field: &'static str) -> Self {
        Self { field: Some(field), ..self }
    }

    /// Sets the advice, and a hint that is `lead` followed by the same commands.
    #[must_use]
    pub fn advise(self, lead: &str, advice: Vec<Vec<String>>) -> Self {
        Self { hint: Some(format!("{lead}{}", command_lines(&advice))), advice: advice.into(), ..self }
    }

    /// Adds options to each command of the advice, and of the hint that quotes it. The hint may begin
    /// with one more line that ends in a command.
    #[must_use]
    pub fn with_options(self, options: &[String]) -> Self {
        let lead = self.hint.as_deref().and_then(|hint| hint.strip_suffix(&command_lines(&self.advice)));
        let Some(lead) = lead.filter(|_| !self.advice.is_empty()) else { return self };
        let added = String::from_iter(options.iter().map(|option| format!(" {}", quoted(option))));
        let lead = lead.replacen('\n', &format!("{added}\n"), 1);
        let advice = self.advice.iter().map(|command| [command, options].concat()).collect();
        self.advise(&lead, advice)
    }

    /// Puts what the problem is about, such as a file name, in front of the message.
    #[must_use]
    pub fn about(self, subject: impl Display) -> Self {
        Self { message: format!("{subject}: {}", self.message), ..self }
    }
}

impl From<ParseError> for Problem {
    fn from(cause: ParseError) -> Self {
        Self::input("bad_input", cause)
    }
}

impl From<flotilla_signing::Error> for Problem {
    fn from(cause: flotilla_signing::Error) -> Self {
        match cause {
            flotilla_signing::Error::Io(_) | flotilla_signing::Error::Changed => {
                Self::environment(Code::Io, cause)
            }
            flotilla_signing::Error::Device { message, hint } => {
                Self::environment(Code::SignerDown, message).hint(hint)
            }
            flotilla_signing::Error::Malformed(_) | flotilla_signing::Error::BadSignature => {
                Self::input("bad_input", cause)
            }
        }
    }
}
