//! Typed messages between two of our processes.

use std::io::{self, BufReader, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::system;

/// One end of a socket. Each message on it is a length and then so many bytes of `postcard`.
pub(crate) struct Channel(BufReader<UnixStream>);

impl Channel {
    pub(crate) fn new(socket: UnixStream) -> Self {
        Self(BufReader::new(socket))
    }

    /// Makes [`Channel::receive`] fail when it has waited so long.
    pub(crate) fn set_patience(&self, patience: Duration) -> io::Result<()> {
        self.0.get_ref().set_read_timeout(Some(patience))
    }

    pub(crate) fn send(&self, message: &impl Serialize) -> io::Result<()> {
        self.send_all([message])
    }

    /// Sends the messages in one write, which wakes the other side once.
    pub(crate) fn send_all(&self, messages: impl IntoIterator<Item: Serialize>) -> io::Result<()> {
        let mut frames = Vec::new();
        for message in messages {
            let body = postcard::to_allocvec(&message).map_err(io::Error::other)?;
            frames.extend(body.len().to_le_bytes().iter().chain(&body));
        }
        self.0.get_ref().write_all(&frames)
    }

    /// Fails once the other side is gone.
    pub(crate) fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut length = [0; size_of::<usize>()];
        self.0.read_exact(&mut length)?;
        let mut body = vec![0; usize::from_le_bytes(length)];
        self.0.read_exact(&mut body)?;
        postcard::from_bytes(&body).map_err(io::Error::other)
    }

    /// Waits until there is a message or the other side is gone, unless `lifeline` is cut first.
    pub(crate) fn wait(&self, lifeline: BorrowedFd) -> io::Result<()> {
        if self.0.buffer().is_empty() {
            system::wait_for_input(self.0.get_ref().as_fd(), lifeline)?;
        }
        Ok(())
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.get_ref().as_fd()
    }
}
