//! One GPU: its context, its memory pool and the kernels that are loaded on it.

use std::collections::HashMap;
use std::ffi::{c_int, c_uint};
use std::ptr::null_mut;
use std::sync::Mutex;

use super::driver::{Driver, Handle, PoolProperties, call};
use super::nvrtc::Nvrtc;
use super::staging::Staging;
use super::{Stream, cache, lock};
use crate::cuda::THREADS;
use crate::{Error, Result};

const MULTIPROCESSOR_COUNT: c_int = 16;
const CAPABILITY_MAJOR: c_int = 75;
const CAPABILITY_MINOR: c_int = 76;
const POOL_RELEASE_THRESHOLD: c_int = 4;
pub(super) const STREAM_NON_BLOCKING: c_uint = 1;

const CAPTURE_MODE_RELAXED: c_int = 2;

/// The bytes that the pool keeps when it is idle. Mapping memory takes far longer than filling it, but
/// other libraries in the process cannot use what the pool keeps.
const KEPT: u64 = 256 << 20;

/// It is set up once, and lasts as long as the process.
pub(super) struct Device {
    pub driver: &'static Driver,
    pub ordinal: usize,
    context: Handle,
    pub pool: Handle,
    /// A stream that frees what several streams have used, after waiting for each.
    pub janitor: Handle,
    /// A stream for what has to be done at once while another is being captured.
    pub aside: Handle,
    pub staging: Staging,
    architecture: u32,
    multiprocessors: usize,
    kernels: Mutex<HashMap<String, Kernel>>,
}

#[derive(Clone, Copy)]
struct Kernel {
    function: Handle,
    /// The blocks that the device can run at once.
    resident: usize,
}

/// A kernel's source, which is put together only if it has to be compiled.
pub(crate) trait Text {
    /// Is the same for two kernels only if their sources are.
    fn key(&self) -> &str;
    fn source(&self) -> String;
}

/// The blocks that a kernel has work for. It loops if it is given fewer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Grid {
    /// Blocks cost nothing to start, and many short ones even out best.
    Light(usize),
    /// Blocks have to set up, so no more are started than can run at once.
    Persistent(usize),
}

/// Keeps the device's context current, and then gives the thread back the one that it had.
///
/// Meanwhile the thread's capture mode is relaxed. In any other, a free or a wait on a stream of ours
/// would spoil a capture that is under way on someone else's.
pub(super) struct Current {
    driver: &'static Driver,
    mode: c_int,
}

impl Current {
    fn push(driver: &'static Driver, context: Handle) -> Result<Self> {
        let mut mode = CAPTURE_MODE_RELAXED;
        // SAFETY: primary contexts are retained for good. The exchange reads and writes one integer,
        // and fails only for an unknown mode.
        unsafe {
            call!(driver, cuCtxPushCurrent_v2(context))?;
            (driver.cuThreadExchangeStreamCaptureMode)(&mut mode);
        }
        Ok(Self { driver, mode })
    }
}

impl Drop for Current {
    fn drop(&mut self) {
        // SAFETY: this undoes the exchange and the push.
        unsafe {
            (self.driver.cuThreadExchangeStreamCaptureMode)(&mut self.mode);
            (self.driver.cuCtxPopCurrent_v2)(&mut 0);
        }
    }
}

