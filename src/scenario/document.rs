//! A scenario as a tree in which every value knows where it was written.
//!
//! Branches are shared, so an override copies only the path to the value that it changes.

use std::sync::Arc;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::diagnostics::{Mistake, Mistakes};
use super::place::Place;
use crate::limits::{MAX_FILE_BYTES, MAX_LINE_BYTES, MAX_NESTING};
use crate::units;

#[derive(Clone, Debug)]
pub struct Node {
    pub value: Value,
    pub place: Place,
    /// Whether a variant or an override put it there.
    pub overridden: bool,
    /// What its sizes and counts are multiplied by, after an override of its table's `size` or `rows`.
    pub factor: f64,
}

#[derive(Clone, Debug)]
pub enum Value {
    /// A string, number or boolean: the key decides how it is read.
    Scalar(Arc<str>),
    List(Arc<Vec<Node>>),
    Table(Arc<Vec<Entry>>),
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: Arc<str>,
    pub key_place: Place,
    pub node: Node,
}

impl Entry {
    /// The key and its value together.
    pub fn place(&self) -> Place {
        self.key_place.through(&self.node.place)
    }
}

impl Node {
    pub fn new(value: Value, place: Place) -> Self {
        Self {
            value,
            place,
            overridden: false,
            factor: 1.0,
        }
    }

    pub fn scalar(text: &str, place: Place) -> Self {
        Self::new(Value::Scalar(text.into()), place)
    }

    pub fn table(entries: Vec<Entry>, place: Place) -> Self {
        Self::new(Value::Table(Arc::new(entries)), place)
    }

