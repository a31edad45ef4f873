//! How wide columns are: in a row, from each exchange's `data size`, and on disk, from the bytes that a scan read.

use crate::import::sql::catalog::{Catalog, Column, Source, WORD_BYTES};
use crate::import::sql::translate::Shuffle;
use crate::model::Guesses;

/// Text is padded to whole words, by 0 to 7 bytes.
const PADDING_BYTES: f64 = (WORD_BYTES - 1.0) / 2.0;

/// What a column takes in an UnsafeRow beyond its own word, if that is known.
fn extra_bytes(column: &Column) -> Option<f64> {
    let precision = column
        .kind
        .as_deref()?
        .strip_prefix("decimal(")
        .and_then(|rest| rest.split(',').next()?.parse::<u8>().ok());
    match column.is_variable() {
        true => column.length.map(|length| length + PADDING_BYTES),
        false => Some(if precision > Some(18) {
            2.0 * WORD_BYTES
        } else {
            0.0
        }),
    }
}

/// The bytes of a row that its fixed columns do not explain are shared by its text. Exchanges with the fewest unknown
/// columns go first, so that they settle those for the rest.
pub(super) fn string_lengths(shuffles: &[Shuffle], catalog: &mut Catalog) {
    let mut pending: Vec<&Shuffle> = shuffles
        .iter()
        .filter(|shuffle| shuffle.row_bytes > 0.0)
        .collect();
    let unknown = |shuffle: &Shuffle, catalog: &Catalog| -> Vec<usize> {
        shuffle
            .columns
            .iter()
            .copied()
            .filter(|&column| extra_bytes(&catalog.columns[column]).is_none())
            .collect()
    };
    while let Some(next) =
        (0..pending.len()).min_by_key(|&index| unknown(pending[index], catalog).len())
    {
        let shuffle = pending.remove(next);
        let count = shuffle.columns.len() as f64;
        let known_bytes: f64 = shuffle
            .columns
            .iter()
            .filter_map(|&column| extra_bytes(&catalog.columns[column]))
            .sum();
        let rest_bytes =
            shuffle.row_bytes - WORD_BYTES * (count + (count / 64.0).ceil()) - known_bytes;
        let mut open = unknown(shuffle, catalog);
        // Columns of unknown type are taken as text only where nothing else explains the bytes.
        if open
            .iter()
            .any(|&column| catalog.columns[column].is_variable())
            || rest_bytes < WORD_BYTES / 2.0
        {
            open.retain(|&column| catalog.columns[column].is_variable());
        }
        let length = (rest_bytes / open.len() as f64 - PADDING_BYTES).max(1.0);
        for column in open {
            catalog.columns[column]
                .kind
                .get_or_insert_with(|| "string".to_owned());
            catalog.columns[column].length = Some(length);
        }
    }
    // A computed column and its source tell of each other.
    for column in (0..catalog.columns.len())
        .rev()
        .chain(0..catalog.columns.len())
    {
        if let Some(like) = catalog.columns[column]
            .like
            .filter(|&like| catalog.columns[like].is_variable())
        {
            let length = catalog.columns[column]
                .length
                .or(catalog.columns[like].length);
            catalog.columns[column].length = length;
            catalog.columns[like].length = catalog.columns[like].length.or(length);
        }
    }
}

/// Shares out the bytes that a scan read among those of its columns that have no size yet, by their widths.
pub(super) fn sizes_on_disk(
    table: usize,
    read: &[usize],
    read_bytes: f64,
    guess: &Guesses,
    catalog: &mut Catalog,
) {
    let sized = |columns: &[usize]| -> f64 {
        columns
            .iter()
            .filter_map(|&column| catalog.columns[column].bytes)
            .sum()
    };
    let room_bytes = catalog.tables[table].bytes - sized(&catalog.tables[table].columns);
    let rest_bytes = (read_bytes - sized(read)).min(room_bytes);
    let weight = |column: &Column| match column.kind.as_deref() {
        _ if column.is_variable() => {
            column.length.unwrap_or(guess.string_length) * guess.string_ratio
        }
        Some("bigint" | "double" | "timestamp") => guess.column_bytes,
        _ => guess.column_bytes / 2.0,
    };
    let is_open = |column: &Column| {
        column.bytes.is_none() && !column.partitioned && column.owner == Source::Table(table)
    };
    let open: Vec<usize> = read
        .iter()
        .copied()
        .filter(|&column| is_open(&catalog.columns[column]))
        .collect();
    let total: f64 = open
        .iter()
        .map(|&column| weight(&catalog.columns[column]))
        .sum();
    for column in open.into_iter().filter(|_| rest_bytes > 0.0) {
        catalog.columns[column].bytes = Some(rest_bytes * weight(&catalog.columns[column]) / total);
    }
}
