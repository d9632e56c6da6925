//! Headers that today's NumPy does not write. The command's tests compare with those that it does.

use restride::{DType, Order};

use super::header::Header;
use crate::error::ErrorKind;
use crate::formats::descr::Descr;

fn file(text: &str) -> Vec<u8> {
    [b"\x93NUMPY\x01\x00", &(text.len() as u16).to_le_bytes()[..], text.as_bytes()].concat()
}

fn read(text: &str) -> Result<Header, ErrorKind> {
    Header::read(&mut &file(text)[..]).map(|(header, _)| header)
}

fn descr(literal: &str) -> Result<Descr, ErrorKind> {
    read(&format!("{{'descr': {literal}, 'fortran_order': False, 'shape': ()}}")).map(|h| h.descr)
}

#[test]
fn old_and_foreign_spellings_are_read() {
    let expected =
        Header { descr: Descr::from(DType::I16.big_endian()), shape: vec![2, 3], order: Order::F };
    for text in [
        "{'descr': '>i2', 'fortran_order': True, 'shape': (2L, 3L), }         \n",
        "{\"shape\":(2,3,),\"fortran_order\":True,\"descr\":'>i2'}",
        " { u'fortran_order' : True ,\r\n\t'descr' : u'>i2' , 'shape' : ( 2 , 3 ) }\n",
    ] {
        let (header, offset) = Header::read(&mut &file(text)[..]).unwrap();
        assert_eq!((&header, offset), (&expected, 10 + text.len() as u64), "{text}");
    }
}

#[test]
fn codes_mean_what_they_do_in_numpy() {
    for (literal, dtype) in [
        ("'i8'", DType::I64),
        ("'u8'", DType::U64),
        ("'f16'", DType::opaque(16)),
        ("'float32'", DType::F32),
        ("'>d'", DType::F64.big_endian()),
        ("'<?'", DType::BOOL),
        ("'<u1'", DType::U8),
        ("'<U4'", DType::opaque(16)),
        ("'<m8'", DType::opaque(8)),
        ("[('a', '<f4', 3), ('b', ('|u1', (2,)), (2, 2))]", DType::opaque(20)),
    ] {
        assert_eq!(descr(literal).unwrap().dtype(), Some(dtype), "{literal}");
    }
}

#[test]
fn a_record_from_python_2_is_passed_on_as_python_3() {
    let descr = descr(r#"[(u'it\'s "x"','<f4',(2L,)),(("title", 'y'), '|S3')]"#).unwrap();
    assert_eq!(descr.to_string(), r#"[('it\'s "x"', '<f4', (2,)), (("title", 'y'), '|S3')]"#);
    assert_eq!(descr.dtype(), Some(DType::opaque(11)));
}

#[test]
fn objects_are_found_at_any_depth() {
    for literal in ["'|O'", "[('a', [('b', '|O', (2,))])]", "[('a', '<f4'), ('b', ('O', (2,)))]"] {
        assert_eq!(descr(literal).unwrap(), Descr::pickled(), "{literal}");
    }
    assert_eq!(descr("[('O', '<f4')]").unwrap().dtype(), Some(DType::opaque(4)));
}

#[test]
fn bad_headers_name_their_fault() {
    for (outcome, message) in [
        (read("[]").err(), "expected `{`"),
        (read("{'descr': '<f4', 'shape': ()}").err(), "'fortran_order' is missing"),
        (read("{'extra': 1}").err(), "'extra': 1 is an unknown entry"),
        (read("{'shape': (3)}").err(), "'shape': 3 is not a shape"),
        (read("{'shape': (-1,)}").err(), "(-1,) is not a shape"),
        (read("{'shape': (2 3)}").err(), "expected a comma or `)`"),
        (read("{'fortran_order': 1}").err(), "is not True or False"),
        (read("{'descr': '<f4").err(), "closing quote"),
        (read("{} x").err(), "expected the end"),
        (descr("__import__('os')").err(), "expected a value"),
        (descr("'i16'").err(), "not an element type"),
        (descr("'é'").err(), "not an element type"),
        (descr("[()]").err(), "not an element type"),
        (descr("[('a', '<f8', (4294967295, 4294967295))]").err(), "overflows"),
        (descr(&"[".repeat(50_000)).err(), "nests deeper than the limit of 128"),
    ] {
        let error = outcome.expect(message).to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn every_truncation_is_reported() {
    let bytes = Header { descr: Descr::from(DType::U8), shape: vec![3], order: Order::C }
        .to_bytes()
        .unwrap();
    for len in 1..bytes.len() {
        let error = Header::read(&mut &bytes[..len]).unwrap_err().to_string();
        assert!(error.starts_with("truncated"), "{len}: {error}");
    }
}
