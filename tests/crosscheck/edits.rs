//! Small edits of right SPIR-V, of every kind that a faulty backend could make.
//!
//! None merely strengthens a guarantee or drops a claim, since the result would be right too. Many leave the module
//! invalid, and some happen to be harmless.

use std::collections::BTreeMap;

use rand::Rng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;
use rspirv::binary::Assemble;
use rspirv::dr::{Instruction, Operand, load_words};
use spirv::{Decoration, ExecutionMode, FPFastMathMode, MemoryAccess, MemorySemantics, Op, Scope, Word};
use strum::Display;

const HEADER_WORDS: usize = 5;
/// The header's word that holds the first id which is not in use.
const BOUND: usize = 3;
/// Beyond what any type needs, so an object has such an alignment only by chance.
const HUGE_ALIGNMENT: u32 = 4096;

/// Opcodes that can stand in for each other.
#[rustfmt::skip]
const ALIKE: [&[Op]; 15] = {
    use Op::*;
    [
        &[ConvertFToU, ConvertFToS],
        &[ConvertSToF, ConvertUToF],
        &[UConvert, SConvert],
        &[IAdd, ISub, IMul, UDiv, SDiv, UMod, SRem, BitwiseOr, BitwiseXor, BitwiseAnd],
        &[FAdd, FSub, FMul, FDiv],
        &[LogicalEqual, LogicalNotEqual, LogicalOr, LogicalAnd],
        &[IEqual, INotEqual, UGreaterThan, SGreaterThan, UGreaterThanEqual, SGreaterThanEqual,
          ULessThan, SLessThan, ULessThanEqual, SLessThanEqual],
        &[FOrdEqual, FUnordEqual, FOrdNotEqual, FUnordNotEqual, FOrdLessThan, FUnordLessThan,
          FOrdGreaterThan, FUnordGreaterThan, FOrdLessThanEqual, FUnordLessThanEqual,
          FOrdGreaterThanEqual, FUnordGreaterThanEqual],
        &[ShiftRightLogical, ShiftRightArithmetic, ShiftLeftLogical],
        &[Not, SNegate, BitReverse, BitCount],
        &[IsNan, IsInf, IsFinite, IsNormal, SignBitSet],
        &[Any, All],
        &[AtomicExchange, AtomicIAdd, AtomicISub, AtomicSMin, AtomicUMin, AtomicSMax, AtomicUMax,
          AtomicAnd, AtomicOr, AtomicXor],
        &[GroupIAdd, GroupUMin, GroupSMin, GroupUMax, GroupSMax],
        &[GroupNonUniformIAdd, GroupNonUniformIMul, GroupNonUniformSMin, GroupNonUniformUMax, GroupNonUniformBitwiseXor],
    ]
};

/// The instructions that do something and give no result.
const EFFECTS: [Op; 7] = {
    use Op::*;
    [Store, AtomicStore, CopyMemory, CopyMemorySized, ControlBarrier, MemoryBarrier, ImageWrite]
};

/// The decorations that change what an instruction or a variable means.
const MEANINGFUL: [Decoration; 5] = {
    use Decoration::*;
    [SaturatedConversion, FPRoundingMode, NoContraction, CPacked, BuiltIn]
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display)]
#[strum(serialize_all = "kebab-case")]
pub enum EditKind {
    Opcode,
    Operand,
    Constant,
    Deletion,
    Decoration,
    MemoryOperand,
    /// A scope, or the memory semantics beside it.
    Scope,
    ExecutionMode,
}

#[derive(Clone)]
pub struct Edit {
    pub kind: EditKind,
    place: usize,
    /// What stands at the place afterwards.
    replacement: Option<Instruction>,
    /// A new constant or decoration.
    added: Option<Instruction>,
}

pub struct Listing {
    header: Vec<Word>,
    code: Vec<Instruction>,
}

impl Listing {
    pub fn new(words: &[Word]) -> Option<Self> {
        let code = load_words(words).ok()?.all_inst_iter().cloned().collect();
        Some(Self { header: words[..HEADER_WORDS].into(), code })
    }

    /// An edit of a kind that is drawn first, or the many operands would crowd the other kinds out.
    pub fn random_edit(&self, rng: &mut ChaCha8Rng) -> Option<Edit> {
        let mut by_kind = BTreeMap::<EditKind, Vec<Edit>>::new();
        for edit in (0..self.code.len()).flat_map(|place| self.edits_at(place, rng)) {
            by_kind.entry(edit.kind).or_default().push(edit);
        }
        by_kind.into_values().collect::<Vec<_>>().choose(rng)?.choose(rng).cloned()
    }

    pub fn edited(&self, edit: &Edit) -> Vec<Word> {
        let mut code = self.code.clone();
        code.splice(edit.place..=edit.place, edit.replacement.clone());
        if let Some(added) = edit.added.clone() {
            let is_decoration = added.class.opcode == Op::Decorate;
            let follows = |it: &Instruction| {
                if is_decoration { it.class.opcode.is_type() } else { it.class.opcode == Op::Function }
            };
            code.insert(code.iter().position(follows).expect("a module has a function, and its type"), added);
        }
        let mut words = self.header.clone();
        words[BOUND] += 1;
        code.iter().for_each(|instruction| instruction.assemble_into(&mut words));
        words
    }

