//! Where a campaign's programs come from.

use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::mpsc::Sender;

use anyhow::Result;
use kernelsmith_generator::{Config, Input};

use super::user_files::{Reader, UserFile};
use crate::files;
use crate::store::UserModule;

pub trait Supply {
    /// Called by every job under one lock, so it must be quick.
    fn next(&mut self) -> Result<Next>;

    /// The seed at which a later campaign should resume, if this supply walks seeds.
    fn next_seed(&self) -> Option<u64> {
        None
    }
}

pub enum Next {
    /// A job makes the program, outside the lock.
    Ready(Box<dyn FnOnce() -> Candidate>),
    /// The supply has waited a moment for one, in vain.
    Later,
    End,
}

/// Where a program came from.
#[derive(Clone, Default)]
pub struct Origin {
    pub seed: Option<u64>,
    /// The command that gives the program from its seed, if no restriction changed it.
    pub command: Option<String>,
}

/// A program to run.
pub struct Candidate {
    pub program: Program,
    /// Where the supply waits to hear what became of it.
    pub feedback: Option<Sender<Feedback>>,
}

pub enum Program {
    Steps(Input, Origin),
    /// One of the user's files as it is, which has a module for each of its commands.
    File(UserFile, Arc<Reader>),
    Module(Arc<UserModule>),
    /// The mutant of this number, which is still to be made.
    Mutant(Arc<UserModule>, u64),
}

/// What a supply hears of one of its programs.
#[derive(Default)]
pub struct Feedback {
    /// The blocks that count in its favour.
    pub blocks: Vec<u32>,
    /// The functions of the focus that it reached.
    pub functions: Vec<usize>,
    /// The program, if it is fit to be bred.
    pub parent: Option<Parent>,
}

#[derive(Clone)]
pub enum Parent {
    Steps(Arc<Input>),
    Module(Arc<UserModule>),
}

impl Program {
    /// An input that no seed gave, held to `shape`.
    pub fn decoded(mut input: Input, shape: &Config) -> Self {
        input.restrict(shape);
        Self::Steps(input, Origin::default())
    }
}

/// One of several machines, which takes the seeds that leave `index` when divided by `count`.
#[derive(Clone, Copy, Debug)]
pub struct Shard {
    index: u64,
    count: u64,
}

impl Shard {
    pub const ONLY: Self = Self { index: 0, count: 1 };

    pub fn index(self) -> u64 {
        self.index
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text.split_once('/');
        match numbers.map(|(index, count)| (index.parse(), count.parse())) {
            Some((Ok(index), Ok(count))) if index < count => Ok(Self { index, count }),
            _ => Err("a shard is I/N, with I from 0 to N-1"),
        }
    }
}

/// Walks seeds upwards.
pub struct Seeds {
    /// None past the last seed there is.
    next: Option<u64>,
    stride: u64,
    left: u64,
    shape: Config,
    /// The arguments that give `shape`.
    arguments: Vec<String>,
}

impl Seeds {
    pub fn new(first: u64, count: u64, shard: Shard, shape: Config, arguments: Vec<String>) -> Self {
        let start = (first - first % shard.count).checked_add(shard.index);
        let skip = |start| if start < first { shard.count } else { 0 };
        Self {
            next: start.and_then(|start| start.checked_add(skip(start))),
            stride: shard.count,
            left: count,
            shape,
            arguments,
        }
    }

    pub fn take(&mut self) -> Option<u64> {
        let seed = self.next.filter(|_| self.left > 0)?;
        (self.next, self.left) = (seed.checked_add(self.stride), self.left - 1);
        Some(seed)
    }

    /// What makes a seed's program.
    pub fn program(&self, seed: u64) -> impl FnOnce() -> Program + use<> {
        let command = format!("kernelsmith gen --seed {seed} {}", self.arguments.join(" "));
        let origin = Origin { seed: Some(seed), command: Some(command.trim_end().into()) };
        let shape = self.shape.clone();
        move || Program::Steps(Input::from_seed(seed, &shape), origin)
    }
}

impl Supply for Seeds {
    fn next(&mut self) -> Result<Next> {
        let Some(make) = self.take().map(|seed| self.program(seed)) else { return Ok(Next::End) };
        Ok(Next::Ready(Box::new(|| Candidate { program: make(), feedback: None })))
    }

    fn next_seed(&self) -> Option<u64> {
        Some(self.next.unwrap_or(u64::MAX))
    }
}

/// Inputs in files.
pub struct InputFiles {
    pub paths: std::vec::IntoIter<PathBuf>,
    pub shape: Config,
}

impl Supply for InputFiles {
    fn next(&mut self) -> Result<Next> {
        let Some(path) = self.paths.next() else {
            return Ok(Next::End);
        };
        let program = Program::decoded(files::read_input(&path)?, &self.shape);
        Ok(Next::Ready(Box::new(|| Candidate { program, feedback: None })))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seeds(first: u64, count: u64, shard: &str) -> Vec<u64> {
        let mut supply = Seeds::new(first, count, shard.parse().unwrap(), Config::default(), vec![]);
        let next = || match supply.next().unwrap() {
            Next::Ready(make) => match make().program {
                Program::Steps(_, origin) => origin.seed,
                _ => None,
            },
            _ => None,
        };
        std::iter::from_fn(next).collect()
    }

    #[test]
    fn shards_share_no_seed_wherever_they_start() {
        assert_eq!(seeds(10, 3, "0/3"), [12, 15, 18]);
        assert_eq!(seeds(10, 3, "1/3"), [10, 13, 16]);
        assert_eq!(seeds(11, 3, "2/3"), [11, 14, 17]);
    }

    #[test]
    fn seeds_end_at_the_last_one() {
        assert_eq!(seeds(u64::MAX - 1, 5, "0/1"), [u64::MAX - 1, u64::MAX]);
    }
}
