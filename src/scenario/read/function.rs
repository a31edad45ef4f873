//! An aggregate's `functions`: `sum(amount) AS total`, `count(*)`, `count(distinct page_id)`, `sum(price * quantity)`.

use super::{Job, step_key};
use crate::notes::Weight;
use crate::scenario::kind::choose;
use crate::scenario::reader::{Name, Reader};
use crate::scenario::{Column, ColumnId, ColumnType, Function, FunctionKind, Input, outline};
use crate::spelling::suggestion;
use crate::values::{ValueError, quoted};

#[rustfmt::skip]
const FUNCTIONS: [(&str, FunctionKind); 9] = [
    ("sum|try_sum|bit_and|bit_or|bit_xor", FunctionKind::Sum),
    ("count|count_if", FunctionKind::Count),
    ("avg|mean|try_avg|stddev|std|stddev_samp|stddev_pop|variance|var_samp|var_pop|corr|covar_pop|covar_samp|skewness|kurtosis", FunctionKind::Average),
    ("min|max|first|last|first_value|last_value|any_value|min_by|max_by|bool_and|bool_or|any|every|some", FunctionKind::Pick),
    ("count_distinct|sum_distinct", FunctionKind::CountDistinct),
    ("approx_count_distinct|approx_percentile|percentile_approx|hll_sketch_agg", FunctionKind::Sketch),
    ("collect_list|array_agg|listagg|string_agg", FunctionKind::CollectList),
    ("collect_set", FunctionKind::CollectSet),
    ("percentile|median|mode", FunctionKind::Percentile),
];

pub(crate) fn is_aggregate_function(name: &str) -> bool {
    FUNCTIONS
        .iter()
        .any(|(names, _)| names.split('|').any(|known| known == name))
}

/// Words of an expression that name no column.
const SQL_WORDS: &str =
    "distinct|case|when|then|else|end|and|or|not|is|null|in|like|between|true|false|ignore|nulls";

/// The column that a function without an argument reads.
const GUESSED_ARGUMENT: &str = "value";

struct Call<'a> {
    kind: FunctionKind,
    columns: Vec<&'a str>,
    result: &'a str,
}

impl Job<'_> {
    /// A function's first column is its argument; any others join `uses`.
    pub(super) fn functions(
        &mut self,
        reader: &Reader,
        input: Option<Input>,
        uses: &mut Vec<ColumnId>,
    ) -> Option<Vec<Function>> {
        let items = reader.names("functions").into_iter();
        let mut written: Vec<_> = items.flat_map(Name::split_at_commas).collect();
        if reader.get("functions").is_none() {
            self.assume(reader, Weight::Minor, "functions", "computes one sum");
            let place = &reader.node.place;
            written.push(Name { text: "sum", place });
        }
        let functions: Vec<_> = (written.into_iter())
            .map(|text| self.function(reader, text, input, uses))
            .collect();
        functions.into_iter().collect()
    }

    fn function(
        &mut self,
        reader: &Reader,
        written: Name,
        input: Option<Input>,
        uses: &mut Vec<ColumnId>,
    ) -> Option<Function> {
        let refuse =
            |error: ValueError| self.mistakes.add(written.place, error.message, error.help);
        let call = call(written.text).map_err(refuse).ok()?;
        let input = input?;
        let columns: Vec<_> = (call.columns.iter())
            .map(|text| self.column_in(input, Name { text, ..written }))
            .collect();
        let columns: Vec<_> = columns.into_iter().collect::<Option<_>>()?;
        for id in columns.iter().skip(1) {
            if !uses.contains(id) {
                uses.push(*id);
            }
        }
        let mut argument = columns.first().copied();
        if argument.is_none() && call.kind != FunctionKind::Count {
            argument = self.guessed_argument(input);
        }
        let kind = argument.map_or(FunctionKind::Count, |_| call.kind);
        let counts = matches!(kind, FunctionKind::Count | FunctionKind::CountDistinct);
        let result = self.add_column(Column {
            name: call.result.to_owned(),
            key: step_key(outline::name_of(reader.node), "functions"),
            declared: true,
            kind: counts.then_some(ColumnType::Long),
            ..Column::default()
        });
        Some(Function {
            kind,
            argument,
            result,
        })
    }

    fn guessed_argument(&mut self, input: Input) -> Option<ColumnId> {
        let scope = self.scope(input);
        let guesses_before = self.assumptions.len();
        let id = self
            .named(&scope, GUESSED_ARGUMENT)
            .or_else(|| self.guess(&scope, GUESSED_ARGUMENT));
        // The user never wrote this name, so a guess about it would puzzle them.
        self.assumptions.truncate(guesses_before);
        id.or(scope.columns.last().copied())
            .map(|id| self.mention(id))
    }
}

