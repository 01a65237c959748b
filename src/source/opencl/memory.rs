//! Writes variables, addresses, and the instructions that access memory.

use kernelsmith_interpreter::raw::{AtomicBinOp, Opcode, Ordering, Ty, TypeKind, Value};

use super::constants::{is_blank, signed_value, string};
use super::expr::Expr;
use super::operands::operand;
use super::types::{CONSTANT, CType, GLOBAL, LOCAL, PRIVATE, Pointee, array};
use super::{Unit, Written, lacks};

fn order(ordering: Option<Ordering>) -> &'static str {
    match ordering {
        Some(Ordering::LLVMAtomicOrderingAcquire) => "__ATOMIC_ACQUIRE",
        Some(Ordering::LLVMAtomicOrderingRelease) => "__ATOMIC_RELEASE",
        Some(Ordering::LLVMAtomicOrderingAcquireRelease) => "__ATOMIC_ACQ_REL",
        Some(Ordering::LLVMAtomicOrderingSequentiallyConsistent) => "__ATOMIC_SEQ_CST",
        _ => "__ATOMIC_RELAXED",
    }
}

/// The builtin for an `atomicrmw`, and whether its operands are signed.
fn atomic_builtin(operation: Option<AtomicBinOp>) -> Written<(&'static str, bool)> {
    use AtomicBinOp::*;
    let name = match operation {
        Some(Xchg) => "__atomic_exchange_n",
        Some(Add | FAdd) => "__atomic_fetch_add",
        Some(Sub | FSub) => "__atomic_fetch_sub",
        Some(And) => "__atomic_fetch_and",
        Some(Nand) => "__atomic_fetch_nand",
        Some(Or) => "__atomic_fetch_or",
        Some(Xor) => "__atomic_fetch_xor",
        Some(Max | UMax | FMax) => "__atomic_fetch_max",
        Some(Min | UMin | FMin) => "__atomic_fetch_min",
        _ => return lacks("an operation of atomicrmw"),
    };
    Ok((name, matches!(operation, Some(Max | Min))))
}

impl<'m> Unit<'m> {
    /// Declares a global variable unless that has been done, and gives its address.
    pub(super) fn variable(&mut self, variable: Value<'m>) -> Written<Expr> {
        if let Some(known) = self.variables.get(&variable) {
            return known.clone().map_or(lacks("initializers that refer to each other"), Ok);
        }
        self.variables.insert(variable, None);
        // Its address has to have a type.
        self.types.of(variable.ty())?;
        let (space, initializer) = (variable.ty().address_space().unwrap_or_default(), variable.initializer());
        let Some(ty) = variable.value_type() else { return lacks("a type") };
        if let Some(text) = initializer.filter(|_| space == CONSTANT).and_then(string) {
            let literal = Expr::postfix(text, CType::Int { bits: 8, signed: true }.pointer_in(space));
            self.variables.insert(variable, Some(literal.clone()));
            return Ok(literal);
        }
        let name = self.names.like(&variable.name());
        let (declaration, address) = self.object(&name, ty, space, variable.alignment())?;
        match (space, initializer) {
            (LOCAL, _) if self.body.is_kernel => {
                self.body.head.push(format!("{declaration};"));
                // Each kernel has to declare it for itself.
                self.variables.remove(&variable);
                self.body.values.insert(variable, address.clone());
                return Ok(address);
            }
            (LOCAL, _) => return lacks("local variables outside kernels"),
            (GLOBAL | CONSTANT, None) => self.declarations.push(format!("extern {declaration};")),
            (GLOBAL, Some(value)) if is_blank(value) => self.declarations.push(format!("{declaration};")),
            (GLOBAL | CONSTANT, Some(value)) => {
                let text = if array(ty).is_some() { self.list(value)? } else { self.initializer(value)? };
                self.declarations.push(format!("{declaration} = {text};"));
            }
            _ => return lacks("program-scope variables in this address space"),
        }
        self.variables.insert(variable, Some(address.clone()));
        Ok(address)
    }

    /// The declaration of a variable, and its address. An outermost array is a plain one.
    fn object(&self, name: &str, ty: Ty<'m>, space: u32, alignment: u64) -> Written<(String, Expr)> {
        let (element, length) = array(ty).map_or((ty, None), |(element, length)| (element, Some(length)));
        let element = Pointee { ty: self.types.in_memory(element)?, space, is_const: false, is_volatile: false };
        let mut declaration = match space {
            PRIVATE => self.types.declare(&element.ty, name),
            _ => format!("{} {name}", self.types.qualified(&element)),
        };
        declaration.extend(length.map(|length| format!("[{length}]")));
        if self.module.extent(ty).is_some_and(|extent| alignment > extent.align) {
            declaration += &format!(" __attribute__((aligned({alignment})))");
        }
        let pointer = CType::Pointer(element.into());
        Ok((declaration, if length.is_some() { Expr::postfix(name, pointer) } else { Expr::address(name, pointer) }))
    }

    /// `pointer` as one to `ty`.
    fn pointer_to(&mut self, pointer: Value<'m>, ty: CType, is_volatile: bool) -> Written<Expr> {
        let space = pointer.ty().address_space().unwrap_or_default();
        self.value_as(pointer, &CType::Pointer(Pointee { ty, space, is_const: false, is_volatile }.into()))
    }

