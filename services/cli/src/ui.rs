//! The terminal: text or JSON, questions, progress bars and exit codes.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use comfy_table::{Table, presets};
use flotilla_control::Progress;
use flotilla_workflows::{Problem, is_unprintable, printable};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use serde::Serialize;
use serde_json::{Value, json};

/// Work smaller than this is over before a bar could be read.
const SHOWN_FROM_BYTES: u64 = 8 << 20;

/// How a command ends: with its JSON document, which is `Null` if it has printed that already.
pub(crate) type Done = Result<Value, Box<Failed>>;

pub(crate) struct Failed {
    problem: Problem,
    /// The fields that stand beside `error` in the JSON document.
    beside: Value,
    /// It is no error: the change was proposed, and waits for approval.
    is_waiting: bool,
}

impl Failed {
    pub(crate) fn waiting(report: Value) -> Box<Self> {
        Box::new(Self {
            problem: Problem::refused("waiting", "the change waits for approval"),
            beside: report,
            is_waiting: true,
        })
    }

    pub(crate) fn with(problem: Problem, beside: Value) -> Box<Self> {
        Box::new(Self { problem, beside, is_waiting: false })
    }

    /// Adds `options` to each command that the problem advises.
    pub(crate) fn advising_with(self, options: &[String]) -> Box<Self> {
        Box::new(Self { problem: self.problem.with_options(options), ..self })
    }

    pub(crate) fn problem(&self) -> &Problem {
        &self.problem
    }
}

impl From<Problem> for Box<Failed> {
    fn from(problem: Problem) -> Self {
        Failed::with(problem, json!({}))
    }
}

pub(crate) fn document(value: impl Serialize) -> Done {
    Ok(json!(value))
}

/// The same value to a parser, and safe on a terminal.
fn printable_json(value: &Value) -> String {
    let mut text = String::new();
    for c in format!("{value:#}").chars() {
        if is_unprintable(c) {
            text += &format!("\\u{:04x}", u32::from(c));
        } else {
            text.push(c);
        }
    }
    text
}

pub(crate) fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    grid(header.map(str::to_owned).to_vec(), rows.into_iter().map(Vec::from))
}

pub(crate) fn grid(header: Vec<String>, rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    table.column_iter_mut().for_each(|column| {
        column.set_padding((0, 2));
    });
    table.trim_fmt()
}

#[derive(Clone)]
pub(crate) struct Ui {
    json: bool,
    bar: ProgressBar,
}

// A reader that has gone, as with `| head`, is no reason to fail, so write errors are dropped.
impl Ui {
    pub(crate) fn new(json: bool) -> Self {
        let style = ProgressStyle::with_template("{wide_msg} {bar:30} {bytes}/{total_bytes} {eta}");
        Self {
            json,
            bar: ProgressBar::hidden().with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar())),
        }
    }

    /// For commands whose talk nobody should see. Warnings still show.
    pub(crate) fn silent() -> Self {
        Self::new(true)
    }

    pub(crate) fn is_json(&self) -> bool {
        self.json
    }

    /// Prints for a person. With `--json`, standard output is kept for the document.
    pub(crate) fn say(&self, text: impl Display) {
        self.bar.finish_and_clear();
        if !self.json {
            drop(writeln!(io::stdout(), "{}", printable(text)));
        }
    }

    /// Prints for a person on standard error, with or without `--json`.
    pub(crate) fn tell(&self, text: impl Display) {
        self.bar.finish_and_clear();
        drop(writeln!(io::stderr(), "{}", printable(text)));
    }

    pub(crate) fn warn(&self, text: impl Display) {
        self.tell(format!("warning: {text}"));
    }

    pub(crate) fn print_document(&self, value: &Value) {
        if self.json && !value.is_null() {
            drop(writeln!(io::stdout(), "{}", printable_json(value)));
        }
    }

    pub(crate) fn can_ask(&self) -> bool {
        io::stdin().is_terminal()
    }

    pub(crate) fn confirm(&self, question: &str) -> bool {
        drop(write!(io::stderr(), "{question} [y/N] "));
        let mut answer = String::new();
        io::stdin().read_line(&mut answer).is_ok()
            && matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
    }

    /// Prints how a command ended, and returns its exit code.
    pub(crate) fn conclude(&self, done: Done) -> u8 {
        self.bar.finish_and_clear();
        let Failed { problem, mut beside, .. } = match done {
            Err(failed) if failed.is_waiting => {
                self.print_document(&failed.beside);
                return 4;
            }
            Ok(value) => {
                self.print_document(&value);
                return 0;
            }
            Err(failed) => *failed,
        };
        beside["error"] = json!(problem);
        self.print_document(&beside);
        if !self.json {
            self.tell(problem.described("error"));
        }
        problem.class.exit_code()
    }
}

impl Progress for Ui {
    fn begin(&self, task: &str, bytes: u64) {
        self.bar.finish_and_clear();
        self.bar.set_draw_target(if bytes < SHOWN_FROM_BYTES {
            ProgressDrawTarget::hidden()
        } else {
            ProgressDrawTarget::stderr()
        });
        self.bar.set_length(bytes);
        self.bar.set_message(printable(task));
        self.bar.reset();
    }

    fn advance(&self, bytes: u64) {
        self.bar.inc(bytes);
    }
}
