//! Streaming a file into a bucket, one part in memory at a time.

use std::collections::HashMap;
use std::io::Read;
use std::time::Duration;

use aws_sdk_s3::operation::put_object::builders::PutObjectFluentBuilder;
use aws_sdk_s3::types::{CompletedMultipartUpload, CompletedPart};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use flotilla_workflows::{Problem, Result};
use md5::{Digest, Md5};

use super::{Bucket, DIGEST, client};
use crate::backend::{Headers, ObjectStore, Upload};

/// R2 demands that all parts but the last are the same size. Ten thousand of these hold any file
/// that staging accepts.
const PART_BYTES: u64 = 8 << 20;

fn slow() -> aws_sdk_s3::config::Builder {
    aws_sdk_s3::Config::builder().timeout_config(client::timeouts(Duration::from_secs(600)))
}

/// A bucket with Object Lock takes no write without a checksum, and this is the one that every store knows.
fn checksum(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(Md5::digest(bytes))
}

fn disposition(headers: Headers) -> Option<String> {
    let plain = |c: char| if c.is_ascii_alphanumeric() || "-. ".contains(c) { c } else { '_' };
    headers
        .download_as
        .map(|name| format!("attachment; filename=\"{}\"", name.chars().map(plain).collect::<String>()))
}

impl Bucket {
    pub(super) fn put_request(&self, key: &str, bytes: Bytes, headers: Headers) -> PutObjectFluentBuilder {
        let request = self.client.put_object().bucket(&self.name).key(self.key(key));
        request
            .content_md5(checksum(&bytes))
            .body(bytes.into())
            .content_type(headers.content_type)
            .cache_control(headers.cache_control)
            .set_content_disposition(disposition(headers))
    }

    pub(super) fn upload(&self, key: &str, mut upload: Upload) -> Result<()> {
        let headers = upload.headers;
        let mut metadata = HashMap::from_iter(headers.metadata.iter().cloned());
        metadata.insert(DIGEST.to_owned(), upload.sha256.to_string());
        if upload.size <= PART_BYTES {
            let bytes = next_part(key, &mut upload, 0)?;
            let request = || {
                self.put_request(key, bytes.clone(), headers)
                    .set_metadata(Some(metadata.clone()))
                    .customize()
                    .config_override(slow())
                    .send()
            };
            return self.write_request(request).map(drop).map_err(self.failed("write", key));
        }
        let start = self
            .client
            .create_multipart_upload()
            .bucket(&self.name)
            .key(self.key(key))
            .set_metadata(Some(metadata));
        let start = start
            .content_type(headers.content_type)
            .cache_control(headers.cache_control)
            .set_content_disposition(disposition(headers));
        let id = self
            .write_request(|| start.clone().send())
            .map_err(self.failed("write", key))?
            .upload_id
            .unwrap_or_default();
        self.send_parts(key, &id, upload).inspect_err(|_| {
            // If this fails too, the bucket's lifecycle rule clears the parts away.
            drop(
                self.read_request(
                    self.client
                        .abort_multipart_upload()
                        .bucket(&self.name)
                        .key(self.key(key))
                        .upload_id(&id)
                        .send(),
                ),
            );
        })
    }

    fn send_parts(&self, key: &str, id: &str, mut upload: Upload) -> Result<()> {
        let mut parts = CompletedMultipartUpload::builder();
        for (offset, number) in (0..upload.size).step_by(PART_BYTES as usize).zip(1..) {
            let bytes = next_part(key, &mut upload, offset)?;
            let part = || {
                self.client
                    .upload_part()
                    .bucket(&self.name)
                    .key(self.key(key))
                    .upload_id(id)
                    .part_number(number)
            };
            let sent = self.write_request(|| {
                part()
                    .content_md5(checksum(&bytes))
                    .body(bytes.clone().into())
                    .customize()
                    .config_override(slow())
                    .send()
            });
            parts = parts.parts(
                CompletedPart::builder()
                    .part_number(number)
                    .set_e_tag(sent.map_err(self.failed("write", key))?.e_tag)
                    .build(),
            );
        }
        let finish = self
            .client
            .complete_multipart_upload()
            .bucket(&self.name)
            .key(self.key(key))
            .upload_id(id)
            .multipart_upload(parts.build());
        match self.write_request(|| finish.clone().customize().config_override(slow()).send()) {
            // The upload is gone if it was completed by a try whose reply was lost.
            Err(refusal) if refusal.is_missing() && self.digest(key)? == Some(upload.sha256) => Ok(()),
            other => other.map(drop).map_err(self.failed("write", key)),
        }
    }
}

/// Reads the part at `offset`. The last is read to the stream's end, so that a stream which checks
/// itself there fails before the object exists.
fn next_part(key: &str, upload: &mut Upload, offset: u64) -> Result<Bytes> {
    let length = PART_BYTES.min(upload.size - offset);
    let failed = Problem::io(format!("read the source of {key}"));
    let beyond = u64::from(offset + length == upload.size);
    let mut bytes = Vec::with_capacity((length + beyond) as usize);
    upload.from.take(length + beyond).read_to_end(&mut bytes).map_err(&failed)?;
    if bytes.len() as u64 != length {
        return Err(failed(std::io::Error::other(format!("it does not hold {} bytes", upload.size))));
    }
    Ok(bytes.into())
}
