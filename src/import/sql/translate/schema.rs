//! The columns of a leaf, and their types.

use super::kind;
use crate::eventlog::PlanNode;
use crate::import::sql::text::{self, Attribute};

const TYPES: &str = "boolean tinyint smallint int bigint float double date timestamp string binary array map struct";

/// The name, type and attribute of each column that a leaf puts out.
pub(super) fn fields(node: &PlanNode) -> Vec<(String, Option<String>, Option<u64>)> {
    if kind(node) == "Range" {
        return vec![("id".to_owned(), Some("bigint".to_owned()), None)];
    }
    let listed = text::lists(&node.text)
        .into_iter()
        .find(|list| list.iter().any(|item| item.contains('#')));
    let attribute = |item| {
        text::alias(item)
            .map(|parts| parts.1)
            .or_else(|| text::attribute(item))
    };
    let attributes: Vec<Attribute> = listed.into_iter().flatten().filter_map(attribute).collect();
    let mut fields: Vec<_> = text::schema_fields(read_schema(node).unwrap_or_default())
        .into_iter()
        .map(|(name, kind)| (name, type_name(&kind), None))
        .collect();
    for attribute in attributes {
        match fields.iter_mut().find(|field| field.0 == attribute.name) {
            Some(field) => field.2 = Some(attribute.id),
            None => fields.push((
                attribute.name.to_owned(),
                attribute.is_long.then(|| "bigint".to_owned()),
                Some(attribute.id),
            )),
        }
    }
    fields
}

/// `None` where the plan has none, or has cut it short.
pub(super) fn read_schema(node: &PlanNode) -> Option<&str> {
    let printed = node.text.split_once("ReadSchema: ").map(|parts| parts.1);
    let whole = node.metadata.get("ReadSchema").map(String::as_str);
    whole.or(printed.filter(|schema| !schema.contains("...")))
}

/// A type as a scenario spells it.
pub(super) fn type_name(printed: &str) -> Option<String> {
    let name = printed.split(['(', '<', '_']).next()?;
    let digits: Vec<u8> = text::items(text::bracketed(printed))
        .iter()
        .filter_map(|digits| digits.parse().ok())
        .collect();
    match (name, &digits[..]) {
        ("decimal", [precision @ 1..=38, scale]) => Some(format!("decimal({precision},{scale})")),
        ("char" | "varchar", _) => Some("string".to_owned()),
        _ => TYPES
            .split(' ')
            .any(|known| known == name)
            .then(|| name.to_owned()),
    }
}
