//! Windows: the socket is a loopback connection, a worker copies the handles that we name, and it runs in a job.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, ErrorKind};
pub use std::net::TcpStream as Socket;
use std::net::{Ipv4Addr, TcpListener};
use std::os::windows::fs::FileExt;
use std::os::windows::io::{
    AsRawHandle, AsRawSocket, BorrowedHandle, FromRawHandle, FromRawSocket, OwnedHandle,
};
pub use std::os::windows::io::{OwnedSocket, RawSocket};
use std::os::windows::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};
use std::ptr::null;
use std::time::Duration;

pub use tempfile::tempfile as nameless_file;
use windows_sys::Win32::Networking::WinSock::{POLLRDNORM, POLLWRNORM, WSAPOLLFD, WSAPoll};
use windows_sys::Win32::System::Console::GetConsoleCP;
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION,
    JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
    JobObjectExtendedLimitInformation, SetInformationJobObject, TerminateJobObject,
};
use windows_sys::Win32::System::Threading::{CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW};

/// A file's handle.
pub type RawFile = usize;

/// Where an environment's folder has its interpreter.
pub const PYTHON_IN_FOLDER: [&str; 2] = ["Scripts/python.exe", "python.exe"];
/// What to look for on the `PATH`, in this order. `python3` is often just a link to Microsoft's store.
pub const PYTHON_ON_PATH: [&str; 2] = ["python", "python3"];

/// A child in a job to which only we have a handle, so that Windows ends it and all that it starts when we end.
pub struct Group {
    child: Child,
    job: OwnedHandle,
    /// It must stay open for the worker to copy.
    context: Option<OwnedSocket>,
}

impl Group {
    /// Starts Python on `code`, which finds our socket's peer as `s`, and the arguments of `take_over` as `given`.
    pub fn spawn(
        mut python: Command,
        code: &str,
        memory: &File,
        context: Option<OwnedSocket>,
    ) -> io::Result<(Self, Socket)> {
        let ((socket, theirs), job) = (socket_pair()?, new_job()?);
        // We cannot put handles into the worker, since a venv's `python.exe` only starts the real one.
        let opening = format!(
            "import msvcrt, socket; s = socket.fromfd(msvcrt.get_osfhandle(0), socket.AF_INET, socket.SOCK_STREAM); \
             given = [{}, {}, {}]",
            std::process::id(),
            raw_file(memory),
            context.as_ref().map_or("None".to_owned(), |context| context.as_raw_socket().to_string()),
        );
        // SAFETY: a socket is a handle, and this one outlives the borrow.
        let stdin =
            unsafe { BorrowedHandle::borrow_raw(theirs.as_raw_socket() as _) }.try_clone_to_owned()?;
        // SAFETY: it has no arguments. If we have no console, each worker would open a window for its own.
        let window = if unsafe { GetConsoleCP() } == 0 { CREATE_NO_WINDOW } else { 0 };
        // A new process group gets no Ctrl-C.
        python
            .arg(super::starter(&opening, code))
            .stdin(stdin)
            .creation_flags(CREATE_NEW_PROCESS_GROUP | window);
        let mut group = Self { child: python.spawn()?, job, context };
        // SAFETY: both handles are open.
        if unsafe { AssignProcessToJobObject(group.job.as_raw_handle(), group.child.as_raw_handle()) } == 0 {
            let cause = io::Error::last_os_error();
            // A program that is no Python may be gone already, and then the first wait says so.
            if !group.has_ended() {
                return group.kill().and(Err(cause));
            }
        }
        Ok((group, socket))
    }

    /// The worker's process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Whether the worker has ended.
    pub fn has_ended(&mut self) -> bool {
        !matches!(self.child.try_wait(), Ok(None))
    }

    /// Ends the worker and all that it started.
    pub fn kill(&mut self) -> io::Result<ExitStatus> {
        // SAFETY: the handle is open.
        unsafe { TerminateJobObject(self.job.as_raw_handle(), 1) };
        let _ = self.child.kill();
        // Whoever serves the context then reads its end.
        self.context = None;
        self.child.wait()
    }
}

