//! What a failure needs beside its subject: the kind of program, its attributes, the target and the options.

use kernelsmith_model::{Reproducer, Switch, pattern};

use super::part::listed;

/// Reduction keeps these because the IR would be wrong without them, so they say nothing about the failure.
const OBLIGATORY: [&str; 3] = ["convergent", "strictfp", "dbg"];

/// With more, a function has been left as its front end wrote it.
const MAX_ATTRIBUTES: usize = 2;

const DEBUG_INFORMATION: &str = "debug information";

pub(super) struct Setting {
    /// The kind of shader, unless it is a kernel.
    shader: Option<String>,
    /// The attributes and metadata of its functions.
    features: Vec<String>,
    /// The words for a target other than the plainest, with a space before them.
    target: String,
    options: Vec<String>,
}

impl Setting {
    pub fn of(Reproducer { ir, target, flags, .. }: &Reproducer) -> Self {
        let shader = target.vulkan_environment().map(|_| match target.triple().rsplit('-').next() {
            Some(stage @ ("vertex" | "pixel")) => format!("a {stage} shader"),
            _ => "a Vulkan shader".into(),
        });
        let mut features = function_attributes(ir);
        features.extend(pattern!(r"(?m)^!llvm\.dbg\.cu ").is_match(ir).then(|| DEBUG_INFORMATION.into()));
        let target = match target.minor_versions()[..] {
            _ if target.is_for_offloading() => format!(" for {target}"),
            [minor] => format!(" for SPIR-V 1.{minor}"),
            _ => String::new(),
        };
        let switches = flags.switches.iter().filter(|&&switch| switch != Switch::VerifyMachineCode);
        let extensions = flags.extensions.iter().filter_map(|extension| extension.strip_prefix('+').map(String::from));
        Self { shader, features, target, options: switches.map(Switch::to_string).chain(extensions).collect() }
    }

    /// `phrase in a Vulkan shader with a loop`, where `flow` has the loop.
    pub fn around(&self, phrase: &str, flow: &[String]) -> String {
        match self.shader.is_none() && self.features.is_empty() && flow.is_empty() {
            true => format!("{phrase}{}", self.target),
            false => format!("{phrase} in {}", self.program("a function", flow)),
        }
    }

    /// The program as the subject. Without control flow to blame, that leaves the options.
    pub fn alone(&self, flow: &[String]) -> String {
        match self.options.first() {
            _ if !flow.is_empty() => self.program("a function", flow),
            Some(option) => format!("{} compiled with {option}", self.program("a kernel", flow)),
            None => self.program("a kernel", flow),
        }
    }

    /// The debug information as the subject, if there is any.
    pub fn debug_information(&self) -> Option<String> {
        let subject = self.features.iter().find(|feature| *feature == DEBUG_INFORMATION)?;
        let place = self.shader.as_ref().map(|shader| format!(" in {shader}")).unwrap_or_default();
        Some(format!("{subject}{place}{}", self.target))
    }

    /// `subject` with the options that it doesn't mention.
    pub fn with_options(&self, subject: &str) -> String {
        match self.options.iter().filter(|option| !subject.contains(*option)).collect::<Vec<_>>()[..] {
            [] => subject.into(),
            ref options => format!("{subject} (with {})", listed(options)),
        }
    }

    fn program(&self, unless_shader: &str, flow: &[String]) -> String {
        let (noun, features) = (self.shader.as_deref().unwrap_or(unless_shader), [flow, &self.features].concat());
        let with = if features.is_empty() { "" } else { " with " };
        format!("{noun}{with}{}{}", listed(&features), self.target)
    }
}

/// The attributes and the kinds of metadata that the defined functions have.
fn function_attributes(ir: &str) -> Vec<String> {
    let mut names = Vec::new();
    for definition in pattern!(r"(?m)^define .*").find_iter(ir).map(|line| line.as_str()) {
        let group = pattern!(r"#\d+").find(definition).map(|number| format!("attributes {} = {{", number.as_str()));
        let group = group.and_then(|start| ir.lines().find_map(|line| line.strip_prefix(&start))).unwrap_or_default();
        let attributes = pattern!(r#" "?([\w.-]+)"?(?:="[^"]*"|\([^)]*\))?"#).captures_iter(group);
        let metadata = pattern!(r" !([a-zA-Z][\w.]*) !").captures_iter(definition);
        names.extend(attributes.chain(metadata).map(|found| found[1].to_owned()));
    }
    // The verifier asks for `noinline` beside `optnone`.
    let implied = names.contains(&"optnone".into()).then_some("noinline");
    names.retain(|name| !OBLIGATORY.contains(&name.as_str()) && !name.starts_with("hlsl.") && implied != Some(name));
    names.sort();
    names.dedup();
    if names.len() <= MAX_ATTRIBUTES { names } else { Vec::new() }
}
