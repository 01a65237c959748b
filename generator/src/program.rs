//! A decoded program, ready to be lowered and launched.

use std::collections::BTreeSet;

use inkwell::context::Context;
use inkwell::module::Module;
use kernelsmith_model::{Dialect, Flags, Launch, LeafType, Switch};

use crate::build::{self, BuiltProgram};
use crate::example::{self, GrammarPart};
use crate::feature::OutputSwitch;
use crate::input::Input;
use crate::ir::Definition;
use crate::lower;
use crate::options::{Options, Triple};
use crate::types::IrType;

/// A valid, terminating program with no undefined behaviour, and what it is compiled and launched with.
pub struct Program {
    options: Options,
    built: BuiltProgram,
}

impl Program {
    /// Builds the program that an input stands for, in the default dialect.
    pub fn new(input: &Input) -> Self {
        Self::in_dialect(input, &Dialect::default())
    }

    /// Builds it with a build's layout, spellings and tokens. It is [`Input::restrict`] that removes what a build lacks.
    pub fn in_dialect(input: &Input, dialect: &Dialect) -> Self {
        Self { options: input.options.clone(), built: build::program(input, dialect) }
    }

    /// The simplest program for a triple that uses all of `parts`.
    pub fn example(triple: Triple, parts: &[GrammarPart], dialect: &Dialect) -> Self {
        let mut program = Self::in_dialect(&example::input(triple, parts, dialect), dialect);
        for &part in parts {
            if let GrammarPart::Extension(extension) = part {
                program.built.extensions.insert(extension);
            }
        }
        program
    }

    /// A module with one function `name`, which takes a number of the type `ty` and perhaps others, and computes
    /// another of that type. It needs no extension, and touches no memory. Some numbers give none.
    pub fn fragment(triple: Triple, ty: LeafType, name: &str, number: u64, dialect: &Dialect) -> Option<Self> {
        let ty = IrType::of_leaf(ty)?;
        let input = Input::fragment(triple, &ty, number, dialect)?;
        let built = build::fragment(&input, &ty, name, dialect);
        built.extensions.is_empty().then_some(Self { options: input.options, built })
    }

    /// Flags that suit any program for a triple: some of the options, and a few extensions.
    pub fn any_flags(triple: Triple, number: u64, dialect: &Dialect) -> Flags {
        Self::in_dialect(&Input::with_any_switches(triple, number, dialect), dialect).flags()
    }

    /// Builds the LLVM module.
    pub fn lower<'ctx>(&self, context: &'ctx Context) -> Module<'ctx> {
        lower::module(&self.built.module, &self.options, context)
    }

    /// The target.
    pub fn triple(&self) -> Triple {
        self.options.triple
    }

    /// What `llc` must be given beside the triple and the level.
    pub fn flags(&self) -> Flags {
        let spellings = &self.built.module.spellings;
        let spelt = |name| spellings.get(name).map_or(name, String::as_str);
        let switches = [
            (self.options.has(OutputSwitch::VerifyMachineinstrs), Switch::VerifyMachineCode),
            (self.options.has_debug_info(), Switch::DebugInfo),
        ];
        Flags {
            extensions: self.extensions().into_iter().map(|name| format!("+{}", spelt(name))).collect(),
            switches: switches.into_iter().filter_map(|(is_on, flag)| is_on.then_some(flag)).collect(),
            assembly: self.options.has(OutputSwitch::Assembly),
            skips_o2_passes: false,
        }
    }

    /// The work sizes and arguments of each entry point.
    pub fn launches(&self) -> &[Launch] {
        &self.built.launches
    }

    /// The extensions that it needs, as the tables spell them.
    pub fn extensions(&self) -> BTreeSet<&'static str> {
        self.built.extensions.iter().map(Into::into).collect()
    }

    /// The intrinsics that it calls, as the tables spell them.
    pub fn intrinsics(&self) -> BTreeSet<&'static str> {
        let name = |definition: &Definition| match definition {
            Definition::Intrinsic(name, _) => Some(*name),
            _ => None,
        };
        self.built.module.values.iter().filter_map(|value| name(&value.definition)).collect()
    }

    /// Its extensions and its intrinsics.
    pub fn names(&self) -> BTreeSet<&'static str> {
        &self.extensions() | &self.intrinsics()
    }
}