    pub fn list(items: Vec<Node>, place: Place) -> Self {
        Self::new(Value::List(Arc::new(items)), place)
    }

    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Scalar(text) => Some(text),
            _ => None,
        }
    }

    /// Whether the two are copies of one value, neither since changed.
    pub fn shares_value_with(&self, other: &Self) -> bool {
        match (&self.value, &other.value) {
            (Value::Scalar(one), Value::Scalar(other)) => Arc::ptr_eq(one, other),
            (Value::List(one), Value::List(other)) => Arc::ptr_eq(one, other),
            (Value::Table(one), Value::Table(other)) => Arc::ptr_eq(one, other),
            _ => false,
        }
    }

    pub fn is_table(&self) -> bool {
        matches!(self.value, Value::Table(_))
    }

    /// A table's entries; none for any other value.
    pub fn entries(&self) -> &[Entry] {
        match &self.value {
            Value::Table(entries) => entries,
            _ => &[],
        }
    }

    /// A list's items. Any other value is a list of one.
    pub fn items(&self) -> &[Node] {
        match &self.value {
            Value::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    pub fn entry(&self, key: &str) -> Option<&Entry> {
        self.entries().iter().find(|entry| &*entry.key == key)
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entry(key).map(|entry| &entry.node)
    }

    pub fn get_text(&self, key: &str) -> Option<&str> {
        self.get(key)?.text()
    }

    pub fn entries_mut(&mut self) -> Option<&mut Vec<Entry>> {
        match &mut self.value {
            Value::Table(entries) => Some(Arc::make_mut(entries)),
            _ => None,
        }
    }

    pub fn items_mut(&mut self) -> Option<&mut Vec<Node>> {
        match &mut self.value {
            Value::List(items) => Some(Arc::make_mut(items)),
            _ => None,
        }
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Node> {
        let index = self.entries().iter().position(|entry| &*entry.key == key)?;
        Some(&mut self.entries_mut()?[index].node)
    }

    /// Adds or replaces a table's entry.
    pub fn set(&mut self, key: &str, node: Node) {
        let entry = Entry {
            key: key.into(),
            key_place: node.place.clone(),
            node,
        };
        if let Some(entries) = self.entries_mut() {
            match entries.iter_mut().find(|entry| &*entry.key == key) {
                Some(old) => *old = entry,
                None => entries.push(entry),
            }
        }
    }

    pub fn remove(&mut self, key: &str) -> Option<Node> {
        let index = self.entries().iter().position(|entry| &*entry.key == key)?;
        Some(self.entries_mut()?.remove(index).node)
    }

    /// A table's values under their dotted keys, however the tables in between were written.
    pub fn flattened(&self) -> Vec<Entry> {
        let mut leaves = Vec::new();
        for entry in self.entries() {
            if entry.node.is_table() {
                leaves.extend(entry.node.flattened().into_iter().map(|leaf| Entry {
                    key: format!("{}.{}", entry.key, leaf.key).into(),
                    ..leaf
                }));
            } else {
                leaves.push(entry.clone());
            }
        }
        leaves
    }
}

/// Reads a whole text as TOML. `None` if it is not, with the first mistake of each line reported.
pub fn parse(file: &Place, mistakes: &Mistakes) -> Option<Node> {
    mistakes.keep(check_length(file))?;
    let content = &file.text.content;
    let (root, errors) = DeTable::parse_recoverable(content);
    if errors.is_empty() {
        return mistakes.keep(table(root.get_ref(), file.at(0..0), 0));
    }
    let mut errors: Vec<_> = errors
        .iter()
        .map(|error| (error.span().unwrap_or(0..0), error.message()))
        .collect();
    errors.sort_by_key(|(span, _)| span.start);
    let mut next_line_start = 0;
    for (span, message) in errors {
        if span.start < next_line_start {
            continue;
        }
        let (before, after) = content
            .split_at_checked(span.start)
            .unwrap_or((content, ""));
        let start = before.rfind('\n').map_or(0, |newline| newline + 1);
        let end = before.len() + after.find('\n').unwrap_or(after.len());
        next_line_start = end + 1;
        let place = file.at(before.len()..span.end.clamp(before.len(), end));
        let help = syntax_help(message, &content[start..end]);
        mistakes.add(&place, format!("this is not TOML: {message}"), help);
    }
    None
}

fn syntax_help(message: &str, line: &str) -> String {
    let assignment = line.split_once('=').map(|(key, value)| {
        let value = value.split('#').next().unwrap_or_default();
        (key.trim(), value.trim())
    });
    match assignment {
        _ if line.starts_with("```") => "remove this Markdown fence".to_owned(),
        _ if line.contains('\u{a0}') => "the line holds a no-break space: type it again".to_owned(),
        _ if line.contains(['“', '”', '‘', '’']) => "use straight quotes: \"".to_owned(),
        Some((key, value)) if message.contains("dotted key") => {
            format!("quote a Spark key that extends another: \"{key}\" = {value}")
        }
        _ if line.trim_start().starts_with("[steps]") => {
            "start each step with [[steps]], in double brackets".to_owned()
        }
        _ if message.contains("duplicate") => {
            "keep one; if a longer Spark key starts with this one, put this one in quotes"
                .to_owned()
        }
        Some((_, value)) if value.contains('\\') => {
            "write a Windows path in single quotes, or with forward slashes".to_owned()
        }
        Some((key, value)) if !value.is_empty() && !value.contains(['"', '\'', '[', '{']) => {
            format!("put anything but a plain number, true or false in quotes: {key} = \"{value}\"")
        }
        _ => "each line is key = value, [section] or [[steps]]; text goes in quotes".to_owned(),
    }
}

fn table(table: &DeTable, place: Place, depth: usize) -> Result<Node, Mistake> {
    let entries = table.iter().map(|(key, value)| {
        Ok(Entry {
            key: key.get_ref().as_ref().into(),
            key_place: place.at(key.span()),
            node: node(value, &place, depth + 1)?,
        })
    });
    Ok(Node::table(entries.collect::<Result<_, _>>()?, place))
}

fn node(value: &Spanned<DeValue>, file: &Place, depth: usize) -> Result<Node, Mistake> {
    let place = file.at(value.span());
    check_nesting(depth, &place)?;
    let text = match value.get_ref() {
        DeValue::Table(entries) => return table(entries, place, depth),
        DeValue::Array(items) => {
            let items = items.iter().map(|item| node(item, file, depth + 1));
            return Ok(Node::list(items.collect::<Result<_, _>>()?, place));
        }
        DeValue::String(text) => text.to_string(),
        DeValue::Integer(number) => number.to_string(),
        DeValue::Float(number) => number.as_str().to_owned(),
        DeValue::Boolean(flag) => flag.to_string(),
        DeValue::Datetime(time) => time.to_string(),
    };
    Ok(Node::scalar(&text, place))
}

pub fn check_nesting(depth: usize, place: &Place) -> Result<(), Mistake> {
    if depth <= MAX_NESTING {
        return Ok(());
    }
    Err(Mistake::new(
        place,
        format!("this is nested deeper than the limit of {MAX_NESTING} levels"),
        "no key needs that many; check the brackets and dots",
    ))
}

/// Refuses a text that is past the limits on length.
pub fn check_length(place: &Place) -> Result<(), Mistake> {
    let content = &place.text.content;
    let name = place.text.name.as_deref().unwrap_or("an override");
    let past = |what: String, most: f64| {
        let message = format!("{what} is longer than the limit of {}", units::bytes(most));
        Err(Mistake::nowhere(
            message,
            "check that it is the right input",
        ))
    };
    if content.len() as u64 > MAX_FILE_BYTES {
        return past(name.to_owned(), MAX_FILE_BYTES as f64);
    }
    match content.lines().position(|line| line.len() > MAX_LINE_BYTES) {
        Some(line) => past(
            format!("line {} of {name}", line + 1),
            MAX_LINE_BYTES as f64,
        ),
        None => Ok(()),
    }
}
