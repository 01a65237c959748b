//! Tells the machine's trouble from the compiler's failures.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use libc::{EACCES, EAGAIN, EDQUOT, EFBIG, EIO, EMFILE, ENFILE, ENOSPC, EROFS, ESTALE};
use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGPROF, SIGSEGV, SIGSYS, SIGTRAP, SIGXCPU, SIGXFSZ};

/// The signals that a process brings on itself, by crashing or by running out of time.
const OWN_SIGNALS: [i32; 9] = [SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS, SIGPROF, SIGXCPU];
/// Errors of the system that no module can provoke.
const SYSTEM_ERRORS: [i32; 10] = [ENOSPC, EDQUOT, EFBIG, EROFS, EIO, ESTALE, EMFILE, ENFILE, EAGAIN, EACCES];
/// A shell exits with this plus the signal that ended its command, and with the two below it if that can't be started.
const SHELL_SIGNAL_BASE: i32 = 128;

/// The signal that ended a process, or the command that a script ran in its place.
pub(crate) fn ending_signal(status: ExitStatus) -> Option<i32> {
    let through_shell =
        status.code().map(|code| code - SHELL_SIGNAL_BASE).filter(|signal| (1..=libc::SIGSYS).contains(signal));
    status.signal().or(through_shell)
}

/// Why the machine is to blame for the way in which a process ended, if it is.
pub(crate) fn machine_trouble(status: ExitStatus, log: &str) -> Option<String> {
    // LLVM passes on the C library's words for an error at the end of a line. Rust puts the number behind them.
    let mut reasons = SYSTEM_ERRORS.into_iter().map(|number| io::Error::from_raw_os_error(number).to_string());
    let reason = reasons.find(|reason| {
        let words = reason.split(" (").next().unwrap_or(reason);
        log.lines().any(|line| line.trim_end_matches([' ', '.', '\'', ')']).ends_with(words))
    });
    match (reason, ending_signal(status), status.code()) {
        (Some(reason), ..) => Some(reason),
        (_, Some(SIGXFSZ), _) => Some(io::Error::from_raw_os_error(EFBIG).to_string()),
        (_, Some(signal), _) if !OWN_SIGNALS.contains(&signal) => {
            Some(format!("something else killed it, with signal {signal}"))
        }
        (_, _, Some(126 | 127)) => Some(format!("it can't be started: {}", log.trim())),
        _ => None,
    }
}
