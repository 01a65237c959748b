//! The `llc` flags that a module is compiled with.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, IntoStaticStr};

use crate::Level;

/// The flags of a `RUN` line that change what the backend does.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Flags {
    /// The items of `--spirv-ext` in order, such as `+SPV_KHR_bfloat16` or `all`.
    pub extensions: Vec<String>,
    /// The options that are on.
    pub switches: BTreeSet<Switch>,
    /// Whether the output is text (`-filetype=asm`) and not a binary module.
    pub assembly: bool,
    /// Whether the module goes straight to `llc -O2`, with no `opt` before it.
    #[serde(default)]
    pub skips_o2_passes: bool,
}

/// An on-or-off option of `llc`. It displays as `llc` takes it.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display, EnumIter, IntoStaticStr,
)]
pub enum Switch {
    /// Runs the machine verifier between the backend's passes.
    #[strum(to_string = "-verify-machineinstrs")]
    VerifyMachineCode,
    /// Translates debug information.
    #[strum(to_string = "--spv-emit-nonsemantic-debug-info")]
    DebugInfo,
    /// Names each result in the output.
    #[strum(to_string = "--spirv-emit-op-names")]
    OpNames,
    /// Keeps to what SPIRV-LLVM-Translator can read back.
    #[strum(to_string = "--translator-compatibility-mode")]
    TranslatorCompatibility,
}

impl Switch {
    /// The option's name, without dashes.
    pub fn name(self) -> &'static str {
        <&str>::from(self).trim_start_matches('-')
    }
}

impl Flags {
    /// The flags as `llc` takes them, but for the file type.
    pub fn options(&self) -> Vec<String> {
        let extensions = (!self.extensions.is_empty()).then(|| format!("--spirv-ext={}", self.extensions.join(",")));
        extensions.into_iter().chain(self.switches.iter().map(Switch::to_string)).collect()
    }

    /// Whether the optimizer's passes run at `level`.
    pub fn runs_passes(&self, level: Level) -> bool {
        level == Level::O0 || !self.skips_o2_passes
    }

    /// The flag that asks `llc` for this kind of output.
    pub fn file_type(&self) -> &'static str {
        if self.assembly { "-filetype=asm" } else { "-filetype=obj" }
    }
}
