//! Keys as text, and the short texts that name a type, a permutation, a number of bytes or a URL.

#![no_main]

use restride::{DType, Error, Index, Permutation, View};

/// Lists that cross can ask for far more than this.
const MOST_COPIED: usize = 1 << 14;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(dtype) = text.parse::<DType>() {
        assert_eq!(dtype.to_string().parse(), Ok(dtype));
    }
    if let Ok(permutation) = text.parse::<Permutation>() {
        assert_eq!(permutation.to_string().parse(), Ok(permutation));
    }
    let _ = restride_io::parse_bytes(text);
    if !text.contains(char::is_whitespace) {
        let message =
            restride_io::with_urls_shown(&format!("'https://me:pass@host/{text}?secret'"));
        assert!(!message.contains("me:pass@host") || text.contains("me:pass@host"));
        assert!(!message.contains("?secret"));
    }
    let _ = (restride_io::with_urls_shown(text), restride_io::shown(text.as_ref()));

    let load = |name: &str| Ok::<_, Error>(Index::from(name.as_bytes()));
    let Ok(key) = Index::parse_key(text, load) else { return };
    let data: Vec<u16> = (0..120).collect();
    let array = View::from_slice(&data, [2, 3, 4, 5]).unwrap();
    for view in [array.clone(), array.transpose().reshape([3, 2, 20]).unwrap()] {
        let selections =
            [view.clone().numpy_index(&key), view.clone().oindex(&key), view.clone().at(&key)];
        for selection in selections.into_iter().flatten().filter(|it| it.size() <= MOST_COPIED) {
            // The kernels and the iterator find their elements in separate ways.
            assert!(selection.iter().eq(selection.to_vec().unwrap()));
        }
    }
});
