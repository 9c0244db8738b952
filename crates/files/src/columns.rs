//! Finds the column that holds each part of an example or an action.

use dyad_domain::{Error, Result};

use crate::listed;
use crate::names::{Names, fold};
use crate::table::{Table, letters};

const JUDGED_ROWS: usize = 200;

/// The names by which a column is recognised, in groups from the surest to the least sure.
pub(crate) type Words = &'static [&'static str];

pub(crate) const STATE: Words = &[
    "state text message body content utterance query question input prompt sentence request \
     description",
    "ticket comment email example phrase review feedback details",
];
pub(crate) const SUBJECT: Words = &["subject title summary shortdescription"];
pub(crate) const LABEL: Words = &[
    "labeltext labelname",
    "action correctaction label",
    "intent category class team queue department route tool group topic target \
     routedto assignmentgroup",
    "tag type output answer",
];
pub(crate) const NAME: Words =
    &["name", "action tool function route intent label category team queue department", "title"];
pub(crate) const DESCRIPTION: Words =
    &["description desc", "purpose meaning definition summary details", "title"];
pub(crate) const EXAMPLES: Words = &["examples example utterances utterance phrases samples"];
pub(crate) const PARAMETERS: Words = &["parameters inputschema params schema"];

/// What a file is read for. This helps to find its sheet, its separator and its header.
pub(crate) struct Wanted<'a> {
    pub(crate) content: Content,
    /// The columns that the caller named.
    pub(crate) asked: Vec<&'a String>,
    pub(crate) actions: &'a Names<'a>,
    pub(crate) most_rows: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Content {
    Examples,
    Actions,
}

impl Wanted<'_> {
    pub(crate) fn recognises(&self, heading: &str) -> bool {
        let roles: &[Words] = match self.content {
            Content::Examples => &[STATE, SUBJECT, LABEL],
            Content::Actions => &[NAME, DESCRIPTION, EXAMPLES, PARAMETERS],
        };
        heading.len() <= 255
            && (roles.iter().any(|words| is_among(heading, words))
                || self.asked.iter().any(|asked| fold(asked) == fold(heading)))
    }
}

/// `Input Schema`, `input_schema` and `inputSchema` are one heading, and so is `Example 2`.
pub(crate) fn is_among(heading: &str, words: &[&str]) -> bool {
    let key = fold(heading).replace(|c: char| !c.is_alphabetic(), "");
    words.iter().flat_map(|group| group.split(' ')).any(|word| word == key)
}

/// As `Assigned team` ends in `team`.
fn ends_among(heading: &str, words: &[&str]) -> bool {
    let heading = fold(heading);
    heading
        .rsplit_once(' ')
        .is_some_and(|(rest, last)| rest.split(' ').count() <= 2 && is_among(last, words))
}

impl Table {
    /// The column with this heading or letter, which the caller gave as the parameter `field`.
    pub(crate) fn column(&self, field: &str, asked: &str) -> Result<usize> {
        let columns = &self.layout.columns;
        let found = (columns.iter().position(|name| name == asked))
            .or_else(|| columns.iter().position(|name| fold(name) == fold(asked)))
            .or_else(|| (0..columns.len()).find(|column| letters(*column) == asked));
        found.ok_or_else(|| {
            let detail =
                format!("There is no column `{asked:.60}`. There are {}.", listed(columns));
            Error::invalid(field, detail)
        })
    }

    /// A column that only Dyad's own exports have.
    pub(crate) fn own_column(&self, heading: &str) -> Option<usize> {
        self.layout.columns.iter().position(|name| fold(name) == fold(heading))
    }

    /// The columns, other than those `taken`, that the surest group of `words` recognises.
    pub(crate) fn recognised(&self, words: Words, taken: &[usize]) -> Vec<usize> {
        let columns = self.layout.columns.iter().enumerate();
        let free = columns.filter(|(column, _)| !taken.contains(column));
        let tests = [is_among, ends_among].into_iter();
        let mut found = tests.flat_map(|test| words.chunks(1).map(move |group| (test, group))).map(
            |(test, group)| {
                Vec::from_iter(free.clone().filter(|(_, name)| test(name, group)).map(|(at, _)| at))
            },
        );
        found.find(|columns| !columns.is_empty()).unwrap_or_default()
    }

    /// Refuses to choose between `candidates` for the parameter `field`.
    pub(crate) fn at_most_one(&self, field: &str, candidates: &[usize]) -> Result<Option<usize>> {
        if candidates.len() > 1 {
            let names = listed(self.headings(candidates));
            let detail = format!("The {field} could be in any of {names}. Choose with `{field}`.");
            return Err(Error::invalid(field, detail));
        }
        Ok(candidates.first().copied())
    }

    pub(crate) fn exactly_one(&self, field: &str, candidates: &[usize]) -> Result<usize> {
        self.at_most_one(field, candidates)?.ok_or_else(|| {
            let mend = match self.layout.header_row {
                Some(row @ 1..) => format!(", or give `header_row` if row {row} is not the header"),
                _ => String::new(),
            };
            let detail = format!(
                "No column is recognised as the {field}. Choose one of {} with `{field}`{mend}.",
                listed(&self.layout.columns),
            );
            Error::invalid(field, detail)
        })
    }

    /// Whether most of the column's first filled cells pass the test.
    pub(crate) fn is_mostly(&self, column: usize, mut test: impl FnMut(&str) -> bool) -> bool {
        let cells = self.rows.iter().take(JUDGED_ROWS).filter_map(|row| row.cell(column));
        let (passed, failed): (Vec<_>, Vec<_>) = cells.partition(|cell| test(&cell.text));
        passed.len() > failed.len()
    }

    pub(crate) fn headings(&self, columns: &[usize]) -> Vec<String> {
        columns.iter().map(|column| self.layout.columns[*column].clone()).collect()
    }
}
