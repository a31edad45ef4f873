//! Where something was written: a stretch of a file or of an override.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

/// A text that mistakes can point into.
#[derive(Debug)]
pub struct Text {
    /// What messages call it. `None` for an override.
    pub name: Option<String>,
    pub content: String,
    /// Where the paths written in it start. `None` if it may refer to no file.
    pub folder: Option<PathBuf>,
}

/// A stretch of a [`Text`].
#[derive(Clone, Debug)]
pub struct Place {
    pub text: Arc<Text>,
    pub span: Range<usize>,
}

impl Place {
    /// The whole of a file's content, less a byte order mark and with Unix line ends.
    pub fn file(name: &str, content: &str, folder: Option<PathBuf>) -> Self {
        let content = content.trim_start_matches('\u{feff}');
        Self::whole(Text {
            name: Some(name.to_owned()),
            content: content.replace("\r\n", "\n").replace('\r', "\n"),
            folder,
        })
    }

    pub fn whole(text: Text) -> Self {
        Self {
            span: 0..text.content.len(),
            text: Arc::new(text),
        }
    }

    /// Another stretch of the same text.
    pub fn at(&self, span: Range<usize>) -> Self {
        Self {
            text: self.text.clone(),
            span,
        }
    }

    /// From here to the end of a later place in the same text.
    pub fn through(&self, later: &Self) -> Self {
        later.at(self.span.start.min(later.span.start)..later.span.end)
    }

    /// Each line of the text with its place.
    pub fn lines(&self) -> impl Iterator<Item = (&str, Self)> {
        self.text.content.split('\n').scan(0, |start, line| {
            let place = self.at(*start..*start + line.len());
            *start += line.len() + 1;
            Some((line, place))
        })
    }
}
