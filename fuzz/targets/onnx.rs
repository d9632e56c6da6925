//! The ONNX pass. What it writes, it must be able to read, and an error must leave no output.

#![no_main]

use restride_onnx::Optimizer;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&options, model)) = bytes.split_first() else { return };
    let folder = tempfile::tempdir().unwrap();
    let [input, once, twice] = ["a.onnx", "b.onnx", "c.onnx"].map(|name| folder.path().join(name));
    std::fs::write(&input, model).unwrap();

    match Optimizer::new().channels_last(options % 2 == 1).optimize(&input, &once) {
        Ok(report) => {
            assert!(!report.to_string().is_empty());
            Optimizer::new().optimize(&once, &twice).expect("the output is a model");
        }
        Err(error) => assert!(!once.exists(), "{error}, and yet there is an output"),
    }
});
