//! A Spark event log to a [`RecordedRun`], and nothing more.
//!
//! `parts` finds the files of one application in a folder or archive, `codecs` undoes their compression, `lines` streams
//! them, and `recorder` keeps what the events say. Memory grows with the tasks, at under 100 bytes each, not with the
//! text. Formats are told by their first bytes, never by a name.

mod codecs;
mod error;
mod events;
mod lines;
mod lzf;
mod parts;
mod plans;
mod query;
mod recorder;
mod run;
mod selection;
mod timeline;

use std::io::Read;
use std::path::Path;

pub use error::{LogError, WHERE_LOGS_ARE};
pub use query::*;
pub use run::*;

use recorder::Recorder;

/// Reads a log file, an archive, or a folder of parts.
pub fn read(path: &Path) -> Result<RecordedRun, LogError> {
    let mut recorder = Recorder::default();
    for part in selection::one_application(parts::find(path)?, &mut recorder.run.warnings)? {
        part.with_reader(|bytes| lines::record(bytes, &mut recorder))?;
    }
    timeline::finish(recorder)
}

/// Reads one stream, compressed or not. An archive needs [`read`].
pub fn read_stream(mut bytes: impl Read) -> Result<RecordedRun, LogError> {
    let mut recorder = Recorder::default();
    lines::record(&mut bytes, &mut recorder)?;
    timeline::finish(recorder)
}

/// Whether a file that starts with these bytes is for [`read`] rather than a scenario: compressed, or with events.
pub fn starts_like_a_log(head: &[u8]) -> bool {
    codecs::Container::of(head).is_some() || lines::holds_events(head)
}
