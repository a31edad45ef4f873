//! Mistakes in an input, collected and then reported together with file, line and remedy.

use std::cell::RefCell;
use std::collections::HashSet;
use std::fmt;

use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Renderer, Snippet};

use super::place::Place;
use crate::limits::MAX_MISTAKES_SHOWN;
use crate::notes::Problem;
use crate::values::quoted;

/// Every mistake in an input. `Display` gives the full report, with file, line and remedy; each mistake starts `error:`.
#[derive(Clone, Debug)]
pub struct Diagnostics(Vec<Mistake>);

impl Diagnostics {
    /// One mistake that has no line to point at.
    pub fn new(message: impl Into<String>, help: impl Into<String>) -> Self {
        Mistake::nowhere(message, help).into()
    }

    /// The mistakes on one line, for a sweep's row.
    pub fn summary(&self) -> String {
        self.messages().collect::<Vec<_>>().join("; ")
    }

    /// What is wrong, one mistake at a time.
    pub fn messages(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|mistake| mistake.message.as_str())
    }

    /// The full report with terminal colours, to be printed through `anstream`.
    pub fn styled(&self) -> String {
        self.render(&Renderer::styled())
    }

    fn render(&self, renderer: &Renderer) -> String {
        let mut reports: Vec<String> = (self.0.iter().take(MAX_MISTAKES_SHOWN))
            .map(|mistake| renderer.render(&[mistake.group()]))
            .collect();
        if self.0.len() > MAX_MISTAKES_SHOWN {
            reports.push(format!("and {} more", self.0.len() - MAX_MISTAKES_SHOWN));
        }
        reports.join("\n\n")
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.render(&Renderer::plain()))
    }
}

impl std::error::Error for Diagnostics {}

impl From<Mistake> for Diagnostics {
    fn from(mistake: Mistake) -> Self {
        Self(vec![mistake])
    }
}

impl From<Problem> for Diagnostics {
    fn from(problem: Problem) -> Self {
        Mistake::of_problem(problem, None).into()
    }
}

#[derive(Clone, Debug)]
pub struct Mistake {
    pub place: Option<Place>,
    pub message: String,
    pub help: String,
    /// Overrides that turned what is written at `place` into a mistake.
    pub causes: Vec<Place>,
}

impl Mistake {
    pub fn new(place: &Place, message: impl Into<String>, help: impl Into<String>) -> Self {
        Self {
            place: Some(place.clone()),
            ..Self::nowhere(message, help)
        }
    }

    pub fn nowhere(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self {
            place: None,
            message: message.into(),
            help: help.into(),
            causes: Vec::new(),
        }
    }

    /// A problem at the place of its key; where the key is written nowhere, the message names it.
    pub fn of_problem(problem: Problem, place: Option<&Place>) -> Self {
        match place {
            Some(place) => Self::new(place, problem.message, problem.help),
            None if problem.key.is_empty() => Self::nowhere(problem.message, problem.help),
            None => Self::nowhere(
                format!("{}: {}", problem.key, problem.message),
                problem.help,
            ),
        }
    }

    fn group(&self) -> Group<'_> {
        let title = Level::ERROR.primary_title(self.message.as_str());
        let (in_files, typed): (Vec<_>, Vec<_>) = self
            .causes
            .iter()
            .partition(|cause| cause.text.name.is_some());
        let primary = self.place.iter().map(|place| {
            let label = place.text.name.is_none().then_some("in this override");
            snippet(place, AnnotationKind::Primary, label)
        });
        let causes = in_files
            .into_iter()
            .map(|place| snippet(place, AnnotationKind::Context, Some("with this override")));
        let notes = typed.into_iter().map(|cause| {
            Level::NOTE.message(format!(
                "with this override: {}",
                quoted(&cause.text.content)
            ))
        });
        // Help is not escaped by the renderer, and may repeat the user's text.
        let help = self.help.replace(char::is_control, " ");
        Group::with_title(title)
            .elements(primary.chain(causes))
            .elements(notes)
            .elements((!help.is_empty()).then(|| Level::HELP.message(help)))
    }
}

fn snippet<'a>(
    place: &'a Place,
    kind: AnnotationKind,
    label: Option<&'a str>,
) -> Snippet<'a, Annotation<'a>> {
    let name = place.text.name.as_deref();
    Snippet::source(place.text.content.as_str())
        .path(name)
        .line_numbering(name.is_some())
        .annotation(kind.span(place.span.clone()).label(label))
}

/// The mistakes found so far. Readers share one, and carry on after each mistake to find the rest.
#[derive(Debug, Default)]
pub struct Mistakes(RefCell<Vec<Mistake>>);

impl Mistakes {
    pub fn add(&self, place: &Place, message: impl Into<String>, help: impl Into<String>) {
        self.push(Mistake::new(place, message, help));
    }

    pub fn push(&self, mistake: Mistake) {
        self.0.borrow_mut().push(mistake);
    }

    /// The value, or `None` with its mistake recorded.
    pub fn keep<T>(&self, result: Result<T, Mistake>) -> Option<T> {
        result.map_err(|mistake| self.push(mistake)).ok()
    }

    pub fn absorb(&self, diagnostics: &Diagnostics) {
        self.0.borrow_mut().extend_from_slice(&diagnostics.0);
    }

    pub fn count(&self) -> usize {
        self.0.borrow().len()
    }

    /// The value if there was no mistake; else each mistake once, in the order of the files.
    pub fn finish<T>(self, value: Option<T>) -> Result<T, Diagnostics> {
        let mut mistakes = self.0.into_inner();
        if let (Some(value), true) = (value, mistakes.is_empty()) {
            return Ok(value);
        }
        let position = |mistake: &Mistake| {
            let place = mistake.place.as_ref();
            let name = place.and_then(|place| place.text.name.clone());
            let start = place.map(|place| place.span.start);
            (name.is_none(), name.is_some().then_some((name, start)))
        };
        let mut seen = HashSet::new();
        mistakes.retain(|mistake| seen.insert((position(mistake), mistake.message.clone())));
        mistakes.sort_by_cached_key(position);
        Err(Diagnostics(mistakes))
    }
}
