use crate::context::Context;
use crate::ui::{Done, document};

pub(crate) fn run(cx: &Context) -> Done {
    let checkpoint = document(cx.control()?.ledger().checkpoint())?;
    cx.ui.say(&checkpoint);
    Ok(checkpoint)
}
