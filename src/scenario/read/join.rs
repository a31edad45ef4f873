//! The keys of a `join`, and which side each name in them means.

use super::Job;
use crate::notes::Weight;
use crate::scenario::reader::{Name, Reader};
use crate::scenario::{ColumnId, Input, Join, JoinKind, JoinStrategy, Side};
use crate::values::quoted;

impl Job<'_> {
    pub(super) fn join(
        &mut self,
        reader: &Reader,
        input: Option<Input>,
        uses: &mut Vec<ColumnId>,
    ) -> Option<Join> {
        let how = match reader.choice("how") {
            Some("left") => JoinKind::Left,
            Some("right") => JoinKind::Right,
            Some("full") => JoinKind::Full,
            Some("semi") => JoinKind::Semi,
            Some("anti") => JoinKind::Anti,
            Some("cross") => JoinKind::Cross,
            _ => JoinKind::Inner,
        };
        let strategy = match reader.choice("strategy") {
            Some("broadcast") => JoinStrategy::Broadcast,
            Some("sort-merge") => JoinStrategy::SortMerge,
            Some("shuffle-hash") => JoinStrategy::ShuffleHash,
            _ => JoinStrategy::Auto,
        };
        reader.flag("pinned");
        let fanout = reader.number("fanout");
        let salt = reader.whole("salt").unwrap_or(1);
        let salt_all_keys = reader.choice("salt_keys") == Some("all");
        let (with, input) = (self.with(reader)?, input?);
        let on = self.join_keys(reader, input, with);
        for name in reader.names("uses") {
            let side = self.side_with_column(name.text, input, with);
            uses.extend(self.column_in(side, name));
        }
        match how {
            JoinKind::Cross if !on.is_empty() => {
                reader.refuse(
                    "on",
                    "a cross join has no keys",
                    "remove `on`, or change `how`",
                );
            }
            JoinKind::Cross => {}
            _ if on.is_empty() => {
                self.assume(
                    reader,
                    Weight::Major,
                    "on",
                    "has no key, so it compares every pair of rows",
                );
            }
            _ => {}
        }
        Some(Join {
            with,
            on,
            how,
            strategy,
            build: self.build_side(reader, input, with),
            fanout,
            salt,
            salt_all_keys,
        })
    }

    fn join_keys(
        &mut self,
        reader: &Reader,
        input: Input,
        with: Input,
    ) -> Vec<(ColumnId, ColumnId)> {
        let by_name = reader
            .get("on")
            .map(|on| on.flattened())
            .unwrap_or_default();
        let mut keys = Vec::new();
        for entry in &by_name {
            let left = Name {
                text: &entry.key,
                place: &entry.key_place,
            };
            let right = reader.scalar("on", &entry.node);
            keys.extend(right.map(|text| {
                (
                    left,
                    Name {
                        text,
                        place: &entry.node.place,
                    },
                )
            }));
        }
        if by_name.is_empty() {
            keys.extend(
                reader
                    .names("on")
                    .into_iter()
                    .map(|name| self.both_sides(name, input)),
            );
        }
        let mut pairs = Vec::new();
        for (left, right) in keys {
            let (left_scope, right_scope) = (self.scope(input), self.scope(with));
            let is_unknown = self
                .named(&left_scope, left.text)
                .or(self.named(&right_scope, right.text))
                .is_none();
            if is_unknown
                && (self.refuse_slip(&left_scope, left) || self.refuse_slip(&right_scope, right))
            {
                continue;
            }
            if let (Some(left), Some(right)) =
                (self.column_in(input, left), self.column_in(with, right))
            {
                self.share_type(left, right);
                pairs.push((left, right));
            }
        }
        pairs
    }

    /// The name on each side, from `id`, `customers.id` or `customer_id = id`.
    fn both_sides<'a>(&self, name: Name<'a>, input: Input) -> (Name<'a>, Name<'a>) {
        let owner = |text: &str| {
            let (source, _) = text.split_once('.')?;
            let source = *self.inputs.get(&source.to_lowercase())?;
            Some(if self.is_upstream(source, input) {
                Side::Left
            } else {
                Side::Right
            })
        };
        let (one, other) = match (name.text.split_once('='), name.text.split_once('.')) {
            (Some((one, other)), _) => (one.trim(), other.trim_start_matches('=').trim()),
            (None, Some((_, bare))) if owner(name.text).is_some() => (name.text, bare),
            _ => (name.text, name.text),
        };
        let (left, right) = match owner(one) {
            Some(Side::Right) => (other, one),
            _ => (one, other),
        };
        (
            Name { text: left, ..name },
            Name {
                text: right,
                ..name
            },
        )
    }

    fn build_side(&self, reader: &Reader, input: Input, with: Input) -> Option<Side> {
        let name = reader.text("build")?.to_lowercase();
        match (name.as_str(), self.inputs.get(&name)) {
            ("left", _) => Some(Side::Left),
            ("right", _) => Some(Side::Right),
            (_, Some(&named)) if named == input && named != with => Some(Side::Left),
            (_, Some(&named)) if self.is_upstream(named, with) => Some(Side::Right),
            (_, Some(&named)) if self.is_upstream(named, input) => Some(Side::Left),
            _ => {
                let (input, with) = (self.name_of(input), self.name_of(with));
                let message = format!("{} is neither side of this join", quoted(&name));
                reader.refuse(
                    "build",
                    message,
                    format!("write left, right, {input} or {with}"),
                );
                None
            }
        }
    }

    /// The side of a join that a column's name points to: its input, unless only `with` can mean it.
    fn side_with_column(&self, name: &str, input: Input, with: Input) -> Input {
        let owner = name
            .split_once('.')
            .and_then(|(source, _)| self.inputs.get(&source.to_lowercase()));
        let has = |side| match owner {
            Some(&owner) => self.is_upstream(owner, side),
            None => self.named(&self.scope(side), name).is_some(),
        };
        if has(with) && !has(input) {
            with
        } else {
            input
        }
    }
}
