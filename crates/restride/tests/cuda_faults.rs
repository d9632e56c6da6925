//! Shows that the stand-in driver catches what hardware may let pass.
//!
//! Each test runs a job on the real host code and kernels, where it must pass. It then runs itself
//! again in another process, with one fault planted, where it must fail in the expected way.
#![cfg(feature = "cuda")]

mod cuda {
    use std::env;
    use std::io::{Write, stderr};
    use std::process::Command;

    use restride::cuda::{DeviceArray, DeviceView, Stream};
    use restride::{Array, DType, Result, View, ix};

    /// Is set in the second process.
    const PLANTED: &str = "RESTRIDE_FAULT_IS_PLANTED";
    const WRONG_VALUES: &str = "the values are wrong";

    enum Fault {
        InKernels { right: &'static str, wrong: &'static str },
        NoStreamWaits,
    }

    fn catches(test: &str, job: fn(&Stream) -> Result<()>, fault: Fault, complaint: &str) {
        if env::var_os("RESTRIDE_STANDIN").is_none() {
            let absent = "it must run under tests/standin/run";
            assert!(env::var_os("CI").is_none(), "{absent}");
            // Unlike `eprintln!`, this gets past the test harness.
            let _ = writeln!(stderr(), "SKIPPED {test}: {absent}");
            return;
        }
        job(&Stream::new(0).unwrap()).unwrap();
        if env::var_os(PLANTED).is_some() {
            return;
        }

        let mut again = Command::new(env::current_exe().unwrap());
        again.args(["--exact", &format!("cuda::{test}"), "--nocapture"]).env(PLANTED, "1");
        // The kernel cache would hand back the sound kernel, or keep the faulty one.
        again.env("RESTRIDE_CACHE_DIR", "");
        match fault {
            Fault::InKernels { right, wrong } => {
                again.env("STANDIN_REPLACE", right).env("STANDIN_WITH", wrong)
            }
            Fault::NoStreamWaits => again.env("STANDIN_IGNORE_WAITS", "1"),
        };
        let output = again.output().unwrap();
        let printed = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success(), "the fault went unnoticed, or its text is out of date");
        assert!(printed.contains(complaint), "{printed}");
    }

    fn counting(shape: [usize; 2], stream: &Stream) -> Result<DeviceArray> {
        let values: Vec<u32> = (0..(shape[0] * shape[1]) as u32).collect();
        DeviceArray::from_host(&View::from_slice(&values, shape)?, stream)
    }

    fn expect(view: DeviceView<'_>, values: impl IntoIterator<Item = u32>) -> Result<()> {
        let mut found = Array::<u32>::zeros(view.shape())?;
        view.to_array()?.view().copy_to_host(&mut found)?;
        assert!(found.into_vec().into_iter().eq(values), "{WRONG_VALUES}");
        Ok(())
    }

    /// Large enough to go through shared memory.
    fn transpose(stream: &Stream) -> Result<()> {
        let array = counting([256, 512], stream)?;
        expect(array.view().transpose(), (0..256 * 512).map(|at| at % 256 * 512 + at / 256))
    }

    /// The rows of the source start one element past a multiple of 16 bytes.
    fn crop(stream: &Stream) -> Result<()> {
        let array = counting([4, 1028], stream)?;
        let values = (0..4).flat_map(|row| 1028 * row + 1..1028 * row + 1025);
        expect(array.view().index(ix![.., 1..1025])?, values)
    }

    fn copy_between_streams(stream: &Stream) -> Result<()> {
        let source = counting([8, 8], stream)?;
        let mut target = DeviceArray::zeros(source.dtype(), [8, 8], &Stream::new(0)?)?;
        source.view().copy_into(&mut target.view_mut())?;
        // Runs the upload now, if the copy has not waited for it.
        target.stream().synchronize()?;
        stream.synchronize()?;
        expect(target.view(), 0..64)
    }

    /// Writes and reads two elements that lie 4 GiB apart.
    fn span_4_gib(stream: &Stream) -> Result<()> {
        let mut array = DeviceArray::zeros(DType::U32, [(1 << 30) + 1], stream)?;
        let values = DeviceArray::from_host(&View::from_slice(&[7_u32, 9], [2])?, stream)?;
        let ends = restride::Index::from(vec![0_i64, 1 << 30]);
        values.view().copy_into(&mut array.view_mut().index([ends.clone()])?)?;
        expect(array.view().index([ends])?, [7, 9])
    }

    #[test]
    fn a_missing_barrier() {
        let fault = Fault::InKernels { right: "__syncthreads();", wrong: "" };
        catches("a_missing_barrier", transpose, fault, "a barrier is missing");
    }

    #[test]
    fn a_missing_stream_wait() {
        let complaint = "a stream wait is missing";
        catches("a_missing_stream_wait", copy_between_streams, Fault::NoStreamWaits, complaint);
    }

    #[test]
    fn a_32_bit_overflow() {
        let fault = Fault::InKernels { right: "typedef u64 Index;", wrong: "typedef u32 Index;" };
        catches("a_32_bit_overflow", span_4_gib, fault, WRONG_VALUES);
    }

    #[test]
    fn a_stray_write() {
        let fault =
            Fault::InKernels { right: "job.target_base +", wrong: "job.target_base + 16 +" };
        catches("a_stray_write", crop, fault, "a write of 16 bytes strays");
    }

    #[test]
    fn a_misaligned_vector() {
        let fault = Fault::InKernels { right: "STEP = ALIGN < N ? ALIGN : N;", wrong: "STEP = N;" };
        catches("a_misaligned_vector", crop, fault, "an access is misaligned");
    }
}
