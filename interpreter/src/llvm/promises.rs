//! Holds a run to what attributes, metadata and assumptions promise about single values.
//!
//! Promises about memory over time, such as `noalias`, are not checked here.

use std::sync::LazyLock;

use kernelsmith_model::Skip;

use super::raw::{Bundle, RETURN_VALUE, Value, WHOLE_FUNCTION, attribute_kind};
use super::{KINDS, Translator, malformed};
use crate::functions::LaneOp;
use crate::program::{MachineOp, Reg};
use crate::value::Scalar;

/// What can be promised about a value. An attribute, a kind of metadata and an assumption share each name.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Claim {
    Range,
    NoFpClass,
    NonNull,
    Align,
    Dereferenceable { or_null: bool },
    NoUndef,
}

/// Those that give poison come first, since the others make undefined behaviour of that.
const CLAIMS: [(&str, Claim); 7] = [
    ("range", Claim::Range),
    ("nofpclass", Claim::NoFpClass),
    ("nonnull", Claim::NonNull),
    ("align", Claim::Align),
    ("dereferenceable", Claim::Dereferenceable { or_null: false }),
    ("dereferenceable_or_null", Claim::Dereferenceable { or_null: true }),
    ("noundef", Claim::NoUndef),
];

/// The kinds of metadata whose promises a reference is held to.
pub static CHECKED_METADATA: LazyLock<Vec<&str>> = LazyLock::new(|| CLAIMS.map(|(name, _)| name).into());

/// The attributes whose promises a reference is held to.
pub static CHECKED_ATTRIBUTES: LazyLock<Vec<&str>> =
    LazyLock::new(|| [&CHECKED_METADATA[..], &["returned", "noreturn"]].concat());

/// The operand bundles of `llvm.assume` that a reference is held to.
pub const CHECKED_ASSUMPTIONS: [&str; 5] =
    ["nonnull", "align", "dereferenceable", "dereferenceable_or_null", "noundef"];

static CLAIM_KINDS: LazyLock<[(u32, Claim); 7]> =
    LazyLock::new(|| CLAIMS.map(|(name, claim)| (attribute_kind(name), claim)));
static RETURNED: LazyLock<u32> = LazyLock::new(|| attribute_kind("returned"));
static NO_RETURN: LazyLock<u32> = LazyLock::new(|| attribute_kind("noreturn"));

