//! Moving elements from one view to another, wherever each of them lies.
//!
//! | from \ to | host | device |
//! |---|---|---|
//! | host | the CPU's kernels | an upload |
//! | file | reads | through the host |
//! | device | a download | the GPU's kernels |
//!
//! Elements never cross to or from a device unasked: what takes two arrays from the caller goes
//! through [`View::check_beside`] first. No view of a file is written.

use std::slice;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use restride::cuda::{DeviceArray, DeviceView};
use restride::{DynViewMut, Index};

use super::View;
use crate::backing::{Backing, Claim, OnDevice};
use crate::error::{OrRaise, exception_on};
use crate::threads;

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
        let (ours, theirs) = (self.backing.place(), operand.backing.place());
        let message =
            format!("the array is {ours}, but {role} is {theirs}: move one of them first");
        Err(PyValueError::new_err(message))
    }

    /// The device that the elements are on.
    #[inline]
    pub fn ordinal(&self) -> Option<usize> {
        if let Backing::Device(device) = &self.backing { Some(device.ordinal) } else { None }
    }

    /// Copies to the host's memory, which has this view's shape and type, or else is an error.
    #[inline(always)]
    pub(super) fn copy_to_host(&self, py: Python<'_>, to: &mut DynViewMut<'_>) -> PyResult<()> {
        match &self.backing {
            Backing::Host(_) => {
                let from = self.read(py)?;
                threads::run(py, &self.chain, || from.copy_into(to)).or_raise()
            }
            _ => self.fetch(py, to),
        }
    }

    #[inline(never)]
    fn fetch(&self, py: Python<'_>, to: &mut DynViewMut<'_>) -> PyResult<()> {
        match &self.backing {
            Backing::Host(_) => self.copy_to_host(py, to),
            Backing::File(file) => file.read(py, self.chain().clone(), to),
            Backing::Device(device) => self.on_device(py, device, |from| from.copy_to_host(to)),
        }
    }

    /// This view if it is of the host's memory, and else a view of a copy there.
    pub(super) fn on_host(&self, py: Python<'_>) -> PyResult<Self> {
        match self.backing {
            Backing::Host(_) => Ok(self.clone_ref(py)),
            _ => Self::of_array(&self.to_numpy(py)?),
        }
    }

    /// Runs a job that reads this view, whose backing `device` must be.
    pub(super) fn on_device<T: Send>(
        &self,
        py: Python<'_>,
        device: &OnDevice,
        job: impl Send + FnOnce(DeviceView<'_>) -> restride::Result<T>,
    ) -> PyResult<T> {
        let claim = device.claim(py)?;
        // SAFETY: a view's chain is its backing's layout, and then only steps.
        let view = unsafe { claim.read(self.chain().clone()) };
        Claim::run(py, &[&claim], || job(view))
    }

    /// The elements as an index. They are read here, once, and stay on their device.
    pub fn to_index(&self, py: Python<'_>) -> PyResult<Index> {
        match &self.backing {
            Backing::Host(_) => {
                let array = self.read(py)?;
                Ok(threads::run(py, &self.chain, || Index::from(&array)))
            }
            Backing::File(file) => file.read_index(py, self.chain().clone()),
            Backing::Device(device) => self.on_device(py, device, |array| Ok(Index::from(&array))),
        }
    }

    /// Writes a value, broadcast and cast to fit.
    pub fn update(&self, py: Python<'_>, value: &Self, update: Update) -> PyResult<()> {
        if let Backing::Device(device) = &self.backing {
            self.update_on_device(py, device, value, update)?;
            return self.backing.note_write(py);
        }
        let is_aliased = self.may_share_a_file(py, slice::from_ref(value))?;
        let mut to = self.write(py)?;
        if !matches!(value.backing, Backing::Host(_)) {
            // Whether the value fits is known before any of it is read.
            let fitted = value.cast(self.descr(py))?.spread(py, self.chain.shape())?;
            let one_to_one = value.chain.size() == self.chain.size() && self.chain.is_distinct();
            return if update == Update::Assign && one_to_one && !is_aliased {
                // This comes first, since a read that fails may have written a part.
                self.backing.note_write(py)?;
                fitted.fetch(py, &mut to)
            } else {
                self.update(py, &value.on_host(py)?, update)
            };
        }
        if is_aliased {
            return self.update(py, &Self::of_array(&value.to_numpy(py)?)?, update);
        }
        let from = value.read(py)?;
        let job = || match update {
            Update::Assign => to.assign(&from),
            Update::Add => to.add(&from),
        };
        threads::run(py, &self.chain, job).map_err(|error| exception_on(self.descr(py), error))?;
        self.backing.note_write(py)
    }

    fn update_on_device(
        &self,
        py: Python<'_>,
        device: &OnDevice,
        value: &Self,
        update: Update,
    ) -> PyResult<()> {
        let ours = device.claim(py)?;
        // SAFETY: a view's chain is its backing's layout, and then only steps.
        let mut to = unsafe { ours.write(self.chain().clone()) }?;
        let mut job = |from: &DeviceView<'_>| match update {
            Update::Assign => to.assign(from),
            Update::Add => to.add(from),
        };
        let Backing::Device(source) = &value.backing else {
            let value = value.on_host(py)?;
            let from = value.read(py)?;
            let job = || job(&DeviceArray::from_host(&from, &ours.stream)?.view());
            return Claim::run(py, &[&ours], job);
        };
        let theirs = source.claim(py)?;
        // SAFETY: as for `to`.
        let from = unsafe { theirs.read(value.chain().clone()) };
        Claim::run(py, &[&ours, &theirs], || job(&from))
    }

    /// This view broadcast as a value is in an assignment, where leading axes of length one that
    /// the destination lacks do not count.
    pub(super) fn spread(&self, py: Python<'_>, shape: &[usize]) -> PyResult<Self> {
        let extra = vec![1; self.chain.rank().saturating_sub(shape.len())];
        self.part(py, |chain| chain.broadcast([&extra, shape].concat())?.reshape(shape))
    }
}
