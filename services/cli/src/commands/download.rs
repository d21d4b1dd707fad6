use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use flotilla_compat::{Platform, ReleaseId};
use flotilla_control::Progress;
use flotilla_control::api::{GetFile, GetRelease};
use flotilla_signing::{Counted, copy_hashed};
use flotilla_workflows::{Code, File, FileName, Problem, Result};
use serde_json::json;

use crate::context::Context;
use crate::ui::Done;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(value_name = "COMPONENT@VERSION")]
    release: ReleaseId,
    /// It may be left out where one file serves every platform
    #[arg(long)]
    platform: Option<Platform>,
    /// Another of the release's files than the one that an updater would download
    #[arg(long, value_name = "NAME")]
    file: Option<FileName>,
    /// A file, or a folder to put it in [default: the current folder]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    let release = cx.call(GetRelease { release: args.release.clone() })?;
    let get = GetFile { release: args.release, platform: args.platform, name: args.file };
    let file = get.pick(&release)?;
    let out = match args.out {
        Some(folder) if folder.is_dir() => folder.join(file.name.as_str()),
        other => other.unwrap_or_else(|| file.name.as_str().into()),
    };
    let present = std::fs::File::open(&out).and_then(|there| copy_hashed(there, |_| Ok(())));
    if present.is_ok_and(|(digest, _)| digest == file.sha256) {
        cx.ui.say(format!("{} is that file already.", out.display()));
    } else {
        if out.exists() {
            cx.agree(&format!("Replace {}?", out.display()))
                .map_err(|problem| problem.about(format!("{} exists", out.display())))?;
        }
        match cx.remote()? {
            Some(remote) => save(cx, remote.download(&get)?, file, &out)?,
            None => save(cx, get.open(&cx.control()?)?.1, file, &out)?,
        }
        cx.ui.say(format!(
            "Saved {} of {} as {}, and checked its SHA-256.",
            file.name,
            release.id,
            out.display()
        ));
    }
    Ok(
        json!({ "release": release.id, "path": out.to_string_lossy(), "name": file.name, "size": file.size, "sha256": file.sha256 }),
    )
}

/// Nothing is at `out` until all of the file has arrived, and has the digest that the ledger records.
fn save(cx: &Context, bytes: impl Read, file: &File, out: &Path) -> Result<()> {
    let failed = Problem::io(format!("save {}", out.display()));
    let folder = out.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    // Made as any new file is, so that it does not get a temporary file's private mode.
    let mut partial =
        tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path)).map_err(&failed)?;
    cx.ui.begin("downloading", file.size);
    let limited = Counted(bytes.take(file.size.saturating_add(1)), cx.ui);
    let (digest, _) = copy_hashed(limited, |chunk| partial.write_all(chunk)).map_err(&failed)?;
    if digest != file.sha256 {
        let message = format!("{} arrived with SHA-256 {digest}, not {}", file.name, file.sha256);
        return Err(Problem::environment(Code::BlobDamaged, message)
            .hint("try again; if it goes on, run: flotilla verify"));
    }
    partial.persist(out).map(drop).map_err(|cause| failed(cause.error))
}
