//! Saying what a publication could not check, and what became of other people's files on the site.

use flotilla_control::{Published, Recovered};

use crate::ui::Ui;

pub(crate) fn tell_of_strangers(ui: &Ui, published: &Published) {
    for (path, copy) in &published.kept {
        ui.say(format!("Took over {path}, which Flotilla had not written. Its copy is {copy}"));
    }
    published.notes.iter().for_each(|note| ui.warn(note));
    let left = Vec::from_iter(published.left_alone.iter().filter(|path| !published.kept.contains_key(*path)));
    if !left.is_empty() {
        let paths = flotilla_compat::listed_briefly(left);
        ui.say(format!("Left alone on the site, since Flotilla did not write it: {paths}"));
    }
}

pub(crate) fn tell_of_recovery(ui: &Ui, recovered: &Recovered) {
    if let Some(entry) = recovered.entry {
        ui.say(format!("The ledger goes on with entry {entry}. Restart any server that is running."));
    }
    recovered.notes.iter().for_each(|note| ui.warn(note));
    recovered.published.iter().for_each(|published| tell_of_strangers(ui, published));
}
