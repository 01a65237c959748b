//! Reads the operation tables, and refuses any word that the code does not know.

use rustc_hash::FxHashMap;
use strum::IntoEnumIterator;

use super::action::RowAction;
use super::attributes::{RowAttribute, RowProperties};
use super::names::TypeNames;
use super::signature::RowSignature;
use super::{KnownRow, OpId, OpRow, RowReference, TableSection};
use crate::table::{Parsed, SectionHeader, TableError, TableLine, TableText};
use crate::types::TypeSet;

/// A row's position in its section is one byte of an input, and the largest byte ends a record.
const MAX_SECTION_ROWS: usize = u8::MAX as usize;

#[derive(Default)]
pub(super) struct Catalogue {
    pub ops: Vec<OpRow>,
    pub tables: Vec<Vec<TableSection>>,
    pub by_name: FxHashMap<&'static str, OpId>,
}

impl Catalogue {
    pub fn load(types: TableText, operations: &[TableText]) -> Result<Self, TableError> {
        let mut loader =
            CatalogueLoader { names: TypeNames::load(types)?, catalogue: Self::default(), references: Vec::new() };
        operations.iter().try_for_each(|&table| loader.read_table(table))?;
        let CatalogueLoader { names, catalogue, references } = loader;
        let is_missing = |name: &str| !catalogue.by_name.contains_key(name);
        if let Some(RowReference { line, row, target }) =
            references.iter().chain(&names.references).find(|reference| is_missing(reference.target))
        {
            return Err(line.error(row, format!("unknown row {target:?}")));
        }
        match KnownRow::iter().map(<&str>::from).find(|name| is_missing(name)) {
            Some(name) => Err(TableError::MissingRow(name)),
            None => Ok(catalogue),
        }
    }
}

struct CatalogueLoader {
    names: TypeNames,
    catalogue: Catalogue,
    /// A row may name a later one, so these are checked last.
    references: Vec<RowReference>,
}

impl CatalogueLoader {
    fn read_table(&mut self, table: TableText) -> Result<(), TableError> {
        let mut sections = Vec::new();
        let mut lines = table.lines().peekable();
        while let Some(line) = lines.next() {
            if !line.is_header() {
                return Err(line.error(line.text, "a row must follow a section header"));
            }
            let header = SectionHeader::read(line)?;
            let mut shared = RowProperties::default();
            for word in header.attributes {
                shared.add(word).map_err(|problem| line.error(header.name, problem))?;
            }
            let position = self.catalogue.tables.iter().map(Vec::len).sum::<usize>() + sections.len();
            let first = self.catalogue.ops.len() as u16;
            let mut section =
                TableSection { position, is_always_on: shared.has(RowAttribute::Always), ops: first..first };
            while let Some(line) = lines.next_if(|line| !line.is_header()) {
                self.read_line(line, &shared, &mut section, sections.len() as u8)?;
            }
            if section.ops.is_empty() {
                return Err(line.error(header.name, "the section has no rows"));
            }
            sections.push(section);
        }
        self.catalogue.tables.push(sections);
        Ok(())
    }

    /// Adds the rows that one line stands for.
    fn read_line(
        &mut self,
        line: TableLine,
        shared: &RowProperties,
        section: &mut TableSection,
        section_code: u8,
    ) -> Result<(), TableError> {
        let words: Vec<&str> = line.text.split_whitespace().collect();
        let (pattern, columns) = words.split_first().expect("the line is not blank");
        for (name, choices) in expand(pattern).map_err(|problem| line.error(pattern, problem))? {
            let (name, id): (&'static str, _) = (name.leak(), OpId(section.ops.end));
            if section.ops.len() == MAX_SECTION_ROWS {
                return Err(line.error(name, format!("a section has at most {MAX_SECTION_ROWS} rows")));
            }
            if self.catalogue.by_name.insert(name, id).is_some() {
                return Err(line.error(name, "another row has this name"));
            }
            let columns: Vec<&str> = columns.iter().map(|column| substitute(column, &choices)).collect();
            let code = [self.catalogue.tables.len() as u8, section_code, section.ops.len() as u8];
            let op = self
                .read_row(name, &columns, shared, section.position, code)
                .map_err(|problem| line.error(name, problem))?;
            let targets = op.properties.then.iter().chain(&op.properties.excludes);
            self.references.extend(targets.map(|&target| RowReference { line, row: name, target }));
            self.catalogue.ops.push(op);
            section.ops.end += 1;
        }
        Ok(())
    }

    fn read_row(
        &self,
        name: &'static str,
        columns: &[&'static str],
        shared: &RowProperties,
        section: usize,
        code: [u8; 3],
    ) -> Parsed<OpRow> {
        let [types, signature, attributes @ ..] = columns else {
            return Err("expected a name, types and a signature".into());
        };
        let stem = name.split('/').next().expect("split gives a part");
        let action = RowAction::parse(stem)?;
        let (first, second) = types.split_once('/').unwrap_or((types, "-"));
        let types = [TypeSet::parse(first, &self.names.sets)?, TypeSet::parse(second, &self.names.sets)?];
        let signature = RowSignature::parse(signature, &self.names)?;
        if let RowAction::Instruction(instruction) = action
            && instruction.operand_count() != signature.parameters.len()
        {
            return Err(format!("{stem} takes {} operands", instruction.operand_count()));
        }
        let mut properties = shared.clone();
        attributes.iter().try_for_each(|word| properties.add(word))?;
        let gives_float =
            types[0].is_all_float() && matches!(&signature.results[..], [result] if result.is_main_type());
        properties.check(action, gives_float)?;
        let space = properties.space.or_else(|| signature.parameters.iter().find_map(|parameter| parameter.ty.pointer));
        Ok(OpRow { name, stem, action, properties, space, types, signature, section, code })
    }
}

/// Expands braces as a shell does. Each name comes with its choice in each pair of braces.
fn expand(pattern: &str) -> Parsed<Vec<(String, Vec<&str>)>> {
    let Some((head, rest)) = pattern.split_once('{') else { return Ok(vec![(pattern.into(), Vec::new())]) };
    let (choices, tail) = rest.split_once('}').ok_or("a brace is not closed")?;
    let tails = expand(tail)?;
    let mut names = Vec::new();
    for choice in choices.split(',') {
        for (tail, later_choices) in &tails {
            names.push(([head, choice, tail].concat(), [&[choice], &later_choices[..]].concat()));
        }
    }
    Ok(names)
}

/// Puts the choice in the first braces for `$`, and that in the second for `$2`.
///
/// A placeholder that has no braces stays as it is, and is then refused as an unknown word.
fn substitute(column: &'static str, choices: &[&str]) -> &'static str {
    match choices {
        [first, second, ..] if column.contains('$') => column.replace("$2", second).replace('$', first).leak(),
        [first] if column.contains('$') => column.replace('$', first).leak(),
        _ => column,
    }
}
