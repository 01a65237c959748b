//! Writes a kernel module as OpenCL C.
//!
//! The source is a guess, which clang has to bear out: flags, metadata and most attributes are left out. What it does
//! promise is to have no undefined behaviour that the IR lacks. So integers are unsigned, and no arithmetic is done in
//! a promoted `int`.

mod arithmetic;
mod calls;
mod constants;
mod expr;
mod function;
mod intrinsics;
mod mangling;
mod memory;
mod operands;
mod types;

use std::collections::{BTreeSet, HashMap, HashSet};

use kernelsmith_interpreter::raw::{Module, Value};
use kernelsmith_model::pattern;

use expr::Expr;
use function::{Body, Prototype};
use types::Types;

/// The words of the language that IR is likely to have as names.
const RESERVED: &str = "auto bool break case char const constant continue default do double else enum extern false \
    float for generic global goto half if inline int kernel local long pipe private register restrict return short \
    signed sizeof static struct switch true typedef uchar uint ulong union unsigned ushort void volatile while";

/// A program in OpenCL C.
pub struct OpenCl {
    pub text: String,
    /// The options without which clang would read it otherwise than the IR.
    pub options: Vec<&'static str>,
}

/// How much the optimizer may see through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Plain,
    /// Values of `i1`, and the constants that would be folded, go through `volatile` variables.
    Volatile,
}

/// What the IR has and the source can't.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("there is no source form for {0}")]
pub struct Unwritable(String);

type Written<T> = Result<T, Unwritable>;

fn lacks<T>(what: impl Into<String>) -> Written<T> {
    Err(Unwritable(what.into()))
}

/// A module that is being written. Each function and variable is written when it is first used, and so comes
/// before its users.
struct Unit<'m> {
    module: Module<'m>,
    style: Style,
    types: Types<'m>,
    names: Names,
    /// None while it is being written.
    variables: HashMap<Value<'m>, Option<Expr>>,
    /// None while it is being written.
    functions: HashMap<Value<'m>, Option<Prototype>>,
    declarations: Vec<String>,
    definitions: Vec<String>,
    options: BTreeSet<&'static str>,
    body: Body<'m>,
}

/// The module has to be valid, and small enough for its nesting to fit the stack.
pub fn write(module: &inkwell::module::Module, style: Style) -> Written<OpenCl> {
    let module = Module::new(module);
    let mut unit = Unit {
        module,
        style,
        types: Types::default(),
        names: Names(RESERVED.split(' ').map(String::from).collect()),
        variables: HashMap::new(),
        functions: HashMap::new(),
        declarations: Vec::new(),
        definitions: Vec::new(),
        options: BTreeSet::new(),
        body: Body::default(),
    };
    for function in module.functions().filter(|function| !function.is_declaration()) {
        unit.function(function)?;
    }
    // A variable that nothing uses may be what matters. LLVM's own lists have no name in source.
    let is_at_program_scope = |variable: &Value| variable.ty().address_space() != Some(types::LOCAL);
    for variable in module.variables().filter(is_at_program_scope) {
        if variable.name().starts_with("llvm.") {
            return lacks(variable.name());
        }
        unit.variable(variable)?;
    }
    let head = [unit.types.definitions().join("\n"), unit.declarations.join("\n")];
    let paragraphs: Vec<String> = head.into_iter().chain(unit.definitions).filter(|text| !text.is_empty()).collect();
    Ok(OpenCl { text: paragraphs.join("\n\n") + "\n", options: unit.options.into_iter().collect() })
}

/// The identifiers that are taken.
struct Names(HashSet<String>);

impl Names {
    /// An identifier that is as near to `wish` as it can be.
    fn like(&mut self, wish: &str) -> String {
        let stem = pattern!("^[^A-Za-z_]+|[^A-Za-z0-9_]").replace_all(wish, "");
        match stem.is_empty() {
            false if self.0.insert(stem.to_string()) => stem.into(),
            false => self.numbered(&format!("{stem}_")),
            true => self.numbered("v"),
        }
    }

    fn numbered(&mut self, stem: &str) -> String {
        let mut names = (0..).map(|number| format!("{stem}{number}"));
        names.find(|name| self.0.insert(name.clone())).expect("numbers don't run out")
    }
}