    pub(super) fn element_pointer(&mut self, value: Value<'m>) -> Written<Expr> {
        let Some(indexing) = value.indexing() else { return lacks("an operand") };
        let (base, indices): (_, Vec<_>) = (operand(value, 0)?, value.operands().skip(1).collect());
        let may_leave_object = indices.iter().any(|&index| signed_value(index).is_none_or(|index| index < 0));
        if may_leave_object && !indexing.in_bounds {
            self.options.insert("-fwrapv-pointer");
        }
        let (mut ty, first, rest) = match (array(indexing.ty), &indices[..]) {
            (Some((element, _)), [zero, first, rest @ ..]) if zero.is_zero() => (element, *first, rest),
            (_, [first, rest @ ..]) => (indexing.ty, *first, rest),
            (_, []) => return self.value(base),
        };
        let pointer = self.pointer_to(base, self.types.in_memory(ty)?, false)?;
        let space = base.ty().address_space().unwrap_or_default();
        let mut place = match first.is_zero() {
            true => pointer.target(CType::Void).tight(),
            false => format!("{}[{}]", pointer.tight(), self.index(first, true)?),
        };
        for &index in rest {
            let subscript = self.index(index, true)?;
            (place, ty) = match (ty.sequence(), index.integer_bits()) {
                // A vector's lane has no address in C.
                (Some((lane, _)), _) if ty.kind() == TypeKind::LLVMVectorTypeKind => {
                    self.options.insert("-fno-strict-aliasing");
                    let lanes = self.types.name(&self.types.of(lane)?.pointer_in(space));
                    (format!("(({lanes})&{place})[{subscript}]"), lane)
                }
                (Some((element, _)), _) => (format!("{place}.e[{subscript}]"), element),
                (None, Some(member)) => (format!("{place}.m{member}"), ty.parts()[member as usize]),
                (None, None) => return lacks("an operand"),
            };
        }
        Ok(Expr::address(&place, self.types.in_memory(ty)?.pointer_in(space)))
    }

    /// Gives the instruction's expression, unless it has been written as statements.
    pub(super) fn access(&mut self, instruction: Value<'m>) -> Written<Option<Expr>> {
        let ordering = order(instruction.ordering());
        let call = |text, ty| Ok(Some(Expr::postfix(text, ty)));
        match instruction.opcode() {
            Some(Opcode::LLVMAlloca) => self.allocate(instruction).map(|()| None),
            Some(Opcode::LLVMLoad) => {
                let (pointer, ty) = self.accessed(instruction, operand(instruction, 0)?, instruction.ty())?;
                match instruction.is_atomic() {
                    true => call(format!("__atomic_load_n({}, {ordering})", pointer.text), ty),
                    false => Ok(Some(pointer.target(ty))),
                }
            }
            Some(Opcode::LLVMStore) => {
                let stored = operand(instruction, 0)?;
                let (pointer, ty) = self.accessed(instruction, operand(instruction, 1)?, stored.ty())?;
                let stored = self.assigned(stored, &ty)?;
                // Assigning three lanes writes a fourth, which the IR leaves alone.
                if let CType::Vector(lane, 3) = &ty
                    && ty.is_standard()
                    && !instruction.is_volatile()
                {
                    let lanes = self.pointer_to(operand(instruction, 1)?, (**lane).clone(), false)?;
                    return call(format!("vstore3({stored}, 0, {})", lanes.text), CType::Void);
                }
                match instruction.is_atomic() {
                    true => call(format!("__atomic_store_n({}, {stored}, {ordering})", pointer.text), CType::Void),
                    false => call(format!("{} = {stored}", pointer.target(ty).text), CType::Void),
                }
            }
            Some(Opcode::LLVMAtomicRMW) => {
                let (builtin, signed) = atomic_builtin(instruction.atomic_operation())?;
                let ty = self.types.of(instruction.ty())?.with_sign(signed);
                let pointer = self.pointer_to(operand(instruction, 0)?, ty.clone(), false)?.text;
                call(format!("{builtin}({pointer}, {}, {ordering})", self.assigned(operand(instruction, 1)?, &ty)?), ty)
            }
            Some(Opcode::LLVMAtomicCmpXchg) => {
                let old = self.natural(operand(instruction, 1)?).map(|expected| self.named(expected))?;
                let pointer = self.pointer_to(operand(instruction, 0)?, old.ty.clone(), false)?.text;
                let new = self.assigned(operand(instruction, 2)?, &old.ty)?;
                let manner =
                    format!("{}, {ordering}, {}", instruction.is_weak(), order(instruction.failure_ordering()));
                let exchange = format!("__atomic_compare_exchange_n({pointer}, &{}, {new}, {manner})", old.text);
                let succeeded = self.named(Expr::postfix(exchange, CType::Bool));
                self.body.tuples.insert(instruction, vec![old, succeeded]);
                Ok(None)
            }
            _ => call(format!("__atomic_thread_fence({ordering})"), CType::Void),
        }
    }

    fn allocate(&mut self, alloca: Value<'m>) -> Written<()> {
        let (Some(ty), Some(1)) = (alloca.allocated_type(), operand(alloca, 0)?.integer_bits()) else {
            return lacks("arrays of variable length");
        };
        let name = self.names.numbered("v");
        let (declaration, address) = self.object(&name, ty, PRIVATE, alloca.alignment())?;
        self.body.head.push(format!("{declaration};"));
        self.body.values.insert(alloca, address);
        Ok(())
    }

    /// The pointer through which a load or a store accesses a value of type `ty`, and that value's C type.
    fn accessed(&mut self, access: Value<'m>, pointer: Value<'m>, ty: Ty<'m>) -> Written<(Expr, CType)> {
        if self.module.extent(ty).is_some_and(|extent| access.alignment() < extent.align) {
            return lacks("underaligned accesses");
        }
        let (mut ty, known) = (self.types.in_memory(ty)?, self.value(pointer)?.ty);
        // Keeping the sign that the pointer has spares a cast.
        if known.pointee().is_some_and(|pointee| pointee.ty == ty.with_sign(true)) {
            ty = ty.with_sign(true);
        }
        Ok((self.pointer_to(pointer, ty.clone(), access.is_volatile())?, ty))
    }
}
