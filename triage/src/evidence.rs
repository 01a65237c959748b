//! A reduced program whose failure a fresh process has repeated.

use anyhow::Result;
use kernelsmith_editor::shrink::{Keep, shrink};
use kernelsmith_generator::Input;
use kernelsmith_model::{
    Depth, Failure, Guarantees, IrFile, Level, Levels, Outcome, Reproducer, Request, Signature, Stage, Verdict,
};

use crate::goal::Goal;
use crate::testbed::Testbed;

/// The tries for trimming the IR of one finding or witness. Most need under a tenth of them.
const TRIM_BUDGET: usize = 2000;
/// Each try that keeps a hang costs the whole time limit.
const HANG_TRIM_BUDGET: usize = 60;
/// Each try that a fresh process has to judge costs some ten times as much.
const FRESH_TRIM_BUDGET: usize = 200;

/// A reduced program whose failure a fresh process has repeated.
pub struct Evidence {
    /// The failure as that process saw it.
    pub failure: Failure,
    /// The level of that failure.
    pub level: Level,
    /// All that the process showed, with its artefacts.
    pub outcome: Outcome,
    /// The program. For wrong code, its launch is pinned to the input that shows it.
    pub reproducer: Reproducer,
    /// What `llc` writes as text, once [`Evidence::add_assembly`] has asked.
    pub assembly: Option<String>,
}

impl Evidence {
    /// None unless a fresh process fails as `seen` did.
    pub fn gather(testbed: &mut dyn Testbed, input: &Input, seen: &Failure) -> Result<Option<Self>> {
        let outcome = testbed.run_fresh(&thorough(Request::generated(input.to_bytes())))?;
        Ok(outcome.original.clone().and_then(|reproducer| Self::new(outcome, reproducer, seen)))
    }

    /// None unless a fresh process finds a bug where `seen` was, both in the file and in its IR as LLVM prints it.
    /// Printing changes the order of uses, and so a crash may move. The failure is then the one of the printed IR.
    pub fn of_module(testbed: &mut dyn Testbed, file: IrFile, seen: &Failure) -> Result<Option<Self>> {
        let Some(level) = seen.level else { return Ok(None) };
        let guarantees = Guarantees::to_see(&seen.signature);
        let depth = if seen.verdict().needs_comparison() { Depth::Run } else { Depth::Validate };
        let request = Request { levels: Levels::Only(level), depth, guarantees, ..thorough(Request::ir(file)) };
        let Some(as_given) = Self::at(level, testbed.run_fresh(&request)?) else { return Ok(None) };

        let outcome = testbed.run_fresh(&thorough(Request::ir(as_given.reproducer.clone())))?;
        let printed = outcome.failure_at(level).filter(|failure| failure.verdict().is_bug()).cloned();
        Ok(printed.and_then(|failure| Self::new(outcome, as_given.reproducer, &failure)))
    }

    /// The bug that a fresh process has shown at `level`, if it showed one.
    pub fn at(level: Level, outcome: Outcome) -> Option<Self> {
        let failure = outcome.failure_at(level).filter(|failure| failure.verdict().is_bug())?.clone();
        let reproducer = outcome.original.clone()?;
        Self::pinned(outcome, reproducer, failure)
    }

    /// Trims the reproducer as far as a fresh process still fails alike on the text alone.
    /// For a `regression`, the baseline has to go on passing. Only a crash that depends on the heap may move.
    pub fn trim(&mut self, testbed: &mut dyn Testbed, regression: bool) -> Result<()> {
        // Input that has undefined behaviour from the start can't show whether a cut adds any.
        if self.outcome.reference_fault.is_some() && !depends_on_input(&self.failure) {
            self.reproducer.launches.clear();
        }
        self.leave_out_opt(testbed, regression)?;
        self.shrink(testbed, regression)?;
        // Another bug may have struck first in the larger program.
        if self.leave_out_opt(testbed, regression)? {
            self.shrink(testbed, regression)?;
        }
        if !depends_on_input(&self.failure) {
            let bare = Reproducer { launches: Vec::new(), ..self.reproducer.clone() };
            self.try_instead(testbed, bare, self.level, regression)?;
        }
        self.add_assembly(|request| testbed.run_fresh(request))
    }

