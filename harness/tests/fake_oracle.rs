//! An oracle plugs in from one file. This one wants each function of the IR to be named in the output.

use kernelsmith_harness::{Case, Compiled, Judgement, LlvmBuild, Oracle, judge_in_process};
use kernelsmith_model::{Depth, Failure, IrFile, Layout, Level, Message, Request, Signature, Skip, Stage};

/// O2 inlines the helper.
const WITH_HELPER: &[u8] = b"define internal spir_func void @helper() {
  ret void
}
define spir_kernel void @entry() {
  call spir_func void @helper()
  ret void
}";

#[derive(Default)]
struct NameOracle {
    names: Vec<String>,
}

impl Oracle for NameOracle {
    fn depth(&self) -> Depth {
        Depth::Validate
    }

    fn inspect(&mut self, case: &Case, _: &Layout, _: &Request) -> Option<Skip> {
        self.names = case.module.get_functions().map(|function| function.get_name().to_string_lossy().into()).collect();
        None
    }

    fn judge(&self, compiled: &Compiled) -> Judgement {
        match self.names.iter().find(|name| !String::from_utf8_lossy(compiled.code).contains(*name)) {
            Some(name) => {
                Judgement::Failed(Failure::new(Signature::Invalid(Message::of_validator("no name")), name).into())
            }
            None => Judgement::Passed,
        }
    }
}

#[test]
fn a_new_oracle_sees_the_program_and_its_failures_get_their_level() {
    let (file, compiler) = (IrFile::new("k.ll", WITH_HELPER).unwrap(), LlvmBuild::linked().compiler().unwrap());
    let outcome = judge_in_process(file, compiler, vec![Box::new(NameOracle::default())]);
    let [failure] = &outcome.failures[..] else { panic!("{outcome:?}") };
    assert_eq!((failure.signature.to_string(), &*failure.message), ("invalid: no name".into(), "helper"));
    assert_eq!((failure.level, failure.stage), (Some(Level::O2), Some(Stage::Backend)));
}
