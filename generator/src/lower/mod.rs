//! From a program to an LLVM module: the only part of the generator that touches LLVM.
//!
//! inkwell owns the context, the module and the builder. Its typed values cannot hold target extension types or
//! tokens, and lack freeze, named scopes and several flags, so values stay raw, through its `llvm_sys`.
#![allow(unsafe_code)]

mod debug;
mod debug_types;
mod instructions;
mod intrinsics;
mod keywords;
mod values;

use std::ffi::CString;
use std::ptr::null_mut;

use inkwell::context::Context;
use inkwell::llvm_sys::LLVMAttributeFunctionIndex;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::*;
use inkwell::module::Module;
use inkwell::targets::TargetTriple;

use crate::feature::OutputSwitch;
use crate::ir::{Definition, FunctionId, IrFunction, IrInstruction, IrModule, Operation};
use crate::options::Options;
use crate::types::IrType;

/// Every raw pointer here belongs to the one context, which outlives the lowering, and `build` makes only well-typed
/// instructions. Those two facts are what the `unsafe` blocks of this module rely on.
struct Lowering<'a> {
    ir: &'a IrModule,
    context: LLVMContextRef,
    module: LLVMModuleRef,
    builder: LLVMBuilderRef,
    /// By the ids of `ir`. Null until lowered.
    values: Vec<LLVMValueRef>,
    blocks: Vec<LLVMBasicBlockRef>,
    functions: Vec<LLVMValueRef>,
    /// The identified structs, if the options ask for those.
    structs: Option<Vec<(IrType, LLVMTypeRef)>>,
    names_values: bool,
    names_blocks: bool,
    /// Whether the build or the linked LLVM spells any name in another way than the tables, or the latter lacks one.
    has_other_spellings: bool,
}

fn c_string(text: &str) -> CString {
    CString::new(text).expect("names have no zero byte")
}

pub(crate) fn module<'ctx>(ir: &IrModule, options: &Options, context: &'ctx Context) -> Module<'ctx> {
    let (module, builder) = (context.create_module("kernelsmith"), context.create_builder());
    module.set_triple(&TargetTriple::create(&options.triple.to_string()));
    // SAFETY: The module is live, and LLVM copies the string before the statement ends.
    unsafe { LLVMSetDataLayout(module.as_mut_ptr(), c_string(&options.triple.data_layout()).as_ptr()) };
    let mut lowering = Lowering {
        ir,
        context: context.raw(),
        module: module.as_mut_ptr(),
        builder: builder.as_mut_ptr(),
        values: vec![null_mut(); ir.values.len()],
        blocks: vec![null_mut(); ir.blocks.len()],
        functions: Vec::new(),
        structs: options.has(OutputSwitch::NamedStructs).then(Vec::new),
        names_values: options.has(OutputSwitch::ValueNames),
        names_blocks: !options.has(OutputSwitch::UnnamedBlocks),
        has_other_spellings: !ir.spellings.is_empty(),
    };
    lowering.functions = ir.functions.iter().map(|function| lowering.declare(function)).collect();
    for function in 0..ir.functions.len() as u32 {
        lowering.define(FunctionId(function));
    }
    for &root in &ir.roots {
        lowering.value(root);
    }
    for (name, metadata) in &ir.metadata {
        let operand = lowering.metadata_value(metadata);
        // SAFETY: The module is live, and `build` gives named metadata only nodes as operands.
        unsafe { LLVMAddNamedMetadataOperand(lowering.module, c_string(name).as_ptr(), operand) };
    }
    lowering.adapt_intrinsics();
    if options.has_debug_info() {
        lowering.describe(options);
    }
    module
}

impl Lowering<'_> {
    fn function_type(&mut self, function: &IrFunction) -> LLVMTypeRef {
        let ir = self.ir;
        let mut parameters: Vec<_> = function.parameters.iter().map(|&parameter| self.ty(&ir[parameter].ty)).collect();
        // SAFETY: The types belong to the context, and the count is that of the vector.
        unsafe {
            LLVMFunctionType(
                self.ty(&function.result),
                parameters.as_mut_ptr(),
                parameters.len() as u32,
                function.variadic.into(),
            )
        }
    }

    /// The attributes of the function's parameters, with LLVM's index for each.
    fn parameter_attributes(&mut self, function: &IrFunction) -> Vec<(u32, LLVMAttributeRef)> {
        let mut all = Vec::new();
        for (&parameter, index) in function.parameters.iter().zip(1..) {
            if let Definition::Parameter { attributes, .. } = &self.ir[parameter].definition {
                all.extend(attributes.iter().map(|attribute| (index, self.attribute(attribute))));
            }
        }
        all
    }

    fn declare(&mut self, function: &IrFunction) -> LLVMValueRef {
        if function.is_only_a_type {
            return null_mut();
        }
        // SAFETY: The function is new in the live module, and its type has one parameter for each index that is used
        // here.
        unsafe {
            let raw = LLVMAddFunction(self.module, c_string(&function.name).as_ptr(), self.function_type(function));
            LLVMSetFunctionCallConv(raw, function.convention as u32);
            values::set_symbol(raw, function.symbol);
            for attribute in &function.attributes {
                LLVMAddAttributeAtIndex(raw, LLVMAttributeFunctionIndex, self.attribute(attribute));
            }
            for (index, attribute) in self.parameter_attributes(function) {
                LLVMAddAttributeAtIndex(raw, index, attribute);
            }
            for (&parameter, index) in function.parameters.iter().zip(0..) {
                let value = LLVMGetParam(raw, index);
                self.values[parameter.0 as usize] = value;
                if let Definition::Parameter { name, .. } = &self.ir[parameter].definition {
                    LLVMSetValueName2(value, name.as_ptr().cast(), name.len());
                }
            }
            raw
        }
    }

    fn define(&mut self, id: FunctionId) {
        let (ir, raw) = (self.ir, self.functions[id.0 as usize]);
        self.attach(raw, &ir[id].metadata);
        let [prologue, blocks @ ..] = &ir[id].blocks[..] else { return };
        for &block in blocks {
            let name = c_string(if self.names_blocks { ir[block].name } else { "" });
            // SAFETY: `raw` is a function, since one that is only a type has no blocks and returned above.
            self.blocks[block.0 as usize] = unsafe { LLVMAppendBasicBlockInContext(self.context, raw, name.as_ptr()) };
        }
        self.blocks[prologue.0 as usize] = self.blocks[blocks[0].0 as usize];
        for &block in &ir[id].blocks {
            // SAFETY: Each of the function's blocks was made just above.
            unsafe { LLVMPositionBuilderAtEnd(self.builder, self.blocks[block.0 as usize]) };
            for &value in ir[block].body.iter().chain(&ir[block].terminator) {
                self.values[value.0 as usize] = self.instruction(value);
            }
        }
        // A phi may name values that come after it.
        for &value in blocks.iter().flat_map(|&block| &ir[block].body) {
            if let Definition::Instruction(IrInstruction { operation: Operation::Phi(from), operands, .. }) =
                &ir[value].definition
            {
                let mut from: Vec<_> = from.iter().map(|block| self.blocks[block.0 as usize]).collect();
                // SAFETY: The value is a phi, which the builder never folds, and `build` gives it as many operands as
                // blocks.
                unsafe {
                    LLVMAddIncoming(
                        self.value(value),
                        self.value_list(operands).as_mut_ptr(),
                        from.as_mut_ptr(),
                        from.len() as u32,
                    )
                };
            }
        }
    }
}
