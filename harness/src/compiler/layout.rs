//! Measures a build's data layout. Its text may have syntax that we have never seen, so we ask what it means.

use kernelsmith_model::{Flags, Layout, LeafType, Target, pattern};

use super::Compiler;
use super::attempt::Attempt;
use super::diagnosis::unreadable;
use super::unit::Unit;
use crate::Judged;

/// An empty module gets the layout's text, and a load that states no alignment gets that of its type.
pub(crate) fn measure_layout(compiler: &dyn Compiler, target: &Target, attempt: &Attempt) -> Judged<Layout> {
    let reprint = |layout: Option<&str>, source: &str| -> Judged<String> {
        let unit = Unit { target, flags: &Flags::default(), layout, module: None, source: Some(source.as_bytes()) };
        Ok(String::from_utf8_lossy(&compiler.read(&unit, attempt)?).into())
    };
    let no_layout = || unreadable(format!("this LLVM gives no data layout for the triple {target}"));
    let empty = reprint(None, "")?;
    let text = &pattern!(r#"(?m)^target datalayout = "(.*)""#).captures(&empty).ok_or_else(no_layout)?[1];

    let loads: String = LeafType::measured().map(|ty| format!("  load {ty}, ptr %p\n")).collect();
    let function = reprint(Some(text), &format!("define void @f(ptr %p) {{\n{loads}  ret void\n}}\n"))?;
    let alignments = pattern!(r", align (\d+)").captures_iter(&function).filter_map(|found| found[1].parse().ok());
    Layout::new(text.into(), alignments.collect()).ok_or_else(no_layout)
}
