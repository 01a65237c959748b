//! Where a module may be rewritten. What these rules leave out may be something that the backend has to recognise:
//! a constant operand of a builtin, a handle, or the way to a builtin variable.

use inkwell::llvm_sys::LLVMTailCallKind::LLVMTailCallKindMustTail;
use kernelsmith_interpreter::raw::{Module, Opcode, Ty, TypeKind, Value, ValueKind, WHOLE_FUNCTION, attribute_kind};
use kernelsmith_model::{LeafType, ScalarType};

use crate::pointers::derivation;
use crate::tables;

/// OpenCL's address spaces end with this one. The others hold builtin variables, functions and a shader's resources.
pub(super) const GENERIC_SPACE: u32 = 4;
/// Larger arrays are copied and never loaded.
const MAX_ELEMENTS: u64 = 16;

/// The handles that clang keeps in variables at O0.
const STORED_HANDLES: [&str; 7] = ["Image", "Sampler", "Event", "DeviceEvent", "Queue", "Pipe", "ReserveId"];

/// One operand of one instruction.
#[derive(Clone, Copy)]
pub(super) struct Use<'m> {
    pub user: Value<'m>,
    pub index: u32,
    pub value: Value<'m>,
}

pub(super) struct Sites<'m> {
    /// Whether the target has logical addressing.
    pub is_shader: bool,
    /// Whether some builtin takes a pointer that may be a handle, whose way to it then has to stay as it is.
    has_pointer_handles: bool,
    /// The functions that may be rewritten.
    pub functions: Vec<Value<'m>>,
}

impl<'m> Sites<'m> {
    pub fn of(module: Module<'m>) -> Self {
        let functions = module.functions().filter(|&function| may_be_rewritten(function, module)).collect();
        let has_pointer_handles =
            module.functions().flat_map(Value::blocks).flat_map(Value::instructions).any(may_take_handle);
        Self { is_shader: module.target().is_logical(), has_pointer_handles, functions }
    }

    /// The instructions before which code can go, and a block can be split.
    pub fn places(&self) -> Vec<Value<'m>> {
        self.functions.iter().flat_map(|function| function.blocks()).flat_map(places_in).collect()
    }

    /// The operands that can be computed in another way.
    pub fn uses(&self) -> Vec<Use<'m>> {
        self.all_uses().filter(|&it| self.is_free(it)).collect()
    }

    /// Whether an operand is free, or a handle that a kernel passes to a function.
    pub fn can_be_stored(&self, site: Use) -> bool {
        let name = site.value.ty().target_name().and_then(|name| name.strip_prefix(b"spirv."));
        let is_handle = STORED_HANDLES.iter().any(|handle| Some(handle.as_bytes()) == name);
        self.is_free(site) || is_handle && !self.is_shader && takes_variable(site.user, site.index)
    }

    pub fn all_uses(&self) -> impl Iterator<Item = Use<'m>> {
        let uses_of = |user: Value<'m>| user.operands().zip(0..).map(move |(value, index)| Use { user, index, value });
        self.places().into_iter().flat_map(uses_of)
    }

    pub fn is_free(&self, Use { user, index, value }: Use) -> bool {
        use Opcode::*;
        let opcode = user.opcode().expect("a user is an instruction");
        if value.ty().kind() == TypeKind::LLVMPointerTypeKind {
            let takes_any_address = match (opcode, index) {
                (LLVMLoad, _) => self.is_storable(user.ty()),
                (LLVMStore, 1) => user.operand(0).is_some_and(|stored| self.is_storable(stored.ty())),
                _ if self.has_pointer_handles => false,
                // A builtin may have to see which variable the result points into.
                (LLVMGetElementPtr | LLVMAddrSpaceCast, _) => {
                    origin(value).is_some_and(|it| !it.is_constant() && it.allocated_type().is_none())
                }
                (LLVMCall, _) => takes_variable(user, index),
                _ => {
                    matches!(opcode, LLVMStore | LLVMAtomicRMW | LLVMAtomicCmpXchg | LLVMICmp | LLVMPtrToInt | LLVMRet)
                }
            };
            return !self.is_shader && takes_any_address && origin(value).is_some();
        }
        let may_vary = match opcode {
            LLVMCall => !value.is_constant() && takes_variable(user, index),
            LLVMGetElementPtr | LLVMExtractElement | LLVMInsertElement if index > 0 => !value.is_constant(),
            LLVMSwitch => index == 0,
            LLVMStore | LLVMRet | LLVMAtomicRMW | LLVMAtomicCmpXchg => true,
            // What only computes on constants may be a constant to a builtin.
            _ => (tables::computes(user) || user.is_branch()) && !user.operands().all(Value::is_constant),
        };
        may_vary && self.is_data(value.ty()) && value.kind() != ValueKind::LLVMConstantExprValueKind
    }

    /// Those that need no extension. A longer vector in a shader is a matrix, which only some instructions take.
    pub fn vector_lengths(&self) -> &'static [u32] {
        if self.is_shader { &[2, 3, 4] } else { &[2, 3, 4, 8, 16] }
    }

    fn is_storable(&self, ty: Ty) -> bool {
        self.is_data(ty) || ty.kind() == TypeKind::LLVMPointerTypeKind && !self.has_pointer_handles
    }

    /// Whether values of a type are only numbers, which any variable, parameter or phi can hold.
    pub fn is_data(&self, ty: Ty) -> bool {
        let length = ty.sequence().map_or(0, |(_, length)| length);
        let is_whole = match ty.kind() {
            TypeKind::LLVMVectorTypeKind => self.vector_lengths().iter().any(|&lanes| u64::from(lanes) == length),
            TypeKind::LLVMArrayTypeKind => !self.is_shader && (1..=MAX_ELEMENTS).contains(&length),
            TypeKind::LLVMStructTypeKind => !self.is_shader && !ty.parts().is_empty(),
            _ => return scalar(ty).is_some(),
        };
        is_whole && ty.parts().into_iter().all(|part| self.is_data(part))
    }
}

