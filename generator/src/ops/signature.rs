//! An operation's signature: its result and its parameters.

use super::names::TypeNames;
use super::parameter::RowParameter;
use super::type_expr::{TypeArguments, TypeExpr};
use crate::table::Parsed;
use crate::types::IrType;

pub(crate) struct RowSignature {
    /// One type, or the fields of a struct.
    pub results: Vec<TypeExpr>,
    pub parameters: Vec<RowParameter>,
}

impl RowSignature {
    pub(super) fn parse(text: &'static str, names: &TypeNames) -> Parsed<Self> {
        let parts = text.strip_suffix(')').and_then(|text| text.split_once('('));
        let (results, parameters) =
            parts.ok_or_else(|| format!("expected a signature such as T(T,T), found {text:?}"))?;
        let results = results.trim_matches(['{', '}']).split(';').map(|result| TypeExpr::parse(result, names));
        let parameters = parameters.split_terminator(',').map(|parameter| RowParameter::parse(parameter, names));
        Ok(Self { results: results.collect::<Parsed<_>>()?, parameters: parameters.collect::<Parsed<_>>()? })
    }

    pub fn result(&self, type_arguments: &TypeArguments) -> Option<IrType> {
        let mut types = self.results.iter().map(|result| Some(result.resolve(type_arguments)?.ty));
        if self.results.len() == 1 {
            types.next()?
        } else {
            Some(IrType::structure(types.collect::<Option<Vec<_>>>()?))
        }
    }
}
