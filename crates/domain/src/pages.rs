/// Cuts `items` into pages of at most `count`, whose sizes add up to at most `bytes`. An item that
/// is larger than that has a page of its own.
pub fn pages<T>(
    mut items: &[T],
    count: usize,
    bytes: usize,
    size: impl Fn(&T) -> usize,
) -> impl Iterator<Item = &[T]> {
    std::iter::from_fn(move || {
        let mut total = 0;
        let fitting = items.iter().take(count).take_while(|item| {
            total += size(item);
            total <= bytes
        });
        items.split_off(..fitting.count().max(1))
    })
}

#[cfg(test)]
mod tests {
    use super::pages;

    #[test]
    fn pages_keep_to_both_limits_and_lose_nothing() {
        let cut = Vec::from_iter(pages(&[1, 1, 1, 1, 9, 20, 5, 5], 3, 10, |size| *size));
        assert_eq!(cut, [&[1, 1, 1][..], &[1, 9], &[20], &[5, 5]]);
    }
}
