//! Simulates choices, each once at each depth.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use rayon::prelude::*;

use super::choice::Choice;
use super::goal::{Figures, Goal, Rank};
use super::projection::{Rates, Sketch};
use super::space::Space;
use crate::study::Evaluation;
use crate::study::search::{Depth, Search};

pub struct Trials<'a> {
    search: Search<'a>,
    space: &'a Space<'a>,
    on_trial: &'a (dyn Fn() + Sync),
    quick: Mutex<BTreeMap<Choice, Option<Sketch>>>,
    full: Mutex<BTreeMap<Choice, Option<Arc<Evaluation>>>>,
}

/// The lock is not held while the value is made, since making it runs on the pool's other threads too.
fn remembered<Value: Clone>(
    memory: &Mutex<BTreeMap<Choice, Value>>,
    choice: Choice,
    make: impl FnOnce() -> Value,
) -> Value {
    let memory = || memory.lock().expect("no thread panics with the lock");
    let known = memory().get(&choice).cloned();
    known.unwrap_or_else(|| {
        let value = make();
        memory().insert(choice, value.clone());
        value
    })
}

impl<'a> Trials<'a> {
    /// `on_trial` is called for each choice that is simulated.
    pub fn new(search: Search<'a>, space: &'a Space<'a>, on_trial: &'a (dyn Fn() + Sync)) -> Self {
        Self {
            search,
            space,
            on_trial,
            quick: Mutex::default(),
            full: Mutex::default(),
        }
    }

    /// What a choice would cost by the hour, without simulating it.
    pub fn rates(&self, choice: Choice) -> Option<Rates> {
        let source = self
            .search
            .source
            .with(None, &self.space.overrides(choice))
            .ok()?;
        Some(Rates::of(&source.resolve().ok()?.cluster))
    }

    /// Every choice that has had one trial.
    pub fn tried(&self) -> Vec<(Choice, Figures)> {
        let quick = self.quick.lock().expect("no thread panics with the lock");
        quick
            .iter()
            .filter_map(|(&choice, sketch)| Some((choice, sketch.as_ref()?.figures)))
            .collect()
    }

    pub fn best_first(&self, goal: Goal, choices: Vec<Choice>) -> Vec<Choice> {
        let mut ranked: Vec<_> = choices
            .into_par_iter()
            .map(|choice| (self.rank(goal, Depth::Quick, choice), choice))
            .collect();
        ranked.sort_by(|one, other| one.0.order(&other.0));
        ranked.into_iter().map(|it| it.1).collect()
    }

    pub fn rank(&self, goal: Goal, depth: Depth, choice: Choice) -> Rank {
        self.figures(depth, choice)
            .map_or(Rank::LAST, |figures| goal.rank(figures, self.space.rules))
    }

    /// `None` for a choice that cannot be placed.
    pub fn figures(&self, depth: Depth, choice: Choice) -> Option<Figures> {
        match depth {
            Depth::Quick => Some(self.sketch(choice)?.figures),
            Depth::Full => Some(Figures::of(&*self.full(choice)?)),
        }
    }

    pub fn full(&self, choice: Choice) -> Option<Arc<Evaluation>> {
        remembered(&self.full, choice, || {
            self.look(Depth::Full, choice).map(Arc::new)
        })
    }

    pub fn sketch(&self, choice: Choice) -> Option<Sketch> {
        remembered(&self.quick, choice, || {
            self.look(Depth::Quick, choice)
                .map(|evaluation| Sketch::of(&evaluation))
        })
    }

    fn look(&self, depth: Depth, choice: Choice) -> Option<Evaluation> {
        (self.on_trial)();
        self.search.look(depth, &self.space.overrides(choice)).ok()
    }
}
