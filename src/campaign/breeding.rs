//! The supplies that start from programs which have done well: the user's files, and whatever reaches the focus.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};

use anyhow::Result;
use kernelsmith_generator::Config;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::supply::{Candidate, Feedback, Next, Origin, Parent, Program, Seeds, Supply};
use super::user_files::{Reader, UserFile};

/// The share of new seeds while some function of the focus has no parent, and afterwards, when they can still find
/// other ways into it.
const SEARCHING_SHARE: f64 = 0.5;
const EXPLORING_SHARE: f64 = 0.1;
/// A child has about so many steps more than its parent. With few, no other bug strikes before the focus is reached.
const ADDED_STEPS: usize = 3;

/// Makes the supply that follows the files, from those that passed.
pub type Sequel<'a> = Box<dyn FnOnce(Vec<Feedback>) -> Result<Box<dyn Supply + Send + 'a>> + Send + 'a>;

/// Each of the user's files as it is, and then another supply.
pub struct FilesFirst<'a> {
    files: std::vec::IntoIter<UserFile>,
    reader: Arc<Reader>,
    /// It goes with the last file, so that the channel closes when all have been run.
    sender: Option<Sender<Feedback>>,
    feedback: Receiver<Feedback>,
    passed: Vec<Feedback>,
    sequel: Option<Sequel<'a>>,
    then: Option<Box<dyn Supply + Send + 'a>>,
}

impl<'a> FilesFirst<'a> {
    pub fn new(files: Vec<UserFile>, reader: Reader, sequel: Sequel<'a>) -> Self {
        let (sender, feedback) = mpsc::channel();
        let (files, reader, sender, sequel) = (files.into_iter(), reader.into(), Some(sender), Some(sequel));
        Self { files, reader, sender, feedback, passed: Vec::new(), sequel, then: None }
    }
}

impl Supply for FilesFirst<'_> {
    fn next(&mut self) -> Result<Next> {
        if let Some(file) = self.files.next() {
            let (program, feedback) = (Program::File(file, self.reader.clone()), self.sender.clone());
            return Ok(Next::Ready(Box::new(|| Candidate { program, feedback })));
        }
        self.sender = None;
        while self.sequel.is_some() {
            match self.feedback.try_recv() {
                Ok(feedback) => self.passed.push(feedback),
                Err(TryRecvError::Empty) => return Ok(Next::Later),
                Err(TryRecvError::Disconnected) => {
                    self.then =
                        self.sequel.take().map(|sequel| sequel(std::mem::take(&mut self.passed))).transpose()?;
                }
            }
        }
        self.then.as_mut().map_or(Ok(Next::End), |supply| supply.next())
    }

    fn next_seed(&self) -> Option<u64> {
        self.then.as_ref()?.next_seed()
    }
}

/// Mutates the programs that have reached something new. Each seed stands for one child, or for its own program.
pub struct Breeder {
    seeds: Seeds,
    /// Whether the generator's programs take part.
    generates: bool,
    shape: Config,
    parents: Vec<Parent>,
    /// For each function of the focus, the positions of the parents that reach it.
    by_function: Vec<Vec<usize>>,
    reached: HashSet<u32>,
    sender: Sender<Feedback>,
    feedback: Receiver<Feedback>,
}

impl Breeder {
    /// `functions` is the size of the focus. Each of `founders` is a parent, whatever it reaches.
    pub fn new(seeds: Seeds, generates: bool, shape: Config, functions: usize, founders: Vec<Feedback>) -> Self {
        let (sender, feedback) = mpsc::channel();
        let (parents, by_function, reached) = (Vec::new(), vec![Vec::new(); functions], HashSet::new());
        let mut breeder = Self { seeds, generates, shape, parents, by_function, reached, sender, feedback };
        founders.into_iter().for_each(|founder| breeder.hear(founder, true));
        breeder
    }

    fn hear(&mut self, Feedback { blocks, functions, parent }: Feedback, is_founder: bool) {
        let Some(parent) = parent else { return };
        let known = self.reached.len();
        self.reached.extend(blocks);
        // A job offers steps only if they are worth having.
        if is_founder || self.reached.len() > known || matches!(parent, Parent::Steps(_)) {
            functions.into_iter().for_each(|function| self.by_function[function].push(self.parents.len()));
            self.parents.push(parent);
        }
    }

    /// None if it is a new seed's turn. Each function of the focus gets the same share, however many parents it has.
    fn choose(&self, rng: &mut ChaCha8Rng) -> Option<&Parent> {
        let reached: Vec<&Vec<usize>> = self.by_function.iter().filter(|parents| !parents.is_empty()).collect();
        let is_searching = reached.len() < self.by_function.len() || reached.is_empty();
        if self.generates && rng.random_bool(if is_searching { SEARCHING_SHARE } else { EXPLORING_SHARE }) {
            return None;
        }
        match reached.choose(rng) {
            Some(parents) => parents.choose(rng).map(|&position| &self.parents[position]),
            None => self.parents.choose(rng),
        }
    }
}

impl Supply for Breeder {
    fn next(&mut self) -> Result<Next> {
        while let Ok(feedback) = self.feedback.try_recv() {
            self.hear(feedback, false);
        }
        let Some(seed) =
            Some(&mut self.seeds).filter(|_| self.generates || !self.parents.is_empty()).and_then(Seeds::take)
        else {
            return Ok(Next::End);
        };
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let make: Box<dyn FnOnce() -> Program> = match (self.choose(rng).cloned(), self.choose(rng)) {
            (None, _) => Box::new(self.seeds.program(seed)),
            (Some(Parent::Module(module)), _) => Box::new(move || Program::Mutant(module, seed)),
            (Some(Parent::Steps(parent)), other) => {
                let other = if let Some(Parent::Steps(other)) = other { other.clone() } else { parent.clone() };
                let shape =
                    Config { size: self.shape.size.min(parent.steps.len() + ADDED_STEPS), ..self.shape.clone() };
                Box::new(move || Program::Steps(parent.mutant(&other, seed, &shape), Origin::default()))
            }
        };
        let feedback = Some(self.sender.clone());
        Ok(Next::Ready(Box::new(|| Candidate { program: make(), feedback })))
    }

    fn next_seed(&self) -> Option<u64> {
        self.seeds.next_seed()
    }
}
