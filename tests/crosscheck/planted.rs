//! Faults planted in right SPIR-V: where a device's result changes, the comparison has to notice.

use kernelsmith_harness::{Device, Isolation, Runner, Validation, validate};
use kernelsmith_interpreter::Accuracy;
use kernelsmith_model::{Comparison, MismatchKind};
use spirv::Op;

use crate::devices::{compile, run_on};
use crate::tally::{Observation, Quota, skipped, tally};
use crate::{KERNELS, device, input, reference, runner};

const HEADER_WORDS: usize = 5;
/// The opcode, the result's type and id, and two operands.
const BINARY_OPERATION_WORDS: usize = 5;
/// A constant's value follows the opcode, its type and its id.
const CONSTANT_VALUE_WORD: usize = 3;
/// 2^64 over the golden ratio. Multiplying by it scatters consecutive seeds.
const SCATTER: u64 = 0x9e37_79b9_7f4a_7c15;

/// Opcodes that can stand in for each other.
#[rustfmt::skip]
const ALIKE: [&[Op]; 9] = {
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
    ]
};

/// Each fault that can be planted, as a word's place and its new value: another opcode, the last operand made the
/// same as the one before it, or one bit of a constant flipped. `variation` chooses the opcode and the bit.
fn faults(words: &[u32], variation: usize) -> Vec<(usize, u32)> {
    let (mut faults, mut at) = (Vec::new(), HEADER_WORDS);
    while let Some(&first) = words.get(at) {
        let (opcode, length) = (Op::from_u32(first & 0xffff).expect("a known opcode"), first as usize >> 16);
        let class = ALIKE.iter().find(|class| class.contains(&opcode));
        if let Some(class) = class {
            let others: Vec<Op> = class.iter().copied().filter(|&other| other != opcode).collect();
            faults.push((at, first - opcode as u32 + others[variation % others.len()] as u32));
        }
        let is_binary = class.is_some() && length == BINARY_OPERATION_WORDS;
        if is_binary || matches!(opcode, Op::Select | Op::BranchConditional) {
            faults.push((at + length - 1, words[at + length - 2]));
        }
        if opcode == Op::Constant {
            // Even the narrowest type has a whole byte.
            let (place, bit) = (at + CONSTANT_VALUE_WORD, variation % u8::BITS as usize);
            faults.push((place, words[place] ^ 1 << bit));
        }
        at += length;
    }
    faults
}

fn check(runner: &mut Runner, device: &mut Device, seed: u64) -> Result<Observation, String> {
    let input = input(seed, KERNELS);
    let (right, reference) = (compile(runner, &input, seed)?, reference(&input, Accuracy::Ieee));
    if !matches!(reference.compare_spirv(&right), Comparison::Agree { .. }) {
        return Err("the SPIR-V is not known to be right".into());
    }
    let faults = faults(&right, seed as usize / 2);
    let pick = (seed.wrapping_mul(SCATTER) >> 32) as usize;
    let &(place, word) = faults.get(pick % faults.len().max(1)).ok_or("nowhere to plant a fault")?;
    let mut wrong = right.clone();
    wrong[place] = word;
    if validate(&wrong, &kernelsmith_model::Target::new(KERNELS)) != Validation::Valid {
        return Err("the fault makes the module invalid".into());
    }

    let comparison = reference.compare_spirv(&wrong);
    if matches!(&comparison, Comparison::Mismatch(mismatch) if mismatch.kind == MismatchKind::UndefinedBehaviour) {
        return Err("caught as undefined behaviour, which may hang a device".into());
    }
    let launch = reference.runs()[0].launch();
    let before = run_on(device, &right, launch).map_err(|_| "the device can't run the module")?;
    let after = run_on(device, &wrong, launch).map_err(|_| "the device can't run the fault")?;
    Ok(match comparison {
        _ if before == after => skipped("the device's result is the same"),
        Comparison::Mismatch(_) => Observation::Agrees,
        missed => Observation::Disagrees(format!("word {place} set to {word:#x}: {missed:?}")),
    })
}

#[test]
fn nine_in_ten_faults_that_change_a_devices_result_are_caught() {
    let Some(mut device) = device(Device::opencl) else { return };
    let mut runner = runner(Isolation::Persistent { coverage: false });
    // The backend fails on about half of the kernels, and most faults in the rest leave no result or the same one.
    let quota = Quota { programs: 10, within_seeds: 130 };
    let tally = tally("planted", quota, |seed| check(&mut runner, &mut device, seed).unwrap_or_else(skipped));
    assert!(tally.agreements >= 9 * tally.disagreements.len() as u64, "missed: {:?}", tally.disagreements);
}
