//! Moving elements from one view to another, wherever each of them lies.
//!
//! | from \ to | host | device |
//! |---|---|---|
//! | host | the CPU's kernels | an upload |
//! | file | reads | an upload of each box that is read |
//! | device | a download | the GPU's kernels, or to another device a download into each upload |
//!
//! Elements cross to or from a device only where `out` or `device` asks for it. All else that takes
//! two arrays from the caller goes through [`View::check_beside`] first. No view of a file is written.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use restride::cuda::{DeviceArray, DeviceView, DeviceViewMut};
use restride::internal::check_assignable;
use restride::{AnyView, AnyViewMut, DynViewMut, Index, Order};

use super::View;
use crate::backing::{self, Claims, OnDevice, downcast, file};
use crate::error::{OrRaise, exception_on};
use crate::threads;

/// A join on a device is put together there before its download, up to so many bytes. A larger one
/// comes part by part, and takes none of the device's memory.
const LARGEST_GATHERED_JOIN: usize = 16 << 20;

/// What becomes of a value that has been broadcast and cast to fit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Update {
    Assign,
    Add,
}

impl View {
    /// Refuses an operand, which is the `role` of this view, on another device.
    #[inline]
    pub fn check_beside(&self, operand: &Self, role: &str) -> PyResult<()> {
        if self.ordinal() == operand.ordinal() {
            return Ok(());
        }
        let [ours, theirs] = [self, operand].map(|view| backing::place(view.any.first_backing()));
        let message =
            format!("the array is {ours}, but {role} is {theirs}: move one of them first");
        Err(PyValueError::new_err(message))
    }

    /// The device that the elements are on.
    #[inline]
    pub fn ordinal(&self) -> Option<usize> {
        downcast::<OnDevice>(self.any.first_backing()).map(|device| device.ordinal)
    }

    pub fn has_files(&self) -> bool {
        !self.any.is_in_memory() && self.ordinal().is_none()
    }

    /// Copies to the host's memory, which has this view's shape and type, or else is an error.
    #[inline(always)]
    pub(super) fn copy_to_host(&self, py: Python<'_>, to: &mut DynViewMut<'_>) -> PyResult<()> {
        self.check(py)?;
        if self.any.is_in_memory() {
            threads::run(py, self.chain(), || self.any.copy_into(to)).or_raise()
        } else {
            self.fetch(py, to)
        }
    }

    #[inline(never)]
    fn fetch(&self, py: Python<'_>, to: &mut DynViewMut<'_>) -> PyResult<()> {
        if self.ordinal().is_some() {
            let bytes = self.any.size().saturating_mul(self.any.dtype().size());
            if self.any.backing().is_some() || bytes <= LARGEST_GATHERED_JOIN {
                return self.on_device(py, |from| from.copy_to_host(to));
            }
            Claims::settle(py, &self.any)?;
            py.detach(|| self.any.copy_into(to)).or_raise()
        } else if self.any.overlaps(to).or_raise()? {
            self.on_host(py)?.copy_to_host(py, to)
        } else {
            file::read(py, &self.any, to)
        }
    }

    /// Copies to all of an array that has just been made for it. The sources have been checked.
    pub fn copy_to_new(&self, py: Python<'_>, new: &Self) -> PyResult<()> {
        if new.ordinal().is_some() {
            return new.receive(py, self);
        }
        let mut to = new.write(py)?;
        if !self.any.is_in_memory() {
            return self.fetch(py, &mut to);
        }
        // SAFETY: the array is new, and packed.
        threads::run(py, self.chain(), || unsafe { self.any.copy_into_new(&mut to) }).or_raise()
    }

    /// This view if its one source is in the host's memory, and else a view of a copy there.
    pub(super) fn on_host(&self, py: Python<'_>) -> PyResult<Self> {
        if self.is_plain() { Ok(self.clone_ref(py)) } else { Self::of_array(&self.to_numpy(py)?) }
    }

