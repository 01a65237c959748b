//! Edits printed IR so that other releases of LLVM can read it.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::bytes::Regex;

/// IR without its data layout and the attributes of its intrinsics. Every LLVM puts its own back, and can't
/// always read another's.
pub fn portable(text: &[u8]) -> Vec<u8> {
    static INTRINSIC: LazyLock<Regex> = LazyLock::new(|| regex(r"^(declare [^@\n]*@.?llvm\..*\)) #\d+\s*$"));
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| regex(r" #\d+"));
    let mut lines: Vec<&[u8]> = Vec::new();
    for line in text.split(|&byte| byte == b'\n').filter(|line| !is_layout(line)) {
        let declaration = line.starts_with(b"declare ").then(|| INTRINSIC.captures(line)?.get(1)).flatten();
        if declaration.is_some() {
            lines.pop_if(|comment| comment.starts_with(b"; Function Attrs:"));
        }
        lines.push(declaration.map_or(line, |found| found.as_bytes()));
    }
    let code = lines.iter().filter(|line| attribute_group(line).is_none());
    let used: HashSet<&[u8]> =
        code.flat_map(|line| REFERENCE.find_iter(line)).map(|found| &found.as_bytes()[1..]).collect();
    lines.retain(|line| attribute_group(line).is_none_or(|group| used.contains(group)));
    [lines.join(&b'\n').trim_ascii_end(), b"\n"].concat()
}

/// IR with blanks for its triple and its data layout.
pub fn without_target(text: &[u8]) -> Vec<u8> {
    static DEFINITION: LazyLock<Regex> = LazyLock::new(|| regex(r#"target\s+(triple|datalayout)\s*=\s*"[^"\n]*""#));
    DEFINITION.replace_all(text, b"").into()
}

/// IR whose functions promise nothing about the memory that they touch. Passes infer such promises for most
/// functions, and releases keep adding kinds of memory.
pub fn without_memory_effects(text: &[u8]) -> Vec<u8> {
    static EFFECTS: LazyLock<Regex> = LazyLock::new(|| regex(r#"(?m)^(attributes [^"\n]*) memory\([^)\n]*\)"#));
    EFFECTS.replace_all(text, b"$1 memory(readwrite)").into()
}

/// Whether a line is a data layout and nothing else, as LLVM prints it.
fn is_layout(line: &[u8]) -> bool {
    line.starts_with(b"target datalayout = ") && line.iter().filter(|&&byte| byte == b'"').count() == 2
}

/// The attribute group that a line defines, such as `#0`.
fn attribute_group(line: &[u8]) -> Option<&[u8]> {
    line.strip_prefix(b"attributes ")?.split(|&byte| byte == b' ' || byte == b'=').next()
}

/// IR need not be UTF-8.
fn regex(pattern: &str) -> Regex {
    Regex::new(&format!("(?-u){pattern}")).unwrap()
}
