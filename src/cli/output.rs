//! Writes results. A file appears whole or not at all.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use flate2::{Compression, write::GzEncoder};
use tempfile::NamedTempFile;

pub fn print(bytes: impl AsRef<[u8]>) -> Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(bytes.as_ref()).and_then(|()| out.flush()).context("cannot write to standard output")
}

pub fn print_json(value: &serde_json::Value) -> Result<()> {
    print(format!("{value:#}\n"))
}

/// A line on standard error. Nothing depends on its being read.
pub fn remark(text: impl Display) {
    let _ = writeln!(io::stderr(), "rankmeld: {text}");
}

/// The reader has seen enough, as `head` does.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Has `write` fill the file at `path`, gzipped if its name says so. `-` is standard output.
pub fn write_file(path: &Path, write: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>) -> Result<()> {
    if path.as_os_str() == "-" {
        return write(&mut io::stdout()).and_then(|()| print(""));
    }
    let cannot = || format!("cannot write {}", path.display());
    let fill = |file: &mut File| {
        let filled = if path.extension().is_some_and(|last| last == "gz") {
            let mut encoder = GzEncoder::new(file, Compression::default());
            write(&mut encoder).and_then(|()| Ok(encoder.try_finish()?))
        } else {
            write(file)
        };
        filled.map_err(|error| if error.is::<io::Error>() { error.context(cannot()) } else { error })
    };
    let Some(target) = regular_target(path) else {
        return fill(&mut File::options().append(true).open(path).with_context(cannot)?);
    };
    let mut draft = draft_of(&target).with_context(cannot)?;
    fill(draft.as_file_mut())?;
    draft.as_file().sync_data().and_then(|()| Ok(draft.persist(&target).map(drop)?)).with_context(cannot)
}

/// Fails now, rather than after long work, if `path` cannot be written.
pub fn check_writable(path: &Path) -> Result<()> {
    let draft = regular_target(path).map(|target| draft_of(&target)).transpose();
    draft.map(drop).with_context(|| format!("cannot write {}", path.display()))
}

/// [`check_writable`], for a file that is written besides standard output.
pub fn check_side_file(path: &Path) -> Result<()> {
    ensure!(path.as_os_str() != "-", "standard output carries the results; name a file in place of -");
    check_writable(path)
}

/// The file, present or to be made, that `path` leads to through any symbolic links. `None` for standard
/// output, a pipe, a device or an open descriptor, which must be written in place.
pub fn regular_target(path: &Path) -> Option<PathBuf> {
    const MOST_LINKS: usize = 40;
    let followed = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
    let hops: Vec<_> = std::iter::successors(Some(path.to_owned()), followed).take(MOST_LINKS).collect();
    let is_descriptor = hops.iter().any(|hop| hop.starts_with("/dev/fd") || hop.starts_with("/proc"));
    let in_place = is_descriptor || path.as_os_str() == "-" || (path.exists() && !path.is_file());
    hops.into_iter().next_back().filter(|target| !in_place && !target.is_symlink())
}

pub fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A file beside `target`, with its owner and permissions.
fn draft_of(target: &Path) -> io::Result<NamedTempFile> {
    // Renaming would replace even a file that may not be written.
    let old = match File::options().append(true).open(target) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        opened => Some(opened?.metadata()?),
    };
    let draft = tempfile::Builder::new()
        .prefix(".rankmeld")
        .make_in(folder_of(target), |path| File::create_new(path))?;
    if let Some(old) = old {
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            // Only root may give a file away, but anyone may keep a group of their own.
            let _ = fchown(&draft, Some(old.uid()), Some(old.gid()))
                .or_else(|_| fchown(&draft, None, Some(old.gid())));
        }
        fs::set_permissions(&draft, old.permissions())?;
    }
    Ok(draft)
}