    /// Whether there is a baseline, and it gets the reproducer right as it now stands.
    pub(crate) fn passes_on_baseline(&self, testbed: &mut dyn Testbed) -> Result<bool> {
        let guarantees = Guarantees::to_see(&self.failure.signature);
        let request = Request { guarantees, ..Request::reproducer(self.reproducer.clone(), self.level) };
        Ok(testbed.run_baseline(&request)?.is_some_and(|outcome| outcome.verdict() == Verdict::Ok))
    }

    /// The failure of the other level.
    pub fn other_failure(&self) -> Option<&Failure> {
        self.outcome.failures.iter().find(|failure| failure.level != Some(self.level))
    }

    /// A backend developer wants what the backend was given, and no `opt` in the command. Tells whether that is new.
    fn leave_out_opt(&mut self, testbed: &mut dyn Testbed, regression: bool) -> Result<bool> {
        let has_opt = self.level == Level::O2 && self.reproducer.flags.runs_passes(Level::O2);
        // Without `opt`, such a refusal would look like one on purpose.
        let has_opt = has_opt && !matches!(self.failure.signature, Signature::RefusedAfterO2(_));
        let optimized = self.outcome.output(Level::O2).and_then(|output| output.optimized.clone());
        let Some(ir) = optimized.filter(|_| has_opt && self.failure.stage == Some(Stage::Backend)) else {
            return Ok(false);
        };
        let mut candidate = self.reproducer.with_ir(ir);
        if self.try_instead(testbed, candidate.clone(), Level::O0, regression)? {
            return Ok(true);
        }
        candidate.flags.skips_o2_passes = true;
        self.try_instead(testbed, candidate, Level::O2, regression)
    }

    fn shrink(&mut self, testbed: &mut dyn Testbed, regression: bool) -> Result<()> {
        let (start, verdict) = (self.reproducer.clone(), self.failure.verdict());
        let keep = Keep {
            guards: verdict == Verdict::WrongCode,
            convergent: self.level == Level::O2 || self.failure.wrong_code.is_some(),
            // A compiler that dies early never asks for an extension, which the module will need once that is fixed.
            extensions: matches!(verdict, Verdict::Crash | Verdict::Fatal | Verdict::Hang),
        };
        let budget = if verdict == Verdict::Hang { HANG_TRIM_BUDGET } else { TRIM_BUDGET };
        let goal = Goal { failure: self.failure.clone(), regression };
        if verdict == Verdict::Hang || goal.failure_if_met_by(testbed, &start)?.is_some() {
            let smallest = shrink(start.clone(), keep, budget, |candidate| {
                anyhow::Ok(
                    goal.failure_if_met_by(testbed, &candidate)?.map(|failure| with_input_of(&failure, candidate)),
                )
            })?;
            if smallest == start || self.try_instead(testbed, smallest, self.level, regression)? {
                return Ok(());
            }
        }
        if verdict == Verdict::Hang {
            return Ok(());
        }
        // A failure that depends on the state of the heap shows only to the very request that has to confirm it. A
        // stray read also crashes wherever its value leads, so the search follows it within one function of the backend.
        let (level, wanted) = (self.level, self.failure.signature.clone());
        let is_near = |it: &Signature| it.crashed_function().is_some_and(|at| Some(at) == wanted.crashed_function());
        let confirm = |candidate: Reproducer| {
            let outcome = testbed.run_fresh(&thorough(Request::ir(candidate.clone())))?;
            let failure = outcome.failure_at(level).filter(|it| it.signature == wanted || is_near(&it.signature));
            let failure = failure.filter(|_| outcome.reference_fault.is_none()).cloned();
            let better = failure.and_then(|failure| Self::new(outcome, candidate, &failure));
            anyhow::Ok(self.take(testbed, better, regression)?.then(|| self.reproducer.clone()))
        };
        shrink(start, keep, FRESH_TRIM_BUDGET, confirm).map(drop)
    }

