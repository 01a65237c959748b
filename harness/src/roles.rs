//! Takes on the role that another of our processes started this one for.

use std::convert::Infallible;
use std::io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
use std::os::fd::AsFd;
use std::{env, io};

use crate::llvm::Decoder;
use crate::sandbox::channel::Channel;
use crate::sandbox::{HelperRole, Supervisor};
use crate::{afl, device, system};

/// Returns at once, unless a [`Runner`](crate::Runner), a [`Device`](crate::Device) or the afl-fuzz of a
/// [`Relay`](crate::Relay) started this process. Call it first in `main`.
pub fn serve_if_worker(decode: Decoder) {
    let argument = env::args_os().nth(1).unwrap_or_default();
    let mut roles = [HelperRole::Supervisor, HelperRole::Device, HelperRole::Relay].into_iter();
    let Some(role) = roles.find(|role| argument == role.argument()) else {
        return;
    };
    system::set_name(c"kernelsmith");
    let Err(error) = serve(role, decode);
    if matches!(error.kind(), UnexpectedEof | BrokenPipe | ConnectionAborted | ConnectionReset) {
        system::exit(0);
    }
    eprintln!("kernelsmith: a helper process failed: {error}");
    system::exit(2);
}

/// Ends with an error when the caller is gone.
fn serve(role: HelperRole, decode: Decoder) -> io::Result<Infallible> {
    let socket = || io::stdin().as_fd().try_clone_to_owned();
    let mut channel = Channel::new(socket()?.into());
    match role {
        HelperRole::Supervisor => {
            let (build, isolation) = channel.receive()?;
            let started = Supervisor::new(decode, &build, isolation);
            channel.send(&started.as_ref().map(|(_, abilities)| abilities).map_err(ToString::to_string))?;
            // The caller has been told why.
            let (mut supervisor, _) = started.or(Err(ConnectionAborted))?;
            loop {
                let request = channel.receive()?;
                // If the caller is gone, this answer can't be sent either.
                channel.send(&supervisor.run(request, channel.as_fd()).map_err(|error| error.to_string()))?;
            }
        }
        HelperRole::Device => {
            system::exit_on_hangup(socket()?);
            device::serve(channel)
        }
        HelperRole::Relay => afl::relay(),
    }
}
