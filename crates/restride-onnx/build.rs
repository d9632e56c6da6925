//! Generates the message types, with a parser that needs no `protoc`.

fn main() {
    println!("cargo::rerun-if-changed=src/model/schema.proto");
    protobuf_codegen::Codegen::new()
        .pure()
        .include("src/model")
        .input("src/model/schema.proto")
        .cargo_out_dir("generated")
        .run_from_script();
}
