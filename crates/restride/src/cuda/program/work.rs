//! Element work as calls to `elements.cu`.

use super::Word;
use crate::DType;
use crate::cuda::plan::{DeviceJob, Effect};
use crate::element::cast::Cast;
use crate::element::{Operands, Primitive, Stage, output_of};

/// This many operands fit among the arguments: enough for the channels of an image.
const LISTED: usize = 4;

fn type_name(dtype: DType) -> &'static str {
    match dtype.kind() {
        Primitive::Bool => "Flag",
        Primitive::I8 => "i8",
        Primitive::I16 => "i16",
        Primitive::I32 => "i32",
        Primitive::I64 => "i64",
        Primitive::U8 => "u8",
        Primitive::U16 => "u16",
        Primitive::U32 => "u32",
        Primitive::U64 => "u64",
        Primitive::F8E4M3 => "E4M3",
        Primitive::F8E5M2 => "E5M2",
        Primitive::F8E8M0 => "E8M0",
        Primitive::F16 => "Half",
        Primitive::BF16 => "BFloat16",
        Primitive::F32 => "f32",
        Primitive::F64 => "f64",
        Primitive::C64 => "Complex<f32>",
        Primitive::C128 => "Complex<f64>",
        Primitive::Opaque => unreachable!("opaque elements are only copied"),
    }
}

fn swapped(dtype: DType, bytes: &str) -> String {
    format!("swap_bytes<{}>({bytes})", dtype.size() >> u32::from(dtype.is_complex()))
}

/// The function `work`, which runs the stages. `offset` gives the number of the first linear offset of
/// an operand map.
pub(super) fn work(job: &DeviceJob<'_>, offset: impl Fn(usize) -> usize) -> String {
    let mut text = String::from(
        "DEVICE auto work(const Job& job, const Index* offsets, Bytes<SOURCE_WIDTH> x0) {\n",
    );
    for (index, stage) in job.stages.iter().enumerate() {
        let (x, from) = (format!("x{index}"), type_name(stage.input()));
        let call = match *stage {
            Stage::Swap(dtype) => swapped(dtype, &x),
            Stage::Cast(_, to) => format!("cast<{from}, {}>({x})", type_name(to)),
            Stage::RoundToOdd(_) => format!("round_to_odd<{from}>({x})"),
            Stage::Conj(_) => format!("conjugate({x})"),
            Stage::NanFor(dtype, number) => {
                format!("nan_for<{from}>({x}, {:#x}ull)", bits(number, dtype))
            }
            Stage::Round(_) => format!("round_to_even<{from}>({x})"),
            Stage::Unpack { bits, signed } => format!("unpack<{}, {signed}>({x})", bits.get()),
            Stage::Pack(bits) => format!("pack<{}>({x})", bits.get()),
            Stage::With { ref operands, map: n } => {
                let number = format!("job.number{n}.at(offsets + {})", offset(n));
                format!("{}<{from}>({x}, job.operands{n}.at({number}))", operands.rule.name())
            }
        };
        text += &format!("    auto x{} = {call};\n", index + 1);
    }
    text + &format!("    return x{};\n}}", job.stages.len())
}

/// The function `update`, which makes the destination's new bytes from the source's and its own.
pub(super) fn update(job: &DeviceJob<'_>) -> String {
    let mut names = [output_of(job.source, &job.stages), job.target].map(|dtype| {
        if job.effect == Effect::Copy { String::new() } else { type_name(dtype).to_owned() }
    });
    let expression = match job.effect {
        Effect::Copy => {
            let head = "DEVICE auto update(Bytes<TARGET_WIDTH> from, Bytes<TARGET_WIDTH>)";
            return format!("{head} {{ return from; }}");
        }
        Effect::Add => {
            if job.target.is_integer() {
                // Only unsigned sums are sure to wrap.
                names.fill(format!("u{}", 8 * job.target.size()));
            }
            "dst = dst + src"
        }
        Effect::Expression(expression, _) => expression,
    };
    let [source, target] = names;
    let stored = |bytes: &str| {
        if job.target.is_native() { bytes.into() } else { swapped(job.target, bytes) }
    };
    format!(
        "DEVICE void apply(const Codec<{source}>::Value src, Codec<{target}>::Value& dst) {{\n\
         {expression}\n;}}\n\
         DEVICE auto update(Bytes<sizeof({source})> from, Bytes<TARGET_WIDTH> to) {{\n    \
             auto dst = Codec<{target}>::decode({});\n    \
             apply(Codec<{source}>::decode(from), dst);\n    \
             return {};\n}}",
        stored("to"),
        stored(&format!("Codec<{target}>::encode(dst)")),
    )
}

/// The bits of a number as a float32 or a float64.
fn bits(number: f64, dtype: DType) -> u64 {
    match dtype {
        DType::F64 => number.to_bits(),
        _ => Cast::<f32>::cast(number).to_bits().into(),
    }
}

/// Appends the operands of a stage, and returns their type.
pub(super) fn operands(operands: &Operands, words: &mut Vec<Word>) -> String {
    let width = operands.dtype().size();
    let word = |bytes: &[u8]| bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
    let [a, b] = operands.lists.each_ref().map(|list| list.bytes().chunks(width).map(word));
    let mut pairs: Vec<u64> = a.zip(b).flat_map(<[_; 2]>::from).collect();
    let room = match operands.len() {
        1 => 1,
        ..=LISTED => LISTED,
        _ => {
            words.push(Word::Upload(pairs));
            return "Stored".into();
        }
    };
    pairs.resize(2 * room, 0);
    words.extend(pairs.into_iter().map(Word::Value));
    format!("Listed<{room}>")
}
