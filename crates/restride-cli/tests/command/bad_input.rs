//! Each fault gets one line that names it and the right exit status, and changes no file.

use std::fs;

use crate::Folder;

#[test]
fn bad_files() {
    let folder = Folder::new();
    let good = fs::read(folder.path("in.npy")).unwrap();
    let refused = |cause: &str| {
        folder.refuses("info bad.npy", 1, &format!("bad.npy: {cause}"));
        folder.refuses("convert bad.npy out.npy", 1, cause);
        folder.refuses("convert in.npy out.npy --index @bad.npy", 1, cause);
    };
    for (bytes, cause) in [
        (&good[..good.len() - 1], "truncated: shape [4, 3, 2] of int32 needs 96 bytes"),
        (&good[..40], "truncated: the file ends in its header"),
        (b"", "not a .npy file: it is empty"),
        (b"1,2,3\n4,5,6\n", "not a .npy file: wrong magic number"),
        (b"PK\x03\x04\x14\x00", "truncated or damaged zip archive"),
        (b"\x93NUMPY\x04\x00", ".npy version 4.0 is not"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff", "4294967295 bytes of header are above the limit"),
    ] {
        fs::write(folder.path("bad.npy"), bytes).unwrap();
        refused(cause);
    }
    for (descr, shape, cause) in [
        ("'|O'", "(1,)", "it holds pickled Python objects"),
        ("'|u1'", "(1099511627776,)", "truncated: shape [1099511627776] of uint8 needs"),
        ("'|V1099511627776'", "()", "truncated"),
        (
            "'|u1'",
            "(2,2,5,5581,8681,49477,384773)",
            "shape [2, 2, 5, 5581, 8681, 49477, 384773] overflows",
        ),
        ("'|u1'", &format!("({})", "1,".repeat(65)), "rank 65 is above the limit of 64"),
        ("'\x1b[2J'", "()", r#"bad header: "\u{1b}[2J" is not an element type"#),
    ] {
        folder.forge("bad.npy", descr, shape, &[0; 4]);
        refused(cause);
    }
}

#[test]
fn bad_paths() {
    let folder = Folder::new();
    fs::write(folder.path("old.npy"), "precious").unwrap();
    fs::create_dir(folder.path("folder.npy")).unwrap();
    for (line, status, cause) in [
        ("convert in.npy old.npy", 1, "old.npy: the file exists; --force replaces it"),
        ("convert in.npy in.npy", 1, "in.npy: the file exists"),
        ("convert in.npy old.npy --force --flip 3", 1, "axis 3"),
        ("convert in.npy folder.npy --force", 1, "folder.npy: it is a directory"),
        ("convert in.npy nowhere/out.npy", 1, "nowhere/out.npy: "),
        (
            "convert in.npy out.csv",
            2,
            "out.csv: unknown extension (known: .npy, .npz, .safetensors, .raw",
        ),
        ("convert in.npy out --explain", 2, "out: unknown extension"),
        ("convert in.npy - --format npy", 2, "standard input and output are not supported"),
        ("info -", 2, "standard input and output are not supported"),
        ("onnx in.onnx -", 2, "standard input and output are not supported"),
        ("info folder.npy", 1, "folder.npy: it is a directory"),
        ("info 'two\nlines.npy'", 1, r"two\nlines.npy: "),
    ] {
        folder.refuses(line, status, cause);
    }
}

#[test]
fn steps_that_do_not_suit_the_array() {
    let folder = Folder::new();
    folder.save("floats.npy", &[1], &[0f32]);
    for (steps, cause) in [
        ("--transpose 0,0,1", "step 1 (--transpose 0,0,1): [0, 0, 1] is not a permutation of 3"),
        ("--conj --index 0 --transpose 2,0,1", "step 3 (--transpose 2,0,1): "),
        ("--index :,3", "index 3 is out of range for axis 1 of length 3"),
        ("--oindex [0,-5]", "index -5 is out of range for axis 0 of length 4"),
        ("--index 0,0,0,0", "too many indices"),
        ("--index ::0", "step on axis 0 is zero"),
        ("--index [True]", "a mask of shape [1] does not fit"),
        ("--index @floats.npy", "must hold integers or bools, not float32"),
        ("--index @absent.npy", "step 1 (--index @absent.npy): absent.npy: "),
        ("--flip -4", "axis -4 is out of range"),
        ("--flip 2,-1", "axis 2 is named more than once"),
        ("--reshape 5,-1", "cannot reshape [4, 3, 2]"),
        ("--reshape 4294967296,4294967296,24", "cannot reshape"),
        ("--rearrange 'a b -> b a'", "step 1 (--rearrange a b -> b a): invalid pattern"),
        ("--digit-reverse 0:2,3", "radices [2, 3] do not multiply to 4"),
        ("--cast complex64 --cast float32", "step 2 (--cast float32): cannot cast"),
        ("--affine 2:0", "needs floats"),
        ("--cast f32 --affine 1:1,2:0", "2 factors given for axis 1 of length 3"),
        ("--dtype float32", "in.npy: its elements are int32; only a cast"),
    ] {
        folder.refuses(&format!("convert in.npy out.npy {steps}"), 1, cause);
    }
    folder.forge("opaque.npy", "'<V2'", "()", &[0; 2]);
    folder.refuses("convert opaque.npy out.npy --cast f32", 1, "cannot cast V2 to float32");
    folder.refuses("convert opaque.npy out.npy --dtype f32", 1, "have 2 bytes, and float32 has 4");
}

#[test]
fn wrong_usage_shows_before_any_file_is_opened() {
    let folder = Folder::new();
    for (arguments, cause) in [
        ("--index 1..3", "step 1 (--index 1..3): invalid key: expected an integer"),
        ("--transpose 2,,1", "\"\" is not an axis"),
        ("--transpose ''", "a value is missing"),
        ("--reshape 4x6", "\"4x6\" is not a length"),
        ("--flip --force", "\"--force\" is not an axis"),
        ("--cast u8", "write uint8 (as in Rust) or uint64"),
        ("--digit-reverse 2,3", "expected AXIS:RADICES"),
        ("--affine 0,5:0", "needs its axis"),
        ("--affine 1/0:0", "\"1/0\" is not a finite number"),
        ("--affine 1/:0", "\"1/\" is not a finite number"),
        ("--size h=2", "--rearrange"),
        ("--rearrange a->a --size 2", "\"2\" is not a size"),
        ("--threads 0", "1 or more"),
        ("--threads -1", "1 or more"),
        ("--order K", "expected C or F"),
        ("--format csv", "expected one of npy, npz, safetensors, raw"),
        ("--compress", "--compress needs a .npz or Zarr output"),
        ("--memory 0", "expected a size, such as 512M"),
        ("--memory -1G", "expected a size"),
        ("--memory 1,5G", "expected a size"),
        ("--tranpose 1,0", "a similar argument exists: '--transpose'"),
        (
            "--transpose 2 0 1",
            "'0': several inputs need --concatenate or --stack; tip: write a list",
        ),
        ("--pad 1,2", "expected 1:2 for before and after, or 1:1,2:2 for two axes"),
        ("--pad -1", "\"-1\" is not a width"),
        ("--pad 1 --pad-mode mirror", "expected constant, edge, reflect, symmetric or wrap"),
        ("--pad 1 --pad-mode edge --fill 1", "--pad-mode edge takes no --fill"),
        ("--pad 1 --fill 1 --fill 2", "more than one --fill"),
        ("--stack 0 --fill x", "--stack: "),
        ("--fill 1", "--pad"),
        ("--roll 3", "expected AXIS:SHIFT"),
        ("--windows 0:1:2:3", "expected AXIS:SIZE"),
        ("--swapaxes 0", "expected two axes"),
        ("--take 0:1,2", "write a list as [3,0]"),
        ("--stack 1x", "\"1x\" is not an axis"),
        ("--stack 0 --concatenate 0", "cannot be used with"),
        ("--reshape 4 -1", "unexpected argument '-1' found; tip: write a list as 2,0,1"),
        ("--quiet", "unexpected argument '--quiet' found (see --help)"),
        ("--flip", "a value is required"),
        ("'--\x1b[2J\n'", "unexpected argument"),
    ] {
        folder.refuses(&format!("convert absent.npy out.npy {arguments}"), 2, cause);
    }
    folder.refuses("", 2, "requires a subcommand");
    folder.refuses("convert in.npy", 2, "<OUT>");
    folder.refuses("convert in.npy --stack 0 --explain", 2, "<OUT>");
    folder.refuses(
        "convert in.npy in.npy in.npy --stack 0",
        1,
        "if it is an input, name an output",
    );
}

#[test]
fn other_formats_are_named_with_the_python_that_reads_them() {
    let folder = Folder::new();
    let after_a_user_block = [&[0; 512][..], b"\x89HDF\r\n\x1a\n"].concat();
    let legacy = b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.";
    for (name, start, what, reader) in [
        ("m.gguf", &b"GGUF\x03\0\0\0"[..], "a GGUF file", "gguf.GGUFReader"),
        ("pytorch_model.bin", legacy, "a PyTorch checkpoint", "torch.load"),
        ("a.h5", b"\x89HDF\r\n\x1a\n", "an HDF5 file", "h5py.File"),
        ("h5.npy", &after_a_user_block, "an HDF5 file", "h5py.File"),
        ("a.nc", b"\x89HDF\r\n\x1a\n", "a NetCDF-4 file", "xarray.open_dataset"),
        ("classic.nc", b"CDF\x01", "a NetCDF file", "xarray.open_dataset"),
        ("a.tif", b"MM\0+\0\x08\0\0", "a TIFF image", "zarr.open(tifffile.imread"),
    ] {
        let mut bytes = start.to_vec();
        bytes.resize(600, 0);
        fs::write(folder.path(name), &bytes).unwrap();
        folder.refuses(&format!("info {name}"), 1, &format!("{name}: it is {what}"));
        let line = format!("restride.view({reader}({name:?}");
        folder.refuses(&format!("convert {name} out.npy"), 1, &line);
        folder.run(&format!("convert {name} raw.npy --force --dtype uint8 --shape -1"));
        folder.holds("raw.npy", &[600], &bytes);
    }
    // A type alone makes raw data only of a file whose signature may be chance.
    folder.refuses("convert m.gguf out.npy --dtype bfloat16", 1, "a GGUF file");
    folder.run("convert classic.nc out.npy --dtype uint8");
}

#[test]
fn a_safetensors_header_above_the_limit_names_it_however_it_starts() {
    let folder = Folder::new();
    for (len, start) in [(200_000_000u64, "{\"a\""), (200_000_000, "\0\0"), (1 << 40, "{\"a\"")] {
        let bytes = [&len.to_le_bytes(), start.as_bytes()].concat();
        fs::write(folder.path("m.safetensors"), bytes).unwrap();
        let cause = format!("{len} bytes of header are above the limit of 100000000");
        folder.refuses("info m.safetensors", 1, &cause);
    }
}
