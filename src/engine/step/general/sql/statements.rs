//! Splits a `sql` step into statements, and turns `:key` and its like into bound parameters.

use std::ops::Range;

use sqlx::{
    AssertSqlSafe, Connection, Executor, PgConnection, Postgres, SqlSafeStr, Type,
    postgres::PgStatement,
};

use crate::engine::{
    mistake::suggestion,
    step::general::{Defect, template::FIELDS},
    store,
};

#[derive(Debug, Default, PartialEq)]
pub(super) struct Statement {
    /// As it was written, but with each parameter in brackets: `(:key)`.
    text: String,
    /// Where in that each parameter stands.
    parameters: Vec<Range<usize>>,
    /// The item's fields that `$1`, `$2`, … stand for. All are bound as text.
    /// One that ends in `?` may be missing.
    pub fields: Vec<String>,
    /// In lower case.
    first_word: String,
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

pub(super) fn parse(text: &str) -> Result<Vec<Statement>, Defect> {
    let mut statements = Vec::new();
    let mut statement = Statement::default();
    let mut has_code = false;
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let follows_value = statement.text.ends_with(|c| is_word(c) || "])".contains(c));
        let mut length = token_length(rest, &statement.text);
        if first == ';' {
            if std::mem::take(&mut has_code) {
                statements.push(std::mem::take(&mut statement));
            }
        } else if first == ':' && !follows_value && rest[1..].starts_with(char::is_alphabetic) {
            let dots = rest.starts_with(":env.");
            let name =
                rest[1..].split(|c| !(is_word(c) || (dots && c == '.'))).next().unwrap_or_default();
            let is_optional = dots && rest[1 + name.len()..].starts_with('?');
            length = 1 + name.len() + usize::from(is_optional);
            statement.bind(&rest[1..length])?;
        } else {
            let token = &rest[..length];
            let ends_transaction = ["begin", "start", "commit", "end", "rollback", "abort"];
            if !has_code && ends_transaction.iter().any(|word| token.eq_ignore_ascii_case(word)) {
                let help = "remove it: the step already runs in the transaction that commits its \
                    transition";
                return Err((format!("a sql step cannot say {token}"), help.into()));
            }
            if !has_code {
                statement.first_word = token.to_lowercase();
            }
            has_code |=
                !(first.is_whitespace() || token.starts_with("--") || token.starts_with("/*"));
            statement.text.push_str(token);
        }
        rest = &rest[length..];
    }
    if has_code {
        statements.push(statement);
    }
    if statements.is_empty() {
        return Err((
            "this sql step has no statement".into(),
            "write one, such as SELECT 1".into(),
        ));
    }
    Ok(statements)
}

impl Statement {
    /// Any other may leave something in its transaction, such as a setting or a table's lock.
    pub fn only_handles_rows(&self) -> bool {
        ["select", "insert", "update", "delete", "merge", "with", "values", "("]
            .contains(&self.first_word.as_str())
    }

    /// `word` is in lower case.
    pub fn has_word(&self, word: &str) -> bool {
        self.text.to_lowercase().split(|c| !is_word(c)).any(|own| own == word)
    }

    /// Has the server parse it, and keeps nothing there.
    pub async fn prepare(&self, connection: &mut PgConnection) -> store::Result<PgStatement> {
        let types = vec![<String as Type<Postgres>>::type_info(); self.fields.len()];
        let sql = AssertSqlSafe(self.bound()).into_sql_str();
        let prepared = connection.prepare_with(sql, &types).await?;
        connection.clear_cached_statements().await?;
        Ok(prepared)
    }

    pub fn is_select(&self) -> bool {
        self.first_word == "select"
    }

    /// With `$1`, `$2`, … for its fields.
    pub fn bound(&self) -> String {
        self.with(|field| {
            let number = self.fields.iter().take_while(|name| *name != field).count() + 1;
            format!("(${number}::{})", Self::type_of(field))
        })
    }

    /// With what `value_of` gives in the place of each field.
    pub fn with(&self, value_of: impl Fn(&str) -> String) -> String {
        let mut sql = self.text.clone();
        for place in self.parameters.iter().rev() {
            let field = &self.text[place.start + 2..place.end - 1];
            sql.replace_range(place.clone(), &value_of(field));
        }
        sql
    }

    pub fn type_of(field: &str) -> &'static str {
        match field {
            "env" => "jsonb",
            "id" | "parent_id" => "bigint",
            "attempt" | "priority" => "integer",
            _ => "text",
        }
    }

    fn bind(&mut self, name: &str) -> Result<(), Defect> {
        if !FIELDS.contains(&name) && !name.starts_with("env.") {
            let help = format!(
                "a key of env is written :env.{name}; otherwise {}",
                suggestion(name, FIELDS)
            );
            return Err((format!("there is no parameter :{name}"), help));
        }
        if !self.fields.iter().any(|field| field == name) {
            self.fields.push(name.into());
        }
        let start = self.text.len();
        self.text.push_str(&format!("(:{name})"));
        self.parameters.push(start..self.text.len());
        Ok(())
    }
}

/// Of the word, quoted text, comment or single character that `text` starts with.
fn token_length(text: &str, before: &str) -> usize {
    let through = |from: usize, end: &str| {
        text[from..].find(end).map_or(text.len(), |at| from + at + end.len())
    };
    let word_end =
        |from: usize| text[from..].find(|c| !is_word(c)).map_or(text.len(), |at| from + at);
    let has_escapes =
        before.strip_suffix(['e', 'E']).is_some_and(|earlier| !earlier.ends_with(is_word));
    match text.as_bytes() {
        [b'-', b'-', ..] => through(2, "\n"),
        [b'/', b'*', ..] => through(2, "*/"),
        [b':', b':', ..] => 2,
        [b'"', ..] => through(1, "\""),
        [b'\'', ..] if has_escapes => {
            let mut is_escaped = true;
            let end = text.bytes().position(|byte| {
                let ends = byte == b'\'' && !is_escaped;
                is_escaped = byte == b'\\' && !is_escaped;
                ends
            });
            end.map_or(text.len(), |at| at + 1)
        }
        [b'\'', ..] => through(1, "'"),
        [b'$', ..] if text[word_end(1)..].starts_with('$') => {
            through(word_end(1) + 1, &text[..=word_end(1)])
        }
        _ => word_end(0).max(text.ceil_char_boundary(1)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_are_found_only_in_code() {
        let text = r#"SELECT :key, ':key;', E'\':id', $x$ :env; $x$, a[1:n], "é:id"::text, :env.a.b, :key -- :id;"#;
        let [statement] = &parse(text).unwrap()[..] else { panic!("one statement") };
        assert_eq!(statement.fields, ["key", "env.a.b"]);
        assert_eq!(
            statement.bound(),
            text.replace(":key,", "($1::text),")
                .replace(":env.a.b, :key", "($2::text), ($1::text)")
        );
    }

    #[test]
    fn statements_are_split_and_may_not_end_the_transaction() {
        assert_eq!(
            parse("DELETE FROM t;; SELECT CASE WHEN a THEN :id END; -- done").unwrap().len(),
            2
        );
        assert!(parse("SELECT 1; commit").is_err());
        assert!(parse("SELECT :keys").unwrap_err().1.ends_with("did you mean `key`?"));
    }
}