    /// Runs a job that reads this view, which must be on a device.
    pub(super) fn on_device<T: Send>(
        &self,
        py: Python<'_>,
        job: impl Send + FnOnce(DeviceView<'_>) -> restride::Result<T>,
    ) -> PyResult<T> {
        let mut claims = Claims::default();
        claims.add(py, &self.any)?;
        claims.run(py, || claims.with(&self.any, job))
    }

    /// The elements as an index. They are read here, once, and stay on their device.
    pub fn to_index(&self, py: Python<'_>) -> PyResult<Index> {
        if self.is_plain() {
            let array = self.read(py)?;
            Ok(threads::run(py, self.chain(), || Index::from(&array)))
        } else if self.ordinal().is_some() {
            self.on_device(py, |array| Ok(Index::from(&array)))
        } else if self.has_files() {
            self.check(py)?;
            file::read_index(py, &self.any)
        } else {
            self.on_host(py)?.to_index(py)
        }
    }

    /// Writes an array of this view's shape and type. Even one element counts as an array, which a
    /// CUDA graph cannot read from the host, and not as a scalar, whose value it would keep.
    pub(super) fn receive(&self, py: Python<'_>, value: &Self) -> PyResult<()> {
        if self.ordinal().is_none() || self.ordinal() == value.ordinal() || self.any.size() != 1 {
            return self.update(py, value, Update::Assign);
        }
        self.check_writable(py)?;
        self.upload(py, value)?;
        self.note_write(py)
    }

    /// Writes a value, broadcast and cast to fit.
    pub fn update(&self, py: Python<'_>, value: &Self, update: Update) -> PyResult<()> {
        self.check_writable(py)?;
        if self.ordinal().is_some() {
            self.update_on_device(py, value, update)?;
            return self.note_write(py);
        }
        let is_aliased = self.may_share_a_file(py, value)?;
        if is_aliased || !value.is_plain() {
            // Whether the value fits is known before any of it is read.
            let fitted = value.cast(self.descr(py))?.spread(py, self.any.shape())?;
            let is_one_to_one =
                || value.any.size() == self.any.size() && self.chain().is_distinct();
            if is_aliased || update == Update::Add || !self.is_plain() || !is_one_to_one() {
                return self.update(py, &Self::of_array(&value.to_numpy(py)?)?, update);
            }
            // This comes first, since a read that fails may have written a part.
            self.note_write(py)?;
            return fitted.copy_to_host(py, &mut self.write(py)?);
        }
        let from = value.read(py)?;
        let outcome = if self.is_plain() {
            let mut to = self.write(py)?;
            threads::run(py, self.chain(), || match update {
                Update::Assign => to.assign(&from),
                Update::Add => to.add(&from),
            })
        } else {
            // SAFETY: the owners of all that the view reaches have just allowed writes.
            let mut to = unsafe { AnyViewMut::from_shared((*self.any).clone()) }.or_raise()?;
            threads::run(py, self.chain(), || match update {
                Update::Assign => to.assign(from),
                Update::Add => to.add(from),
            })
        };
        outcome.map_err(|error| exception_on(self.descr(py), error))?;
        self.note_write(py)
    }

    /// The view is writable.
    fn update_on_device(&self, py: Python<'_>, value: &Self, update: Update) -> PyResult<()> {
        if update == Update::Assign {
            check_assignable(self.chain()).or_raise()?;
        }
        let mut claims = Claims::default();
        claims.add(py, &self.any)?;
        let write = |mut to: DeviceViewMut<'_>, from: &DeviceView<'_>| match update {
            Update::Assign => to.assign(from),
            Update::Add => to.add(from),
        };
        // SAFETY: the chains of a view, and of its pieces, select from its tensors' layouts, and the
        // tensors' owners allow writes.
        let job = |claims: &Claims, from: DeviceView<'_>| unsafe {
            match self.any.backing() {
                Some(own) => write(claims.write(own, self.chain().clone())?, &from),
                None => self.any.write_on_device(&from, |own, place, values| {
                    write(claims.write(own, place)?, values)
                }),
            }
        };
        if value.ordinal() != self.ordinal() {
            if update == Update::Assign
                && value.any.size() > 1
                && value.any.size() == self.any.size()
            {
                let fitted = value.cast(self.descr(py))?.spread(py, self.any.shape())?;
                return self.upload(py, &fitted);
            }
            let value = value.on_host(py)?;
            let from = value.read(py)?;
            let upload = || DeviceArray::from_host(&from, claims.stream(&self.any));
            return claims.run(py, || job(&claims, upload()?.view()));
        }
        claims.add(py, &value.any)?;
        if let (Some(own), None, Update::Assign) = (self.any.backing(), value.any.backing(), update)
        {
            let fitted = value.cast(self.descr(py))?.spread(py, self.any.shape())?;
            // SAFETY: as above.
            let mut to = unsafe { claims.write(own, self.chain().clone()) }.or_raise()?;
            return claims.run(py, || claims.copy(&fitted.any, &mut to));
        }
        claims.run(py, || claims.with(&value.any, |from| job(&claims, from)))
    }

    /// Fills this view, which is writable and on a device, from one of its shape and type that lies
    /// elsewhere.
    fn upload(&self, py: Python<'_>, value: &Self) -> PyResult<()> {
        // A file's boxes come in no set order, so they would not decide among repeats.
        if self.any.backing().is_none() || value.has_files() && !self.chain().is_distinct() {
            let fill = |aside: &Self| aside.upload(py, value);
            let aside = self.fresh(self.descr(py), self.any.shape(), Order::C, fill)?;
            return self.update_on_device(py, &Self::of(&aside)?, Update::Assign);
        }
        let mut claims = Claims::default();
        claims.add(py, &self.any)?;
        let put = |from: &AnyView<'_>, place| {
            // SAFETY: the place is a part of this view, whose owner allows writes.
            unsafe { claims.write(self.any.first_backing(), place) }?.copy_from_host(from)
        };
        value.check(py)?;
        if value.has_files() {
            // This comes first, since a read that fails may have written a part.
            self.note_write(py)?;
            let read = file::read_boxes(py, &value.any, self.chain(), put);
            return read.and(claims.run(py, || Ok(())));
        }
        Claims::settle(py, &value.any)?;
        claims.run(py, || put(&value.any, self.chain().clone()))
    }

    /// This view broadcast as a value is in an assignment, where leading axes of length one that
    /// the destination lacks do not count.
    pub(super) fn spread(&self, py: Python<'_>, shape: &[usize]) -> PyResult<Self> {
        let extra = vec![1; self.any.rank().saturating_sub(shape.len())];
        self.part(py, |chain| chain.broadcast([&extra, shape].concat())?.reshape(shape))
    }
}
