#![expect(unsafe_code, reason = "runs code between fork and exec")]

use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use rustix::process::{
    Gid, Signal, Uid, geteuid, getpid, getppid, set_parent_process_death_signal,
};
use rustix::thread::{self, CapabilitiesSecureBits, CapabilitySet, CapabilitySets};
use tokio::process::Command;

/// Asks Postgres for a fast, clean shutdown, and Redis to save and exit.
pub(crate) const STOP: Signal = Signal::INT;

/// The user `nobody`, as whom a root process runs its children: Postgres refuses to be root.
pub(crate) fn unprivileged_id() -> Option<u32> {
    geteuid().is_root().then_some(65_534)
}

/// The `runtime/` that an archive has beside its `bin/`, if this program came in one.
pub(crate) fn bundled_runtime() -> Option<PathBuf> {
    let program = std::env::current_exe().ok()?;
    Some(program.parent()?.with_file_name("runtime")).filter(|path| path.is_dir())
}

/// The program from `DYAD_TOOLS`, the archive or the checkout's `.tools/`, or else from `PATH`.
pub(crate) fn locate(program: &str) -> PathBuf {
    let tools = std::env::var_os("DYAD_TOOLS")
        .map(PathBuf::from)
        .or_else(bundled_runtime)
        .or(option_env!("DYAD_TOOLS").map(PathBuf::from));
    tools
        .map(|tools| tools.join("bin").join(program))
        .filter(|path| path.exists())
        .unwrap_or_else(|| program.into())
}

/// A command that cannot outlive this process.
pub(crate) fn command(program: &str, folder: &Path) -> Command {
    let mut command = Command::new(locate(program));
    // In its own process group, it does not get the terminal's Ctrl-C before requests have drained.
    command.current_dir(folder).stdin(Stdio::null()).process_group(0);
    // Settings such as PGPORT are meant for some other server, and secrets for nobody else.
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    let (parent, user) = (getpid(), unprivileged_id());
    let prepare = move || {
        user.map(leave_root).transpose()?;
        // After the change of user, which clears it.
        set_parent_process_death_signal(Some(STOP))?;
        if getppid() == Some(parent) { Ok(()) } else { Err(io::ErrorKind::Interrupted.into()) }
    };
    // SAFETY: the closure makes only system calls, and does not allocate or lock.
    unsafe { command.pre_exec(prepare) };
    command
}

/// Becomes `id`, keeping only the right to pass through folders such as root's home, where the
/// program and its data may lie.
fn leave_root(id: u32) -> io::Result<()> {
    let held = thread::capabilities(None)?.permitted;
    // Containers usually hold only the second.
    let wanted = [CapabilitySet::DAC_READ_SEARCH, CapabilitySet::DAC_OVERRIDE];
    let kept = wanted
        .into_iter()
        .find(|capability| held.contains(*capability))
        .ok_or(io::ErrorKind::PermissionDenied)?;
    // Without this the capability would be lost with the user id, and `access` would ignore it.
    thread::set_capabilities_secure_bits(CapabilitiesSecureBits::NO_SETUID_FIXUP)?;
    let (user, group) = (Uid::from_raw(id), Gid::from_raw(id));
    thread::set_thread_groups(&[])?;
    thread::set_thread_res_gid(group, group, group)?;
    thread::set_thread_res_uid(user, user, user)?;
    thread::set_capabilities(
        None,
        CapabilitySets { effective: kept, permitted: kept, inheritable: kept },
    )?;
    Ok(thread::configure_capability_in_ambient_set(kept, true)?)
}
