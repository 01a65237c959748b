//! The oracle that holds a kernel module to the symbols that its IR exports and imports, so that it links as the IR would.

use std::collections::{HashMap, HashSet};

use kernelsmith_interpreter::raw::{self, Value};
use kernelsmith_model::{Depth, Launch, Layout, Phase, Request, Skip};
use spirv::{Decoration, LinkageType, MAGIC_NUMBER, Op, StorageClass};

use super::wrong_code::any_launch;
use super::{Compiled, Judgement, Oracle, binary};
use crate::llvm::Case;

/// Variables in the global and the constant address space are the only ones that modules share.
const SHARED_SPACES: [u32; 2] = [1, 2];
const SHARED_CLASSES: [StorageClass; 2] = [StorageClass::CrossWorkgroup, StorageClass::UniformConstant];

#[derive(Default)]
pub(super) struct LinkageOracle {
    /// One that fits the module, for a reproducer.
    launch: Option<Launch>,
    symbols: Vec<(String, Duty)>,
}

/// What the output owes a symbol. A function that is neither defined nor imported is the validator's to find.
#[derive(Clone, Copy)]
enum Duty {
    ExportFunction,
    ExportVariable,
    ImportVariable,
}

/// What a SPIR-V module says of its symbols.
struct Linkage {
    exported: HashSet<String>,
    /// The debug names of the shareable variables that it has its own memory for.
    own_variables: HashSet<String>,
}

impl Oracle for LinkageOracle {
    fn depth(&self) -> Depth {
        Depth::Run
    }

    fn phase(&self) -> Phase {
        Phase::Compare
    }

    fn needs_valid_output(&self) -> bool {
        false
    }

    fn inspect(&mut self, case: &Case, _: &Layout, _: &Request) -> Option<Skip> {
        let module = raw::Module::new(&case.module);
        let is_shared = |variable: &Value| variable.ty().address_space().is_some_and(|it| SHARED_SPACES.contains(&it));
        let functions = module.functions().filter(|function| is_exported(*function) && !function.is_entry_point());
        let variables = module.variables().filter(is_shared).filter_map(|variable| match variable.is_declaration() {
            true => Some((variable, Duty::ImportVariable)),
            false => is_exported(variable).then_some((variable, Duty::ExportVariable)),
        });
        let symbols = functions.map(|function| (function, Duty::ExportFunction)).chain(variables);
        self.symbols = symbols.map(|(symbol, duty)| (symbol.name().into(), duty)).collect();
        // Vulkan has no linkage.
        self.symbols.retain(|(name, _)| !name.is_empty() && case.target().vulkan_environment().is_none());
        self.launch = if self.symbols.is_empty() { None } else { any_launch(case) };
        None
    }

    fn judge(&self, compiled: &Compiled) -> Judgement {
        let Some(launch) = &self.launch else { return Judgement::Passed };
        let words = binary::words(compiled.code);
        if words.first() != Some(&MAGIC_NUMBER) {
            return Judgement::Passed;
        }
        let linkage = Linkage::of(&words);
        let cause = self.symbols.iter().find_map(|(name, duty)| linkage.breach(name, *duty));
        cause.map_or(Judgement::Passed, |cause| compiled.changed_by_backend(cause, launch))
    }
}

/// The backend keeps a hidden definition to its module on purpose, and the passes may drop a discardable one.
fn is_exported(symbol: Value) -> bool {
    !symbol.is_external() && !symbol.is_discardable() && !symbol.is_hidden()
}

impl Linkage {
    fn of(words: &[u32]) -> Self {
        let (mut exported, mut own_variables) = (HashSet::new(), HashSet::new());
        // Names and decorations come before variables.
        let mut names = HashMap::new();
        for (op, operands) in binary::instructions(words) {
            match (op, operands) {
                (Some(Op::Name), &[id, ref name @ ..]) => drop(names.insert(id, name)),
                (Some(Op::Decorate), &[id, decoration, ref name @ .., last]) => {
                    match Decoration::from_u32(decoration) {
                        Some(Decoration::LinkageAttributes) if last != LinkageType::Import as u32 => {
                            exported.insert(binary::string(name));
                        }
                        Some(Decoration::LinkageAttributes | Decoration::BuiltIn) => drop(names.remove(&id)),
                        _ => {}
                    }
                }
                (Some(Op::Variable), &[_, id, class, ..]) if SHARED_CLASSES.iter().any(|&it| it as u32 == class) => {
                    own_variables.extend(names.remove(&id).map(binary::string));
                }
                _ => {}
            }
        }
        Self { exported, own_variables }
    }

    fn breach(&self, name: &str, duty: Duty) -> Option<&'static str> {
        match duty {
            Duty::ExportFunction => (!self.exported.contains(name)).then_some("lost export of a function"),
            Duty::ExportVariable => (!self.exported.contains(name)).then_some("lost export of a variable"),
            Duty::ImportVariable => self.own_variables.contains(name).then_some("lost import of a variable"),
        }
    }
}