/// Whose attributes a call has to be held to. A function that the module defines sees to its own.
pub(super) fn promisers(call: Value<'_>) -> impl Iterator<Item = Value<'_>> {
    std::iter::once(call).chain(call.callee().filter(|callee| callee.is_declaration()))
}

impl<'m> Translator<'m> {
    /// A value as it is behind the attributes at `index` of a function or call. Its other uses are left alone.
    pub(super) fn held_to_attributes(&mut self, value: Reg, owner: Value<'m>, index: u32) -> Result<Reg, Skip> {
        let mut held = value;
        for &(kind, claim) in &*CLAIM_KINDS {
            let Some(attribute) = owner.attribute(index, kind) else { continue };
            let numbers = match claim {
                // That is the alignment of the callee's copy.
                Claim::Align if owner.attribute(index, KINDS.byval).is_some() => continue,
                Claim::Range => attribute.range(owner).ok_or_else(malformed)?.into(),
                _ => vec![attribute.number().into()],
            };
            if claim == Claim::Range {
                self.out.compare_with(value.ty, [numbers[0]]);
            }
            if claim != Claim::NoUndef && held.at == value.at {
                held = self.out.concatenate(value.ty, &[value])?;
            }
            self.hold(held, claim, &numbers)?;
        }
        Ok(held)
    }

    pub(super) fn hold_to_metadata(&mut self, instruction: Value<'m>, dest: Reg) -> Result<(), Skip> {
        for (name, claim) in CLAIMS {
            let Some(node) = instruction.metadata(name) else { continue };
            self.hold(dest, claim, &node.operands().filter_map(Value::integer_bits).collect::<Vec<_>>())?;
        }
        Ok(())
    }

    /// Enforces what is promised of a call once it has returned `dest`.
    pub(super) fn hold_call_to_promises(&mut self, call: Value<'m>, dest: Reg) -> Result<(), Skip> {
        self.hold_to_metadata(call, dest)?;
        for owner in promisers(call) {
            self.hold_to_noreturn(owner);
            self.hold_to_returned(dest, owner, &call.arguments())?;
            let held = self.held_to_attributes(dest, owner, RETURN_VALUE)?;
            if held.at != dest.at {
                self.out.copy(dest, &[held])?;
            }
        }
        Ok(())
    }

    /// To be called where a function or a call returns.
    pub(super) fn hold_to_noreturn(&mut self, owner: Value<'m>) {
        if owner.attribute(WHOLE_FUNCTION, *NO_RETURN).is_some() {
            self.out.undefined_behaviour("return from a noreturn function");
        }
    }

    pub(super) fn hold_to_returned(&mut self, result: Reg, owner: Value<'m>, passed: &[Value<'m>]) -> Result<(), Skip> {
        let returned = passed.iter().zip(1..).find(|&(_, index)| owner.attribute(index, *RETURNED).is_some());
        let Some((&argument, _)) = returned else { return Ok(()) };
        let argument = self.value(argument)?;
        if argument.at == result.at {
            return Ok(());
        }
        let is_same = self.out.compute(LaneOp::IEqual, Scalar::BOOL, &[result, argument])?;
        self.out.emitted(MachineOp::Require("result other than the returned argument"), Reg::NONE, &[is_same])
    }

    /// Unlike an attribute, an assumption that is broken is undefined behaviour, and its amounts need not be constants.
    pub(super) fn hold_to_assumptions(&mut self, call: Value<'m>) -> Result<(), Skip> {
        for Bundle { tag, operands } in call.bundles() {
            let Some(&(_, claim)) = CLAIMS.iter().find(|(name, _)| *name == tag) else { continue };
            let operands = operands.into_iter().map(|operand| self.value(operand)).collect::<Result<Vec<_>, _>>()?;
            let holds = match (claim, &operands[..]) {
                (Claim::NonNull, &[pointer]) => self.out.compute(LaneOp::IsNonZero, Scalar::BOOL, &[pointer])?,
                (Claim::Align, &[pointer, align]) => self.is_aligned(pointer, align)?,
                (Claim::Align, &[pointer, align, offset]) => {
                    let offset = self.out.compute(LaneOp::SConvert, pointer.ty, &[offset])?;
                    let start = self.out.compute(LaneOp::ISub, pointer.ty, &[pointer, offset])?;
                    self.is_aligned(start, align)?
                }
                (Claim::Dereferenceable { or_null }, [_, _]) => {
                    self.out.emit(MachineOp::RequireDereferenceable { or_null }, Reg::NONE, &operands);
                    continue;
                }
                (Claim::NoUndef, [_]) => {
                    self.out.emit(MachineOp::RequireDefined, Reg::NONE, &operands);
                    continue;
                }
                _ => continue,
            };
            self.out.emit(MachineOp::Require("false assumption"), Reg::NONE, &[holds]);
        }
        Ok(())
    }

    /// Makes poison of `value`, or undefined behaviour, where it breaks a claim with these parameters.
    fn hold(&mut self, value: Reg, claim: Claim, numbers: &[u128]) -> Result<(), Skip> {
        let first = numbers.first().copied().unwrap_or(0);
        match claim {
            Claim::Range => {
                let is_inside = self.is_in_ranges(value, numbers.as_chunks().0)?;
                self.out.guard(LaneOp::IsNonZero, value, &[is_inside])
            }
            Claim::NoFpClass => {
                let allowed = self.out.literal(Scalar::I32, !first);
                self.out.guard(LaneOp::IsFpClass, value, &[value, allowed])
            }
            Claim::NonNull => self.out.guard(LaneOp::IsNonZero, value, &[value]),
            Claim::Align => {
                let align = self.out.literal(Scalar::I64, first);
                let is_aligned = self.is_aligned(value, align)?;
                self.out.guard(LaneOp::IsNonZero, value, &[is_aligned])
            }
            Claim::Dereferenceable { or_null } => {
                let bytes = self.out.literal(Scalar::I64, first);
                self.out.emitted(MachineOp::RequireDereferenceable { or_null }, Reg::NONE, &[value, bytes])
            }
            Claim::NoUndef => self.out.emitted(MachineOp::RequireDefined, Reg::NONE, &[value]),
        }
    }

    /// Each range has its start and its end, and may wrap.
    fn is_in_ranges(&mut self, value: Reg, ranges: &[[u128; 2]]) -> Result<Reg, Skip> {
        let mut is_inside = self.out.literal(Scalar::BOOL, false);
        for &[start, end] in ranges {
            let (first, len) = (self.out.literal(value.ty, start), self.out.literal(value.ty, end.wrapping_sub(start)));
            let distance = self.out.compute(LaneOp::ISub, value.ty, &[value, first])?;
            let is_here = self.out.compute(LaneOp::ULessThan, Scalar::BOOL, &[distance, len])?;
            is_inside = self.out.compute(LaneOp::BitwiseOr, Scalar::BOOL, &[is_inside, is_here])?;
        }
        Ok(is_inside)
    }

    fn is_aligned(&mut self, pointer: Reg, align: Reg) -> Result<Reg, Skip> {
        let [zero, one] = [0u8, 1].map(|number| self.out.literal(pointer.ty, number));
        let mask = self.out.compute(LaneOp::ISub, pointer.ty, &[align, one])?;
        let excess = self.out.compute(LaneOp::BitwiseAnd, pointer.ty, &[pointer, mask])?;
        self.out.compute(LaneOp::IEqual, Scalar::BOOL, &[excess, zero])
    }
}
