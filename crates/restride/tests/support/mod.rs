//! What the tests of errors share.

/// Checks that a result is this variant of `Error`, with these fields. Only the library itself can
/// build one to compare with.
macro_rules! assert_refused {
    ($result:expr, $variant:ident { $($field:ident: $expected:expr),+ $(,)? }) => {{
        let error = $result.map(drop).unwrap_err();
        $(match &error {
            restride::Error::$variant { $field: found, .. } => assert_eq!(*found, $expected),
            other => panic!("expected {}, found {other:?}", stringify!($variant)),
        })+
    }};
}
