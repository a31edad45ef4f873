//! `steps.NEW.after=STEP_OR_TABLE` adds a step, so that whatever read `STEP_OR_TABLE` now reads `NEW`.

use super::Edit;
use crate::scenario::diagnostics::{Mistake, Mistakes};
use crate::scenario::document::Node;
use crate::scenario::{keys, outline};
use crate::spelling::suggestion;
use crate::values::quoted;

/// Inserts a step for each `after`, and takes those edits out. A step that cannot be inserted loses its other edits too.
pub fn new_steps(root: &mut Node, edits: &mut Vec<Edit>, mistakes: &Mistakes) {
    let steps = outline::steps(root);
    // A measured step has an `after` of its own.
    let is_measured = |name: &str| {
        let step = outline::find_step(steps, name);
        step.is_some_and(|step| outline::op_of(&steps[step]) == Some("measured"))
    };
    let is_after = |edit: &mut Edit| matches!(edit.parts()[..], ["steps", name, "after"] if !is_measured(name));
    let afters: Vec<Edit> = edits.extract_if(.., is_after).collect();
    for after in afters {
        let name = after.path[1].as_str();
        let op = edits
            .iter()
            .rfind(|edit| edit.parts() == ["steps", name, "op"]);
        if mistakes.keep(insert(root, &after, op)).is_none() {
            edits.retain(|edit| !edit.parts().starts_with(&["steps", name]));
        }
    }
}

fn insert(root: &mut Node, after: &Edit, op: Option<&Edit>) -> Result<(), Mistake> {
    let name = after.path[1].as_str();
    let steps = outline::steps(root);
    let known = || outline::table_names(root).chain(steps.iter().map(outline::name_of));
    if known().any(|known| known.eq_ignore_ascii_case(name)) {
        return Err(Mistake::new(
            &after.key_place,
            format!("`after` adds a step, and {} exists already", quoted(name)),
            "give the new step another name; to move a step, set its `input`",
        ));
    }
    let op = op.ok_or_else(|| {
        let message = format!("the new step {} has no op", quoted(name));
        let help = format!("also set steps.{name}.op, such as cache or repartition");
        Mistake::new(&after.key_place, message, help)
    })?;
    let target = after.node.text().unwrap_or_default();
    let table = outline::table_names(root).find(|table| table.eq_ignore_ascii_case(target));
    let (position, input) = match (table, outline::find_step(steps, target)) {
        (Some(table), _) => (0, table.to_owned()),
        (None, Some(step)) => (step + 1, outline::name_of(&steps[step]).to_owned()),
        (None, None) => {
            return Err(Mistake::new(
                &after.node.place,
                format!("there is no table or step {}", quoted(target)),
                suggestion(target, known(), "the tables and steps are"),
            ));
        }
    };

    let text = |text: &str| Node::scalar(text, after.node.place.clone());
    let mut step = Node::table(Vec::new(), after.key_place.clone());
    step.set("op", op.node.clone());
    step.set("name", Node::scalar(name, after.key_place.clone()));
    step.set("input", text(&input));
    let is_action = outline::op_of(&step).is_some_and(keys::is_action);
    if steps.is_empty() {
        root.set("steps", Node::list(Vec::new(), after.key_place.clone()));
    }
    let Some(steps) = root.get_mut("steps").and_then(Node::items_mut) else {
        return Ok(());
    };
    // The next step's input is written out, since it was "the step before".
    if let Some(next) = steps.get_mut(position)
        && position > 0
        && next.get("input").is_none()
        && outline::op_of(next) != Some("measured")
    {
        next.set("input", text(&input));
    }
    // Nothing can read an action, so it branches off.
    for reader in steps[position..].iter_mut().filter(|_| !is_action) {
        for key in ["input", "with"] {
            if reader
                .get_text(key)
                .is_some_and(|read| read.trim().eq_ignore_ascii_case(&input))
            {
                reader.set(key, text(name));
            }
        }
    }
    steps.insert(position, step);
    Ok(())
}
