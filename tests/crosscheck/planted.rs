//! Faults planted in right SPIR-V, which the oracles have to notice.

use std::collections::BTreeMap;

use kernelsmith::program;
use kernelsmith_generator::{Config, Input};
use kernelsmith_harness::{
    Attempt, Compiler, Device, Isolation, Judged, LlvmBuild, Runner, Unit, Validation, judge_in_process,
    standard_oracles, validate,
};
use kernelsmith_interpreter::Accuracy;
use kernelsmith_model::{Comparison, IrFile, Level, Levels, MismatchKind, Outcome, Request, Target, Verdict};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use crate::devices::{compile, run_on};
use crate::edits::{Edit, EditKind, Listing};
use crate::tally::{Observation, Quota, skipped, tally};
use crate::{KERNELS, device, input, reference, runner};

/// Most edits that don't fit are found out after a few tries.
const TRIES: usize = 10;

/// A compiler that gives this SPIR-V at both levels, and has no passes.
struct Gives(Vec<u32>);

impl Compiler for Gives {
    fn read(&self, unit: &Unit, attempt: &Attempt) -> Judged<Vec<u8>> {
        LlvmBuild::linked().compiler().unwrap().read(unit, attempt)
    }

    fn compile(&self, _: &Unit, _: &Attempt) -> Judged<Vec<u8>> {
        Ok(self.0.iter().flat_map(|word| word.to_le_bytes()).collect())
    }

    fn optimize(&self, unit: &Unit, _: &Attempt) -> Judged<Vec<u8>> {
        Ok(unit.text())
    }

    fn disassemble(&self, _: &[u8], _: &Attempt) -> Judged<Vec<u8>> {
        unreachable!("it is given text")
    }
}

/// An edit that leaves the module valid, and the module after it.
fn valid_edit(listing: &Listing, target: &Target, seed: u64) -> Result<(Edit, Vec<u32>), &'static str> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let mut edits = (0..TRIES).filter_map(|_| listing.random_edit(&mut rng)).map(|edit| (listing.edited(&edit), edit));
    let (words, edit) =
        edits.find(|(words, _)| validate(words, target) == Validation::Valid).ok_or("no edit is valid")?;
    Ok((edit, words))
}

/// Plants a fault in a seed's SPIR-V, and gives its kind and whether the oracles of a campaign noticed.
fn plant(runner: &mut Runner, seed: u64) -> Result<(EditKind, Observation), &'static str> {
    let input = Input::from_seed(seed, &Config::default());
    let request = Request { levels: Levels::Only(Level::O0), artefacts: true, ..Request::generated(input.to_bytes()) };
    let outcome: Outcome = runner.run(&request).unwrap();
    let output = outcome.output(Level::O0).filter(|output| output.agreed.is_some() && outcome.failures.is_empty());
    let code = output.and_then(|output| output.code.as_ref()).ok_or("the SPIR-V is not known to be right")?;
    let right: Vec<u32> = code.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
    let (listing, reproducer) =
        (Listing::new(&right).ok_or("rspirv can't read it")?, program::reproducer(&input, &Default::default()));
    let (edit, wrong) = valid_edit(&listing, &reproducer.target, seed)?;
    let judged = judge_in_process(IrFile::from(reproducer), Box::new(Gives(wrong)), standard_oracles());
    let observation = match judged.verdict() {
        Verdict::WrongCode | Verdict::MissingBuiltin => Observation::Agrees,
        _ => Observation::Disagrees(format!(
            "{}{}",
            listing.describe(&edit),
            judged.skip().map_or(String::new(), |it| format!(" ({it})"))
        )),
    };
    Ok((edit.kind, observation))
}

/// A survivor may be harmless, which only reading it tells. `docs/measurements.md` says how many are.
#[test]
fn edits_of_every_kind_are_caught() {
    let (mut runner, mut by_kind) =
        (runner(Isolation::Persistent { coverage: false }), BTreeMap::<EditKind, [u32; 2]>::new());
    let tally = tally("edits", Quota { programs: 200, within_seeds: 900 }, |seed| match plant(&mut runner, seed) {
        Ok((kind, observation)) => {
            by_kind.entry(kind).or_default()[usize::from(matches!(observation, Observation::Disagrees(_)))] += 1;
            observation
        }
        Err(reason) => skipped(reason),
    });
    for (kind, [caught, survived]) in &by_kind {
        println!("edits: {kind}: {caught} caught, {survived} survive");
    }
    assert!(by_kind.len() == 8 && by_kind.values().all(|[caught, _]| *caught > 0), "{by_kind:?}");
    assert!(tally.agreements >= 2 * tally.disagreements.len() as u64, "{by_kind:?}");
}

fn check_on_device(runner: &mut Runner, device: &mut Device, seed: u64) -> Result<Observation, String> {
    let input = input(seed, KERNELS);
    let (right, reference) = (compile(runner, &input, seed)?, reference(&input, Accuracy::Ieee));
    if !matches!(reference.compare_spirv(&right), Comparison::Agree { .. }) {
        return Err("the SPIR-V is not known to be right".into());
    }
    let listing = Listing::new(&right).ok_or("rspirv can't read it")?;
    let (edit, wrong) = valid_edit(&listing, &Target::new(KERNELS), seed)?;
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
        missed => Observation::Disagrees(format!("{}: {missed:?}", listing.describe(&edit))),
    })
}

#[test]
fn nine_in_ten_faults_that_change_a_devices_result_are_caught() {
    let Some(mut device) = device(Device::opencl) else { return };
    let mut runner = runner(Isolation::Persistent { coverage: false });
    // The backend fails on about half of the kernels, and most faults in the rest leave no result or the same one.
    let quota = Quota { programs: 10, within_seeds: 300 };
    let tally = tally("planted", quota, |seed| check_on_device(&mut runner, &mut device, seed).unwrap_or_else(skipped));
    assert!(tally.agreements >= 9 * tally.disagreements.len() as u64, "missed: {:?}", tally.disagreements);
}