/// Two connected sockets. The port is open only for this moment, and only our own connection is kept.
fn socket_pair() -> io::Result<(Socket, Socket)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let ours = Socket::connect(listener.local_addr()?)?;
    loop {
        let (theirs, peer) = listener.accept()?;
        if peer == ours.local_addr()? {
            return ours.set_nodelay(true).and(theirs.set_nodelay(true)).map(|()| (ours, theirs));
        }
    }
}

fn new_job() -> io::Result<OwnedHandle> {
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    // Without the second, a worker that crashes would wait for someone to close a dialog.
    limits.BasicLimitInformation.LimitFlags =
        JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;
    // SAFETY: the new handle is ours alone, and `limits` has the type and the size that the call is told.
    unsafe {
        let job = CreateJobObjectW(null(), null());
        if job.is_null() {
            return Err(io::Error::last_os_error());
        }
        let (owned, size) = (OwnedHandle::from_raw_handle(job), size_of_val(&limits) as u32);
        match SetInformationJobObject(
            job,
            JobObjectExtendedLimitInformation,
            (&raw const limits).cast(),
            size,
        ) {
            0 => Err(io::Error::last_os_error()),
            _ => Ok(owned),
        }
    }
}

/// How a process has crashed, if it has.
pub fn crash_in(status: ExitStatus) -> Option<String> {
    let code = status.code()? as u32;
    let name = match code {
        0xc000_0005 => " (access violation)",
        0xc000_00fd => " (stack overflow)",
        0xc000_0000..0xd000_0000 => "",
        _ => return None,
    };
    Some(format!("was killed by exception {code:#x}{name}"))
}

/// The number that stands for a socket in [`wait_for_sockets`].
pub fn number_of(socket: &Socket) -> usize {
    socket.as_raw_socket() as usize
}

/// Waits until one of these open sockets can be read or, if its flag is set, written. Returns false after `limit`.
pub fn wait_for_sockets(sockets: impl Iterator<Item = (usize, bool)>, limit: Duration) -> bool {
    let watch = |(fd, is_sending)| WSAPOLLFD {
        fd,
        events: if is_sending { POLLRDNORM | POLLWRNORM } else { POLLRDNORM },
        revents: 0,
    };
    let mut watched: Vec<_> = sockets.map(watch).collect();
    // SAFETY: the pointer and the length are those of `watched`.
    unsafe { WSAPoll(watched.as_mut_ptr(), watched.len() as u32, limit.as_millis() as i32) > 0 }
}

/// Takes over what Python's `socket.detach` has returned.
///
/// # Safety
///
/// The socket must be open, and have no other owner.
pub unsafe fn adopt_socket(socket: RawSocket) -> OwnedSocket {
    // SAFETY: the caller says so.
    unsafe { OwnedSocket::from_raw_socket(socket) }
}

/// The choice of a core is left to Windows.
pub fn move_to_own_core(_worker: u32, _place: (usize, usize)) {}

/// Makes a file this long by a write, since the length of a file that is mapped may not be set.
pub fn grow(file: &File, bytes: u64) -> io::Result<()> {
    if bytes > file.metadata()?.len() { file.seek_write(&[0], bytes - 1).map(drop) } else { Ok(()) }
}

/// How Python in this process is told of a file.
pub fn raw_file(file: &File) -> RawFile {
    file.as_raw_handle().addr()
}

/// The path for what Python's `os.fsencode` has returned.
pub fn path_from_python(bytes: Vec<u8>) -> PathBuf {
    String::from_utf8_lossy(&bytes).into_owned().into()
}

/// Nothing is to do, since a new handle never takes the place of a standard stream.
pub fn reserve_standard_streams() {}

/// What to do about an error that means a limit of the system.
pub fn advice_for(cause: &io::Error) -> Option<&'static str> {
    match cause.kind() {
        ErrorKind::OutOfMemory => Some("lower `num_envs` or `workers`"),
        ErrorKind::StorageFull => Some("lower `num_envs`, or make room in the folder for temporary files"),
        _ => None,
    }
}
