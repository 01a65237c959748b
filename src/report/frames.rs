//! The frames of a stack that are worth a maintainer's time.

use kernelsmith_model::pattern;

/// Enough for any path through a pass, and for a few rounds of a runaway recursion.
const MAX_FRAMES: usize = 24;

/// The innermost frames, without ours, the pass managers' and those that only report the failure.
pub(super) fn telling_frames(stack: &[String]) -> Vec<&str> {
    let plumbing = pattern!(concat!(
        r"PassManager|PassModel|PassAdaptor|MachineFunctionPass::runOn|^llvm::(report|sys::)|^report[A-Z]|^std::",
        r"|MachineVerifier",
        r"|SignalHandler|^(abort|g?signal|raise|pthread_kill|main|compileModule|_start)$|^__"
    ));
    let inside_llvm = stack.iter().map(String::as_str).skip_while(|frame| frame.contains("kernelsmith"));
    let inside_llvm = inside_llvm.take_while(|frame| !frame.contains("kernelsmith"));
    inside_llvm.filter(|frame| !plumbing.is_match(frame)).take(MAX_FRAMES).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_frames_of_the_failing_pass_stay() {
        let stack = "llvm::report_fatal_error llvm::foldImm SPIRVInstructionSelector::select \
                     llvm::MachineFunctionPass::runOnFunction llvm::FPPassManager::runOnModule kernelsmith_emit run";
        let stack: Vec<String> = stack.split(' ').map(String::from).collect();
        assert_eq!(telling_frames(&stack), ["llvm::foldImm", "SPIRVInstructionSelector::select"]);
    }
}
