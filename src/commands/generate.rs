//! `kernelsmith gen`

use std::collections::HashSet;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{ArgGroup, Args, ValueEnum};
use kernelsmith_generator::Input;
use kernelsmith_model::{Dialect, Level};

use super::options::{CompilerOptions, ShapeOptions};
use super::status::Status;
use crate::store::Folder;
use crate::{files, program, report};
use kernelsmith_triage::Restrictions;

#[derive(Args)]
#[command(group = ArgGroup::new("source").required(true))]
pub struct Gen {
    /// The seed, or the first of --count
    #[arg(long, value_name = "N", group = "source")]
    seed: Option<u64>,
    /// Write so many seeds into the folder that -o names
    #[arg(long, value_name = "K", conflicts_with = "input")]
    count: Option<u64>,
    /// An input, or a folder of them such as a campaign's corpus
    #[arg(long, value_name = "FILE_OR_DIR", group = "source")]
    input: Option<PathBuf>,
    /// Write the Kth equivalent program instead
    #[arg(long, value_name = "K")]
    variant: Option<u64>,
    /// Leave out what this campaign has learned to avoid
    #[arg(long, value_name = "DIR")]
    known: Option<PathBuf>,
    /// What to write [default: by the extension of -o, or else ll]
    #[arg(long, value_enum)]
    emit: Option<Format>,
    /// A file, or for several programs a folder [default: stdout]
    #[arg(short, long, value_name = "FILE_OR_DIR")]
    output: Option<PathBuf>,
    #[command(flatten)]
    shape: ShapeOptions,
    #[command(flatten)]
    compiler: CompilerOptions,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// IR text, with its RUN and LAUNCH lines
    Ll,
    /// Bitcode
    Bc,
    /// The generator's input, as AFL++ and --input take it
    Bin,
}

impl Gen {
    pub fn run(self) -> Result<Status> {
        let build = self.compiler.surveyed_build()?;
        let shape = self.shape.shape(&build.dialect)?;
        let rules = self.known.as_ref().map(|it| Folder::open(it)?.rules()).transpose()?;
        let restrictions = Restrictions::from_iter(rules.into_iter().flatten());
        let folder = self.folder()?;
        let write = |name: &str, origin: String, mut input: Input| {
            restrictions.apply(&mut input);
            self.write(folder, name, origin, input, &build.dialect)
        };
        if let Some(first) = self.seed {
            for offset in 0..self.count.unwrap_or(1) {
                let seed = first.checked_add(offset).context("there are no more seeds")?;
                let origin = [vec![format!("Seed {seed}")], self.shape.arguments()].concat();
                write(&seed.to_string(), origin.join(" "), Input::from_seed(seed, &shape))?;
            }
        }
        let mut names = HashSet::new();
        for path in self.input.iter().map(|it| files::input_files(it)).next().transpose()?.iter().flatten() {
            let mut input = files::read_input(path)?;
            input.restrict(&shape);
            let file = path.file_name().unwrap_or_default().to_string_lossy();
            // Files in different subfolders can share a name.
            let mut name = file.trim_end_matches(".bin").to_owned();
            while !names.insert(name.clone()) {
                name += &format!("-{}", names.len());
            }
            write(&name, format!("Input {file}"), input)?;
        }
        Ok(Status::NoBug)
    }

    /// The folder to write into, if the output is not one file.
    fn folder(&self) -> Result<Option<&Path>> {
        let several =
            self.count.is_some_and(|count| count != 1) || self.input.as_ref().is_some_and(|input| input.is_dir());
        let Some(output) = self.output.as_deref().filter(|it| it.as_os_str() != "-") else {
            ensure!(!several, "several programs need a folder: add -o DIR");
            return Ok(None);
        };
        let named_as_folder = output.as_os_str().as_encoded_bytes().ends_with(b"/")
            || self.count.is_some() && output.extension().is_none();
        if !(several || named_as_folder || output.is_dir()) {
            return Ok(None);
        }
        fs::create_dir_all(output).with_context(|| format!("cannot create {}", output.display()))?;
        Ok(Some(output))
    }

    fn write(
        &self,
        folder: Option<&Path>,
        name: &str,
        mut origin: String,
        input: Input,
        dialect: &Dialect,
    ) -> Result<()> {
        if self.known.is_some() {
            origin += ", restricted";
        }
        if let Some(variant) = self.variant {
            origin += &format!(", variant {variant}");
        }
        let (context, variant) = (inkwell::context::Context::create(), self.variant.unwrap_or(0));
        let case = || program::variant(&input, variant, dialect, &context);
        let file = self.output.as_ref().filter(|it| folder.is_none() && it.as_os_str() != "-");
        let implied = file.and_then(|it| Format::from_str(it.extension()?.to_str()?, true).ok());
        let (extension, bytes) = match self.emit.or(implied).unwrap_or(Format::Ll) {
            Format::Ll => ("ll", report::ll_file(&case().reproducer(), &origin, Level::O0).into_bytes()),
            Format::Bc => ("bc", program::bitcode(&case())),
            Format::Bin => {
                ensure!(variant == 0, "a variant is rewritten IR, which no input stands for; write it as ll or bc");
                ("bin", input.to_bytes())
            }
        };
        match folder.map(|it| it.join(format!("{name}.{extension}"))).or(file.cloned()) {
            Some(path) => fs::write(&path, bytes).with_context(|| format!("cannot write {}", path.display())),
            None => Ok(io::stdout().write_all(&bytes)?),
        }
    }
}
