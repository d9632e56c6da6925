//! NVIDIA's run-time compiler, which needs no driver.

use std::ffi::{CStr, CString, OsStr, c_char, c_int};
use std::fs;
use std::path::Path;
use std::ptr::null;
use std::sync::OnceLock;

use super::functions;
use crate::{Error, Result};

type Program = usize;

/// The library's names, each with the major version of CUDA that a driver needs for its code.
const USUAL_NAMES: &[(&str, c_int)] = if cfg!(windows) {
    &[("nvrtc64_130_0.dll", 13), ("nvrtc64_120_0.dll", 0)]
} else {
    &[("libnvrtc.so.13", 13), ("libnvrtc.so.12", 0), ("libnvrtc.so", 0)]
};

/// The status of a program with an error in its text.
const COMPILATION: c_int = 6;

functions!(Functions {
    nvrtcVersion(*mut c_int, *mut c_int);
    nvrtcGetErrorString(c_int) -> *const c_char;
    nvrtcCreateProgram(
        *mut Program, *const c_char, *const c_char, c_int,
        *const *const c_char, *const *const c_char
    );
    nvrtcCompileProgram(Program, c_int, *const *const c_char);
    nvrtcGetProgramLogSize(Program, *mut usize);
    nvrtcGetProgramLog(Program, *mut u8);
    nvrtcGetNumSupportedArchs(*mut c_int);
    nvrtcGetSupportedArchs(*mut u32);
    nvrtcGetPTXSize(Program, *mut usize);
    nvrtcGetPTX(Program, *mut u8);
    nvrtcGetCUBINSize(Program, *mut usize);
    nvrtcGetCUBIN(Program, *mut u8);
    nvrtcDestroyProgram(*mut Program);
});

pub(crate) struct Nvrtc {
    functions: Functions,
    /// Tells this compiler from any other that a cache may have met.
    identity: String,
    architectures: Vec<u32>,
    _builtins: Option<libloading::Library>,
}

