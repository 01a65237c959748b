//! Cuts a SPIR-V binary into instructions, by rspirv's grammar.
//!
//! rspirv's own parser refuses integers of odd widths, and drops the indices of an
//! `OpSpecConstantOp`. Here operands stay words, for the translator to read as it needs them.

use std::sync::LazyLock;

use kernelsmith_model::Skip;
use rspirv::grammar::{self, INSTRUCTION_TABLE, OperandKind};
use rspirv::spirv::{MAGIC_NUMBER, Op as SpirvOp};
use rustc_hash::FxHashMap;

const HEADER_WORDS: usize = 5;

/// A guess at the average length of an instruction, to size their list.
const TYPICAL_WORDS: usize = 4;

/// SPIR-V's own limit on ids.
const MAX_BOUND: u32 = 1 << 22;

/// The opcodes of `SPV_KHR_poison_freeze`, which is newer than rspirv's grammar.
const POISON: u32 = 5158;
const FREEZE: u32 = 5159;

/// `OpAbortKHR` is newer too.
const ABORT: u32 = 5121;

type Grammar = &'static grammar::Instruction<'static>;

/// rspirv searches its table from the start each time.
static GRAMMAR: LazyLock<FxHashMap<u32, Grammar>> =
    LazyLock::new(|| INSTRUCTION_TABLE.iter().map(|grammar| (grammar.opcode as u32, grammar)).collect());

#[derive(Clone, Copy)]
pub struct Instruction<'a> {
    pub grammar: Grammar,
    /// The ids of the result's type and of the result, or 0.
    pub ty: u32,
    pub id: u32,
    pub operands: &'a [u32],
    /// Whether it is an `OpFreezeKHR`, which has the grammar of `OpCopyObject`.
    pub freezes: bool,
}

pub fn malformed() -> Skip {
    Skip::unsupported("malformed SPIR-V")
}

pub fn grammar_of(opcode: u32) -> Result<Grammar, Skip> {
    let known = match opcode {
        // An undefined value spreads less far than poison, so this makes no finding.
        POISON => SpirvOp::Undef as u32,
        FREEZE => SpirvOp::CopyObject as u32,
        // A run in which the IR traps is left out, so compiled code may get to neither.
        ABORT => SpirvOp::Unreachable as u32,
        other => other,
    };
    GRAMMAR.get(&known).copied().ok_or_else(|| Skip::unsupported(format!("opcode {opcode}")))
}

pub struct Binary<'a> {
    pub instructions: Vec<Instruction<'a>>,
    /// Every id is below this.
    pub bound: u32,
}

pub fn parse(words: &[u32]) -> Result<Binary<'_>, Skip> {
    let Some((&[MAGIC_NUMBER, _, _, bound @ 1..=MAX_BOUND, _], mut rest)) = words.split_first_chunk::<HEADER_WORDS>()
    else {
        return Err(malformed());
    };
    let mut instructions = Vec::with_capacity(rest.len() / TYPICAL_WORDS);
    while let Some(&first) = rest.first() {
        let (word_count, opcode) = (first >> 16, first & 0xffff);
        let words = rest.split_off(..word_count as usize).ok_or_else(malformed)?;
        let (grammar, mut operands) = (grammar_of(opcode)?, words.get(1..).ok_or_else(malformed)?);
        // The grammar gives these two a result, which their extension doesn't.
        let has_no_result =
            matches!(grammar.opcode, SpirvOp::ReadPipeBlockingALTERA | SpirvOp::WritePipeBlockingALTERA);
        let mut take = |kind| {
            if has_no_result || !grammar.operands.iter().take(2).any(|operand| operand.kind == kind) {
                return Ok(0);
            }
            operands.split_off_first().copied().filter(|&id| id < bound).ok_or_else(malformed)
        };
        let (ty, id) = (take(OperandKind::IdResultType)?, take(OperandKind::IdResult)?);
        instructions.push(Instruction { grammar, ty, id, operands, freezes: opcode == FREEZE });
    }
    Ok(Binary { instructions, bound })
}

impl Instruction<'_> {
    pub fn op(&self) -> SpirvOp {
        self.grammar.opcode
    }
}

/// The string that `words` start with.
pub fn string(words: &[u32]) -> String {
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0).collect();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// A number whose lowest word comes first.
pub fn number(words: &[u32]) -> u128 {
    words.iter().rev().fold(0, |high, &word| high << 32 | u128::from(word))
}
