//! Debug information: a subprogram for each function, a line for each instruction, and a variable for each
//! parameter and alloca that C could declare.

use std::ptr::{null, null_mut};

use inkwell::llvm_sys::LLVMModuleFlagBehavior::LLVMModuleFlagBehaviorWarning;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::debuginfo::*;
use inkwell::llvm_sys::prelude::*;

use super::Lowering;
use super::debug_types::DebugTypes;
use crate::feature::OutputSwitch;
use crate::ir::{Definition, IrFunction, IrGlobal, IrInstruction, Operation};
use crate::keywords::Linkage;
use crate::options::Options;
use crate::types::{I32, IrType};

/// The latest version, and clang's default.
const DWARF_VERSION: u32 = 5;

impl Lowering<'_> {
    pub(super) fn describe(&mut self, options: &Options) {
        const FILE: &str = "kernel.cl";
        // SAFETY: The module is live, and each string comes with its length or is null with a length of zero. The
        // debug builder is freed once, after its last use.
        unsafe {
            for (name, version) in
                [("Dwarf Version", DWARF_VERSION), ("Debug Info Version", LLVMDebugMetadataVersion())]
            {
                let version = LLVMValueAsMetadata(LLVMConstInt(self.ty(&I32), version.into(), 0));
                LLVMAddModuleFlag(
                    self.module,
                    LLVMModuleFlagBehaviorWarning,
                    name.as_ptr().cast(),
                    name.len(),
                    version,
                );
            }
            let builder = LLVMCreateDIBuilder(self.module);
            let file = LLVMDIBuilderCreateFile(builder, FILE.as_ptr().cast(), FILE.len(), c".".as_ptr(), 1);
            let (language, kind) = (
                LLVMDWARFSourceLanguage::LLVMDWARFSourceLanguageOpenCL,
                LLVMDWARFEmissionKind::LLVMDWARFEmissionKindFull,
            );
            LLVMDIBuilderCreateCompileUnit(
                builder,
                language,
                file,
                null(),
                0,
                0,
                null(),
                0,
                0,
                null(),
                0,
                kind,
                0,
                0,
                0,
                null(),
                0,
                null(),
                0,
            );
            let (pointer_bits, is_full) = (options.triple.pointer_bits(), options.has(OutputSwitch::DebugTypes));
            let types = DebugTypes { builder, file, pointer_bits, is_full };
            if is_full {
                self.describe_variables(types);
            }
            for (function, &raw) in
                self.ir.functions.iter().zip(&self.functions).filter(|(function, _)| !function.blocks.is_empty())
            {
                self.describe_function(types, function, raw);
            }
            LLVMDIBuilderFinalize(builder);
            LLVMDisposeDIBuilder(builder);
        }
    }

    fn describe_variables(&self, types: DebugTypes) {
        let DebugTypes { builder, file, .. } = types;
        for (node, &raw) in self.ir.values.iter().zip(&self.values).filter(|(_, raw)| !raw.is_null()) {
            let Definition::Global(global) = &node.definition else { continue };
            let IrGlobal { name, symbol, initializer: Some(_), .. } = &**global else { continue };
            let Some(ty) = types.of(node.ty.space_and_pointee().1).filter(|_| symbol.linkage != Linkage::Appending)
            else {
                continue;
            };
            let is_local = matches!(symbol.linkage, Linkage::Internal | Linkage::Private).into();
            // SAFETY: `raw` is a global variable, and each string comes with its length or is null with none.
            unsafe {
                let expression = LLVMDIBuilderCreateExpression(builder, null_mut(), 0);
                let (text, length) = (name.as_ptr().cast(), name.len());
                let variable = LLVMDIBuilderCreateGlobalVariableExpression(
                    builder,
                    file,
                    text,
                    length,
                    null(),
                    0,
                    file,
                    1,
                    ty,
                    is_local,
                    expression,
                    null_mut(),
                    0,
                );
                LLVMGlobalSetMetadata(raw, self.metadata_kind("dbg"), variable);
            }
        }
    }

    fn describe_function(&self, types: DebugTypes, function: &IrFunction, raw: LLVMValueRef) {
        let (ir, name, DebugTypes { builder, file, .. }) = (self.ir, &function.name, types);
        let parameters = function.parameters.iter().map(|&parameter| &ir[parameter].ty);
        let ty = types.signature([&function.result].into_iter().chain(parameters));
        let instructions = function.blocks.iter().flat_map(|&block| ir[block].body.iter().chain(&ir[block].terminator));
        // SAFETY: `raw` is a function with a body, all of whose values are lowered. Every block ends in a terminator,
        // so the entry has a first instruction and each alloca a next one.
        unsafe {
            let scope = LLVMDIBuilderCreateFunction(
                builder,
                file,
                name.as_ptr().cast(),
                name.len(),
                null(),
                0,
                file,
                1,
                ty,
                0,
                1,
                1,
                LLVMDIFlagZero,
                0,
            );
            LLVMSetSubprogram(raw, scope);
            let location = |line| LLVMDIBuilderCreateDebugLocation(self.context, line, 1, scope, null_mut());
            let expression = LLVMDIBuilderCreateExpression(builder, null_mut(), 0);
            let variable = |ty: &IrType| {
                let ty = types.of(ty)?;
                Some(LLVMDIBuilderCreateAutoVariable(
                    builder,
                    scope,
                    c"x".as_ptr(),
                    1,
                    file,
                    1,
                    ty,
                    1,
                    LLVMDIFlagZero,
                    0,
                ))
            };
            let first = LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(raw));
            for &parameter in &function.parameters {
                if let Some(variable) = variable(&ir[parameter].ty) {
                    LLVMDIBuilderInsertDbgValueRecordBefore(
                        builder,
                        self.values[parameter.0 as usize],
                        variable,
                        expression,
                        location(1),
                        first,
                    );
                }
            }
            for (&value, line) in instructions.zip(2..) {
                let raw = self.values[value.0 as usize];
                if !LLVMIsAInstruction(raw).is_null() {
                    LLVMInstructionSetDebugLoc(raw, location(line));
                }
                if let Definition::Instruction(IrInstruction { operation: Operation::Alloca(_), .. }) =
                    ir[value].definition
                    && let Some(variable) = variable(ir[value].ty.space_and_pointee().1)
                {
                    LLVMDIBuilderInsertDeclareRecordBefore(
                        builder,
                        raw,
                        variable,
                        expression,
                        location(line),
                        LLVMGetNextInstruction(raw),
                    );
                }
            }
        }
    }
}
