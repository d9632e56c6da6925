//! Formats that restride does not read, and the line of Python that does.

use std::path::Path;

use crate::error::ErrorKind;
use crate::format::Format;
use crate::store::archive::Other;

/// The bytes at the start of a file that hold every signature here.
pub(crate) const SIGNATURE_BYTES: u64 = 2048 + HDF5_SIGNATURE.len() as u64;
/// Raw data starts with a signature of fewer bytes too often for that to count against its type.
const CONCLUSIVE_BYTES: usize = 6;

/// What a file is, and an expression for one of its arrays, in which `PATH` stands for the file.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Foreign(&'static str, &'static str);

const GGUF: Foreign = Foreign("a GGUF file", "gguf.GGUFReader(PATH).tensors[0].data");
const PYTORCH: Foreign = Foreign(
    "a PyTorch checkpoint",
    r#"torch.load(PATH, map_location="cpu", weights_only=True)["NAME"].detach()"#,
);
const HDF5: Foreign = Foreign("an HDF5 file", r#"h5py.File(PATH)["NAME"]"#);
const XARRAY: &str = r#"xarray.open_dataset(PATH)["NAME"]"#;
const NETCDF: Foreign = Foreign("a NetCDF file", XARRAY);
const NETCDF_4: Foreign = Foreign("a NetCDF-4 file", XARRAY);
const GRIB: Foreign =
    Foreign("a GRIB file", r#"xarray.open_dataset(PATH, engine="cfgrib")["NAME"]"#);
const HDF4: Foreign = Foreign("an HDF4 file", r#"pyhdf.SD.SD(PATH).select("NAME").get()"#);
const TIFF: Foreign =
    Foreign("a TIFF image", r#"zarr.open(tifffile.imread(PATH, aszarr=True, level=0), mode="r")"#);
const PILLOW: &str = "numpy.asarray(PIL.Image.open(PATH))";
const MATLAB: Foreign = Foreign("a MATLAB file", r#"scipy.io.loadmat(PATH)["NAME"]"#);
const NIFTI: Foreign = Foreign("a NIfTI image", "nibabel.load(PATH)");
const ZIPPED_ZARR: Foreign = Foreign(
    "a zipped Zarr store",
    r#"zarr.open_array(zarr.storage.ZipStore(PATH), path="NAME", mode="r")"#,
);

const HDF5_SIGNATURE: &[u8] = b"\x89HDF\r\n\x1a\n";

/// Each signature with its offset. The first that matches counts.
const SIGNATURES: &[(usize, &[u8], Foreign)] = &[
    (0, b"GGUF\x03\0\0\0", GGUF),
    (0, b"GGUF\x02\0\0\0", GGUF),
    (0, b"GGUF", GGUF),
    // `torch.save` without zip starts with a pickle of this number, which protocol 4 puts in a frame.
    (2, b"\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19", PYTORCH),
    (11, b"\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19", PYTORCH),
    (0, b"MATLAB 7.3 MAT-file", Foreign("a MATLAB 7.3 file, which is HDF5", HDF5.1)),
    (0, b"MATLAB 5.0 MAT-file", MATLAB),
    // A block of the user's may come first, of 512 bytes or a power of two times that.
    (0, HDF5_SIGNATURE, HDF5),
    (512, HDF5_SIGNATURE, HDF5),
    (1024, HDF5_SIGNATURE, HDF5),
    (2048, HDF5_SIGNATURE, HDF5),
    (0, b"\x0e\x03\x13\x01", HDF4),
    (0, b"CDF\x01", NETCDF),
    (0, b"CDF\x02", NETCDF),
    (0, b"CDF\x05", NETCDF),
    (0, b"GRIB", GRIB),
    (128, b"DICM", Foreign("a DICOM file", "pydicom.dcmread(PATH).pixel_array")),
    // Most TIFF files have their first directory at byte 8. BigTIFF has 43 in place of 42.
    (0, b"II*\0\x08\0\0\0", TIFF),
    (0, b"MM\0*\0\0\0\x08", TIFF),
    (0, b"II*\0", TIFF),
    (0, b"MM\0*", TIFF),
    (0, b"II+\0\x08\0\0\0", TIFF),
    (0, b"MM\0+\0\x08\0\0", TIFF),
    (0, b"\x89PNG\r\n\x1a\n", Foreign("a PNG image", PILLOW)),
    (0, b"\xff\xd8\xff", Foreign("a JPEG image", PILLOW)),
    (0, b"SIMPLE  =", Foreign("a FITS file", "astropy.io.fits.getdata(PATH)")),
    (0, b"NRRD000", Foreign("an NRRD file", "nrrd.read(PATH)[0]")),
    (344, b"n+1\0", NIFTI),
    (4, b"n+2\0\r\n\x1a\n", NIFTI),
    (208, b"MAP ", Foreign("an MRC file", "mrcfile.read(PATH)")),
    (8, b"WAVE", Foreign("a WAV file", "scipy.io.wavfile.read(PATH)[1]")),
    (0, b"PAR1", Foreign("a Parquet file", r#"pandas.read_parquet(PATH)["NAME"].to_numpy()"#)),
    (0, b"ARROW1\0\0", Foreign("an Arrow file", r#"pandas.read_feather(PATH)["NAME"].to_numpy()"#)),
];

/// What the start of a file shows it to be.
pub(crate) struct Match {
    pub format: Foreign,
    /// Whether the signature is too long to be chance.
    pub is_conclusive: bool,
}

impl Foreign {
    pub fn of(start: &[u8], path: &Path) -> Option<Match> {
        let has = |at: usize, signature| start.get(at..).is_some_and(|s| s.starts_with(signature));
        let &(_, signature, format) = SIGNATURES.iter().find(|known| has(known.0, known.1))?;
        let named_netcdf = path.extension().is_some_and(|text| text == "nc" || text == "nc4");
        Some(Match {
            format: if format == HDF5 && named_netcdf { NETCDF_4 } else { format },
            is_conclusive: signature.len() >= CONCLUSIVE_BYTES,
        })
    }

    pub fn refusal(self, path: &Path) -> ErrorKind {
        let Self(what, reader) = self;
        // A string in JSON is one in Python too.
        let literal = serde_json::Value::from(path.to_string_lossy()).to_string();
        ErrorKind::Unsupported(format!(
            "it is {what}, which restride does not read (raw data that only starts like one needs \
             its type and its shape); in Python: restride.view({})",
            reader.replace("PATH", &literal)
        ))
    }
}

/// Why a zip archive that has only these members is not read.
pub(crate) fn zip_refusal(members: &[Other], path: &Path) -> ErrorKind {
    let has = |name| members.iter().any(|member| member.name.rsplit('/').next() == Some(name));
    if has("data.pkl") {
        PYTORCH.refusal(path)
    } else if has("zarr.json") || has(".zarray") {
        ZIPPED_ZARR.refusal(path)
    } else {
        ErrorKind::Unsupported("it is a zip archive without .npy members".to_owned())
    }
}

/// Why a file without a signature is not what its extension says.
pub(crate) fn impostor(start: &[u8], named: Format) -> ErrorKind {
    let reason = match start {
        _ if named == Format::Zarr => "a Zarr store is a directory",
        [] => "it is empty",
        _ if start.starts_with(b"version https://git-lfs") => {
            "it is a Git LFS pointer; `git lfs pull` fetches the file"
        }
        _ if start.len() <= 8 => "it is too short",
        _ => "wrong magic number",
    };
    ErrorKind::Malformed(format!("not a .{} file: {reason}", named.name()))
}
