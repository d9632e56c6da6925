use super::*;

#[track_caller]
fn solves(pattern: &str, sizes: &[(&str, usize)], shape: &[usize], expected: [&[usize]; 3]) {
    let [split, axes, merged] = expected.map(<[_]>::to_vec);
    let solved = solve(pattern, sizes, shape).unwrap();
    assert_eq!([solved.split, solved.axes, solved.merged], [split, axes, merged]);
}

#[track_caller]
fn refuses(pattern: &str, sizes: &[(&str, usize)], shape: &[usize], expected: &str) {
    let message = solve(pattern, sizes, shape).unwrap_err().to_string();
    assert!(message.contains(pattern) && message.contains(expected), "{message}");
}

#[test]
fn splits_permutes_and_merges() {
    let expected: [&[_]; 3] = [&[5, 4, 2, 7, 3], &[0, 1, 3, 2, 4], &[5, 4, 7, 6]];
    solves("b (h p) w c -> b h w (p c)", &[("p", 2)], &[5, 8, 7, 3], expected);
    solves("b(h p)w\tc->b h w(p c)", &[("c", 3), ("h", 4), ("p", 2)], &[5, 8, 7, 3], expected);
    solves("высота 宽_2 -> 宽_2 высота", &[], &[2, 3], [&[2, 3], &[1, 0], &[3, 2]]);
}

#[test]
fn the_rest_stands_for_any_number_of_axes() {
    solves("a ... b -> b ... a", &[], &[2, 3, 4, 5], [&[2, 3, 4, 5], &[3, 1, 2, 0], &[5, 3, 4, 2]]);
    solves("a ... b -> b ... a", &[], &[2, 5], [&[2, 5], &[1, 0], &[5, 2]]);
    solves("... c -> (c ...)", &[], &[2, 3, 4], [&[2, 3, 4], &[2, 0, 1], &[24]]);
    solves("c ... -> c (...)", &[], &[4], [&[4], &[0], &[4, 1]]);
}

#[test]
fn unit_axes_come_and_go() {
    solves("1 a () (b 1) -> b () (1 a) 1", &[], &[1, 2, 1, 3], [&[2, 3], &[1, 0], &[3, 1, 2, 1]]);
    solves("-> 1", &[], &[], [&[], &[], &[1]]);
}

#[test]
fn empty_axes_split() {
    solves("(a b) -> b a", &[("b", 3)], &[0], [&[0, 3], &[1, 0], &[3, 0]]);
    solves("(a b) -> b a", &[("a", 0), ("b", 3)], &[0], [&[0, 3], &[1, 0], &[3, 0]]);
    refuses("(a b) -> b a", &[("a", 0)], &[0], "`(a b)` with a=0 cannot determine `b`");
}

#[test]
fn malformed_patterns_are_refused() {
    for (pattern, expected) in [
        ("a", "exactly one `->`"),
        ("a -> a -> a", "exactly one `->`"),
        ("((a)) -> a", "cannot be nested"),
        ("(a -> a", "a `(` has no `)`"),
        ("a -> a)", "a `)` has no `(`"),
        ("a a -> a", "`a` appears more than once on the left"),
        ("... -> ... (...)", "`...` appears more than once on the right"),
        ("a b -> a", "`b` appears only on the left"),
        ("a -> a ...", "`...` appears only on the right"),
        ("(...) -> ...", "only on the right side"),
        ("(a 2) -> a 2", "`2` is not an axis name: the only number"),
        ("a,b -> b,a", "`a,b` is not an axis name"),
        (".. -> ..", "`..` is not an axis name"),
        ("2a -> 2a", "`2a` is not an axis name"),
        ("_a -> _a", "`_a` is not an axis name"),
        ("a_ -> a_", "`a_` is not an axis name"),
    ] {
        refuses(pattern, &[], &[6], expected);
    }
    let many: String = (0..=MAX_RANK).map(|axis| format!("a{axis} ")).collect();
    refuses(&format!("({many}) -> {many}"), &[], &[1], "more than 64 axes");
}

#[test]
fn shapes_that_do_not_fit_are_refused() {
    refuses("a -> a", &[], &[2, 3], "it is for rank 1, but [2, 3] has rank 2");
    refuses("a b ... -> ... a b", &[], &[2], "it is for rank 2 or more, but [2] has rank 1");
    refuses("... 1 -> ...", &[], &[2, 3], "axis 1 has length 3, and `()` needs length 1");
    refuses("a -> a", &[("a", 5)], &[6], "axis 0 has length 6, and `a` with a=5 needs length 5");
    refuses("(a b) -> a b", &[("b", 4)], &[6], "`(a b)` with b=4 needs a multiple of 4");
    refuses("(a b) -> a b", &[], &[6], "`(a b)` needs a size for `a` or `b`");
}

#[test]
fn bad_sizes_are_refused() {
    refuses("a -> a", &[("z", 2)], &[6], "size z=2 is given, but no axis has that name");
    refuses("... -> ...", &[("...", 6)], &[6], "no axis has that name");
    refuses("a -> a", &[("a", 6), ("a", 2)], &[6], "`a` is given two sizes, 6 and 2");
    let huge = [("a", usize::MAX), ("b", 2)];
    refuses("(a b) -> a b", &huge, &[6], "the length of `(a b)` overflows");
    refuses("(a x) (b y) -> (b a) x y", &huge, &[0, 0], "the length of `(b a)` overflows");
}
