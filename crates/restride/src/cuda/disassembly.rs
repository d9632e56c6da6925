//! What the real NVRTC makes of each family, which takes no GPU to find out.
//!
//! The compiler and the disassembler come from NVIDIA's wheels, which `scripts/python-env` installs.

use std::path::PathBuf;
use std::process::{self, Command};
use std::{env, fs, thread};

use super::runtime::nvrtc::Nvrtc;
use super::samples;
use super::tests::skip;

/// An H100.
const HOPPER: u32 = 90;
/// The oldest and the newest that NVRTC 13.0 serves.
const OTHER_ARCHITECTURES: [u32; 2] = [75, 121];

struct Tools {
    nvrtc: Nvrtc,
    nvdisasm: PathBuf,
}

impl Tools {
    fn find() -> Option<Self> {
        let pythons = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../.venv/lib"));
        let wheels = (pythons.into_iter().flatten().flatten())
            .map(|python| python.path().join("site-packages/nvidia/cu13"))
            .find(|wheels| wheels.join("bin/nvdisasm").exists());
        let Some(wheels) = wheels else {
            skip("NVIDIA's wheels are not in .venv; scripts/python-env puts them there");
            return None;
        };
        let nvrtc = Nvrtc::open(Some(&wheels.join("lib/libnvrtc.so.13"))).unwrap();
        Some(Self { nvrtc, nvdisasm: wheels.join("bin/nvdisasm") })
    }

    fn compile(&self, name: &str, source: &str, architecture: u32) -> Vec<u8> {
        let cubin = self.nvrtc.compile(source, architecture);
        cubin.unwrap_or_else(|error| {
            panic!("{name} does not compile for sm_{architecture}: {error}")
        })
    }

    fn disassemble(&self, name: &str, source: &str) -> Listing {
        let file = format!("restride-{}-{:?}.cubin", process::id(), thread::current().id());
        let path = env::temp_dir().join(file);
        fs::write(&path, self.compile(name, source, HOPPER)).unwrap();
        let output = Command::new(&self.nvdisasm).arg("--print-code").arg(&path).output();
        fs::remove_file(&path).unwrap();
        let output = output.unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Listing(String::from_utf8(output.stdout).unwrap())
    }
}

/// Lines such as `/*00a0*/ @!P0 LDG.E.128.CONSTANT R4, desc[UR4][R2.64] ;`.
struct Listing(String);

fn is_wide(opcode: &str) -> bool {
    opcode.split('.').any(|modifier| modifier == "128")
}

impl Listing {
    /// Each instruction's name, with its modifiers.
    fn opcodes(&self) -> impl Iterator<Item = &str> {
        (self.0.lines())
            .filter_map(|line| line.split_once("*/"))
            .filter_map(|(_, text)| text.split_whitespace().find(|word| !word.starts_with('@')))
    }

    fn of_kind(&self, kind: &str) -> impl Iterator<Item = &str> {
        self.opcodes().filter(move |opcode| opcode.split('.').next() == Some(kind))
    }

    fn has_wide(&self, kind: &str) -> bool {
        self.of_kind(kind).any(is_wide)
    }

    fn wide_loads_before_any_store(&self) -> usize {
        let opening = self.opcodes().take_while(|opcode| !opcode.starts_with("STG"));
        opening.filter(|opcode| opcode.starts_with("LDG") && is_wide(opcode)).count()
    }

    /// Spilled registers go there, and so do arrays that are indexed at run time.
    fn uses_local_memory(&self) -> bool {
        self.of_kind("STL").chain(self.of_kind("LDL")).next().is_some()
    }
}

#[test]
fn every_family_has_wide_accesses_and_no_spills() {
    let Some(tools) = Tools::find() else { return };
    let mut flaws = Vec::new();
    for sample in samples::all() {
        let listing = tools.disassemble(sample.name, &sample.source);
        let checks = [
            (listing.uses_local_memory(), "uses local memory"),
            (sample.wide_loads && !listing.has_wide("LDG"), "has no 128-bit load"),
            (sample.wide_stores && !listing.has_wide("STG"), "has no 128-bit store"),
        ];
        let failed = checks.into_iter().filter(|&(failed, _)| failed);
        flaws.extend(failed.map(|(_, flaw)| format!("{} {flaw}", sample.name)));
    }
    assert!(flaws.is_empty(), "{flaws:#?}");
}

/// The compiler likes to sink each load down to its store, which leaves the memory waiting.
#[test]
fn copies_of_rows_keep_four_loads_in_flight() {
    let Some(tools) = Tools::find() else { return };
    let samples = samples::all();
    for name in ["run copy", "row gather"] {
        let sample = samples.iter().find(|sample| sample.name == name).unwrap();
        let loads = tools.disassemble(name, &sample.source).wide_loads_before_any_store();
        assert!(loads >= 4, "{name} has {loads}");
    }
}

#[test]
fn other_architectures_compile() {
    let Some(tools) = Tools::find() else { return };
    for (sample, &architecture) in samples::all().iter().zip(OTHER_ARCHITECTURES.iter().cycle()) {
        tools.compile(sample.name, &sample.source, architecture);
    }
}

#[test]
fn narrow_accesses_and_local_memory_are_noticed() {
    let Some(tools) = Tools::find() else { return };
    let source = r#"extern "C" __global__ void run(unsigned* words) {
        unsigned held[64] = {};
        for (int k = 0; k < 8; ++k) held[words[k]] += k;
        words[0] = held[threadIdx.x];
    }"#;
    let listing = tools.disassemble("a poor kernel", source);
    assert!(listing.uses_local_memory());
    for kind in ["LDG", "STG"] {
        assert!(listing.of_kind(kind).next().is_some() && !listing.has_wide(kind));
    }
}