    /// Has `run` compile wrong code once more, to text.
    pub fn add_assembly(&mut self, run: impl FnOnce(&Request) -> Result<Outcome>) -> Result<()> {
        if self.failure.wrong_code.is_none() {
            return Ok(());
        }
        let mut as_text = self.reproducer.clone();
        as_text.flags.assembly = true;
        let (levels, depth) = (Levels::Only(self.level), Depth::Compile);
        let outcome = run(&Request { levels, depth, artefacts: true, ..Request::ir(as_text) })?;
        let code = outcome.output(self.level).and_then(|output| output.code.as_deref());
        self.assembly = code.map(|text| String::from_utf8_lossy(text).into());
        Ok(())
    }

    /// Takes `candidate` as the reproducer if it gives the same signature at `level`, and tells whether it has.
    fn try_instead(
        &mut self,
        testbed: &mut dyn Testbed,
        candidate: Reproducer,
        level: Level,
        regression: bool,
    ) -> Result<bool> {
        if (&candidate, level) == (&self.reproducer, self.level) {
            return Ok(false);
        }
        let outcome = testbed.run_fresh(&thorough(Request::ir(candidate.clone())))?;
        let failure = outcome.failure_at(level).filter(|failure| failure.signature == self.failure.signature).cloned();
        self.take(testbed, failure.and_then(|failure| Self::new(outcome, candidate, &failure)), regression)
    }

    /// Takes `better`, unless that would end a `regression`, and tells whether it has.
    fn take(&mut self, testbed: &mut dyn Testbed, better: Option<Self>, regression: bool) -> Result<bool> {
        let Some(better) = better else { return Ok(false) };
        let is_taken = !regression || better.passes_on_baseline(testbed)?;
        if is_taken {
            *self = better;
        }
        Ok(is_taken)
    }

    fn new(outcome: Outcome, reproducer: Reproducer, seen: &Failure) -> Option<Self> {
        let again = outcome.failure_at(seen.level?).filter(|again| again.verdict() == seen.verdict())?;
        // O0 needs no `opt`, and so makes the better report.
        let failure = outcome.failures.iter().find(|failure| failure.signature == again.signature)?.clone();
        Self::pinned(outcome, reproducer, failure)
    }

    fn pinned(outcome: Outcome, reproducer: Reproducer, failure: Failure) -> Option<Self> {
        let mut reproducer = with_input_of(&failure, reproducer);
        reproducer.flags.skips_o2_passes &= failure.level == Some(Level::O2);
        failure.level.map(|level| Self { failure, level, outcome, reproducer, assembly: None })
    }
}

fn depends_on_input(failure: &Failure) -> bool {
    failure.wrong_code.as_ref().is_some_and(|wrong_code| wrong_code.mismatch.kind.is_of_a_run())
}

/// The reproducer with the input that shows `failure`, if that takes one.
fn with_input_of(failure: &Failure, mut reproducer: Reproducer) -> Reproducer {
    if let Some(wrong_code) = failure.wrong_code.as_ref().filter(|_| depends_on_input(failure)) {
        reproducer.launches = vec![wrong_code.mismatch.launch.clone()];
    }
    reproducer
}

fn thorough(request: Request) -> Request {
    Request { inputs: Request::MANY_INPUTS, artefacts: true, ..request }
}

#[cfg(test)]
mod tests {
    use kernelsmith_model::{Crash, CrashSite, Subject};

    use super::*;

