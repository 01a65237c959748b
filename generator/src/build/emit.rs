//! Appending instructions and blocks.

use super::{NATURAL_ALIGN, ProgramBuilder};
use crate::ir::{
    Block, BlockId, Convention, Definition, FunctionId, IrAttribute, IrFunction, IrInstruction, MemoryAccess,
    Operation, ValueId, ValueNode,
};
use crate::keywords::{InstructionFlags, PlainOpcode};
use crate::types::{AddrSpace, BOOL, I32, IrType};

impl ProgramBuilder<'_> {
    pub(super) fn ty(&self, value: ValueId) -> IrType {
        self.module[value].ty.clone()
    }

    pub(super) fn pointee(&self, pointer: ValueId) -> IrType {
        self.module[pointer].ty.space_and_pointee().1.clone()
    }

    pub(super) fn space(&self, pointer: ValueId) -> AddrSpace {
        self.module[pointer].ty.space_and_pointee().0
    }

    pub(super) fn function(&self) -> FunctionId {
        self.module[self.block].function
    }

    pub(super) fn add_value(&mut self, ty: IrType, definition: Definition) -> ValueId {
        self.module.values.push(ValueNode {
            ty,
            definition,
            owner: None,
            fixed: false,
            is_output: false,
            is_result: false,
        });
        ValueId(self.module.values.len() as u32 - 1)
    }

    pub(super) fn add_function(&mut self, function: IrFunction) -> FunctionId {
        self.module.functions.push(function);
        FunctionId(self.module.functions.len() as u32 - 1)
    }

    pub(super) fn add_parameter(&mut self, function: FunctionId, ty: IrType, name: String) -> ValueId {
        let parameter = self.add_value(ty, Definition::Parameter { name, attributes: Vec::new() });
        self.module[parameter].owner = Some(function);
        self.module[function].parameters.push(parameter);
        parameter
    }

    pub(super) fn add_attribute(&mut self, parameter: ValueId, attribute: IrAttribute) {
        if let Definition::Parameter { attributes, .. } = &mut self.module[parameter].definition {
            attributes.push(attribute);
        }
    }

    /// Adds a function with a body, and moves into it.
    pub(super) fn begin_function(&mut self, function: IrFunction) -> FunctionId {
        let function = self.add_function(function);
        for _prologue_then_entry in 0..2 {
            self.module.blocks.push(Block {
                name: "entry",
                function,
                loop_token: None,
                body: Vec::new(),
                terminator: None,
            });
            self.enter(BlockId(self.module.blocks.len() as u32 - 1));
        }
        function
    }

    /// A block in the same function and loop as the current one.
    pub(super) fn new_block(&mut self, name: &'static str) -> BlockId {
        let Block { function, loop_token, .. } = self.module[self.block];
        self.module.blocks.push(Block { name, function, loop_token, body: Vec::new(), terminator: None });
        BlockId(self.module.blocks.len() as u32 - 1)
    }

    /// Places a new block after the function's others, and moves into it.
    pub(super) fn enter(&mut self, block: BlockId) {
        self.block = block;
        let function = self.function();
        self.module[function].blocks.push(block);
    }

    /// Builds at the end of another block, before its terminator.
    pub(super) fn in_block<T>(&mut self, block: BlockId, build: impl FnOnce(&mut Self) -> T) -> T {
        let resume = std::mem::replace(&mut self.block, block);
        let result = build(self);
        self.block = resume;
        result
    }

    /// Builds a value at the start of a function, where it dominates everything.
    pub(super) fn in_prologue(&mut self, function: FunctionId, build: impl FnOnce(&mut Self) -> ValueId) -> ValueId {
        self.in_block(self.module[function].blocks[0], build)
    }

    /// The value as the current function sees it: a helper takes a parameter for each value of its caller.
    pub(super) fn capture(&mut self, value: ValueId) -> ValueId {
        let function = self.function();
        if self.module[value].owner.is_none_or(|owner| owner == function) {
            return value;
        }
        let captures = &mut self.module[function].captures;
        if let Some(index) = captures.iter().position(|&captured| captured == value) {
            return self.module[function].parameters[index];
        }
        captures.push(value);
        let name = format!("p{}", captures.len() - 1);
        let parameter = self.add_parameter(function, self.ty(value), name);
        self.module[parameter].fixed = self.module[value].fixed;
        parameter
    }

    fn instruction(&mut self, ty: IrType, operation: Operation, operands: &[ValueId]) -> ValueId {
        let operands = operands.iter().map(|&operand| self.capture(operand)).collect();
        let instruction = IrInstruction {
            operation,
            operands,
            flags: InstructionFlags::empty(),
            attributes: Vec::new(),
            metadata: Vec::new(),
        };
        let value = self.add_value(ty, Definition::Instruction(instruction));
        self.module[value].owner = Some(self.function());
        value
    }

    pub(super) fn emit(&mut self, ty: IrType, operation: Operation, operands: &[ValueId]) -> ValueId {
        let value = self.instruction(ty, operation, operands);
        self.module[self.block].body.push(value);
        value
    }

    pub(super) fn terminate(&mut self, operation: Operation, operands: &[ValueId]) -> ValueId {
        let value = self.instruction(IrType::Void, operation, operands);
        self.module[self.block].terminator = Some(value);
        value
    }

    pub(super) fn edit(&mut self, value: ValueId) -> &mut IrInstruction {
        match &mut self.module[value].definition {
            Definition::Instruction(instruction) => instruction,
            _ => panic!("not an instruction"),
        }
    }

    pub(super) fn latest_instruction(&self) -> ValueId {
        *self.module[self.block].body.last().expect("an instruction was just built")
    }

    pub(super) fn branch(&mut self, target: BlockId) -> ValueId {
        self.terminate(Operation::Branch(vec![target]), &[])
    }

    pub(super) fn branch_if(&mut self, condition: ValueId, then: BlockId, otherwise: BlockId) -> ValueId {
        self.terminate(Operation::Branch(vec![then, otherwise]), &[condition])
    }

    pub(super) fn plain(&mut self, opcode: PlainOpcode, ty: IrType, operands: &[ValueId]) -> ValueId {
        self.emit(ty, Operation::Plain(opcode), operands)
    }

    pub(super) fn binary(&mut self, opcode: PlainOpcode, left: ValueId, right: ValueId) -> ValueId {
        let compares = matches!(opcode, PlainOpcode::ICmp(_) | PlainOpcode::FCmp(_));
        let ty = if compares { BOOL.with_lanes(self.module[left].ty.lanes()) } else { self.ty(left) };
        self.plain(opcode, ty, &[left, right])
    }

    /// A binary instruction or comparison whose right operand is an integer constant.
    pub(super) fn binary_with(&mut self, opcode: PlainOpcode, left: ValueId, right: u128) -> ValueId {
        let right = self.integer(&self.ty(left), right);
        self.binary(opcode, left, right)
    }

    pub(super) fn select(&mut self, condition: ValueId, then: ValueId, otherwise: ValueId) -> ValueId {
        self.plain(PlainOpcode::Select, self.ty(then), &[condition, then, otherwise])
    }

    /// Zero-extends or truncates each lane.
    pub(super) fn resize(&mut self, value: ValueId, bits: u8) -> ValueId {
        let from = self.ty(value);
        let opcode = if from.bits() < bits { PlainOpcode::ZExt } else { PlainOpcode::Trunc };
        if from.bits() == bits {
            value
        } else {
            self.plain(opcode, IrType::Int(bits).with_lanes(from.lanes()), &[value])
        }
    }

    /// A lane of a vector, or a member of an aggregate.
    pub(super) fn extract(&mut self, composite: ValueId, index: u32) -> ValueId {
        let ty = self.ty(composite);
        if ty.is_aggregate() {
            return self.emit(ty.member(index).clone(), Operation::ExtractValue(index), &[composite]);
        }
        let lane = self.integer(&I32, index.into());
        self.plain(PlainOpcode::ExtractElement, ty.element().clone(), &[composite, lane])
    }

    pub(super) fn insert(&mut self, composite: ValueId, index: u32, member: ValueId) -> ValueId {
        let ty = self.ty(composite);
        if ty.is_aggregate() {
            return self.emit(ty, Operation::InsertValue(index), &[composite, member]);
        }
        let lane = self.integer(&I32, index.into());
        self.plain(PlainOpcode::InsertElement, ty, &[composite, member, lane])
    }

    pub(super) fn alloca(&mut self, ty: &IrType) -> ValueId {
        let operation = Operation::Alloca(self.align_of(ty));
        self.in_prologue(self.function(), |this| this.emit(ty.pointer(AddrSpace::Private), operation, &[]))
    }

    pub(super) fn load(&mut self, pointer: ValueId) -> ValueId {
        self.load_aligned(pointer, NATURAL_ALIGN)
    }

    /// Loads with the pointee's alignment, or with `known` if that is less.
    pub(super) fn load_aligned(&mut self, pointer: ValueId, known: u32) -> ValueId {
        let ty = self.pointee(pointer);
        let access = MemoryAccess { align: self.align_of(&ty).min(known), atomic: None };
        let pointer = self.as_the_language_sees(pointer);
        self.emit(ty, Operation::Load(access), &[pointer])
    }

    pub(super) fn store(&mut self, pointer: ValueId, value: ValueId) {
        self.store_aligned(pointer, value, NATURAL_ALIGN);
    }

    pub(super) fn store_aligned(&mut self, pointer: ValueId, value: ValueId, known: u32) {
        let access = MemoryAccess { align: self.align_of(&self.module[value].ty).min(known), atomic: None };
        let pointer = self.as_the_language_sees(pointer);
        self.emit(IrType::Void, Operation::Store(access), &[pointer, value]);
    }

    /// The pointer, cast to generic if the target's language has no other kind.
    fn as_the_language_sees(&mut self, pointer: ValueId) -> ValueId {
        let is_specific = matches!(self.space(pointer), AddrSpace::Private | AddrSpace::Global | AddrSpace::Local);
        if self.target().is_generic && is_specific { self.cast_to(pointer, AddrSpace::Generic) } else { pointer }
    }

    /// A pointer into the same object as `pointer`, which knows as much about it.
    pub(super) fn derive(&mut self, pointer: ValueId, ty: IrType, operation: Operation, rest: &[ValueId]) -> ValueId {
        let derived = self.emit(ty, operation, &[&[pointer], rest].concat());
        self.module[derived].is_output = self.module[pointer].is_output;
        derived
    }

    /// Indexes `pointer` as an array of `source`, giving a pointer to `pointee`.
    pub(super) fn gep(&mut self, source: IrType, pointer: ValueId, indices: &[ValueId], pointee: &IrType) -> ValueId {
        let ty = pointee.pointer(self.space(pointer));
        let derived = self.derive(pointer, ty, Operation::Gep(source), indices);
        self.edit(derived).flags = InstructionFlags::INBOUNDS;
        derived
    }

    /// The address of an element of the array that `pointer` points to.
    pub(super) fn element_at(&mut self, pointer: ValueId, index: ValueId) -> ValueId {
        let (array, zero) = (self.pointee(pointer), self.integer(&self.ty(index), 0));
        let element = array.member(0).clone();
        self.gep(array, pointer, &[zero, index], &element)
    }

    /// The same address as a pointer to another type. LLVM needs no instruction for that.
    pub(super) fn retype(&mut self, pointer: ValueId, pointee: &IrType) -> ValueId {
        self.derive(pointer, pointee.pointer(self.space(pointer)), Operation::Plain(PlainOpcode::BitCast), &[])
    }

    pub(super) fn cast_to(&mut self, pointer: ValueId, space: AddrSpace) -> ValueId {
        self.derive(pointer, self.pointee(pointer).pointer(space), Operation::Plain(PlainOpcode::AddrSpaceCast), &[])
    }

    pub(super) fn intrinsic(
        &mut self,
        name: &'static str,
        overloads: &[IrType],
        result: IrType,
        arguments: &[ValueId],
    ) -> ValueId {
        let callee = self.add_value(IrType::Void, Definition::Intrinsic(name, overloads.to_vec()));
        let needs_token = self.is_shader() && result != IrType::Token && self.module.convergent.contains(name);
        let token = needs_token.then(|| self.token());
        let operands = [&[callee], token.as_slice(), arguments].concat();
        self.emit(result, Operation::Call { like: None, token: needs_token }, &operands)
    }

    pub(super) fn address_of(&mut self, function: FunctionId) -> ValueId {
        self.add_value(IrType::Void.pointer(self.target().code_space), Definition::Function(function))
    }

    pub(super) fn call(&mut self, function: FunctionId, arguments: &[ValueId]) -> ValueId {
        let callee = self.address_of(function);
        self.call_through(callee, function, arguments)
    }

    /// Calls something that has the type and attributes of the function `like`.
    pub(super) fn call_through(&mut self, callee: ValueId, like: FunctionId, arguments: &[ValueId]) -> ValueId {
        let operation = Operation::Call { like: Some(like), token: false };
        let call = self.emit(self.module[like].result.clone(), operation, &[&[callee], arguments].concat());
        if self.module[like].attributes.contains(&IrAttribute::Flag("convergent")) {
            self.add_token(call);
        }
        call
    }

    /// Declares a library function, once, for arguments like these.
    pub(super) fn declare(
        &mut self,
        name: String,
        result: IrType,
        arguments: &[ValueId],
        attributes: &[IrAttribute],
    ) -> FunctionId {
        if let Some(Definition::Function(known)) = self.declared.get(&name).map(|&value| &self.module[value].definition)
        {
            return *known;
        }
        let (convention, attributes) = (Convention::SpirFunc, attributes.to_vec());
        let function = self.add_function(IrFunction {
            name: name.clone(),
            convention,
            result,
            attributes,
            ..IrFunction::default()
        });
        for &argument in arguments {
            self.add_parameter(function, self.ty(argument), String::new());
        }
        let address = self.address_of(function);
        self.declared.insert(name, address);
        function
    }
}
