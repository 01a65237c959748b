//! Which made-up inputs a launch is run on.

mod support;

use kernelsmith_interpreter::Settings;
use support::{kernel, reference_with};

/// What each run stores, if only one input is asked for.
fn results(condition: &str, seed: u64) -> Vec<u8> {
    let body = format!(
        "%x = load i32, ptr addrspace(1) %out\n%taken = {condition}\nbr i1 %taken, label %then, label %end\n\
         then:\nbr label %end\n\
         end:\n%way = phi i8 [1, %then], [0, %entry]\nstore i8 %way, ptr addrspace(1) %out"
    );
    let settings = Settings { inputs: 0, seed, ..Settings::default() };
    let reference = reference_with(&kernel("args=buffer:4", &body, ""), settings);
    let mut results: Vec<u8> = reference.runs().iter().map(|run| run.buffers()[0].bytes()[0]).collect();
    results.sort_unstable();
    results
}

#[test]
fn a_further_input_is_kept_only_if_it_takes_another_branch() {
    let both_ways = (0..10).filter(|&seed| results("trunc i32 %x to i1", seed) == [0, 1]).count();
    assert!(both_ways >= 9, "{both_ways}");
    assert_eq!(results("icmp ne i32 %x, %x", 0), [0]);
}
