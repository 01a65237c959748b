//! Debug information: a subprogram for each function, a line for each instruction, and a variable for each
//! parameter and alloca that C could declare.

use std::ptr::{null, null_mut};

use inkwell::llvm_sys::LLVMModuleFlagBehavior::LLVMModuleFlagBehaviorWarning;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::debuginfo::*;
use inkwell::llvm_sys::prelude::*;

use super::Lowering;
use crate::ir::{Definition, Function, Instruction, Operation};
use crate::types::{I32, Type};

// DWARF's encodings of base types.
const BOOLEAN: u32 = 2;
const FLOAT: u32 = 4;
const SIGNED: u32 = 5;

impl Lowering<'_> {
    pub(super) fn describe(&mut self) {
        const FILE: &str = "kernel.cl";
        unsafe {
            for (name, version) in [("Dwarf Version", 5), ("Debug Info Version", LLVMDebugMetadataVersion())] {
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
                self.ir.functions.iter().zip(&self.functions).filter(|pair| !pair.0.blocks.is_empty())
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
        function: &Function,
        raw: LLVMValueRef,
    ) {
        let (ir, name) = (self.ir, &function.name);
        let instructions = function.blocks.iter().flat_map(|&block| ir[block].body.iter().chain(&ir[block].terminator));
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
            let variable = |ty: &Type| {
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
                if let Definition::Instruction(Instruction { operation: Operation::Alloca(_), .. }) =
                    ir[value].definition
                    && let Some(variable) = variable(ir[value].ty.target().1)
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

fn debug_type(builder: LLVMDIBuilderRef, ty: &Type) -> Option<LLVMMetadataRef> {
    let (name, encoding) = match ty {
        Type::Int(1) => ("bool".into(), BOOLEAN),
        Type::Int(bits @ (8 | 16 | 32 | 64)) => (format!("int{bits}_t"), SIGNED),
        Type::Float(_) => (format!("float{}_t", ty.bits()), FLOAT),
        Type::Pointer(space, pointee) => {
            let pointee = debug_type(builder, pointee).unwrap_or(null_mut());
            return Some(unsafe { LLVMDIBuilderCreatePointerType(builder, pointee, 64, 0, *space as u32, null(), 0) });
        }
        _ => return None,
    };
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
