//! A real RabbitMQ on loopback, with the policy that DiSSCo gives its input queue.

use std::{io::Read, path::PathBuf, process::Command, time::Duration};

use futures_util::future::try_join_all;
use lapin::{BasicProperties, Channel, Connection, options::*};
use serde_json::json;

use crate::support::{Desk, Running, console::free_port, needed, wait_until};

pub const INPUT: &str = "source-system-data-checker";
pub const INPUT_QUEUE: &str = "source-system-data-checker-queue";
pub const DEAD_LETTERS: &str = "source-system-data-checker-queue-dlq";

pub struct Rabbit<'a> {
    desk: &'a Desk,
    prefix: PathBuf,
    /// For AMQP, for Erlang's port mapper, and for Erlang itself.
    ports: [u16; 3],
    link: Option<(Connection, Channel)>,
    server: Option<Running>,
    _port_mapper: Running,
}

impl<'a> Rabbit<'a> {
    pub fn start(desk: &'a Desk) -> Option<Self> {
        let prefix = PathBuf::from(needed("STEPWELL_TEST_RABBITMQ")?);
        let ports = [(); 3].map(|()| free_port());
        let policy = json!({
            "delivery-limit": 1,
            "dead-letter-exchange": format!("{INPUT}-exchange-dlq"),
            "dead-letter-routing-key": format!("{INPUT}-dlq"),
        });
        let definitions = json!({
            "vhosts": [{"name": "/"}],
            "users": [{"name": "dummy", "password": "dummy-password", "tags": ""}],
            "permissions": [
                {"user": "dummy", "vhost": "/", "configure": ".*", "write": ".*", "read": ".*"}
            ],
            "policies": [
                {
                    "vhost": "/",
                    "name": "input",
                    "pattern": format!("^{INPUT_QUEUE}$"),
                    "apply-to": "queues",
                    "definition": policy
                }
            ],
        });
        desk.write(".rabbit/definitions.json", definitions.to_string());
        desk.write(".rabbit/enabled_plugins", "[].");
        let lines = [
            format!("listeners.tcp.1 = 127.0.0.1:{}", ports[0]),
            "distribution.listener.interface = 127.0.0.1".into(),
            format!("load_definitions = {}", desk.path(".rabbit/definitions.json").display()),
        ];
        desk.write(".rabbit/rabbitmq.conf", lines.join("\n") + "\n");
        let mut mapper = Command::new(prefix.join("bin/epmd"));
        let mapper =
            Running::start(mapper.args(["-address", "127.0.0.1", "-port", &ports[1].to_string()]));
        let mut rabbit =
            Self { desk, prefix, ports, link: None, server: None, _port_mapper: mapper };
        rabbit.restart();
        Some(rabbit)
    }

    /// In good order: a queue that was made just before a kill may never work again.
    pub fn stop(&mut self) {
        let mut server = self.server.take().unwrap();
        server.signal(nix::sys::signal::Signal::SIGTERM);
        wait_until("RabbitMQ has stopped", || server.has_exited());
    }

    /// With SIGKILL, if it is running.
    pub fn restart(&mut self) {
        self.server = None;
        let home = self.desk.path(".rabbit");
        let prefix = self.prefix.display();
        let mut command = Command::new("rabbitmq-server");
        let path = format!(
            "{prefix}/lib/rabbitmq/sbin:{prefix}/lib/rabbitmq/bin:{prefix}/bin:/usr/bin:/bin"
        );
        command
            .env_clear()
            .current_dir(&home)
            .env("PATH", path)
            .env("HOME", &home)
            .env("LANG", "C.UTF-8");
        // The first makes its script become the server, so that a kill reaches it.
        command
            .env("RUNNING_UNDER_SYSTEMD", "true")
            .env("ERL_EPMD_PORT", self.ports[1].to_string());
        command
            .env("RABBITMQ_NODENAME", "test@localhost")
            .env("RABBITMQ_DIST_PORT", self.ports[2].to_string());
        command.env(
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS",
            "-start_epmd false +sbwt none +sbwtdcpu none +sbwtdio none",
        );
        for (name, file) in [
            ("CONFIG_FILE", "rabbitmq.conf"),
            ("ENABLED_PLUGINS_FILE", "enabled_plugins"),
            ("MNESIA_BASE", "data"),
            ("LOG_BASE", "log"),
        ] {
            command.env(format!("RABBITMQ_{name}"), home.join(file));
        }
        let mut server = Running::start(&mut command);
        let url = self.url();
        wait_until("RabbitMQ answers", || {
            assert!(!server.has_exited(), "{}{}", server.printed(), server.log());
            let connect = async {
                let connection = Connection::connect(&url, Default::default()).await.ok()?;
                let channel = connection.create_channel().await.ok()?;
                channel.confirm_select(Default::default()).await.ok()?;
                Some((connection, channel))
            };
            // A broker that is still starting may take a connection and never answer.
            let bounded = async { tokio::time::timeout(Duration::from_secs(10), connect).await };
            self.link = self.desk.runtime.block_on(bounded).ok().flatten();
            self.link.is_some()
        });
        self.server = Some(server);
    }