    pub fn describe(&self, edit: &Edit) -> String {
        let text = |it: &Instruction| {
            let operands = it.operands.iter().map(|operand| format!(" {operand}"));
            format!("%{} = Op{}{}", it.result_id.unwrap_or(0), it.class.opname, operands.collect::<String>())
        };
        let after: Vec<String> = edit.replacement.iter().chain(&edit.added).map(text).collect();
        format!("{}: {} becomes [{}]", edit.kind, text(&self.code[edit.place]), after.join("; "))
    }

    fn definition(&self, id: Word) -> Option<&Instruction> {
        self.code.iter().find(|instruction| instruction.result_id == Some(id))
    }

    fn edits_at(&self, place: usize, rng: &mut ChaCha8Rng) -> Vec<Edit> {
        let old = &self.code[place];
        let (opcode, mut edits) = (old.class.opcode, Vec::new());
        let mut add = |kind, replacement, added| edits.push(Edit { kind, place, replacement, added });
        if let Some(class) = ALIKE.iter().find(|class| class.contains(&opcode)) {
            let others: Vec<Op> = class.iter().copied().filter(|&other| other != opcode).collect();
            let other = *others.choose(rng).expect("a class has several");
            add(
                EditKind::Opcode,
                Some(Instruction::new(other, old.result_type, old.result_id, old.operands.clone())),
                None,
            );
        }
        match old.operands[..] {
            _ if EFFECTS.contains(&opcode) => add(EditKind::Deletion, None, None),
            [_, Operand::Decoration(kind), ..] if MEANINGFUL.contains(&kind) => add(EditKind::Decoration, None, None),
            [_, Operand::ExecutionMode(ExecutionMode::ContractionOff)] if self.has_contractible_pair() => {
                add(EditKind::ExecutionMode, None, None)
            }
            _ => {}
        }
        if let Some(decoration) = self.false_claim(old, rng) {
            add(EditKind::Decoration, Some(old.clone()), Some(Instruction::new(Op::Decorate, None, None, decoration)));
        }
        for index in 0..old.operands.len() {
            if let Some((kind, operand, added)) = self.other_operand(place, index, rng) {
                let mut new = old.clone();
                new.operands[index] = operand;
                add(kind, Some(new), added);
            }
        }
        edits
    }

    /// The operands of a decoration that promises more of an instruction than its IR did.
    fn false_claim(&self, old: &Instruction, rng: &mut ChaCha8Rng) -> Option<Vec<Operand>> {
        let (id, claim) = match old.class.opcode {
            Op::IAdd | Op::ISub | Op::IMul | Op::ShiftLeftLogical => (
                old.result_id?,
                vec![Operand::from(*[Decoration::NoSignedWrap, Decoration::NoUnsignedWrap].choose(rng)?)],
            ),
            Op::FAdd | Op::FSub | Op::FMul | Op::FDiv => {
                let flags =
                    [FPFastMathMode::NOT_NAN, FPFastMathMode::NOT_INF, FPFastMathMode::NSZ, FPFastMathMode::FAST];
                (old.result_id?, vec![Decoration::FPFastMathMode.into(), (*flags.choose(rng)?).into()])
            }
            Op::Store => {
                let pointer = self.definition(old.operands[0].id_ref_any()?)?;
                let is_object = matches!(pointer.class.opcode, Op::Variable | Op::FunctionParameter);
                (pointer.result_id.filter(|_| is_object)?, vec![Decoration::NonWritable.into()])
            }
            _ => return None,
        };
        let operands = [vec![Operand::IdRef(id)], claim].concat();
        (!self.code.iter().any(|instruction| instruction.operands.starts_with(&operands[..2]))).then_some(operands)
    }