    const FILE: &str = "mine.ll";
    const IR: &str = "define spir_kernel void @k(ptr addrspace(1) %out, i32 %a) {
  %culprit = xor i32 %a, 5
  store i32 %culprit, ptr addrspace(1) %out
  %noise = udiv i32 %a, 7
  store i32 %noise, ptr addrspace(1) %out
  ret void
}";

    /// Crashes on `xor`, in another function once the IR has been printed, and not at all in its loop if `needs_fresh_heap`.
    struct Fickle {
        needs_fresh_heap: bool,
    }

    fn crash_in(function: &str) -> Failure {
        let site = CrashSite { function: function.into(), backend_caller: None };
        Failure::new(Signature::Crash(Crash::At(site)), "").at(Level::O0, Stage::Backend)
    }

    impl Testbed for Fickle {
        fn run(&mut self, request: &Request) -> Result<Outcome> {
            if self.needs_fresh_heap { Ok(Outcome::default()) } else { self.run_fresh(request) }
        }

        fn run_fresh(&mut self, request: &Request) -> Result<Outcome> {
            let Subject::Ir(IrFile { name, bytes, target, flags, launches, .. }) = request.subject.clone() else {
                return Ok(Outcome::default());
            };
            let ir = String::from_utf8(bytes)?;
            let failure = ir.contains("xor").then(|| crash_in(if name == FILE { "asGiven" } else { "printed" }));
            let original = target.map(|target| Reproducer { ir, target, flags, launches });
            Ok(Outcome { failures: failure.into_iter().collect(), original, ..Outcome::default() })
        }

        fn run_baseline(&mut self, _: &Request) -> Result<Option<Outcome>> {
            Ok(None)
        }

        fn is_fast(&self) -> bool {
            true
        }
    }

    #[test]
    fn a_crash_that_printing_moves_is_reduced_where_it_lands_even_if_only_fresh_processes_show_it() {
        for needs_fresh_heap in [false, true] {
            let (testbed, file) = (&mut Fickle { needs_fresh_heap }, IrFile::new(FILE, IR.as_bytes()).unwrap());
            let mut evidence = Evidence::of_module(testbed, file, &crash_in("asGiven")).unwrap().unwrap();
            evidence.trim(testbed, false).unwrap();
            assert_eq!(evidence.failure, crash_in("printed"));
            assert!(evidence.reproducer.ir.contains("xor") && !evidence.reproducer.ir.contains("udiv"));
        }
    }

    #[test]
    fn a_crash_that_depends_on_the_heap_is_followed_within_its_function_of_the_backend() {
        /// Dies in one callee while the noise is there, and then in another.
        struct Wandering(&'static str);

        fn crash_under(function: &str, caller: &str) -> Failure {
            let site = CrashSite { function: function.into(), backend_caller: Some(caller.into()) };
            Failure { signature: Signature::Crash(Crash::At(site)), ..crash_in(function) }
        }

        impl Testbed for Wandering {
            fn run(&mut self, _: &Request) -> Result<Outcome> {
                Ok(Outcome::default())
            }

            fn run_fresh(&mut self, request: &Request) -> Result<Outcome> {
                let mut outcome = Fickle { needs_fresh_heap: true }.run_fresh(request)?;
                let is_noisy = outcome.original.as_ref().is_some_and(|it| it.ir.contains("udiv"));
                let (function, caller) = if is_noisy { ("fold", "select") } else { ("getDef", self.0) };
                outcome.failures.fill(crash_under(function, caller));
                Ok(outcome)
            }

            fn run_baseline(&mut self, _: &Request) -> Result<Option<Outcome>> {
                Ok(None)
            }

            fn is_fast(&self) -> bool {
                true
            }
        }

        for (later_caller, function) in [("select", "getDef"), ("lower", "fold")] {
            let (testbed, file) = (&mut Wandering(later_caller), IrFile::new(FILE, IR.as_bytes()).unwrap());
            let mut evidence = Evidence::of_module(testbed, file, &crash_under("fold", "select")).unwrap().unwrap();
            evidence.trim(testbed, false).unwrap();
            assert_eq!(evidence.failure, crash_under(function, "select"));
            assert_eq!(evidence.reproducer.ir.contains("udiv"), function == "fold");
        }
    }

    #[test]
    fn a_file_that_passes_in_a_fresh_process_is_no_evidence() {
        let file = IrFile::new(FILE, IR.replace("xor", "and").as_bytes()).unwrap();
        let testbed = &mut Fickle { needs_fresh_heap: false };
        assert!(Evidence::of_module(testbed, file, &crash_in("asGiven")).unwrap().is_none());
    }
}
