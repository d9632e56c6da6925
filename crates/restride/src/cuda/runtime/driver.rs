//! The functions of the CUDA driver that are used.

use std::ffi::{CStr, OsStr, c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;

use super::functions;
use crate::{Error, Result};

/// A context, stream, event, pool, graph, module or function. The driver lets any thread use one.
pub(super) type Handle = usize;

pub(super) const OUT_OF_MEMORY: c_int = 2;
const NO_DEVICE: c_int = 100;
pub(super) const NOT_READY: c_int = 600;

/// `CUmemPoolProps`.
#[repr(C)]
pub(super) struct PoolProperties {
    pub allocation_type: c_int,
    pub handle_types: c_int,
    pub location_type: c_int,
    pub device: c_int,
    pub reserved: [u64; 9],
}

functions!(Driver {
    cuInit(c_uint);
    cuDriverGetVersion(*mut c_int);
    cuGetErrorName(c_int, *mut *const c_char);
    cuDeviceGetCount(*mut c_int);
    cuDeviceGet(*mut c_int, c_int);
    cuDeviceGetAttribute(*mut c_int, c_int, c_int);
    cuDevicePrimaryCtxRetain(*mut Handle, c_int);
    cuCtxPushCurrent_v2(Handle);
    cuCtxPopCurrent_v2(*mut Handle);
    cuStreamCreate(*mut Handle, c_uint);
    cuStreamDestroy_v2(Handle);
    cuStreamSynchronize(Handle);
    cuStreamWaitEvent(Handle, Handle, c_uint);
    cuStreamGetCaptureInfo_v2(Handle, *mut c_int, *mut u64, *mut Handle, *mut *const Handle, *mut usize);
    cuThreadExchangeStreamCaptureMode(*mut c_int);
    cuUserObjectCreate(*mut Handle, *mut c_void, unsafe extern "C" fn(*mut c_void), c_uint, c_uint);
    cuGraphRetainUserObject(Handle, Handle, c_uint, c_uint);
    cuEventCreate(*mut Handle, c_uint);
    cuEventDestroy_v2(Handle);
    cuEventRecord(Handle, Handle);
    cuEventQuery(Handle);
    cuEventSynchronize(Handle);
    cuMemPoolCreate(*mut Handle, *const PoolProperties);
    cuMemPoolSetAttribute(Handle, c_int, *mut c_void);
    cuMemAllocFromPoolAsync(*mut u64, usize, Handle, Handle);
    cuMemFreeAsync(u64, Handle);
    cuMemHostAlloc(*mut *mut u8, usize, c_uint);
    cuMemFreeHost(*mut u8);
    cuMemcpyHtoDAsync_v2(u64, *const u8, usize, Handle);
    cuMemcpyDtoHAsync_v2(*mut u8, u64, usize, Handle);
    cuMemsetD8Async(u64, u8, usize, Handle);
    cuPointerGetAttribute(*mut c_void, c_int, u64);
    cuModuleLoadData(*mut Handle, *const u8);
    cuModuleGetFunction(*mut Handle, Handle, *const c_char);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(*mut c_int, Handle, c_int, usize);
    cuLaunchKernel(
        Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle,
        *mut *mut c_void, *mut *mut c_void
    );
});

/// Calls a driver function, and turns its status into a `Result`.
macro_rules! call {
    ($driver:expr, $name:ident($($argument:expr),* $(,)?)) => {
        $driver.check(stringify!($name), ($driver.$name)($($argument),*))
    };
}
pub(super) use call;

impl Driver {
    pub fn get() -> Result<&'static Self> {
        static DRIVER: OnceLock<Result<Driver>> = OnceLock::new();
        DRIVER.get_or_init(Self::start).as_ref().map_err(Error::clone)
    }

    fn start() -> Result<Self> {
        let usual = OsStr::new(if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" });
        let named = super::named("RESTRIDE_CUDA_DRIVER");
        let driver = Self::load(&[named.as_ref().map_or(usual, |path| path.as_os_str())])
            .map_err(|reason| Error::CudaUnavailable { missing: "driver", reason })?;
        // SAFETY: it takes only flags, which must be zero.
        match unsafe { (driver.cuInit)(0) } {
            0 => Ok(driver),
            status => {
                let missing = if status == NO_DEVICE { "device" } else { "driver" };
                let reason = format!("the driver reports {}", driver.name_of(status));
                // A driver that has begun to start may have left threads behind, so it stays
                // loaded.
                std::mem::forget(driver);
                Err(Error::CudaUnavailable { missing, reason })
            }
        }
    }

    /// The newest major version of CUDA whose code it can load.
    pub fn major_version(&self) -> Result<c_int> {
        let mut version = 0;
        // SAFETY: it writes one integer.
        unsafe { call!(self, cuDriverGetVersion(&mut version)) }.map(|()| version / 1000)
    }

    pub fn check(&self, call: &'static str, status: c_int) -> Result<()> {
        if status == 0 { Ok(()) } else { Err(Error::Cuda { call, reason: self.name_of(status) }) }
    }

    fn name_of(&self, status: c_int) -> String {
        let mut name = std::ptr::null();
        // SAFETY: on success the driver points `name` at a string that lives as long as it does.
        unsafe {
            match (self.cuGetErrorName)(status, &mut name) {
                0 => CStr::from_ptr(name).to_string_lossy().into_owned(),
                _ => format!("error {status}"),
            }
        }
    }
}