impl Nvrtc {
    /// The process's compiler, for a driver of this major version. A failure is not kept, since the
    /// caller may load one and try again.
    pub fn get(driver: c_int) -> Result<&'static Self> {
        static NVRTC: OnceLock<Nvrtc> = OnceLock::new();
        if let Some(nvrtc) = NVRTC.get() {
            return Ok(nvrtc);
        }
        let nvrtc = Self::open_for(super::named("RESTRIDE_NVRTC").as_deref(), driver)?;
        Ok(NVRTC.get_or_init(|| nvrtc))
    }

    #[cfg(test)]
    pub fn open(path: Option<&Path>) -> Result<Self> {
        Self::open_for(path, c_int::MAX)
    }

    /// Loads the library at `path`, or else the newest that the loader finds and the driver suits.
    fn open_for(path: Option<&Path>, driver: c_int) -> Result<Self> {
        let builtins = path.and_then(builtins_beside);
        let suitable = USUAL_NAMES.iter().filter(|&&(_, needs)| needs <= driver);
        let usual = || suitable.map(|(name, _)| OsStr::new(name)).collect();
        let paths: Vec<&OsStr> = path.map_or_else(usual, |path| vec![path.as_os_str()]);
        let functions = Functions::load(&paths).map_err(|reason| Error::CudaUnavailable {
            missing: "NVRTC",
            reason: format!("{reason}; install it, or set RESTRIDE_NVRTC to the library's path"),
        })?;
        let (mut major, mut minor) = (0, 0);
        // SAFETY: it writes two integers.
        unsafe { (functions.nvrtcVersion)(&mut major, &mut minor) };
        if major > driver {
            let reason = format!("version {major} was found, and the driver needs {driver}");
            return Err(Error::CudaUnavailable { missing: "NVRTC", reason });
        }
        let identity = format!("NVRTC {major}.{minor} {path:?}");
        let mut count = 0;
        // SAFETY: the first call writes one integer, and the second so many.
        let architectures = unsafe {
            (functions.nvrtcGetNumSupportedArchs)(&mut count);
            let mut list = vec![0; count as usize];
            (functions.nvrtcGetSupportedArchs)(list.as_mut_ptr());
            list
        };
        Ok(Self { functions, identity, architectures, _builtins: builtins })
    }

    /// All that decides what [`Self::compile`] makes of a source.
    pub fn settings(&self, architecture: u32) -> String {
        format!("{} {:?}", self.identity, self.options(architecture))
    }

    /// For a GPU that this compiler does not know, the newest before it. The driver finishes PTX for that.
    fn fallback(&self, architecture: u32) -> Option<u32> {
        let known = self.architectures.iter().copied().filter(|&own| own <= architecture).max();
        known.filter(|&known| known != architecture)
    }

    /// Without `--fmad=false`, `affine` would round once where the CPU rounds twice.
    fn options(&self, architecture: u32) -> [CString; 3] {
        let target = match self.fallback(architecture) {
            Some(older) => format!("compute_{older}"),
            None => format!("sm_{architecture}"),
        };
        let target = CString::new(format!("--gpu-architecture={target}"));
        [target.expect("a number has no zero byte"), c"--std=c++17".into(), c"--fmad=false".into()]
    }

    /// Makes a cubin, or PTX. An error in the text is an [`Error::Invalid`] with the compiler's words.
    pub fn compile(&self, source: &str, architecture: u32) -> Result<Vec<u8>> {
        let source = CString::new(source).map_err(|error| Error::invalid("CUDA C", error))?;
        let options = self.options(architecture);
        let options = options.each_ref().map(|option| option.as_ptr());
        let (api, mut program) = (&self.functions, 0);
        // SAFETY: the strings outlive the program, which is destroyed once, after its last use.
        unsafe {
            let name = c"restride.cu".as_ptr();
            self.check((api.nvrtcCreateProgram)(
                &mut program,
                source.as_ptr(),
                name,
                0,
                null(),
                null(),
            ))?;
            let status =
                (api.nvrtcCompileProgram)(program, options.len() as c_int, options.as_ptr());
            let outcome = if status == 0 && self.fallback(architecture).is_some() {
                self.read(program, api.nvrtcGetPTXSize, api.nvrtcGetPTX)
            } else if status == 0 {
                self.read(program, api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN)
            } else {
                let log = self.read(program, api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog);
                let log = String::from_utf8_lossy(&log.unwrap_or_default()).into_owned();
                let log = log.trim_end_matches(['\0', '\n']);
                Err(match status {
                    COMPILATION => Error::invalid("CUDA C", log),
                    _ => self.failure(status, log),
                })
            };
            (api.nvrtcDestroyProgram)(&mut program);
            outcome
        }
    }

    /// # Safety
    ///
    /// The program must be alive, and `get` must write as many bytes as `size` says.
    unsafe fn read(
        &self,
        program: Program,
        size: unsafe extern "C" fn(Program, *mut usize) -> c_int,
        get: unsafe extern "C" fn(Program, *mut u8) -> c_int,
    ) -> Result<Vec<u8>> {
        let mut len = 0;
        // SAFETY: as the caller promises.
        unsafe {
            self.check(size(program, &mut len))?;
            let mut bytes = vec![0; len];
            self.check(get(program, bytes.as_mut_ptr())).map(|()| bytes)
        }
    }

    fn check(&self, status: c_int) -> Result<()> {
        if status == 0 { Ok(()) } else { Err(self.failure(status, "")) }
    }

    fn failure(&self, status: c_int, log: &str) -> Error {
        // SAFETY: it returns a static string for any status.
        let name = unsafe { CStr::from_ptr((self.functions.nvrtcGetErrorString)(status)) };
        let reason = format!("{} {log}", name.to_string_lossy()).trim_end().to_owned();
        Error::Cuda { call: "NVRTC", reason }
    }
}

/// NVRTC asks the loader for its builtins by name, which finds them in a folder that it does not
/// search only if they are loaded already.
fn builtins_beside(path: &Path) -> Option<libloading::Library> {
    let mut files = fs::read_dir(path.parent()?).ok()?.flatten();
    let builtins = files.find(|file| {
        let name = file.file_name().to_string_lossy().into_owned();
        name.contains("nvrtc-builtins") && !name.contains(".alt.") && !name.ends_with(".a")
    })?;
    // SAFETY: it is part of the compiler that the user has named.
    unsafe { libloading::Library::new(builtins.path()) }.ok()
}
