//! Numbers of bytes, as people type them.

/// Reads a number of bytes, such as `4096`, `512M`, `1.5 GiB` or `0x200`.
///
/// `K`, `M`, `G` and `T`, alone or with `iB`, are powers of 1024. `kB`, `MB`, `GB` and `TB` are
/// powers of 1000. Case does not matter.
///
/// ```
/// assert_eq!(restride_io::parse_bytes("1.5 GiB"), Ok(3 << 29));
/// ```
pub fn parse_bytes(text: &str) -> Result<u64, restride::Error> {
    bytes(&text.trim().to_ascii_lowercase().replace('_', "")).ok_or_else(|| {
        let reason = "expected a number of bytes, such as 4096, 512M or 1.5G";
        restride::Error::invalid(format_args!("size {text:?}"), reason)
    })
}

fn bytes(text: &str) -> Option<u64> {
    if let Some(hex) = text.strip_prefix("0x") {
        return u64::from_str_radix(hex, 16).ok();
    }
    let text = text.strip_prefix('+').unwrap_or(text);
    let unit = text.trim_start_matches(|next: char| next.is_ascii_digit() || next == '.');
    let number = &text[..text.len() - unit.len()];
    let scale: u64 = match unit.trim_start() {
        "" | "b" => return number.parse().ok(),
        unit => {
            let (prefix, suffix) = unit.split_at_checked(1)?;
            let power = "kmgt".find(prefix)? as u32 + 1;
            match suffix {
                "" | "i" | "ib" => 1 << (10 * power),
                "b" => 1000u64.pow(power),
                _ => return None,
            }
        }
    };
    let bytes = (number.parse::<f64>().ok()? * scale as f64).round();
    (bytes < u64::MAX as f64).then_some(bytes as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_as_people_type_them() {
        for (text, bytes) in [
            ("0", 0),
            ("9007199254740993", (1 << 53) + 1),
            ("1_000 B", 1000),
            ("0x1F0", 496),
            ("512M", 512 << 20),
            (" 512\u{a0}mib\r\n", 512 << 20),
            ("2Gi", 2 << 30),
            (".5k", 512),
            ("2GB", 2_000_000_000),
            ("1T", 1 << 40),
        ] {
            assert_eq!(parse_bytes(text), Ok(bytes), "{text}");
        }
        for text in ["", "M", "-1", "1.5", "1,5G", "1e9", "1 2", "5X", "5MiBs", "99999999T", "5é"]
        {
            assert!(parse_bytes(text).is_err(), "{text}");
        }
    }
}
