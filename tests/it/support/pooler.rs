//! A real PgBouncer in transaction mode, in front of a desk's private Postgres.

use std::{
    os::unix::{fs::PermissionsExt, net::UnixStream},
    path::Path,
    process::Command,
};

use tempfile::TempDir;

use super::{Running, wait_until};

pub struct Pooler {
    pub url: String,
    _process: Running,
    _folder: TempDir,
}

impl Pooler {
    /// It hands out its server connections in turn, so that nothing can lean on getting the same
    /// one.
    pub fn start(cluster: &Path, size: usize) -> Self {
        let folder = TempDir::new().unwrap();
        let place = folder.path().display();
        std::fs::set_permissions(folder.path(), std::fs::Permissions::from_mode(0o777)).unwrap();
        let settings = format!(
            "[databases]\npostgres = host={} port=5432 user=stepwell\n[pgbouncer]\nunix_socket_dir \
             = {place}\nlisten_port = 6432\n\
             auth_type = any\npool_mode = transaction\ndefault_pool_size = \
             {size}\nserver_round_robin = 1\nserver_login_retry = 0\n\
             max_client_conn = 500\nlog_connections = 0\nlog_disconnections = 0\n",
            cluster.display()
        );
        std::fs::write(folder.path().join("pgbouncer.ini"), settings).unwrap();
        // As whoever may reach the server. It refuses to run as root.
        let owner = std::os::unix::fs::MetadataExt::uid(&cluster.metadata().unwrap());
        if nix::unistd::Uid::effective().is_root() {
            let above = cluster.ancestors().skip(1).take(2);
            above.for_each(|path| {
                std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o711)).unwrap()
            });
        }
        let mut command = Command::new("pgbouncer");
        command
            .env("PATH", format!("{}:/usr/sbin", std::env::var("PATH").unwrap()))
            .arg(folder.path().join("pgbouncer.ini"));
        let process = Running::start(std::os::unix::process::CommandExt::uid(&mut command, owner));
        wait_until("PgBouncer listens", || {
            UnixStream::connect(folder.path().join(".s.PGSQL.6432")).is_ok()
        });
        Self {
            url: format!("postgres:///postgres?host={place}&port=6432&user=stepwell"),
            _process: process,
            _folder: folder,
        }
    }
}
