//! SPIR-V as text, from the disassembler or from `llc`, and the backward slice of a bad value in it.

use std::collections::{BTreeSet, HashMap};

use kernelsmith_model::{Binding, Mismatch, MismatchKind, pattern};
use regex::Regex;

/// The instructions that a loss shows in, by a word of its cause. The first row that fits counts.
const LOSSES: [(&str, &str); 8] = [
    ("not atomic|volatile", "Op(Load|Store|CopyMemory)"),
    ("atom|fence|arrier|nterlocked|counter", "OpAtomic|Barrier"),
    ("MaxByteOffset", "MaxByteOffset"),
    ("[Aa]lign", "Aligned|Alignment"),
    ("-only|restricted", "FuncParamAttr|NonWritable|NonReadable|Restrict"),
    ("flag", "FPFastMathMode|SignedWrap|UnsignedWrap"),
    ("fuse", "OpF(Mul|Add|Sub) "),
    ("approximated", "OpExtInst "),
];

/// Instructions by their place in a [`Listing`].
pub(super) type Selection = BTreeSet<usize>;

pub(super) struct Instruction<'a> {
    /// Its line, without the indent or a comment.
    pub text: &'a str,
    pub result: Option<&'a str>,
    pub opcode: &'a str,
    /// The words after the opcode, of which the first may be the result's type.
    pub operands: Vec<&'a str>,
    /// The result of the `OpFunction` that it follows.
    function: Option<&'a str>,
}

pub(super) struct Listing<'a> {
    pub instructions: Vec<Instruction<'a>>,
    definitions: HashMap<&'a str, usize>,
}

impl<'a> Instruction<'a> {
    pub fn ids(&self) -> impl Iterator<Item = &'a str> {
        self.operands.iter().copied().filter(|operand| operand.starts_with('%'))
    }

    /// Whether it has this opcode, or is the extended instruction of this name.
    fn is(&self, name: &str) -> bool {
        self.opcode.strip_prefix("Op") == Some(name) || (self.opcode == "OpExtInst" && self.operands.contains(&name))
    }

    pub fn writes_memory(&self) -> bool {
        let is_vector_store = self.opcode == "OpExtInst" && self.operands.iter().any(|word| word.starts_with("vstore"));
        is_vector_store || pattern!("^Op(Store|CopyMemory|Atomic[^L]|ImageWrite|GroupAsyncCopy)").is_match(self.opcode)
    }

    fn is_import(&self) -> bool {
        self.opcode == "OpDecorate" && self.operands.last() == Some(&"Import")
    }

    pub fn is_control_flow(&self) -> bool {
        pattern!("^Op(Label|Branch|Switch|Return|Unreachable|Kill)").is_match(self.opcode)
    }

    pub fn is_fork(&self) -> bool {
        matches!(self.opcode, "OpBranchConditional" | "OpSwitch")
    }
}