fn call(text: &str) -> Result<Call<'_>, ValueError> {
    let unreadable = || {
        ValueError::new(
            format!("{} is not a function call", quoted(text)),
            r#"write it like "sum(amount)", "count(*)" or "max(price) AS top_price""#,
        )
    };
    let (name, arguments, alias) = match text.split_once('(') {
        Some((name, rest)) => {
            let (arguments, alias) = rest.rsplit_once(')').ok_or_else(unreadable)?;
            (name.trim(), arguments.trim(), alias.trim())
        }
        None => (text, "", ""),
    };
    let found = FUNCTIONS
        .iter()
        .find(|(names, _)| choose(name, &[names]).is_some());
    let &(_, kind) = found.ok_or_else(|| {
        let known = FUNCTIONS.iter().flat_map(|(names, _)| names.split('|'));
        ValueError::new(
            format!("there is no aggregate function {}", quoted(name)),
            suggestion(name, known, "pick one that does similar work"),
        )
    })?;
    let starts_with = |text: &str, word: &str| {
        text.split_once(|letter| !is_name_letter(letter))
            .is_some_and(|(first, _)| first.eq_ignore_ascii_case(word))
    };
    let result = match alias {
        "" => text,
        _ if starts_with(alias, "as") => alias[2..].trim().trim_matches('`'),
        _ if alias.chars().all(is_name_letter) => alias,
        _ => return Err(unreadable()),
    };
    let kind = match kind {
        FunctionKind::Pick => kind,
        FunctionKind::CollectList | FunctionKind::CollectSet
            if starts_with(arguments, "distinct") =>
        {
            FunctionKind::CollectSet
        }
        _ if starts_with(arguments, "distinct") => FunctionKind::CountDistinct,
        _ => kind,
    };
    // PySpark takes a column's name as a string: `sum("amount")`.
    let in_quotes = ['"', '\''].into_iter().find_map(|quote| {
        let (name, _) = arguments.strip_prefix(quote)?.split_once(quote)?;
        (name != "*").then_some(name)
    });
    let mut columns = column_names(arguments);
    if columns.is_empty() {
        columns.extend(in_quotes);
    }
    Ok(Call {
        kind,
        columns,
        result,
    })
}

fn is_name_letter(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_' || letter == '.'
}

/// The names in an expression that are not SQL's own words, functions, types, numbers or strings.
fn column_names(expression: &str) -> Vec<&str> {
    let (mut names, mut rest, mut after_as) = (Vec::new(), expression, false);
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '\'' | '"' | '`' => rest[1..].find(first).map_or(rest.len(), |end| end + 2),
            _ if is_name_letter(first) => rest
                .find(|letter| !is_name_letter(letter))
                .unwrap_or(rest.len()),
            _ => first.len_utf8(),
        };
        let (word, tail) = rest.split_at(length);
        rest = tail.trim_start();
        let is_name = first == '`' || first == '_' || first.is_alphabetic();
        let is_sql = SQL_WORDS
            .split('|')
            .any(|sql| sql.eq_ignore_ascii_case(word));
        let is_type = std::mem::replace(&mut after_as, word.eq_ignore_ascii_case("as"));
        if is_name && !is_sql && !is_type && !after_as && !rest.starts_with('(') {
            names.push(word);
        }
    }
    names
}
