//! The part of a failed suite's output that says what went wrong.

const LAST_LINES: usize = 40;
const LINES_OF_A_FAILURE: usize = 5;
const MOST_FAILURES: usize = 6;
const LONGEST_LINE: usize = 300;

/// Most test runners sum up at their end. Cargo only names the failed targets there, so earlier failures are added.
pub fn of_failure(output: &str) -> String {
    let lines: Vec<_> = output.lines().collect();
    let (earlier, last) = lines.split_at(lines.len().saturating_sub(LAST_LINES));
    let failures = (0..earlier.len()).filter(|&at| begins_a_failure(earlier[at])).take(MOST_FAILURES);
    let shown = failures.flat_map(|at| earlier[at..].iter().take(LINES_OF_A_FAILURE).chain([&"..."]));
    shown.chain(last).flat_map(|line| line.chars().take(LONGEST_LINE).chain(['\n'])).collect()
}

/// A Rust test fails by a panic or by returning an error.
fn begins_a_failure(line: &str) -> bool {
    line.contains(" panicked at ") || line.starts_with("Error: ")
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
    fn so_is_an_error_that_a_test_returned() {
        let passes = "test other ... ok\n".repeat(500);
        let excerpt = of_failure(&format!("{passes}Error: sockets grew\n{passes}1 failed"));
        assert!(excerpt.starts_with("Error: sockets grew\n"), "{excerpt}");
    }

    #[test]
    fn it_is_bounded() {
        let excerpt = of_failure(&format!("thread 'a' panicked at {}\n", "é".repeat(1000)).repeat(1000));
        assert!(excerpt.lines().count() < 100);
        assert!(excerpt.lines().all(|line| line.chars().count() <= LONGEST_LINE));
    }
}