fn has_attribute(function: Value, name: &str) -> bool {
    function.attribute(WHOLE_FUNCTION, attribute_kind(name)).is_some()
}

/// Inlining may make constants of a function's parameters, which its builtins then rely on. A sampled image has to be
/// used in the block that makes it. A builtin with a wrong type may pass only because nothing uses its result.
fn may_be_rewritten(function: Value, module: Module) -> bool {
    use Opcode::*;
    let mut instructions = function.blocks().into_iter().flat_map(Value::instructions);
    let is_fragile = |it: Value| {
        matches!(it.opcode(), Some(LLVMIndirectBr | LLVMInvoke | LLVMCallBr))
            || it.tail_call_kind() == Some(LLVMTailCallKindMustTail)
            || everyday_type(it.ty())
                .is_some_and(|result| tables::rule_out(it, result, module.pointer_bytes() as u8 * 8))
            || it.ty().target_name() == Some(b"spirv.SampledImage")
    };
    !function.is_declaration()
        && !["alwaysinline", "naked", "strictfp"].iter().any(|name| has_attribute(function, name))
        && !instructions.any(is_fragile)
}

pub(super) fn is_convergence_token(instruction: Value) -> bool {
    instruction.ty().kind() == TypeKind::LLVMTokenTypeKind
}

/// A block's phis, variables and convergence tokens have to stay in it.
pub(super) fn places_in(block: Value) -> Vec<Value> {
    let mut instructions: Vec<Value> = block.instructions().collect();
    let stays =
        |&it: &Value| matches!(it.opcode(), Some(Opcode::LLVMPHI | Opcode::LLVMAlloca)) || is_convergence_token(it);
    instructions.split_off(instructions.iter().rposition(stays).map_or(0, |last| last + 1))
}

/// Whether it gives a builtin a pointer of which the tables don't say that any will do.
fn may_take_handle(call: Value) -> bool {
    let is_pointer = |it: Value| it.ty().kind() == TypeKind::LLVMPointerTypeKind && !it.is_constant();
    let mut arguments = call.arguments().into_iter().enumerate();
    call.callee().is_some_and(|callee| callee.is_declaration() && callee.intrinsic().is_none())
        && arguments.any(|(index, argument)| is_pointer(argument) && !tables::may_vary(call, index))
}

fn takes_variable(call: Value, index: u32) -> bool {
    let stays_a_call = |callee: Value| {
        callee.kind() == ValueKind::LLVMFunctionValueKind
            && !callee.is_declaration()
            && !has_attribute(callee, "alwaysinline")
    };
    (index as usize) < call.arguments().len() && call.callee().is_some_and(stays_a_call)
        || tables::may_vary(call, index as usize)
}

/// The parameter, variable or loaded pointer that a pointer is derived from, unless that may be a builtin variable.
fn origin(pointer: Value<'_>) -> Option<Value<'_>> {
    use Opcode::*;
    let origin = derivation(pointer).take_while(|it| it.ty().address_space() <= Some(GENERIC_SPACE)).last()?;
    let is_own_variable = origin.initializer().is_some() && !origin.name().starts_with("__spirv_");
    let is_local =
        origin.kind() == ValueKind::LLVMArgumentValueKind || matches!(origin.opcode(), Some(LLVMAlloca | LLVMLoad));
    (is_own_variable || is_local).then_some(origin)
}

fn scalar(ty: Ty) -> Option<ScalarType> {
    Some(match ty.kind() {
        TypeKind::LLVMHalfTypeKind => ScalarType::Half,
        TypeKind::LLVMFloatTypeKind => ScalarType::Float,
        TypeKind::LLVMDoubleTypeKind => ScalarType::Double,
        _ => ScalarType::Int(ty.integer_width()?),
    })
}

/// A scalar or a vector, unless its width is one that no language has vectors of.
pub(super) fn everyday_type(ty: Ty) -> Option<LeafType> {
    let vector = ty.sequence().filter(|_| ty.kind() == TypeKind::LLVMVectorTypeKind);
    let scalar = scalar(vector.map_or(ty, |(lane, _)| lane))?;
    let is_odd = matches!(scalar, ScalarType::Int(bits) if ![1, 8, 16, 32, 64].contains(&bits));
    (!is_odd).then_some(LeafType { scalar, lanes: vector.map(|(_, lanes)| lanes as u32) })
}
