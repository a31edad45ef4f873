//! Lays a variant or a list of `KEY=VALUE` over a scenario's tree.
//!
//! One layer goes in four moves: new steps are inserted; each key is checked; the written values that depend on those
//! keys are freed or moved; and the new values are set. So a value that the layer itself sets is never freed.

mod argument;
mod follow;
mod insert;
mod target;

pub use argument::Override;

use super::diagnostics::Mistakes;
use super::document::Node;
use super::place::Place;
use super::{key_path, outline};
use crate::limits::MAX_SETTINGS;

/// One value to set.
#[derive(Debug)]
pub struct Edit {
    path: Vec<String>,
    key_place: Place,
    /// Empty text removes the key.
    node: Node,
    /// For a path under `steps`, once it has been checked.
    step: Option<usize>,
}

impl Edit {
    /// `None` for a list or a table.
    pub fn as_override(&self) -> Option<Override> {
        Some(Override::new(self.path.join("."), self.node.text()?))
    }

    fn parts(&self) -> Vec<&str> {
        self.path.iter().map(String::as_str).collect()
    }

    fn removes(&self) -> bool {
        self.node.text() == Some("")
    }
}

pub fn of_variant(variant: &Node) -> Vec<Edit> {
    let mut edits = Vec::new();
    for entry in variant.entries() {
        expand(
            key_path::split(&entry.key),
            &entry.key_place,
            &entry.node,
            &mut edits,
        );
    }
    edits
}

pub fn of_arguments(overrides: &[Override], mistakes: &Mistakes) -> Vec<Edit> {
    let mut edits = Vec::new();
    for argument in overrides {
        if let Some((key_place, node)) = mistakes.keep(argument.parse()) {
            expand(
                key_path::split(&argument.key),
                &key_place,
                &node,
                &mut edits,
            );
        }
    }
    edits
}

/// A table is merged key by key, unless it is one value in braces: a machine, hot keys or join keys.
fn expand(path: Vec<String>, key_place: &Place, node: &Node, edits: &mut Vec<Edit>) {
    let parts: Vec<&str> = path.iter().map(String::as_str).collect();
    let is_one_value = matches!(
        parts[..],
        ["cluster" | "single_node", "machine" | "driver_machine"]
            | ["steps", _, "on"]
            | [_, _, "columns" | "adds", _, "hot"]
    ) && node.place.text.content[node.place.span.clone()].starts_with('{');
    if node.entries().is_empty() || is_one_value {
        return edits.push(Edit {
            path,
            key_place: key_place.clone(),
            node: Node {
                overridden: true,
                ..node.clone()
            },
            step: None,
        });
    }
    for entry in node.entries() {
        let mut path = path.clone();
        path.push(entry.key.to_string());
        expand(path, &entry.key_place, &entry.node, edits);
    }
}

/// Applies one layer. An edit whose key names nothing is reported and left out.
pub fn apply(root: &mut Node, mut edits: Vec<Edit>, mistakes: &Mistakes) {
    if edits.is_empty() {
        return;
    }
    if let Some(extra) = edits.get(MAX_SETTINGS) {
        let message = format!("there are more overrides than the limit of {MAX_SETTINGS}");
        return mistakes.add(&extra.key_place, message, "write a scenario of its own");
    }
    // The other edits name steps of the new list, so it goes in first.
    if let Some(edit) = edits.extract_if(.., |edit| edit.path == ["steps"]).last() {
        set_below(root, &edit.path, &edit);
        outline::complete_steps(root);
    }
    insert::new_steps(root, &mut edits, mistakes);
    let edits = target::checked(root, edits, mistakes);
    follow::dependants(root, &edits);
    for edit in &edits {
        match edit.step {
            Some(step) => {
                if let Some(step) = outline::steps_mut(root).get_mut(step) {
                    set_below(step, &edit.path[2..], edit);
                }
            }
            None => set_below(root, &edit.path, edit),
        }
    }
}

fn set_below(table: &mut Node, path: &[String], edit: &Edit) {
    let [key, rest @ ..] = path else { return };
    let holds_table = table.get(key).is_some_and(Node::is_table);
    // A removed Spark key stays as empty text, to hide the same key in `conf`.
    let removes = edit.removes() && edit.path[0] != "spark";
    match rest {
        [] if removes => drop(table.remove(key)),
        [] if holds_table && edit.node.is_table() && edit.node.entries().is_empty() => {}
        [] => {
            // Last, because among Spark's keys a later one wins over its synonyms.
            table.remove(key);
            table.set(key, edit.node.clone());
        }
        _ if removes && !holds_table => {}
        _ => {
            if !holds_table {
                let mut empty = Node::table(Vec::new(), edit.key_place.clone());
                empty.overridden = true;
                table.set(key, empty);
            }
            if let Some(inner) = table.get_mut(key) {
                set_below(inner, rest, edit);
            }
        }
    }
}