impl Device {
    pub fn get(ordinal: usize) -> Result<&'static Self> {
        static DEVICES: Mutex<Vec<&Device>> = Mutex::new(Vec::new());
        let mut devices = lock(&DEVICES);
        if let Some(device) = devices.iter().find(|device| device.ordinal == ordinal) {
            return Ok(device);
        }
        let device = Box::leak(Box::new(Self::open(Driver::get()?, ordinal)?));
        devices.push(device);
        Ok(device)
    }

    fn open(driver: &'static Driver, ordinal: usize) -> Result<Self> {
        let (mut count, mut id) = (0, 0);
        let (mut context, mut pool, mut janitor, mut aside) = (0, 0, 0, 0);
        // SAFETY: each call writes one value of the type that it is given room for.
        unsafe {
            call!(driver, cuDeviceGetCount(&mut count))?;
            if ordinal >= count as usize {
                let reason = format!("number {ordinal} was asked for, and the driver sees {count}");
                return Err(Error::CudaUnavailable { missing: "device", reason });
            }
            call!(driver, cuDeviceGet(&mut id, ordinal as c_int))?;
            let attribute = |which| {
                let mut value = 0;
                call!(driver, cuDeviceGetAttribute(&mut value, which, id)).map(|()| value as u32)
            };
            let architecture = 10 * attribute(CAPABILITY_MAJOR)? + attribute(CAPABILITY_MINOR)?;
            let multiprocessors = attribute(MULTIPROCESSOR_COUNT)? as usize;
            call!(driver, cuDevicePrimaryCtxRetain(&mut context, id))?;
            let _current = Current::push(driver, context)?;

            // Both ones mean ordinary memory on the device.
            let properties = PoolProperties {
                allocation_type: 1,
                handle_types: 0,
                location_type: 1,
                device: ordinal as c_int,
                reserved: [0; 9],
            };
            call!(driver, cuMemPoolCreate(&mut pool, &properties))?;
            let mut kept = KEPT;
            call!(
                driver,
                cuMemPoolSetAttribute(pool, POOL_RELEASE_THRESHOLD, (&raw mut kept).cast())
            )?;
            call!(driver, cuStreamCreate(&mut janitor, STREAM_NON_BLOCKING))?;
            call!(driver, cuStreamCreate(&mut aside, STREAM_NON_BLOCKING))?;
            Ok(Self {
                driver,
                ordinal,
                context,
                pool,
                janitor,
                aside,
                staging: Staging::default(),
                architecture,
                multiprocessors,
                kernels: Mutex::default(),
            })
        }
    }

    pub fn enter(&self) -> Result<Current> {
        Current::push(self.driver, self.context)
    }

    /// Two threads may both compile a new kernel, but neither holds up the launches of others.
    fn kernel(&self, text: &impl Text) -> Result<Kernel> {
        if let Some(&kernel) = lock(&self.kernels).get(text.key()) {
            return Ok(kernel);
        }
        let (nvrtc, source) = (Nvrtc::get(self.driver.major_version()?)?, text.source());
        let compile = || nvrtc.compile(&source, self.architecture);
        let key = format!("{}\n{source}", nvrtc.settings(self.architecture));
        let cubin = cache::folder().map_or_else(compile, |at| cache::cached(&at, &key, compile))?;
        let (driver, mut module, mut function, mut blocks) = (self.driver, 0, 0, 0);
        // SAFETY: the image is a whole cubin or PTX that ends in a zero, and its module is never unloaded.
        unsafe {
            call!(driver, cuModuleLoadData(&mut module, cubin.as_ptr()))?;
            call!(driver, cuModuleGetFunction(&mut function, module, c"run".as_ptr()))?;
            let threads = THREADS as c_int;
            call!(
                driver,
                cuOccupancyMaxActiveBlocksPerMultiprocessor(&mut blocks, function, threads, 0)
            )?;
        }
        let kernel = Kernel { function, resident: self.multiprocessors * blocks.max(1) as usize };
        lock(&self.kernels).insert(text.key().to_owned(), kernel);
        Ok(kernel)
    }
}

impl Stream {
    /// # Safety
    ///
    /// The arguments must be the kernel's, and all that it touches must be valid until it has run.
    pub(crate) unsafe fn launch(
        &self,
        text: &impl Text,
        grid: Grid,
        arguments: &[u64],
    ) -> Result<()> {
        /// Enough rounds of blocks that the last, partial one hardly counts.
        const WAVES: usize = 32;
        let _current = self.device.enter()?;
        let Kernel { function, resident } = self.device.kernel(text)?;
        let blocks = match grid {
            Grid::Light(blocks) => blocks.min(resident * WAVES),
            Grid::Persistent(blocks) => blocks.min(resident),
        };
        let (blocks, threads) = (blocks as c_uint, THREADS as c_uint);
        let mut parameters = [arguments.as_ptr().cast_mut().cast()];
        let (stream, parameters) = (self.as_raw(), parameters.as_mut_ptr());
        // SAFETY: as the caller promises. The driver copies the arguments before it returns.
        unsafe {
            call!(
                self.device.driver,
                cuLaunchKernel(
                    function,
                    blocks,
                    1,
                    1,
                    threads,
                    1,
                    1,
                    0,
                    stream,
                    parameters,
                    null_mut()
                )
            )
        }
    }
}
