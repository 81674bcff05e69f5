//! The part of a failed suite's output that says what went wrong.

const LAST_LINES: usize = 40;
const LINES_OF_A_PANIC: usize = 5;
const MOST_PANICS: usize = 6;
const LONGEST_LINE: usize = 300;

/// Most test runners sum up at their end. Cargo only names the failed targets there, so earlier panics are added.
pub fn of_failure(output: &str) -> String {
    let lines: Vec<_> = output.lines().collect();
    let (earlier, last) = lines.split_at(lines.len().saturating_sub(LAST_LINES));
    let panics = (0..earlier.len()).filter(|&at| earlier[at].contains(" panicked at ")).take(MOST_PANICS);
    let shown = panics.flat_map(|at| earlier[at..].iter().take(LINES_OF_A_PANIC).chain([&"..."])).chain(last);
    shown.flat_map(|line| line.chars().take(LONGEST_LINE).chain(['\n'])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_output_is_kept_whole() {
        assert_eq!(of_failure(""), "");
        assert_eq!(of_failure("one\ntwo"), "one\ntwo\n");
    }

    #[test]
    fn an_early_panic_is_shown_with_the_end() {
        let passes = "test other ... ok\n".repeat(500);
        let excerpt =
            of_failure(&format!("{passes}thread 'cap' panicked at a.rs:7:\n4 != 5\n{passes}1 failed"));
        assert!(excerpt.starts_with("thread 'cap' panicked at a.rs:7:\n4 != 5\n"), "{excerpt}");
        assert!(excerpt.ends_with("ok\n1 failed\n"), "{excerpt}");
    }

    #[test]
    fn it_is_bounded() {
        let excerpt = of_failure(&format!("thread 'a' panicked at {}\n", "é".repeat(1000)).repeat(1000));
        assert!(excerpt.lines().count() < 100);
        assert!(excerpt.lines().all(|line| line.chars().count() <= LONGEST_LINE));
    }
}
