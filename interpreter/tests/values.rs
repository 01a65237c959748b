//! Each row of `values.txt` gives its value, as IR and as SPIR-V.

mod support;

use kernelsmith_model::Comparison;
use support::{agrees, compile, kernel, reference, result};

const LAUNCH: &str = "args=buffer:0x00000000000000000000000000000000";

/// The declaration of the builtin that an instruction calls. The parser declares intrinsics.
fn declaration(instruction: &str) -> String {
    let Some((head, args)) = instruction.strip_prefix("call ").and_then(|call| call.split_once('(')) else {
        return String::new();
    };
    let mut depth = 0;
    let is_separator = move |c| {
        depth += i32::from(c == '<') - i32::from(c == '>');
        c == ',' && depth == 0
    };
    let type_of = |arg: &'_ str| {
        let arg = arg.trim();
        arg[..if arg.starts_with('<') { arg.find('>').unwrap() + 1 } else { arg.find(' ').unwrap() }].to_owned()
    };
    let types: Vec<String> = args.split(is_separator).map(type_of).collect();
    if head.contains("@llvm.") { String::new() } else { format!("declare {head}({})", types.join(", ")) }
}

#[test]
fn expressions_have_the_values_that_the_specifications_give() {
    let rows = include_str!("values.txt").lines().filter(|row| !row.is_empty() && !row.starts_with('#'));
    for row in rows {
        let (constant, instruction) = row.trim_start_matches("! ").split_once(" <- ").unwrap();
        let ty = &constant[..match constant.as_bytes()[0] {
            b'<' => constant.find('>').unwrap() + 1,
            b'{' => constant.find('}').unwrap() + 1,
            _ => constant.find(' ').unwrap(),
        }];
        let computing = format!("%x = {instruction}\nstore {ty} %x, ptr addrspace(1) %out");
        let text = kernel(LAUNCH, &computing, &declaration(instruction));
        let expected = kernel(LAUNCH, &format!("store {constant}, ptr addrspace(1) %out"), "");
        assert_eq!(result(&text), result(&expected), "{row}");
        let reference = reference(&text);
        let comparison = reference.runs()[0].compare_bytes(&[result(&expected)]);
        assert!(matches!(comparison, Comparison::Agree { written, compared } if compared == written), "{row}");
        if !row.starts_with('!') {
            let comparison = reference.compare_spirv(&compile(&text, &[]));
            assert!(agrees(&comparison), "{row}: {comparison:?}");
        }
    }
}

#[test]
fn constants_lie_in_memory_as_the_data_layout_says() {
    let text = kernel(LAUNCH, "store { i8, i32, half } { i8 1, i32 -2, half 1.0 }, ptr addrspace(1) %out", "");
    assert_eq!(result(&text)[..10], [1, 0, 0, 0, 0xfe, 0xff, 0xff, 0xff, 0x00, 0x3c]);
}