    /// Another value for one operand, and the constant that it needs, if any.
    fn other_operand(
        &self,
        place: usize,
        index: usize,
        rng: &mut ChaCha8Rng,
    ) -> Option<(EditKind, Operand, Option<Instruction>)> {
        let old = &self.code[place];
        let plain = |kind, operand| Some((kind, operand, None));
        let before = index.checked_sub(1).map(|earlier| &old.operands[earlier]);
        match (old.class.opcode, &old.operands[index]) {
            (_, &Operand::IdScope(id)) => {
                let (id, constant) = self.new_constant(id, narrower_scope)?;
                Some((EditKind::Scope, Operand::IdScope(id), Some(constant)))
            }
            (_, &Operand::IdMemorySemantics(id)) => {
                let (id, constant) = self.new_constant(id, |bits| weaker_semantics(bits, rng))?;
                Some((EditKind::Scope, Operand::IdMemorySemantics(id), Some(constant)))
            }
            (_, &Operand::MemoryAccess(access)) if access.contains(MemoryAccess::VOLATILE) => {
                plain(EditKind::MemoryOperand, (access - MemoryAccess::VOLATILE).into())
            }
            (_, Operand::LiteralBit32(_)) if matches!(before, Some(Operand::MemoryAccess(_))) => {
                plain(EditKind::MemoryOperand, Operand::LiteralBit32(HUGE_ALIGNMENT))
            }
            (Op::Decorate, &Operand::LiteralBit32(number)) => match before? {
                // On a variable it is a request, and no claim.
                Operand::Decoration(Decoration::Alignment)
                    if self.definition(old.operands[0].id_ref_any()?)?.class.opcode != Op::Variable =>
                {
                    plain(EditKind::Decoration, Operand::LiteralBit32(HUGE_ALIGNMENT))
                }
                Operand::Decoration(Decoration::Binding) => {
                    plain(EditKind::Decoration, Operand::LiteralBit32(number ^ 1))
                }
                _ => None,
            },
            (Op::ExecutionMode, &Operand::LiteralBit32(size)) if old.operands[1] == ExecutionMode::LocalSize.into() => {
                plain(EditKind::ExecutionMode, Operand::LiteralBit32(size + 1))
            }
            (_, &Operand::LiteralExtInstInteger(number)) => {
                plain(EditKind::Opcode, Operand::LiteralExtInstInteger(number ^ 1 << rng.random_range(0..7)))
            }
            // Even the narrowest type has a whole byte.
            (Op::Constant, &Operand::LiteralBit32(bits)) if self.is_computed_with(old.result_id?) => {
                plain(EditKind::Constant, Operand::LiteralBit32(bits ^ 1 << rng.random_range(0..u8::BITS)))
            }
            (Op::Constant, &Operand::LiteralBit64(bits)) if self.is_computed_with(old.result_id?) => {
                plain(EditKind::Constant, Operand::LiteralBit64(bits ^ 1 << rng.random_range(0..u64::BITS)))
            }
            (
                Op::CompositeExtract | Op::CompositeInsert | Op::VectorShuffle | Op::Switch,
                &Operand::LiteralBit32(number),
            ) => plain(EditKind::Operand, Operand::LiteralBit32(number ^ 1)),
            (_, &Operand::IdRef(id)) => plain(EditKind::Operand, Operand::IdRef(self.other_value(place, id, rng)?)),
            _ => None,
        }
    }

    /// Whether a product is added to something. Without that, nothing could be contracted.
    fn has_contractible_pair(&self) -> bool {
        let sums = self.code.iter().filter(|instruction| matches!(instruction.class.opcode, Op::FAdd | Op::FSub));
        let mut terms = sums.flat_map(|sum| &sum.operands).filter_map(|term| self.definition(term.id_ref_any()?));
        terms.any(|term| term.class.opcode == Op::FMul)
    }

    /// Whether an instruction in a function has the id as a plain operand.
    fn is_computed_with(&self, id: Word) -> bool {
        let mut functions = self.code.iter().skip_while(|instruction| instruction.class.opcode != Op::Function);
        functions.any(|instruction| instruction.operands.contains(&Operand::IdRef(id)))
    }

    /// Another value of the type of `id`, which the block at `place` computes before it.
    fn other_value(&self, place: usize, id: Word, rng: &mut ChaCha8Rng) -> Option<Word> {
        let start = self.code[..place].iter().rposition(|instruction| instruction.class.opcode == Op::Label)?;
        let ty = self.definition(id)?.result_type?;
        let earlier = self.code[start..place].iter().filter(|instruction| instruction.result_type == Some(ty));
        earlier
            .filter_map(|instruction| instruction.result_id)
            .filter(|&other| other != id)
            .collect::<Vec<_>>()
            .choose(rng)
            .copied()
    }

    /// A constant of the same type as `id`, whose value is made from its value.
    fn new_constant(&self, id: Word, change: impl FnOnce(u32) -> Option<u32>) -> Option<(Word, Instruction)> {
        let (old, new_id) = (self.definition(id)?, self.header[BOUND]);
        let value = match (old.class.opcode, &old.operands[..]) {
            (Op::Constant, &[Operand::LiteralBit32(value)]) => value,
            (Op::ConstantNull, _) => 0,
            _ => return None,
        };
        let operands = vec![Operand::LiteralBit32(change(value)?)];
        Some((new_id, Instruction::new(Op::Constant, old.result_type, Some(new_id), operands)))
    }
}

fn narrower_scope(scope: u32) -> Option<u32> {
    (scope < Scope::Invocation as u32).then_some(scope + 1)
}

/// The semantics without their ordering, or without their storage classes. Relaxed ones have nothing to lose.
fn weaker_semantics(bits: u32, rng: &mut ChaCha8Rng) -> Option<u32> {
    use MemorySemantics as Semantics;
    let orderings =
        Semantics::ACQUIRE | Semantics::RELEASE | Semantics::ACQUIRE_RELEASE | Semantics::SEQUENTIALLY_CONSISTENT;
    let weaker = bits & if rng.random() { orderings.bits() } else { !orderings.bits() };
    (bits & orderings.bits() != 0 && weaker != bits).then_some(weaker)
}
