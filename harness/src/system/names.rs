//! Shortens the names of C++ functions.

/// A demangled C++ name without its return type, template arguments and parameters.
pub(crate) fn function_name(demangled: &str) -> String {
    let demangled = demangled.replace("(anonymous namespace)::", "");
    let (mut name, mut depth) = (String::new(), 0usize);
    for c in demangled.chars() {
        let in_operator = name.trim_end_matches(['<', '>', '-', '=']).ends_with("operator");
        match c {
            '(' if depth == 0 && !name.is_empty() => break,
            _ if in_operator && depth == 0 => name.push(c),
            '<' | '[' | '(' => depth += 1,
            '>' | ']' | ')' => depth = depth.saturating_sub(1),
            ' ' if depth == 0 => name.clear(),
            _ if depth == 0 => name.push(c),
            _ => {}
        }
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_lose_types_and_parameters() {
        for (demangled, name) in [
            ("(anonymous namespace)::Pass::run(llvm::Function&) const", "Pass::run"),
            ("llvm::Value* llvm::cast<llvm::A<int>, void (int)>(int)", "llvm::cast"),
            ("llvm::name[abi:cxx11](int)::$_0::operator()(int)", "llvm::name"),
            ("llvm::raw_ostream::operator<<(char)", "llvm::raw_ostream::operator<<"),
        ] {
            assert_eq!(function_name(demangled), name);
        }
    }
}
