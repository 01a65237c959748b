//! A message of the compiler's or the validator's, taken apart once.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::pattern;

/// One line of a tool's own words, from which ids, names, types and numbers have been removed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Message {
    text: String,
    /// The text with a blank for each opcode or intrinsic that it names.
    template: String,
    is_gap: bool,
    is_generic: bool,
}

impl Message {
    /// What LLVM said.
    pub fn of_compiler(text: impl Into<String>) -> Self {
        let text = text.into();
        let opcode = pattern!(r"\b(G_\w+|Op[A-Z]\w*|Opcode \w+|llvm\.[\w.]+|(OpenCL|GLSL)\.std\S* \w+)");
        let generic =
            pattern!("^(unable to (legalize|translate|lower|map)|cannot select:|Bad machine code|VReg has no)");
        let is_gap = pattern!("^(unable to (legalize|translate)|cannot select:)|not implemented").is_match(&text);
        Self { template: opcode.replace_all(&text, "_").into(), is_gap, is_generic: generic.is_match(&text), text }
    }

    /// What the validator said. It also puts a bare opcode before or after its complaint.
    pub fn of_validator(text: impl Into<String>) -> Self {
        let message = Self::of_compiler(text);
        let template = pattern!(r"^[A-Z]\w+:").replace(&message.template, "_:");
        let template = pattern!(r"^(Expected .*: )[A-Z]\w+( operand.*)?$").replace(&template, "${1}_").into_owned();
        Self { template, ..message }
    }

    /// Whether it says that nothing handles some operation.
    pub(crate) fn is_gap(&self) -> bool {
        self.is_gap
    }

    /// Whether it comes from GlobalISel or the machine verifier, which all targets share and none refuses with.
    pub fn is_generic(&self) -> bool {
        self.is_generic
    }

    /// The message that is the same for every opcode.
    pub(crate) fn without_opcodes(&self) -> Self {
        Self { text: self.template.clone(), ..self.clone() }
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}
