//! Gives a finished program the look of a front end's output before any pass has run: a variable for everything.

use rustc_hash::FxHashMap;

use super::ProgramBuilder;
use crate::feature::OutputSwitch;
use crate::ir::{
    BlockId, Definition, FunctionId, IrAttribute, IrInstruction, MemoryAccess, Metadata, Operation, ValueId,
};
use crate::types::{I64, IrType, MAX_SHADER_LANES};

/// The type that may alias any other.
const ANY_TYPE: &str = "omnipotent char";

impl ProgramBuilder<'_> {
    pub(super) fn unoptimize(&mut self) {
        for function in (0..self.module.functions.len() as u32).map(FunctionId) {
            let blocks = self.module[function].blocks.clone();
            let Some(&prologue) = blocks.first() else { continue };
            blocks.iter().for_each(|&block| self.demote_phis(block));
            let mut variables = FxHashMap::default();
            for &block in &blocks {
                let parameters = if block == prologue { self.module[function].parameters.clone() } else { Vec::new() };
                self.keep_in_variables(block, &parameters, &mut variables);
            }
            self.mark_unoptimized(function);
        }
    }

    /// Whether a front end would declare a variable of this type. Logical addressing has none for pointers.
    fn suits_variable(&self, ty: &IrType) -> bool {
        match ty {
            _ if ty.stays_in_its_block() => false,
            IrType::Pointer(..) | IrType::Opaque(_) => !self.is_shader(),
            IrType::Vector(lanes, _) if self.is_shader() && *lanes > MAX_SHADER_LANES => false,
            _ => ty.is_plain() && !ty.is_aggregate(),
        }
    }

    fn operation_of(&self, value: ValueId) -> Option<&Operation> {
        match &self.module[value].definition {
            Definition::Instruction(instruction) => Some(&instruction.operation),
            _ => None,
        }
    }

    fn is_phi(&self, value: ValueId) -> bool {
        matches!(self.operation_of(value), Some(Operation::Phi(_)))
    }

    /// Turns each phi into a load of a variable that the predecessors store to.
    fn demote_phis(&mut self, block: BlockId) {
        self.block = block;
        for value in self.module[block].body.clone() {
            let ty = self.ty(value);
            let Some(Operation::Phi(from)) = self.operation_of(value).filter(|_| self.suits_variable(&ty)) else {
                continue;
            };
            let (from, variable) = (from.clone(), self.alloca(&ty));
            for (predecessor, incoming) in from.into_iter().zip(self.edit(value).operands.clone()) {
                self.in_block(predecessor, |this| this.store(variable, incoming));
            }
            let load = Operation::Load(MemoryAccess { align: self.align_of(&ty), atomic: None });
            let IrInstruction { operation, operands, .. } = self.edit(value);
            (*operation, *operands) = (load, vec![variable]);
        }
        let mut body = std::mem::take(&mut self.module[block].body);
        body.sort_by_key(|&value| !self.is_phi(value));
        self.module[block].body = body;
    }

    /// Stores each parameter and each step's result to a variable, and loads that at each use.
    fn keep_in_variables(&mut self, block: BlockId, parameters: &[ValueId], variables: &mut FxHashMap<u32, ValueId>) {
        self.block = block;
        let body = std::mem::take(&mut self.module[block].body);
        parameters.iter().for_each(|&parameter| self.assign(parameter, variables));
        for value in body {
            if !self.is_phi(value) {
                self.load_operands(value, variables);
            }
            self.module[block].body.push(value);
            if self.module[value].is_result {
                self.assign(value, variables);
            }
        }
        if let Some(terminator) = self.module[block].terminator {
            self.load_operands(terminator, variables);
        }
    }

    fn assign(&mut self, value: ValueId, variables: &mut FxHashMap<u32, ValueId>) {
        let ty = self.ty(value);
        let is_memory = match &self.module[value].definition {
            Definition::Parameter { attributes, .. } => {
                attributes.iter().any(|it| matches!(it, IrAttribute::Typed(..)))
            }
            _ => matches!(self.operation_of(value), Some(Operation::Alloca(_))),
        };
        if self.suits_variable(&ty) && !is_memory {
            let variable = self.alloca(&ty);
            self.store(variable, value);
            self.tag_latest_access(&ty);
            variables.insert(value.0, variable);
        }
    }

    fn load_operands(&mut self, instruction: ValueId, variables: &FxHashMap<u32, ValueId>) {
        for (position, operand) in self.edit(instruction).operands.clone().into_iter().enumerate() {
            if let Some(&variable) = variables.get(&operand.0) {
                self.edit(instruction).operands[position] = self.load(variable);
                self.tag_latest_access(&self.ty(operand));
            }
        }
    }

    /// As in clang, code has TBAA unless it is marked `optnone`. Only variables get it, since other memory may be punned.
    fn tag_latest_access(&mut self, ty: &IrType) {
        if self.options.has(OutputSwitch::Optnone) {
            return;
        }
        let zero = Metadata::Constant(self.integer(&I64, 0));
        let below = |name: String, parent| Metadata::Node(vec![Metadata::Text(name), parent, zero.clone()]);
        let any = below(ANY_TYPE.into(), Metadata::Node(vec![Metadata::Text("Simple C/C++ TBAA".into())]));
        let node = match ty {
            IrType::Int(bits @ 16..) => below(format!("int{bits}_t"), any),
            IrType::Float(float) => below(format!("{float:?}").to_lowercase(), any),
            IrType::Pointer(..) => below("any pointer".into(), any),
            _ => any,
        };
        let access = self.latest_instruction();
        self.edit(access).metadata.push(("tbaa", Metadata::Node(vec![node.clone(), node, zero])));
    }

    fn mark_unoptimized(&mut self, function: FunctionId) {
        let attributes = &mut self.module[function].attributes;
        if self.options.has(OutputSwitch::Optnone) && !attributes.contains(&IrAttribute::Flag("alwaysinline")) {
            attributes.extend(["noinline", "optnone"].map(IrAttribute::Flag));
        }
    }
}
