//! Debug information: a subprogram for each function, a line for each instruction, and a variable for each
//! parameter and alloca that C could declare.

use std::ptr::{null, null_mut};

use inkwell::llvm_sys::LLVMModuleFlagBehavior::LLVMModuleFlagBehaviorWarning;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::debuginfo::*;
use inkwell::llvm_sys::prelude::*;

use super::Lowering;
use crate::ir::{Definition, IrFunction, IrInstruction, Operation};
use crate::types::{I32, IrType};

/// The latest version, and clang's default.
const DWARF_VERSION: u32 = 5;

// DWARF's encodings of base types.
const BOOLEAN: u32 = 2;
const FLOAT: u32 = 4;
const SIGNED: u32 = 5;

impl Lowering<'_> {
    pub(super) fn describe(&mut self) {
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
            for (function, &raw) in
                self.ir.functions.iter().zip(&self.functions).filter(|(function, _)| !function.blocks.is_empty())
            {
                self.describe_function(builder, file, function, raw);
            }
            LLVMDIBuilderFinalize(builder);
            LLVMDisposeDIBuilder(builder);
        }
    }

    fn describe_function(
        &self,
        builder: LLVMDIBuilderRef,
        file: LLVMMetadataRef,
        function: &IrFunction,
        raw: LLVMValueRef,
    ) {
        let (ir, name) = (self.ir, &function.name);
        let instructions = function.blocks.iter().flat_map(|&block| ir[block].body.iter().chain(&ir[block].terminator));
        // SAFETY: `raw` is a function with a body, all of whose values are lowered. Every block ends in a terminator,
        // so the entry has a first instruction and each alloca a next one.
        unsafe {
            let ty = LLVMDIBuilderCreateSubroutineType(builder, file, [null_mut()].as_mut_ptr(), 1, LLVMDIFlagZero);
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
                let ty = debug_type(builder, ty)?;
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

fn debug_type(builder: LLVMDIBuilderRef, ty: &IrType) -> Option<LLVMMetadataRef> {
    let (name, encoding) = match ty {
        IrType::Int(1) => ("bool".into(), BOOLEAN),
        IrType::Int(bits @ (8 | 16 | 32 | 64)) => (format!("int{bits}_t"), SIGNED),
        IrType::Float(_) => (format!("float{}_t", ty.bits()), FLOAT),
        IrType::Pointer(space, pointee) => {
            let pointee = debug_type(builder, pointee).unwrap_or(null_mut());
            // SAFETY: The builder is live, and a null pointee stands for `void`.
            return Some(unsafe { LLVMDIBuilderCreatePointerType(builder, pointee, 64, 0, *space as u32, null(), 0) });
        }
        _ => return None,
    };
    // SAFETY: The builder is live, and the name comes with its length.
    Some(unsafe {
        LLVMDIBuilderCreateBasicType(
            builder,
            name.as_ptr().cast(),
            name.len(),
            ty.bits().max(8).into(),
            encoding,
            LLVMDIFlagZero,
        )
    })
}
