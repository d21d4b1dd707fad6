//! Printing progress and results, for a person or for a program.

use std::ffi::OsString;
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use flotilla_install::{Event, Problem, Progress, Step};
use flotilla_workflows::printable;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value, json};

/// The least time between two `progress` events.
const EVENT_PAUSE: Duration = Duration::from_millis(100);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    Text,
    Json,
    Events,
}

impl Form {
    /// Read without the parser, since its errors take this form too.
    pub(crate) fn asked_for(command_line: &[OsString]) -> Self {
        let options = command_line.iter().take_while(|word| *word != "--");
        let options = Vec::from_iter(options.map(|word| word.to_string_lossy()));
        if options.iter().any(|word| word == "--progress" || word.starts_with("--progress=")) {
            Self::Events
        } else if options.iter().any(|word| word == "--json") {
            Self::Json
        } else {
            Self::Text
        }
    }
}

/// What a command ends with.
pub(crate) struct Reply {
    pub(crate) text: String,
    pub(crate) document: Value,
    /// For a command that has findings to show, and fails because of them.
    pub(crate) error: Option<Problem>,
}

impl Reply {
    pub(crate) fn new(text: String, document: Value) -> Self {
        Self { text, document, error: None }
    }

    pub(crate) fn failure(error: Problem) -> Self {
        Self { text: String::new(), document: json!({}), error: Some(error) }
    }
}

pub(crate) struct Output {
    pub(crate) form: Form,
    /// It also keeps count where it is hidden.
    bar: ProgressBar,
    last_event: Mutex<Instant>,
}

/// A reader that has gone is no reason to fail.
fn print(mut to: impl Write, line: impl Display) {
    drop(to.write_all(format!("{line}\n").as_bytes()));
}

/// `fields` is an object, and follows the event's name.
fn print_event(name: &str, fields: Value) {
    let mut event = serde_json::Map::from_iter([("event".to_owned(), name.into())]);
    event.extend(fields.as_object().cloned().unwrap_or_default());
    print(io::stdout(), Value::Object(event));
}

impl Output {
    pub(crate) fn new(form: Form) -> Self {
        let bar = if form == Form::Events { ProgressBar::hidden() } else { ProgressBar::new(0) };
        Self { form, bar, last_event: Mutex::new(Instant::now()) }
    }

    pub(crate) fn tell(&self, event: &Event) {
        match (self.form, event) {
            (Form::Events, _) => print(io::stdout(), json!(event)),
            (_, Event::Checked { changed: false, waiting: false }) => {}
            _ => print(io::stderr(), printable(format!("flotilla-install: {event}"))),
        }
    }

    pub(crate) fn finish(&self, Reply { text, mut document, error }: Reply) {
        self.bar.finish_and_clear();
        if let Some(error) = &error {
            document["error"] = json!(error);
        }
        match (self.form, error) {
            (Form::Events, None) => print_event("done", json!({ "result": document })),
            (Form::Events, Some(_)) => print_event("error", document),
            (Form::Json, _) => print(io::stdout(), format!("{document:#}")),
            (Form::Text, Some(error)) => print(io::stderr(), printable(error.described("error"))),
            (Form::Text, None) if text.is_empty() => {}
            (Form::Text, None) => print(io::stdout(), text),
        }
    }
}

impl Progress for Output {
    fn step(&self, step: &Step, bytes: u64) {
        let template =
            if bytes == 0 { "{wide_msg}" } else { "{wide_msg} {bar:30} {bytes}/{total_bytes} {eta}" };
        self.bar.set_style(
            ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()),
        );
        self.bar.reset();
        self.bar.set_length(bytes);
        self.bar.set_message(step.to_string());
        if self.form == Form::Events {
            let mut fields = json!(step);
            fields["total"] = bytes.into();
            print_event("step", fields);
        }
    }

    fn advance(&self, bytes: u64) {
        self.bar.inc(bytes);
        let done = self.bar.position();
        let total = self.bar.length().unwrap_or(0);
        let mut last_event = self.last_event.lock().unwrap_or_else(PoisonError::into_inner);
        if self.form == Form::Events && bytes > 0 && (done == total || last_event.elapsed() >= EVENT_PAUSE) {
            *last_event = Instant::now();
            print_event("progress", json!({ "bytes": done, "total": total }));
        }
    }
}
