//! Even an entry that bears the right signature replays or is refused, and what it leaves can be served and halted.

use flotilla_workflows::Entry;
use flotilla_workflows::plan::{Halt, Request, Scope};

use crate::product::{HISTORY, after, assert_servable, planned};

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    // The signed documents are long, and are only text to the state.
    let short = |(entry, _): &(Entry, _)| {
        let mut entry = entry.clone();
        entry.events.retain(|event| serde_json::to_vec(event).unwrap().len() < 1500);
        serde_json::to_vec(&entry).unwrap()
    };
    HISTORY.iter().map(short).collect()
}

pub(crate) fn check(bytes: &[u8]) -> bool {
    let Ok(entry) = serde_json::from_slice::<Entry>(bytes) else { return false };
    let before = HISTORY.iter().rfind(|(earlier, _)| earlier.seq < entry.seq).map(|(_, state)| state);
    let Some(state) = after(before, &entry) else { return false };
    assert_servable(&state);
    for channel in state.config().channels.iter().cloned() {
        let halt = Halt::new(Scope { channel, platforms: Vec::new() }, Vec::new());
        assert!(planned(&state, &Request::Halt(halt)).is_some(), "a halt was refused");
    }
    true
}