    pub fn url(&self) -> String {
        format!("amqp://dummy:dummy-password@127.0.0.1:{}/%2f", self.ports[0])
    }

    pub fn channel(&self) -> &Channel {
        &self.link.as_ref().unwrap().1
    }

    pub fn send(&self, bodies: impl IntoIterator<Item = Vec<u8>>) {
        let mut bodies = bodies.into_iter().peekable();
        while bodies.peek().is_some() {
            self.desk.runtime.block_on(async {
                let mut confirms = Vec::new();
                for body in bodies.by_ref().take(1000) {
                    let exchange = format!("{INPUT}-exchange").into();
                    let options = BasicPublishOptions::default();
                    let properties = BasicProperties::default().with_delivery_mode(2);
                    let sent = self.channel().basic_publish(
                        exchange,
                        INPUT.into(),
                        options,
                        &body,
                        properties,
                    );
                    confirms.push(sent.await.unwrap());
                }
                assert!(
                    try_join_all(confirms).await.unwrap().iter().all(|confirm| confirm.is_ack())
                );
            });
        }
    }

    /// Its ready messages and its consumers.
    pub fn counts(&self, queue: &str) -> (u32, u32) {
        let options = QueueDeclareOptions { passive: true, ..Default::default() };
        let found = self.desk.runtime.block_on(self.channel().queue_declare(
            queue.into(),
            options,
            Default::default(),
        ));
        found.map(|queue| (queue.message_count(), queue.consumer_count())).unwrap()
    }

    fn drain(&self, queue: &str) -> impl Iterator<Item = lapin::message::BasicGetMessage> {
        let get = move || self.channel().basic_get(queue.into(), BasicGetOptions { no_ack: true });
        std::iter::from_fn(move || self.desk.runtime.block_on(get()).unwrap())
    }

    /// As the manual advises for messages that were in flight during two crashes in a row.
    pub fn move_back_dead_letters(&self) {
        self.send(
            self.drain(DEAD_LETTERS).map(|message| message.delivery.data).collect::<Vec<_>>(),
        );
    }

    /// Empties the queue. Each message must have the form that DiSSCo's services expect.
    pub fn take(&self, queue: &str) -> Vec<Vec<u8>> {
        let body = |message: lapin::message::BasicGetMessage| {
            let properties = &message.properties;
            let texts = [properties.content_type(), properties.content_encoding()]
                .map(|text| text.clone().unwrap());
            assert_eq!(texts, ["application/json".into(), "gzip".into()]);
            assert_eq!(*properties.delivery_mode(), Some(2));
            message.delivery.data
        };
        self.drain(queue).map(body).collect()
    }
}

pub fn zipped(text: impl ToString) -> Vec<u8> {
    let text = text.to_string();
    let mut bytes = Vec::new();
    flate2::read::GzEncoder::new(text.as_bytes(), flate2::Compression::fast())
        .read_to_end(&mut bytes)
        .unwrap();
    bytes
}

pub fn unzipped(bytes: impl AsRef<[u8]>) -> serde_json::Value {
    serde_json::from_reader(std::io::BufReader::new(flate2::read::GzDecoder::new(bytes.as_ref())))
        .unwrap()
}
