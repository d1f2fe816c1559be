//! Takes the reply to a list apart as it arrives, so that it is never in memory whole.

use std::io;

use futures::{AsyncRead, AsyncReadExt};
use serde::Deserialize;
use serde::de::IgnoredAny;

/// etcd takes no object over 1.5 MiB by default.
pub const MAX_OBJECT: usize = 64 << 20;
const LEAST_READ: usize = 32 << 10;

#[derive(Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(default, rename_all = "camelCase")]
pub struct ListMeta {
    pub resource_version: String,
    pub r#continue: String,
}

/// It quotes nothing, since the text may be a Secret's.
pub fn malformed<E>(_: E) -> io::Error {
    io::Error::other("the API server's reply cannot be read")
}

/// Hands each item's JSON to `each`.
pub async fn read(body: impl AsyncRead + Unpin, mut each: impl FnMut(&str) -> io::Result<()>) -> io::Result<ListMeta> {
    let (mut reader, mut metadata) = (Reader { body, buffer: Vec::new(), start: 0 }, None);
    reader.expect(b'{').await?;
    while !reader.skip(b'}').await? {
        let field = reader.value().await?.to_owned();
        reader.expect(b':').await?;
        if field == r#""items""# && reader.skip(b'[').await? {
            while !reader.skip(b']').await? {
                each(reader.value().await?)?;
                reader.skip(b',').await?;
            }
        } else if let (r#""metadata""#, value) = (&*field, reader.value().await?) {
            metadata = Some(serde_json::from_str(value).map_err(malformed)?);
        }
        reader.skip(b',').await?;
    }
    metadata.filter(|metadata: &ListMeta| !metadata.resource_version.is_empty()).ok_or_else(|| malformed(()))
}

struct Reader<R> {
    body: R,
    buffer: Vec<u8>,
    /// Where the unread part begins.
    start: usize,
}

impl<R: AsyncRead + Unpin> Reader<R> {
    async fn expect(&mut self, byte: u8) -> io::Result<()> {
        self.skip(byte).await?.then_some(()).ok_or_else(|| malformed(()))
    }

    /// Passes white space, and then `byte` if that comes next.
    async fn skip(&mut self, byte: u8) -> io::Result<bool> {
        loop {
            let rest = self.buffer[self.start..].trim_ascii_start();
            self.start = self.buffer.len() - rest.len();
            if let Some(next) = rest.first() {
                self.start += usize::from(*next == byte);
                return Ok(*next == byte);
            }
            self.fill().await?;
        }
    }

    async fn value(&mut self) -> io::Result<&str> {
        loop {
            let rest = &self.buffer[self.start..];
            let mut values = serde_json::Deserializer::from_slice(rest).into_iter::<IgnoredAny>();
            match values.next() {
                Some(Ok(_)) => {
                    let range = self.start..self.start + values.byte_offset();
                    self.start = range.end;
                    return str::from_utf8(self.buffer[range].trim_ascii_start()).map_err(malformed);
                }
                Some(Err(error)) if !error.is_eof() => return Err(malformed(error)),
                _ => self.fill().await?,
            }
        }
    }

    /// At least doubles what is unread, so that a large value is not scanned again and again.
    async fn fill(&mut self) -> io::Result<()> {
        self.buffer.drain(..std::mem::take(&mut self.start));
        if self.buffer.len() > MAX_OBJECT {
            return Err(malformed(()));
        }
        let wanted = self.buffer.len().max(LEAST_READ);
        match (&mut self.body).take(wanted as u64).read_to_end(&mut self.buffer).await? {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::executor::block_on;
    use serde_json::{Value, json};

    use super::*;

    fn items_of(text: &str) -> io::Result<(Vec<Value>, ListMeta)> {
        let mut items = Vec::new();
        let metadata =
            block_on(read(text.as_bytes(), |item| Ok(serde_json::from_str(item).map(|it| items.push(it))?)))?;
        Ok((items, metadata))
    }

    #[test]
    fn items_of_any_size_come_whole_in_any_layout() {
        let items = Vec::from_iter((0..40).map(|n| json!({"items": ["]}\"é".repeat(n * n * 9)], "n": n})));
        let list = json!({"items": items, "kind": "List", "metadata": {"resourceVersion": "7", "continue": "next"}});
        for text in [list.to_string(), format!("{list:#}")] {
            let expected = ListMeta { resource_version: "7".into(), r#continue: "next".into() };
            assert_eq!(items_of(&text).unwrap(), (items.clone(), expected));
        }
        assert_eq!(items_of(r#"{"metadata":{"resourceVersion":"7"},"items":null}"#).unwrap().0.len(), 0);
    }

    #[test]
    fn a_list_that_is_cut_short_is_never_taken_for_a_whole_one() {
        let text = r#"{"metadata":{"resourceVersion":"7"},"items":[{"a":1},{"b":2}]}"#;
        assert!((0..text.len()).all(|length| items_of(&text[..length]).is_err()));
        assert!(items_of(r#"{"kind":"Status","metadata":{},"code":500}"#).is_err());
        evenkeel_testkit::fuzz(2000, &[text], |text| {
            if let (Ok((items, _)), Ok(list)) = (items_of(text), serde_json::from_str::<Value>(text)) {
                assert!(items.len() >= crate::object::items(&list["items"]).len());
            }
        });
    }
}
