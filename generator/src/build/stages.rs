//! What vertex and pixel shaders have beyond compute shaders: inputs, outputs and `discard`.

use spirv::Decoration;

use super::ProgramBuilder;
use crate::input::Step;
use crate::ir::{IrGlobal, Metadata, ValueId};
use crate::keywords::Symbol;
use crate::ops::OpRow;
use crate::target::TargetTrait;
use crate::types::{AddrSpace, BOOL, I32, IrType};

/// Every Vulkan device has so many locations in each direction, a pixel shader's outputs included.
const MAX_LOCATIONS: u32 = 4;

/// A location holds four words.
const LOCATION_BYTES: u32 = 16;

impl ProgramBuilder<'_> {
    pub(super) fn stage_input(&mut self, step: &Step) {
        let ty = step.result(self.target().pointer_bits).expect("repair checked it");
        if let Some(variable) = self.stage_variable(step.op.op(), &ty, AddrSpace::Input) {
            let value = self.load(variable);
            self.define(value);
        }
    }

    pub(super) fn stage_output(&mut self, step: &Step) {
        let value = self.row_operands(step)[0];
        match self.stage_variable(step.op.op(), &self.ty(value), AddrSpace::Output) {
            Some(variable) => self.store(variable, value),
            None => self.observe(value),
        }
    }

    /// The row's builtin variable, or one at the next free location if there is one.
    fn stage_variable(&mut self, op: &OpRow, ty: &IrType, space: AddrSpace) -> Option<ValueId> {
        let is_input = space == AddrSpace::Input;
        let (name, mut decorations) = match op.properties.builtin {
            Some(builtin) => (format!("{builtin:?}"), vec![vec![Decoration::BuiltIn as u32, builtin as u32]]),
            None => {
                let needed = self.size_of(ty).div_ceil(LOCATION_BYTES);
                let taken = &mut self.kernel.resources.locations[usize::from(is_input)];
                let location = Some(*taken).filter(|first| first + needed <= MAX_LOCATIONS)?;
                *taken += needed;
                let name = format!("{}{location}", if is_input { "IN" } else { "OUT" });
                (name, vec![vec![Decoration::Location as u32, location]])
            }
        };
        if let Some(&known) = self.declared.get(&name) {
            return Some(known);
        }
        // Vulkan interpolates neither integers nor doubles.
        if is_input && self.target().has(TargetTrait::Pixel) && (!ty.is_float() || ty.bits() == 64) {
            decorations.push(vec![Decoration::Flat as u32]);
        }
        let decorations = decorations.into_iter().map(|words| {
            Metadata::Node(words.into_iter().map(|word| Metadata::Constant(self.integer(&I32, word.into()))).collect())
        });
        let global = IrGlobal {
            name: name.clone(),
            symbol: Symbol::HIDDEN,
            constant: is_input,
            externally_initialized: is_input,
            thread_local: true,
            metadata: vec![("spirv.Decorations", Metadata::Node(decorations.collect()))],
            ..IrGlobal::default()
        };
        let variable = self.add_global(ty, space, global);
        self.declared.insert(name, variable);
        Some(variable)
    }

    /// HLSL's `clip`.
    pub(super) fn discard(&mut self) {
        let condition = self.operand(&BOOL);
        self.when(condition, |this| _ = this.intrinsic("llvm.spv.discard", &[], IrType::Void, &[]));
    }
}
