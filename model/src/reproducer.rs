//! A module's IR, with all that is needed to compile and run it.

use serde::{Deserialize, Serialize};

use crate::run_line::{LlcCommand, is_expected_to_fail};
use crate::{Flags, Launch, LaunchError, Target};

/// Plain bitcode, and bitcode in its wrapper.
const BITCODE_MAGIC: [&[u8]; 2] = [b"BC\xc0\xde", b"\xde\xc0\x17\x0b"];

/// IR that LLVM has printed. In a `.ll` file, the other fields become its `RUN` and `LAUNCH` lines.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reproducer {
    /// The module's text, which states its triple.
    pub ir: String,
    /// That triple.
    pub target: Target,
    /// How to compile it.
    pub flags: Flags,
    /// How to run it. With none, launches are made up.
    pub launches: Vec<Launch>,
}

/// Anyone's IR, which no LLVM has read yet.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct IrFile {
    /// What messages call it.
    pub name: String,
    /// Text or bitcode.
    pub bytes: Vec<u8>,
    /// What to compile it for. Bitcode has none here, since only LLVM can read its triple.
    pub target: Option<Target>,
    /// How to compile it.
    pub flags: Flags,
    /// How to run it. With none, launches are made up.
    pub launches: Vec<Launch>,
    /// Whether it is a test that says that this command fails.
    pub expects_failure: bool,
}

impl Reproducer {
    /// Other IR with the same target, flags and launches.
    pub fn with_ir(&self, ir: String) -> Self {
        Self { ir, target: self.target.clone(), flags: self.flags.clone(), launches: self.launches.clone() }
    }
}

impl IrFile {
    /// The file as its first `llc` command compiles it.
    pub fn new(name: impl Into<String>, bytes: &[u8]) -> Result<Self, LaunchError> {
        Ok(Self::for_each_command(name, bytes)?.swap_remove(0))
    }

    /// The file with each distinct target and set of flags on its `RUN` lines, or with its own target if it has none.
    /// As for `llc`, `-mtriple` wins over the module's own triple.
    pub fn for_each_command(name: impl Into<String>, bytes: &[u8]) -> Result<Vec<Self>, LaunchError> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let mut file = Self {
            name: name.into(),
            bytes: bytes.into(),
            target: None,
            flags: Flags::default(),
            launches: Vec::new(),
            expects_failure: false,
        };
        if BITCODE_MAGIC.iter().any(|magic| bytes.starts_with(magic)) {
            return Ok(vec![file]);
        }
        // LLVM ends a comment at a lone carriage return too.
        let text = String::from_utf8_lossy(bytes).replace('\r', "\n");
        (file.target, file.launches) =
            (Some(Target::new(stated_triple(&text).unwrap_or_default())), Launch::all_in(&text)?);
        file.expects_failure = is_expected_to_fail(&text);
        let mut files: Vec<Self> = Vec::new();
        for LlcCommand { target, flags, is_negated } in LlcCommand::all_in(&text) {
            let (target, expects_failure) = (target.or(file.target.clone()), file.expects_failure || is_negated);
            match files.iter_mut().find(|earlier| (&earlier.target, &earlier.flags) == (&target, &flags)) {
                Some(earlier) => earlier.expects_failure &= expects_failure,
                None => files.push(Self { target, flags, expects_failure, ..file.clone() }),
            }
        }
        Ok(if files.is_empty() { vec![file] } else { files })
    }
}

impl From<Reproducer> for IrFile {
    fn from(Reproducer { ir, target, flags, launches }: Reproducer) -> Self {
        Self {
            name: "reduced.ll".into(),
            bytes: ir.into(),
            target: Some(target),
            flags,
            launches,
            expects_failure: false,
        }
    }
}

fn stated_triple(text: &str) -> Option<&str> {
    let definition = |line| str::trim_start(line).strip_prefix("target triple");
    text.lines().find_map(definition)?.split('"').nth(1)
}
