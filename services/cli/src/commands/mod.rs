//! One module per command.

pub(crate) mod apply;
pub(crate) mod checkpoint;
pub(crate) mod completions;
pub(crate) mod copy;
pub(crate) mod demo;
pub(crate) mod gc;
pub(crate) mod halt;
pub(crate) mod init;
pub(crate) mod keys;
pub(crate) mod log;
pub(crate) mod matrix;
pub(crate) mod policy;
pub(crate) mod promote;
pub(crate) mod publish;
pub(crate) mod record;
pub(crate) mod resolve;
pub(crate) mod resume;
pub(crate) mod retire;
pub(crate) mod rollback;
pub(crate) mod serve;
pub(crate) mod show;
pub(crate) mod stage;
pub(crate) mod status;
pub(crate) mod verify;
