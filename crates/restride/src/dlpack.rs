//! DLPack's description of a tensor, as the C interface and the Python package take it.

use std::ffi::c_void;
use std::slice;

use crate::DType;

/// `kDLCPU`, and the pinned host memory of `kDLCUDAHost` and `kDLROCMHost`.
pub const HOST_DEVICES: [i32; 3] = [1, 3, 11];

/// `DLTensor`.
#[repr(C)]
#[expect(missing_docs, reason = "they are DLPack's fields")]
pub struct Tensor {
    pub data: *mut c_void,
    pub device_type: i32,
    pub device_id: i32,
    pub rank: i32,
    pub dtype: DataType,
    pub shape: *const i64,
    /// In elements. Null stands for row-major order without gaps.
    pub strides: *const i64,
    pub byte_offset: u64,
}

impl Tensor {
    /// The address of its first element.
    pub fn origin(&self) -> *mut u8 {
        self.data.cast::<u8>().wrapping_add(self.byte_offset as usize)
    }

    /// The values of `list`, which is its shape or its strides. There are none if the rank is negative,
    /// or if it has axes and the list is null.
    ///
    /// # Safety
    ///
    /// The list is null, or has one value per axis for `'a`.
    pub unsafe fn list<'a>(&self, list: *const i64) -> Option<&'a [i64]> {
        match usize::try_from(self.rank).ok()? {
            0 => Some(&[]),
            // SAFETY: by the contract.
            rank => (!list.is_null()).then(|| unsafe { slice::from_raw_parts(list, rank) }),
        }
    }
}

/// `DLDataType`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "they are DLPack's fields")]
pub struct DataType {
    pub code: u8,
    pub bits: u8,
    pub lanes: u16,
}

impl DataType {
    /// The element type, which is opaque if it is no number that restride knows. There is none for
    /// elements that are not whole bytes.
    pub fn element(self) -> Option<DType> {
        let family: &[DType] = match self.code {
            0 => &[DType::I8, DType::I16, DType::I32, DType::I64],
            1 => &[DType::U8, DType::U16, DType::U32, DType::U64],
            2 => &[DType::F16, DType::F32, DType::F64],
            4 => &[DType::BF16],
            5 => &[DType::C64, DType::C128],
            6 => &[DType::BOOL],
            10 => &[DType::F8E4M3],
            12 => &[DType::F8E5M2],
            14 => &[DType::F8E8M0],
            _ => &[],
        };
        let bits = usize::from(self.bits) * usize::from(self.lanes);
        let number = family.iter().find(|own| self.lanes == 1 && own.size() * 8 == bits);
        number.copied().or((bits > 0 && bits % 8 == 0).then(|| DType::opaque(bits / 8)))
    }
}
