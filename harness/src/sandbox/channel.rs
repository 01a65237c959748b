//! Typed messages between two of our processes.

use std::io::{self, BufReader, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::system::Watched;

/// One end of a socket. Each message on it is a length and then so many bytes of `postcard`.
pub(crate) struct Channel(BufReader<UnixStream>);

impl Channel {
    pub(crate) fn new(socket: UnixStream) -> Self {
        Self(BufReader::new(socket))
    }

    /// The parent's end, which must not wait for ever for a stopped child to take a long message.
    pub(crate) fn to_child(socket: UnixStream) -> io::Result<Self> {
        socket.set_write_timeout(Some(Watched::INNERMOST_PATIENCE))?;
        Ok(Self::new(socket))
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

    /// Waits until there is a message or the other side is gone, unless that blocks or `lifeline` is cut first.
    pub(crate) fn wait(&self, other_side: Watched, lifeline: Option<BorrowedFd>) -> io::Result<()> {
        match self.0.buffer().is_empty() {
            true => other_side.wait_for(self.as_fd(), lifeline),
            false => Ok(()),
        }
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.get_ref().as_fd()
    }
}
