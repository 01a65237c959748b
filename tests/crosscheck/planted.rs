//! Faults planted in right SPIR-V: where a device's result changes, the comparison has to notice.

use kernelsmith_harness::{Device, Engine, Runner, Validation, validate};
use kernelsmith_interpreter::Accuracy;
use kernelsmith_model::{Comparison, MismatchKind};

use crate::devices::{compile, run_on};
use crate::{Finding, KERNELS, device, input, reference, runner, skipped, tally};

const HEADER_WORDS: usize = 5;
const OP_CONSTANT: u32 = 43;
const OP_SELECT: u32 = 169;
const OP_BRANCH_CONDITIONAL: u32 = 250;

/// Opcodes that can stand in for each other.
const ALIKE: [&[u32]; 9] = [
    &[109, 110],                                                   // float to integer
    &[111, 112],                                                   // integer to float
    &[113, 114],                                                   // integer to integer
    &[128, 130, 132, 134, 135, 137, 138, 197, 198, 199],           // integer arithmetic
    &[129, 131, 133, 136],                                         // float arithmetic
    &[164, 165, 166, 167],                                         // logic
    &[170, 171, 172, 173, 174, 175, 176, 177, 178, 179],           // integer comparison
    &[180, 181, 182, 183, 184, 185, 186, 187, 188, 189, 190, 191], // float comparison
    &[194, 195, 196],                                              // shifts
];

/// Each fault that can be planted, as a word's place and its new value.
fn faults(words: &[u32], variation: usize) -> Vec<(usize, u32)> {
    let (mut faults, mut at) = (Vec::new(), HEADER_WORDS);
    while let Some(&first) = words.get(at) {
        let (opcode, length) = (first & 0xffff, first as usize >> 16);
        let class = ALIKE.iter().find(|class| class.contains(&opcode));
        if let Some(class) = class {
            let others: Vec<_> = class.iter().filter(|&&it| it != opcode).collect();
            faults.push((at, first - opcode + others[variation % others.len()]));
        }
        if (class.is_some() && length == 5) || [OP_SELECT, OP_BRANCH_CONDITIONAL].contains(&opcode) {
            faults.push((at + length - 1, words[at + length - 2]));
        }
        if opcode == OP_CONSTANT {
            faults.push((at + 3, words[at + 3] ^ 1 << (variation % 8)));
        }
        at += length;
    }
    faults
}

fn check(runner: &mut Runner, device: &mut Device, seed: u64) -> Result<Finding, String> {
    let input = input(seed, KERNELS);
    let (right, reference) = (compile(runner, &input, seed)?, reference(&input, Accuracy::Ieee));
    if !matches!(reference.compare_spirv(&right), Comparison::Agree { .. }) {
        return Err("the SPIR-V is not known to be right".into());
    }
    let faults = faults(&right, seed as usize / 2);
    let pick = (seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize;
    let &(place, word) = faults.get(pick % faults.len().max(1)).ok_or("nowhere to plant a fault")?;
    let mut wrong = right.clone();
    wrong[place] = word;
    if validate(&wrong, KERNELS) != Validation::Valid {
        return Err("the fault makes the module invalid".into());
    }

    let comparison = reference.compare_spirv(&wrong);
    if matches!(&comparison, Comparison::Mismatch(it) if it.kind == MismatchKind::UndefinedBehaviour) {
        return Err("caught as undefined behaviour, which may hang a device".into());
    }
    let launch = reference.runs()[0].launch();
    let before = run_on(device, &right, launch).map_err(|_| "the device can't run the module")?;
    let after = run_on(device, &wrong, launch).map_err(|_| "the device can't run the fault")?;
    Ok(match comparison {
        _ if before == after => skipped("the device's result is the same"),
        Comparison::Mismatch(_) => Finding::Agrees,
        missed => Finding::Disagrees(format!("word {place} set to {word:#x}: {missed:?}")),
    })
}

#[test]
fn nine_in_ten_faults_that_change_a_devices_result_are_caught() {
    let Some(mut device) = device(Device::opencl) else { return };
    let mut runner = runner(Engine::Persistent { coverage: false });
    let tally = tally("planted", 10, |seed| check(&mut runner, &mut device, seed).unwrap_or_else(skipped));
    assert!(tally.agreements >= 9 * tally.disagreements.len() as u64, "missed: {:?}", tally.disagreements);
}
