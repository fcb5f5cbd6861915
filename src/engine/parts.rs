//! Finding the one item that spoils a batch.

/// The parts of a batch that are still to be tried, in order. A part that fails is halved until
/// the bad item stands alone, so that the others pass at the cost of a few more tries.
///
/// ```
/// let mut parts = stepwell::Parts::of(&[1, 2, -3, 4]);
/// let mut refused = Vec::new();
/// while let Some(part) = parts.next() {
///     if part.iter().any(|number| *number < 0) && !parts.halve(part) {
///         refused.push(part[0]);
///     }
/// }
/// assert_eq!(refused, [-3]);
/// ```
pub struct Parts<'a, T> {
    /// The next one is last.
    pending: Vec<&'a [T]>,
}

impl<'a, T> Parts<'a, T> {
    /// Starts with the whole batch, unless it is empty.
    pub fn of(batch: &'a [T]) -> Self {
        Self { pending: if batch.is_empty() { Vec::new() } else { vec![batch] } }
    }

    /// Has the halves of `part` come next. False if it is one item, which is then at fault.
    pub fn halve(&mut self, part: &'a [T]) -> bool {
        if part.len() < 2 {
            return false;
        }
        let (first, second) = part.split_at(part.len() / 2);
        self.pending.extend([second, first]);
        true
    }
}

impl<'a, T> Iterator for Parts<'a, T> {
    type Item = &'a [T];

    fn next(&mut self) -> Option<Self::Item> {
        self.pending.pop()
    }
}
