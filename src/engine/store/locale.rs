//! The date style and time zone that a person's psql has on this database.
//!
//! sqlx asks for its own two as it connects, and the server then shows no trace of what it would
//! have chosen. So this connects once through a relay, which strikes that request out.

use std::{io, time::Duration};

use futures_util::FutureExt;
use sqlx::{
    ConnectOptions, Connection, Error, Executor,
    postgres::{PgConnectOptions, PgSslMode},
};
use sqlx_core::net::{self, Socket, SocketHost, SocketIntoBox, tls};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};
use url::Url;

const PATIENCE: Duration = Duration::from_secs(10);
const STARTUP_BYTES_MAX: usize = 10_000;
/// The protocol's SSLRequest: its length, and then its code.
const TLS_REQUEST: [u8; 8] = [0, 0, 0, 8, 4, 210, 22, 47];

/// A statement that gives a transaction the database's own date style and time zone.
pub(crate) async fn locale_statement(options: &PgConnectOptions) -> super::Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0").await.map_err(Error::Io)?;
    let port = listener.local_addr().map_err(Error::Io)?.port();
    // Anyone on this host can reach the relay, and only we know this name.
    let mut token = [0; 16];
    getrandom::fill(&mut token).map_err(|error| Error::Io(io::Error::other(error.to_string())))?;
    let token = hex::encode(token);
    let ask = async {
        let mut connection = to_relay(options, port).application_name(&token).connect().await?;
        let query = sqlx::raw_sql(
            "SELECT format('SET LOCAL DateStyle = %L; SET LOCAL TimeZone = %L',
                 current_setting('DateStyle'), current_setting('TimeZone'))",
        );
        let statement = sqlx::Row::try_get(&connection.fetch_one(query).await?, 0)?;
        connection.close().await?;
        Ok::<String, Error>(statement)
    };
    let relayed = async { relay(listener.accept().await?.0, options, &token).await };
    let answered = tokio::time::timeout(PATIENCE, async { tokio::try_join!(ask, relayed) }).await;
    Ok(answered.map_err(|_| Error::Io(io::ErrorKind::TimedOut.into()))??.0)
}

/// What only the options' URL shows. It is made without the parts that may not fit in one.
fn url_of(options: &PgConnectOptions) -> Url {
    options.clone().username("user").host("host").to_url_lossy()
}

fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into())
}

fn to_relay(options: &PgConnectOptions, port: u16) -> PgConnectOptions {
    let mut relayed = PgConnectOptions::new_without_pgpass()
        .host("127.0.0.1")
        .port(port)
        .ssl_mode(PgSslMode::Disable);
    relayed = relayed.username(options.get_username()).extra_float_digits(None);
    if let Some(database) = options.get_database() {
        relayed = relayed.database(database);
    }
    if let Some(password) = url_of(options).password() {
        relayed =
            relayed.password(&percent_encoding::percent_decode_str(password).decode_utf8_lossy());
    }
    // Or else PGHOSTADDR would lead past the relay.
    relayed.hostaddr([127, 0, 0, 1])
}

async fn relay(
    mut client: TcpStream,
    options: &PgConnectOptions,
    token: &str,
) -> Result<(), Error> {
    let length = client.read_u32().await? as usize;
    let mut startup = vec![0; length.clamp(8, STARTUP_BYTES_MAX) - 4];
    client.read_exact(&mut startup).await?;
    let startup = rewritten(&startup, token, options.get_options());
    let startup =
        startup.ok_or_else(|| io::Error::other("another program took the relay's connection"))?;

    let mut server = connect(options).await?;
    send(&mut server, &startup).await?;
    let mut request = [0; 4096];
    let mut reply = [0; 4096];
    loop {
        let mut room = &mut reply[..];
        tokio::select! {
            read = AsyncReadExt::read(&mut client, &mut request) => match read? {
                0 => return Ok(()),
                length => send(&mut server, &request[..length]).await?,
            },
            // The client says what is wrong if the server has gone too early.
            read = server.read(&mut room).boxed() => match read.unwrap_or(0) {
                0 => return Ok(()),
                length => client.write_all(&reply[..length]).await?,
            },
        }
    }
}

/// The startup message with only the user, the database and the URL's own `options`. `None` if it
/// lacks `token`.
fn rewritten(startup: &[u8], token: &str, options: Option<&str>) -> Option<Vec<u8>> {
    let (version, parameters) = startup.split_at_checked(4)?;
    let words: Vec<&str> = str::from_utf8(parameters).ok()?.split('\0').collect();
    words.contains(&token).then_some(())?;
    let kept = words
        .chunks_exact(2)
        .filter(|pair| ["user", "database"].contains(&pair[0]))
        .flatten()
        .copied();
    let added = options.into_iter().flat_map(|options| ["options", options]);
    let parameters: String = kept.chain(added).chain([""]).flat_map(|word| [word, "\0"]).collect();
    let length = u32::try_from(8 + parameters.len()).ok()?;
    Some([&length.to_be_bytes(), version, parameters.as_bytes()].concat())
}

async fn send(server: &mut Box<dyn Socket>, bytes: &[u8]) -> io::Result<()> {
    // Boxed, like the others on this socket, or the compiler cannot tell that they are `Send`.
    server.write(bytes).boxed().await?;
    server.flush().boxed().await
}

/// To the real server, as safely as the options ask.
async fn connect(options: &PgConnectOptions) -> Result<Box<dyn Socket>, Error> {
    let url = url_of(options);
    let host = options.get_host();
    let port = options.get_port();
    if let Some(folder) =
        options.get_socket().cloned().or(host.starts_with('/').then(|| host.into()))
    {
        return net::connect_uds(folder.join(format!(".s.PGSQL.{port}")), SocketIntoBox).await;
    }
    let host = host.trim_matches(['[', ']']);
    let address = parameter(&url, "hostaddr").unwrap_or(host.into());
    let mut server = net::connect_tcp(SocketHost::Str(&address), port, SocketIntoBox).await?;
    let mode = options.get_ssl_mode();
    if matches!(mode, PgSslMode::Disable | PgSslMode::Allow) {
        return Ok(server);
    }
    send(&mut server, &TLS_REQUEST).await?;
    let mut answer = [0];
    server.read(&mut &mut answer[..]).boxed().await?;
    match (&answer, mode) {
        (b"S", _) => {}
        (b"N", PgSslMode::Prefer) => return Ok(server),
        _ => return Err(Error::Tls("the server does not support TLS".into())),
    }
    let input = |name| {
        Some(tls::CertificateInput::from(
            parameter(&url, name)?.trim_start_matches("file: ").to_owned(),
        ))
    };
    let [root, certificate, key] = ["sslrootcert", "sslcert", "sslkey"].map(input);
    let config = tls::TlsConfig {
        accept_invalid_certs: !matches!(mode, PgSslMode::VerifyCa | PgSslMode::VerifyFull),
        accept_invalid_hostnames: !matches!(mode, PgSslMode::VerifyFull),
        root_cert_path: root.as_ref(),
        client_cert_path: certificate.as_ref(),
        client_key_path: key.as_ref(),
    };
    tls::handshake(server, host, &tls::connector(config).await?, SocketIntoBox).boxed().await
}
