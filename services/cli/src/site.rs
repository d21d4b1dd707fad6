//! Saying what became of other people's files on the site.

use flotilla_control::Published;

use crate::ui::Ui;

pub(crate) fn tell_of_strangers(ui: &Ui, published: &Published) {
    for (path, copy) in &published.kept {
        ui.say(format!("Took over {path}, which Flotilla had not written. Its copy is {copy}"));
    }
    let left = Vec::from_iter(published.left_alone.iter().filter(|path| !published.kept.contains_key(*path)));
    if !left.is_empty() {
        let paths = flotilla_compat::listed_briefly(left);
        ui.say(format!("Left alone on the site, since Flotilla did not write it: {paths}"));
    }
}
