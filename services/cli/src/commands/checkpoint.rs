use crate::context::Context;
use crate::ui::{Done, document};

pub(crate) fn run(cx: &Context) -> Done {
    let checkpoint = document(cx.call(flotilla_control::api::GetCheckpoint {})?)?;
    cx.ui.say(&checkpoint);
    Ok(checkpoint)
}
