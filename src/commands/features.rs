//! `kernelsmith features`

use std::io::{self, IsTerminal, Write};

use anyhow::Result;
use clap::Args;
use kernelsmith_generator::{Feature, OpId, Operation};
use kernelsmith_model::Dialect;

use super::options::CompilerOptions;
use super::status::Status;
use crate::gaps::Unused;
use crate::survey;

#[derive(Args)]
pub struct Features {
    /// List the single operations that --enable takes too, each with its feature
    #[arg(long)]
    operations: bool,
    #[command(flatten)]
    compiler: CompilerOptions,
}

impl Features {
    pub fn run(self) -> Result<Status> {
        let build = self.compiler.surveyed_build()?;
        let dialect = &build.dialect;
        if self.operations {
            print_operations(dialect)?;
            return Ok(Status::NoBug);
        }
        let width = Feature::all().map(|it| it.name().len()).max().unwrap_or(0);
        for feature in Feature::all() {
            let mark = mark(feature, dialect).map(|mark| format!(" [{mark}]")).unwrap_or_default();
            writeln!(io::stdout(), "{:width$}  {}{mark}", feature.name(), feature.about())?;
        }
        survey::notes(dialect).iter().for_each(|note| eprintln!("note: {note}"));
        // This is for a person, and a script would log it at every run.
        if io::stdout().is_terminal() {
            eprintln!("--enable takes single operations too, which `kernelsmith features --operations` lists");
        }
        // Scripts take the first word of each line for a feature, so the other lists come only for a named build.
        if !self.compiler.names_a_build() {
            return Ok(Status::NoBug);
        }
        match Unused::of(&build)? {
            Some(unused) => print_unused(&unused)?,
            None => eprintln!(
                "note: listing what this build has and no row uses needs its libraries; name them with --llvm"
            ),
        }
        Ok(Status::NoBug)
    }
}

fn print_operations(dialect: &Dialect) -> io::Result<()> {
    let width = Operation::all_rows().map(|row| row.name().len()).max().unwrap_or(0);
    for row in Operation::all_rows() {
        let is_too_new = row.name_as_gain().is_some_and(|name| !dialect.gains.contains(name));
        let is_lacking =
            dialect.lacks.rows.contains(row.name()) || dialect.lacks.features.contains(row.feature().name());
        let mark = if is_too_new || is_lacking { " [off in this build]" } else { "" };
        writeln!(io::stdout(), "{row:width$}  {}{mark}", row.feature())?;
    }
    Ok(())
}

fn print_unused(Unused { intrinsics, extensions, internal }: &Unused) -> io::Result<()> {
    let internal = &internal.iter().map(|(name, reason)| format!("{name}: {reason}")).collect();
    let lists = [
        ("Intrinsics of this build that have no row", intrinsics),
        ("Extensions of this build that have no row", extensions),
        ("Intrinsics that need no row, since only the backend may write them", internal),
    ];
    for (title, lines) in lists {
        writeln!(io::stdout(), "\n{title} ({}):", lines.len())?;
        lines.iter().try_for_each(|line| writeln!(io::stdout(), "  {line}"))?;
    }
    Ok(())
}

/// What the build lacks of a feature, or else what it spells in another way.
fn mark(feature: Feature, dialect: &Dialect) -> Option<String> {
    let rows: Vec<&str> = OpId::all().filter(|row| row.feature() == feature).map(OpId::name).collect();
    let lacking: Vec<&str> = rows.iter().copied().filter(|&row| dialect.lacks.rows.contains(row)).collect();
    if dialect.lacks.features.contains(feature.name()) {
        return Some("off in this build".into());
    } else if !lacking.is_empty() {
        return Some(format!("off in this build: {}", lacking.join(", ")));
    }
    let mut names = rows.into_iter().chain([feature.name()]);
    names.find_map(|name| Some(format!("{name} is spelt {}", dialect.spellings.get(name)?)))
}
