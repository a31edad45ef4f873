//! What advice, optimize and capacity search with: trial runs of a changed job, and the keys that change its cluster.
//!
//! A search looks at one trial, whose draws every candidate shares. Only what will be shown gets the user's own options,
//! so that `--set` gives the same figures again.

mod along;
mod keys;

pub use along::{edge, least_count};
pub use keys::{partitions_key, removed, resized};

use super::{Error, Evaluation, evaluate};
use crate::predict::Options;
use crate::scenario::{Override, Source};

#[derive(Clone, Copy)]
pub struct Search<'a> {
    pub source: &'a Source,
    options: Options,
}

/// How many trials a look takes.
#[derive(Clone, Copy, Debug)]
pub enum Depth {
    Quick,
    Full,
}

impl<'a> Search<'a> {
    /// `options` are the user's own.
    pub fn new(source: &'a Source, options: &Options) -> Self {
        let options = Options {
            timeline: false,
            single_node: false,
            ..*options
        };
        Self { source, options }
    }

    /// This search, estimating DuckDB and Polars too.
    pub fn with_single_node(mut self) -> Self {
        self.options.single_node = true;
        self
    }

    /// Whether a full look is one trial too.
    pub fn is_always_quick(&self) -> bool {
        self.options.trials == Some(1)
    }

    pub fn look(&self, depth: Depth, overrides: &[Override]) -> Result<Evaluation, Error> {
        let trials = match depth {
            Depth::Quick => Some(1),
            Depth::Full => self.options.trials,
        };
        evaluate(
            self.source,
            overrides,
            &Options {
                trials,
                ..self.options
            },
        )
    }
}
