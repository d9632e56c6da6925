//! Every step, against values worked out from `arange(24).reshape(4, 3, 2)`.

use restride::{Complex, Element};

use crate::Folder;

/// Checks that each way to write some steps gives these values.
#[track_caller]
fn check<T>(folder: &Folder, spellings: &[&str], shape: &[usize], values: &[T])
where
    T: Element + PartialEq + std::fmt::Debug,
{
    for steps in spellings {
        println!("{steps}");
        assert_eq!(folder.run(&format!("convert in.npy out.npy --force {steps}")), "");
        folder.holds("out.npy", shape, values);
    }
}

#[test]
fn index_follows_numpy_and_oindex_keeps_axes_apart() {
    let folder = Folder::new();
    check(&folder, &["--index '1, :, [0,1]'"], &[2, 3], &[6, 8, 10, 7, 9, 11]);
    check(&folder, &["--oindex '1, :, [0,1]'"], &[3, 2], &[6, 7, 8, 9, 10, 11]);
    check(&folder, &["--index [3,0],[0,2]"], &[2, 2], &[18, 19, 4, 5]);
    check(&folder, &["--oindex [3,0],[0,2]"], &[2, 2, 2], &[18, 19, 22, 23, 0, 1, 4, 5]);
    check(&folder, &["--index -1,::-2,...,None"], &[2, 2, 1], &[22, 23, 18, 19]);
    check(&folder, &["--index=-1,-1,-1", "--index 3 --index 2 --index 1"], &[], &[23]);
    check::<i32>(&folder, &["--index []", "--index 9:"], &[0, 3, 2], &[]);
}

#[test]
fn files_stand_for_lists_and_masks() {
    let folder = Folder::new();
    folder.save("my rows.npy", &[2], &[3u8, 1]);
    folder.save("mask.npy", &[3], &[true, false, true]);
    check(&folder, &["--index '@my rows.npy, @mask.npy, 0'"], &[2], &[18, 10]);
    check(&folder, &["--oindex '@my rows.npy, @mask.npy, 0'"], &[2, 2], &[18, 22, 6, 10]);
}

#[test]
fn lists_are_read_as_people_type_them() {
    let spellings = ["2,0,1", "'2, 0, 1,'", "'(2, 0, 1)'", "[2,0,1]", "' 2 0  1 '", "-1,0,+1"];
    let lines = spellings.map(|axes| format!("--index :2,:2 --transpose {axes}"));
    let lines = lines.each_ref().map(String::as_str);
    check(&Folder::new(), &lines, &[2, 2, 2], &[0, 2, 6, 8, 1, 3, 7, 9]);
}

#[test]
fn flip_and_reshape_apply_in_the_order_written() {
    let folder = Folder::new();
    let both = ["--index 0 --flip 0,-1", "--flip 1 --index 0 --flip -1"];
    check(&folder, &both, &[3, 2], &[5, 4, 3, 2, 1, 0]);
    check(&folder, &["--index 0 --flip 0 --reshape -1,3"], &[2, 3], &[4, 5, 2, 3, 0, 1]);
    check(&folder, &["--index 0 --reshape -1,3 --flip 0"], &[2, 3], &[3, 4, 5, 0, 1, 2]);
    check(&folder, &["--index 1:2,0,0 --reshape () --transpose ()"], &[], &[6]);
}

#[test]
fn each_size_belongs_to_its_pattern() {
    let spellings = [
        "--index :,0 --rearrange '(h d) i -> d (i h)' --size h=2",
        "--size 'h = 2' --index :,0 --rearrange '(h d) i -> d (i h)'",
        "--index :,0 --rearrange '(h d) i -> d (i h)' --size h=2,d=2 --size i=2",
        "--index :,0 --rearrange '(h d) i -> (d i h)' --size h=2 --rearrange '(d h) -> d h' --size h=4",
    ];
    check(&Folder::new(), &spellings, &[2, 4], &[0, 12, 1, 13, 6, 18, 7, 19]);
}

#[test]
fn digit_reverse() {
    let folder = Folder::new();
    check(&folder, &["--index 0 --reshape 6 --digit-reverse 0:2,3"], &[6], &[0, 3, 1, 4, 2, 5]);
    check(&folder, &["--index 0 --reshape 6 --digit-reverse -1:3,2"], &[6], &[0, 2, 4, 1, 3, 5]);
}

#[test]
fn a_bgr_pixel_becomes_normalised_rgb() {
    let folder = Folder::new();
    folder.save("in.npy", &[1, 3], &[10u8, 20, 30]);
    let spellings = [
        "--flip 1 --cast float32 --affine 1:1,0.5,0.25:-1,-1,-0.5",
        "--cast f32 --affine '-1:(1/4, 1/2, 1):[-.5 -1 -1e0]' --flip 1",
    ];
    check(&folder, &spellings, &[1, 3], &[29f32, 9.0, 2.0]);
    check(&folder, &["--cast f64 --affine -10:0.5 --cast int8"], &[1, 3], &[-99i8, -128, -128]);
}

#[test]
fn conj_takes_its_place_and_repeats() {
    let folder = Folder::new();
    folder.save("in.npy", &[1], &[Complex::new(1f32, 2.0)]);
    check(&folder, &["--conj", "--conj --conj --conj"], &[1], &[Complex::new(1f32, -2.0)]);
    check(&folder, &["--conj --cast complex128 --conj"], &[1], &[Complex::new(1f64, 2.0)]);
}

#[test]
fn dtype_names_opaque_elements() {
    let folder = Folder::new();
    for (descr, data) in [("'<V2'", [0x80, 0x3f, 0x20, 0xc0]), ("'>V2'", [0x3f, 0x80, 0xc0, 0x20])]
    {
        folder.forge("in.npy", descr, "(2,)", &data);
        check(&folder, &["--dtype bfloat16 --cast float32"], &[2], &[1f32, -2.5]);
    }
}
