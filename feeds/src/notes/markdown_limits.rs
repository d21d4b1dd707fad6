//! Refusing Markdown whose parsing would cost far more than its length.
//!
//! The parser builds its whole tree before it can be stopped, so these are upper bounds from the text alone.

use flotilla_workflows::{Code, Problem, Result};

/// The parser goes through the open quotes and lists for each line.
const MAX_DEPTH: usize = 100;
/// The parser fills each short row with empty cells.
const MAX_CELLS: usize = 100_000;

pub(super) fn check(text: &str) -> Result<()> {
    let refusal = |excess: String| Err(Problem::input(Code::TooLarge, format!("the notes {excess}")));
    let mut columns = 0;
    let mut cells = 0;
    for line in text.lines().flat_map(|line| line.split('\r')) {
        if depth(line) > MAX_DEPTH {
            return refusal(format!("nest quotes and lists more than {MAX_DEPTH} deep"));
        }
        if line.trim_matches([' ', '\t']).is_empty() {
            columns = 0;
        } else {
            columns = columns.max(columns_underlined(line));
        }
        cells += columns;
        if cells > MAX_CELLS {
            return refusal(format!("have tables of more than {MAX_CELLS} cells in all"));
        }
    }
    Ok(())
}

/// How deep the last quote or list item that the line opens can lie.
fn depth(line: &str) -> usize {
    let mut rest = line;
    let mut markers = 0;
    let mut indent = 0;
    loop {
        let marked = rest.trim_start_matches([' ', '\t']);
        let Some(after) = after_marker(marked) else { break };
        let space = &rest[..rest.len() - marked.len()];
        let width = space.len() + 3 * space.matches('\t').count();
        // Two columns of indentation keep a list item open.
        indent += width / 2;
        markers += 1;
        rest = after;
    }
    markers + indent
}

/// The rest of a text that starts with `>`, a bullet, or the number of a list item.
fn after_marker(text: &str) -> Option<&str> {
    if let Some(rest) = text.strip_prefix('>') {
        return Some(rest);
    }
    let after_digits = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let rest = if after_digits.len() < text.len() {
        after_digits.strip_prefix(['.', ')'])?
    } else {
        text.strip_prefix(['-', '+', '*'])?
    };
    (rest.is_empty() || rest.starts_with([' ', '\t'])).then_some(rest)
}

/// The number of columns, if the line could be the one under a table's head.
fn columns_underlined(line: &str) -> usize {
    if !line.contains('|') || !line.chars().all(|c| "|-:> \t".contains(c)) {
        return 0;
    }
    line.split('|').filter(|cell| cell.contains('-')).count()
}
