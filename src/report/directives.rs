//! Keeps text from being taken for a directive. lit and FileCheck find theirs anywhere in a line, even in a string.

use std::borrow::Cow;

use kernelsmith_model::pattern;
use regex::{Captures, Regex};

/// The keywords of lit and FileCheck, and our own. Each ends in the one character that makes it a directive.
fn directive() -> &'static Regex {
    pattern!(
        r"(?:RUN|XFAIL|REQUIRES(?:-ANY)?|UNSUPPORTED|ALLOW_RETRIES|DEFINE|COM|LAUNCH|CHECK[\w-]*(?:\{[^}\n]*\})?):|END\."
    )
}

/// Text for one line of comment, with a space before the last character of each directive.
pub fn inert_comment(text: &str) -> String {
    directive().replace_all(&text.replace(char::is_control, " "), |found: &Captures| respelt(found, " :", " .")).into()
}

/// The same module, with the last character of each directive escaped.
pub fn inert_ir(ir: &str) -> Cow<'_, str> {
    if !directive().is_match(ir) {
        return ir.into();
    }
    let escaped = |text| directive().replace_all(text, |found: &Captures| respelt(found, r"\3A", r"\2E"));
    let mut inert = String::new();
    let tokens = pattern!(r#"(?s)"[^"]*"|;[^\n]*|!?[\w.$-]+:?|."#).find_iter(ir);
    for token in tokens.map(|token| token.as_str()) {
        let (name, colon) = token.strip_suffix(':').map_or((token, ""), |label| (label, ":"));
        inert += &match token.as_bytes()[0] {
            _ if !directive().is_match(token) => token.into(),
            b';' => inert_comment(token),
            b'"' | b'!' => escaped(token).into(),
            // Any other name takes escapes only in quotes, which also part a label from its colon.
            _ => format!("\"{}\"{colon}", escaped(name)),
        };
    }
    inert.into()
}

fn respelt(directive: &Captures, colon: &str, dot: &str) -> String {
    let (keyword, last) = directive[0].split_at(directive[0].len() - 1);
    format!("{keyword}{}", if last == ":" { colon } else { dot })
}

#[cfg(test)]
mod tests {
    use inkwell::context::Context;
    use inkwell::memory_buffer::MemoryBuffer;

    use super::*;

    #[test]
    fn a_message_loses_its_directives_and_nothing_else() {
        let message = "LLVM ERROR: RUN: a\nCHECK-NOT: b CHECK-COUNT-2{LITERAL}: REDEFINE: END.";
        assert_eq!(
            inert_comment(message),
            "LLVM ERROR: RUN : a CHECK-NOT : b CHECK-COUNT-2{LITERAL} : REDEFINE : END ."
        );
    }

    #[test]
    fn ir_loses_its_directives_and_stays_the_same_module() {
        let ir = r#"@END.text = constant [13 x i8] c"; RUN: XFAIL:"
define void @"CHECK-NOT: f"() { ; REQUIRES: "
  br label %CHECK-NEXT, !END.kind !0
CHECK-NEXT:
  br label %END.RUN
END.RUN:
  ret void
}
!0 = !{!"COM:", ptr @END.text}
"#;
        let printed = |text: &str| {
            let bytes = [text.as_bytes(), b"\0"].concat();
            let buffer = MemoryBuffer::create_from_memory_range_copy(&bytes, "module");
            Context::create().create_module_from_ir(buffer).unwrap().to_string()
        };
        assert!(!directive().is_match(&inert_ir(ir)), "{}", inert_ir(ir));
        assert_eq!(printed(&inert_ir(ir)), printed(ir));
    }
}
