//! A real MinIO on loopback, with the bucket `archive`.

use std::process::Command;

use futures_util::{StreamExt, TryStreamExt};
use object_store::{ObjectStore, ObjectStoreExt, aws::AmazonS3, path::Path};

use super::{Desk, Running, console::free_port, needed, wait_until};

const KEY: [&str; 2] = ["dummy-key", "dummy-secret"];

pub struct S3<'a> {
    desk: &'a Desk,
    pub bucket: AmazonS3,
    /// The `[s3]` section that reaches it.
    pub settings: String,
    _server: Running,
}

impl<'a> S3<'a> {
    pub fn start(desk: &'a Desk) -> Option<Self> {
        let mut command = Command::new(needed("STEPWELL_TEST_MINIO")?);
        let address = format!("127.0.0.1:{}", free_port());
        std::fs::create_dir_all(desk.path(".minio/archive")).unwrap();
        command
            .args(["server", "--quiet", "--address", &address])
            .arg(desk.path(".minio"))
            .env_clear()
            .env("HOME", desk.path(".minio-home"));
        command.envs(
            ["MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"].map(|name| (name, "off")),
        );
        let server = Running::start(
            command.env("MINIO_ROOT_USER", KEY[0]).env("MINIO_ROOT_PASSWORD", KEY[1]),
        );
        drop(stepwell::kit::http::client());
        let builder = object_store::aws::AmazonS3Builder::new()
            .with_endpoint(format!("http://{address}"))
            .with_allow_http(true);
        let bucket = builder
            .with_access_key_id(KEY[0])
            .with_secret_access_key(KEY[1])
            .with_bucket_name("archive")
            .build()
            .unwrap();
        wait_until("MinIO answers", || {
            desk.runtime.block_on(bucket.list_with_delimiter(None)).is_ok()
        });
        let settings = format!(
            "[s3]\nendpoint = 'http://{address}'\naccess_key_id = '{}'\nsecret_access_key = '{}'\n",
            KEY[0], KEY[1]
        );
        Some(Self { desk, bucket, settings, _server: server })
    }

    pub fn put(&self, files: impl IntoIterator<Item = (String, Vec<u8>)>) {
        let put = async |(key, bytes): (String, Vec<u8>)| {
            self.bucket.put(&Path::parse(key).unwrap(), bytes.into()).await.map(drop)
        };
        self.desk
            .runtime
            .block_on(
                futures_util::stream::iter(files).map(put).buffer_unordered(8).try_collect::<()>(),
            )
            .unwrap();
    }

    pub fn keys(&self, prefix: &str) -> Vec<String> {
        let listing =
            self.bucket.list(Some(&prefix.into())).map_ok(|found| found.location.to_string());
        self.desk.runtime.block_on(listing.try_collect()).unwrap()
    }

    pub fn get(&self, key: &str) -> Vec<u8> {
        self.desk
            .runtime
            .block_on(async { self.bucket.get(&Path::parse(key).unwrap()).await?.bytes().await })
            .unwrap()
            .into()
    }
}
