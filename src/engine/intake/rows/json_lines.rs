use std::io::{self, BufRead, Read};

use super::{Input, Parser, ROW_BYTES_MAX, Row};
use crate::engine::encoding::Encoding;

pub(super) fn parser(mut input: Input, encoding: Encoding) -> Parser {
    let mut number = 0;
    Box::new(std::iter::from_fn(move || next_row(&mut input, &mut number, encoding).transpose()))
}

fn next_row(input: &mut Input, number: &mut i64, encoding: Encoding) -> io::Result<Option<Row>> {
    let mut line = Vec::new();
    while line.trim_ascii().is_empty() {
        line.clear();
        *number += 1;
        if input.by_ref().take(ROW_BYTES_MAX).read_until(b'\n', &mut line)? == 0 {
            return Ok(None);
        }
    }
    if line.len() as u64 == ROW_BYTES_MAX && !line.ends_with(b"\n") {
        input.skip_until(b'\n')?;
        return Ok(Some((*number, Err("it is too long: an item's env may have 1 MB".into()))));
    }
    if let Err(fault) = encoding.checked(&line) {
        return Ok(Some((*number, Err(format!("it {fault}")))));
    }
    let fields = serde_json::from_slice(line.trim_ascii()).map_err(|error| {
        let cause = error.to_string().replace(" at line 1 column", " at column");
        format!("it is not one whole JSON object: {cause:.200}")
    });
    Ok(Some((*number, fields)))
}
