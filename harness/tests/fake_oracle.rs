//! An oracle plugs in from one file. This one wants an output no longer than some number of bytes for each function.

use kernelsmith_harness::{Attempt, Case, Compiled, Compiler, Judged, Judgement, Oracle, judge_in_process};
use kernelsmith_model::{Depth, Failure, IrFile, Level, Message, Request, Signature, Skip, Stage, Target};

const BYTES_PER_FUNCTION: usize = 10;

#[derive(Default)]
struct SizeOracle {
    allowed: usize,
}

impl Oracle for SizeOracle {
    fn depth(&self) -> Depth {
        Depth::Validate
    }

    fn inspect(&mut self, case: &Case, _: &Request) -> Option<Skip> {
        self.allowed = BYTES_PER_FUNCTION * case.module.get_functions().count();
        None
    }

    fn judge(&self, compiled: &Compiled) -> Judgement {
        match compiled.code.len() > self.allowed {
            true => Judgement::Failed(Failure::new(Signature::Invalid(Message::of_validator("too long")), "").into()),
            false => Judgement::Passed,
        }
    }
}

/// Gives the oracle 15 bytes to look at for O0, and 25 for O2.
struct Padding;

impl Compiler for Padding {
    fn data_layout(&self, _: &Target) -> Result<String, String> {
        Ok("e".into())
    }

    fn compile(&self, _: &Case, attempt: &Attempt) -> Judged<Vec<u8>> {
        Ok(vec![0; if attempt.level == Level::O0 { 15 } else { 25 }])
    }

    fn optimize(&self, _: &Case, _: &Attempt) -> Judged<Vec<u8>> {
        unreachable!("this oracle never asks")
    }
}

#[test]
fn a_new_oracle_sees_the_program_and_its_failures_get_their_level() {
    let file = IrFile::new("two.ll", b"declare void @f()\ndeclare void @g()").unwrap();
    let outcome = judge_in_process(file, Box::new(Padding), vec![Box::new(SizeOracle::default())]);
    let [failure] = &outcome.failures[..] else { panic!("{outcome:?}") };
    assert_eq!(failure.signature.to_string(), "invalid: too long");
    assert_eq!((failure.level, failure.stage), (Some(Level::O2), Some(Stage::Backend)));
}
