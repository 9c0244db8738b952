use dyad_domain::{Error, ErrorKind};

/// Tells errors that may pass from those that are Dyad's fault.
pub(super) fn failed(error: sqlx::Error) -> Error {
    let orphaned = error.as_database_error().is_some_and(|error| error.is_foreign_key_violation());
    if orphaned || matches!(error, sqlx::Error::RowNotFound) {
        return Error::new(ErrorKind::NotFound, "What this is about has just been deleted.");
    }
    // Lost connection, rolled back, out of resources, shutting down, system error; read-only
    // replica, idle for too long, locked for too long.
    const PASSING_CODES: [&str; 8] = ["08", "40", "53", "57", "58", "25006", "25P03", "55P03"];
    const DISK_FULL: &str = "53100";
    let code = error.as_database_error().and_then(|error| error.code()).unwrap_or_default();
    if code == DISK_FULL {
        return Error::disk_full("The database", error);
    }
    use sqlx::Error::{Io, PoolClosed, PoolTimedOut, Tls};
    let passing = matches!(error, Io(_) | Tls(_) | PoolTimedOut | PoolClosed)
        || PASSING_CODES.iter().any(|class| code.starts_with(class));
    if passing { Error::unavailable("The database", error) } else { Error::internal(error) }
}