impl<'a> Listing<'a> {
    pub fn new(text: &'a str) -> Self {
        let line = pattern!(r#"(?m)^[ \t]*((?:(%\S+) = )?(Op\w+)((?:[ \t]+(?:"(?:\\.|[^"\\\n])*"|[^\s;]+))*))"#);
        let (mut instructions, mut definitions, mut function) = (Vec::new(), HashMap::new(), None);
        for found in line.captures_iter(text) {
            let part = |index| found.get(index).map(|part| part.as_str());
            let ([text, opcode, operands], result) = ([1, 3, 4].map(|index| part(index).unwrap_or_default()), part(2));
            if opcode == "OpFunction" {
                function = result;
            }
            definitions.extend(result.map(|id| (id, instructions.len())));
            let operands = pattern!(r#""(?:\\.|[^"\\])*"|\S+"#).find_iter(operands).map(|word| word.as_str()).collect();
            instructions.push(Instruction { text, result, opcode, operands, function });
        }
        Self { instructions, definitions }
    }

    pub fn select(&self, wanted: impl Fn(&Instruction<'a>) -> bool) -> Selection {
        (0..self.instructions.len()).filter(|&index| wanted(&self.instructions[index])).collect()
    }

    /// The decorations that import a function whose name holds `name`.
    pub fn imports(&self, name: &str) -> Selection {
        // An intrinsic is imported under a name with underscores for its dots.
        let name = name.replace('.', "_");
        let named = |line: &Instruction| line.is_import() && line.text.replace('.', "_").contains(&name);
        self.select(named)
    }

    /// Where the mismatch shows: the import, the undefined operation, or the writes to the wrong buffer.
    pub fn culprits(&self, mismatch: &Mismatch) -> Selection {
        let named = match mismatch.kind {
            MismatchKind::WrongValue => Selection::new(),
            MismatchKind::UndefinedValue | MismatchKind::UndefinedBehaviour => {
                let opcode = mismatch.cause.rsplit(' ').next().unwrap_or_default();
                self.select(|line| line.is(opcode))
            }
            MismatchKind::UnexpectedImport | MismatchKind::MissingBuiltin => return self.imports(&mismatch.cause),
            MismatchKind::ChangedInterface => return Selection::new(),
            MismatchKind::FalseClaim | MismatchKind::LostPrecision | MismatchKind::LostGuarantee => {
                return self.weakened(&mismatch.cause);
            }
        };
        let buffer = self.wrong_buffer(mismatch);
        let to_buffer = self.select(|line| line.writes_memory() && line.ids().any(|id| Some(self.base(id)) == buffer));
        [named, to_buffer]
            .into_iter()
            .find(|found| !found.is_empty())
            .unwrap_or(self.select(Instruction::writes_memory))
    }

    /// The instructions of the kind that a loss is about. What is missing altogether has none.
    fn weakened(&self, cause: &str) -> Selection {
        let compiled = |pattern| Regex::new(pattern).expect("the table's patterns are valid");
        let Some(&(_, lines)) = LOSSES.iter().find(|(causes, _)| compiled(causes).is_match(cause)) else {
            return Selection::new();
        };
        let lines = compiled(lines);
        self.select(|line| !line.text.contains('"') && lines.is_match(line.text))
    }

    /// The parameter or the variable in which the wrong value ends up.
    fn wrong_buffer(&self, Mismatch { launch, difference, .. }: &Mismatch) -> Option<&'a str> {
        let argument = difference.as_ref()?.argument;
        if let Some(Binding::Descriptor { binding, .. }) = launch.args.get(argument)?.binding {
            let is_bound = |line: &&Instruction| line.operands.ends_with(&["Binding", &binding.to_string()]);
            return self.instructions.iter().find(is_bound)?.ids().next();
        }
        let name = format!("\"{}\"", launch.kernel);
        let is_entry = |line: &&Instruction| line.opcode == "OpEntryPoint" && line.operands.contains(&name.as_str());
        let kernel = self.instructions.iter().find(is_entry)?.ids().next()?;
        self.instructions[self.parameters(kernel).into_iter().nth(argument)?].result
    }

    fn parameters(&self, function: &str) -> Selection {
        self.select(|line| line.opcode == "OpFunctionParameter" && line.function == Some(function))
    }

    /// The variable or parameter that a pointer is derived from, as far as that is plain.
    fn base(&self, id: &'a str) -> &'a str {
        let derived_from = |id: &&'a str| {
            let line = &self.instructions[*self.definitions.get(id)?];
            pattern!("AccessChain|Bitcast|CastTo|CopyObject").is_match(line.text).then(|| line.ids().nth(1))?
        };
        // Text from a stored finding could go round in a circle.
        std::iter::successors(Some(id), derived_from).take(self.instructions.len()).last().unwrap_or(id)
    }

    /// `roots` and all that their values depend on, with the types and decorations of those.
    pub fn slice(&self, roots: &Selection) -> Selection {
        let (mut slice, mut pending) = (Selection::new(), Vec::from_iter(roots.iter().copied()));
        while let Some(index) = pending.pop() {
            if slice.insert(index) {
                pending.extend(self.sources(index));
            }
        }
        slice
    }

    fn sources(&self, index: usize) -> Selection {
        let line = &self.instructions[index];
        let calls_of = |function| self.select(|call| call.opcode == "OpFunctionCall" && call.ids().nth(1) == function);
        let mut sources = match line.opcode {
            // Its type says nothing that its parameters don't.
            "OpFunction" => {
                return self.select(|other| other.opcode == "OpReturnValue" && other.function == line.result);
            }
            "OpDecorate" if line.is_import() => calls_of(line.ids().next()),
            "OpFunctionParameter" => calls_of(line.function),
            "OpPhi" => self.select(|other| other.is_fork() && other.function == line.function),
            "OpLoad" => {
                let base = line.ids().nth(1).map(|pointer| self.base(pointer));
                let writes =
                    self.select(|write| write.writes_memory() && write.ids().any(|id| Some(self.base(id)) == base));
                writes.into_iter().filter(|&write| write < index).collect()
            }
            _ => Selection::new(),
        };
        let defined = line.ids().filter_map(|id| self.definitions.get(id).copied());
        sources.extend(defined.filter(|&source| self.instructions[source].opcode != "OpExtInstImport"));
        if let Some(result) = line.result {
            sources
                .extend(self.select(|other| other.opcode.contains("Decorate") && other.ids().next() == Some(result)));
        }
        sources
    }
}

/// The lines of a disassembly that lie behind a mismatch, with a mark where it shows.
pub(super) fn marked_slice(disassembly: &str, mismatch: &Mismatch) -> String {
    let listing = Listing::new(disassembly);
    let culprits = listing.culprits(mismatch);
    let mark = match mismatch.kind {
        MismatchKind::WrongValue => "writes the wrong value",
        MismatchKind::UnexpectedImport | MismatchKind::MissingBuiltin => "nothing defines this",
        _ if culprits.len() > 1 => "may be at fault",
        MismatchKind::UndefinedValue => "undefined for this input",
        MismatchKind::UndefinedBehaviour => "undefined behaviour",
        _ => "at fault",
    };
    // The disassembler names an id after its type or its value, and the IR shows the bindings.
    let boilerplate =
        pattern!(r"= OpType|^%\D\S* = OpConstant(True|False)? |Decorate .* (Block|NonWritable|Descr|Bind)");
    let show = |index: usize| match listing.instructions[index].text {
        text if culprits.contains(&index) => Some(format!("{text}    ; <-- {mark}")),
        text => (!boilerplate.is_match(text)).then(|| text.into()),
    };
    listing.slice(&culprits).into_iter().filter_map(show).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use kernelsmith_model::Difference;

    use super::*;

    #[test]
    fn a_slice_follows_the_wrong_buffer_through_calls_and_memory_and_leaves_the_rest() {
        let disassembly = r#"OpEntryPoint Kernel %k "k"
            %uint = OpTypeInt 32 0
            %k = OpFunction %void None %1
            %other = OpFunctionParameter %ptr
            %out = OpFunctionParameter %ptr
            %a = OpFunctionParameter %uint
            %slot = OpVariable %ptr Function
            OpStore %slot %a
            %2 = OpLoad %uint %slot
            %3 = OpFunctionCall %uint %f %2
            %4 = OpIMul %uint %a %a
            OpStore %other %4
            OpStore %out %3 Aligned 4
            %f = OpFunction %uint None %5 ; a comment
            %p = OpFunctionParameter %uint
            %6 = OpNot %uint %p
            OpReturnValue %6"#;
        let mismatch = Mismatch {
            kind: MismatchKind::WrongValue,
            cause: String::new(),
            launch: "kernel=k args=buffer:4,buffer:4,value".parse().unwrap(),
            difference: Some(Difference { argument: 1, offset: 0, expected: "0x01".into(), actual: "0x00".into() }),
        };
        let slice = marked_slice(disassembly, &mismatch);
        for wanted in ["OpStore %slot %a\n", "OpNot", "OpStore %out %3 Aligned 4    ; <-- writes the wrong value"] {
            assert!(slice.contains(wanted), "{slice}");
        }
        assert!(!["OpIMul", "%other", "OpTypeInt", "comment"].iter().any(|text| slice.contains(text)), "{slice}");
    }
}
