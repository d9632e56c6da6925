//! A source whose elements are made from those of other views, a tile at a time.
//!
//! Element work takes one element to one other, and reads nothing but lists. What needs more is a source
//! of its own: another type for bytes that exist only after a cast or a transposition, or an operand that
//! stays in its file. Like a join, it is an array that exists nowhere, whose positions a chain selects.
//!
//! It consists of **cells**. Each is a few elements of the input, end to end, and its bytes give a few
//! elements of the source. A read is cut into tiles. The cells of a tile are copied to scratch, and an
//! ordinary chain takes the elements from there.

#![forbid(unsafe_code)]

use std::cell::RefCell;
use std::sync::Arc;

use super::copy::finished;
use super::cut::{assemble, bundle, walk};
use super::operands::ReadView;
use super::tiles::{Tiling, nearest_first, staged};
use super::{AnyView, Backing, Base, Join, Totals};
use crate::element::Rule;
use crate::layout::{Bundle, Digit, Dims, Flow, Layout, Map, check_shape, join_digits};
use crate::machine::Machine;
use crate::view::memory::sealed::Write;
use crate::view::memory::{Memory, Operand};
use crate::view::operands::Listed;
use crate::view::transfer::{self, share};
use crate::{Chain, DType, DynViewMut, Error, Order, Result, buffer};

/// A cell is `taken` elements of the input. It gives `given` elements, from its byte `first` on.
#[derive(Clone, Copy)]
pub(super) struct Cells {
    pub taken: usize,
    pub first: usize,
    pub given: usize,
}

impl Cells {
    pub const ONE: Self = Self { taken: 1, first: 0, given: 1 };
}

/// Its position `given * cell + k` is element `k` of a cell. Cells are numbered in the order of the
/// input's memory.
pub struct Computed<'a> {
    cells: Cells,
    count: usize,
    /// Its position `count * k + cell` is element `k` of a cell.
    input: Arc<Join<'a>>,
    /// What is done to the input first. The operands have its positions.
    operation: Option<(Rule, [Arc<Join<'a>>; 2])>,
    pub(super) totals: Totals,
}

/// A box of a read.
pub(crate) struct Tile<'a> {
    /// Its cells, in the order of the scratch.
    input: AnyView<'a>,
    operation: Option<(Rule, [AnyView<'a>; 2])>,
    /// Its elements in the scratch, with the read's element work.
    pub from: Chain,
    /// Their places in the destination.
    pub to: Chain,
}

/// The number of some tiles, and how to make each.
type VisitTiles<'v, 'a> = &'v mut dyn FnMut(usize, &(dyn Fn(usize) -> Tile<'a> + Sync)) -> Flow;

thread_local! {
    /// A tile's input may be computed too, so a thread may need several scratch buffers at once.
    static SPARE: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

impl<'a> Computed<'a> {
    pub(super) fn of_cells(input: AnyView<'a>, dtype: DType, cells: Cells) -> Result<AnyView<'a>> {
        Self::view(input, dtype, cells, None)
    }

    /// The operands have the input's shape, and the type that the rule is computed in.
    pub(super) fn with_operands(
        input: AnyView<'a>,
        rule: Rule,
        operands: [AnyView<'a>; 2],
    ) -> Result<AnyView<'a>> {
        let dtype = input.dtype();
        Self::view(input, dtype, Cells::ONE, Some((rule, operands)))
    }

    fn view(
        input: AnyView<'a>,
        dtype: DType,
        cells: Cells,
        operation: Option<(Rule, [AnyView<'a>; 2])>,
    ) -> Result<AnyView<'a>> {
        let (mut lens, mut shape) =
            (Dims::from_slice(input.shape()), Dims::from_slice(input.shape()));
        if let Some((len, new)) = lens.last_mut().zip(shape.last_mut()) {
            *len /= cells.taken;
            *new = len.saturating_mul(cells.given);
        }
        check_shape(&shape, 1)?;
        let count = lens.iter().product();
        // The digits of the cells, and then one for the elements of each.
        let (mut digits, mut order) = (Dims::from_elem(count, 1), input.chain.layout.clone());
        if count > 0 {
            let mut map = order.map().clone();
            map.merge();
            map.cut(&[cells.taken]);
            digits = map.digits.iter().map(|digit| digit.len).collect();
            while digits.iter().product::<usize>() > count {
                digits.pop();
            }
            order.set_map(map);
        }
        digits.push(cells.taken);
        let last = digits.len() - 1;
        order.reshape(&digits, Order::C);
        let order: Dims<usize> =
            order.memory_order().into_iter().filter(|&it| it != last).collect();

        let join = |view: AnyView<'a>| {
            Join::around(view.reshape(&digits)?.permute([last].iter().chain(&order))?).map(Arc::new)
        };
        let input = join(input)?;
        let operation = match operation {
            Some((rule, [a, b])) => Some((rule, [join(a)?, join(b)?])),
            None => None,
        };
        let operands = operation.iter().flat_map(|(_, operands)| operands);
        let totals = Totals::of([&input].into_iter().chain(operands).map(|join| join.totals))?;

        let sorted: Dims<usize> = order.iter().map(|&it| digits[it]).chain([cells.given]).collect();
        let place = |digit| order.iter().position(|&own| own == digit).unwrap_or(last);
        let mut layout = Layout::packed(&sorted, 1, Order::C)?;
        layout.permute(&(0..=last).map(place).collect::<Dims<_>>());
        layout.reshape(&shape, Order::C);
        let own =
            Self { cells, count, input, operation, totals: Totals { computes: true, ..totals } };
        Ok(AnyView { chain: Chain::of(dtype, layout), base: Base::Computed(Arc::new(own)) })
    }

    pub(super) fn first(&self) -> &Arc<dyn Backing + 'a> {
        &self.input.first
    }

    pub(super) fn inputs(&self) -> impl Iterator<Item = &Arc<Join<'a>>> {
        [&self.input].into_iter().chain(self.operation.iter().flat_map(|(_, operands)| operands))
    }

    /// If the source applies a rule, the view of its input that a chain selects. It has a step of that
    /// rule whose operands are not the real ones, so it only tells where elements come from, and how.
    pub fn without_operands(&self, chain: &Chain) -> Result<Option<AnyView<'a>>> {
        let Some((rule, [first, _])) = &self.operation else { return Ok(None) };
        let unknown = Listed::unknown(first.dtype, chain.shape())?;
        let mut own =
            chain.without_element_work().with_operands(*rule, [unknown.clone(), unknown])?;
        own.ops.extend(chain.ops.iter().cloned());
        Ok(Some(AnyView { chain: own, base: Base::Join(self.input.clone()) }))
    }

    fn cell_bytes(&self) -> usize {
        self.cells.taken * self.input.dtype.size()
    }

    /// Cuts the copy of a chain's elements to a destination into tiles of about so many bytes of cells.
    /// Those are long in the source and, with `suits_both`, in the destination too.
    fn tiles(
        &self,
        chain: &Chain,
        to: &Chain,
        (bytes, suits_both): (usize, bool),
        visit: VisitTiles<'_, 'a>,
    ) -> Flow {
        if chain.size() == 0 || chain.dtype().size() == 0 {
            return Ok(());
        }
        let radices: Dims<usize> =
            [self.count, self.cells.given].into_iter().filter(|&len| len > 1).collect();
        let (mut maps, _) = bundle(chain, to);
        let kept = maps.len() - 1;
        maps.unnested(&mut |maps| {
            maps.unravel(&radices, &mut |maps| {
                let zero = || Map::weighted_sum(maps.digits(), 0, [].into_iter());
                let cell = if self.count > 1 { maps[kept].clone() } else { zero() };
                let within = if self.cells.given > 1 { maps.subject().clone() } else { zero() };
                let mut all = [&maps[..kept], &[within, cell]].concat();
                all.iter_mut().for_each(Map::drop_units);
                join_digits(&mut all);
                let maps = Bundle::new(all);

                // The digits within a cell cost no room, and are never cut.
                let moving = nearest_first(maps.subject());
                let still = (0..maps.digits().len()).filter(|digit| !moving.contains(digit));
                let (inner, repeats): (Dims<usize>, Dims<usize>) =
                    still.partition(|&it| maps[kept].varies_on(it));
                let each = inner.iter().map(|&it| maps.digits()[it].len).product::<usize>();
                let source: Dims<usize> = [&inner[..], &moving, &repeats].concat().into();
                let target = inner
                    .iter()
                    .copied()
                    .chain(nearest_first(&maps[0]).into_iter().filter(|it| !inner.contains(it)));
                let target = if suits_both { target.collect() } else { source.clone() };
                let most = (bytes / self.cell_bytes().max(1))
                    .max(1)
                    .saturating_mul(each.min(self.cells.given));
                let tiling = Tiling::new(&maps, [&source, &target], most);
                visit(tiling.count(), &|number| {
                    self.tile(&tiling.tile(&maps, number), &moving, chain, to)
                })
            })
        })
    }

    /// The maps are the destination's, the operands' of `chain`, the element's in its cell, and the cell's.
    fn tile(&self, maps: &Bundle, order: &[usize], chain: &Chain, to: &Chain) -> Tile<'a> {
        let (mut from, [places, mut cells]) = staged(maps, order, self.cell_bytes().max(1));
        (0..cells.digits.len())
            .filter(|&it| places.digits[it].stride < 0)
            .for_each(|it| cells.flip(it));
        if self.cells.taken > 1 {
            let last = cells.digits.len();
            cells.insert(last, self.cells.taken);
            cells.digits[last] = Digit { len: self.cells.taken, stride: self.count as isize };
        }
        let cells = Layout::of_map(cells, false);
        let view = |join: &Arc<Join<'a>>| AnyView {
            chain: Chain::of(join.dtype, cells.clone()),
            base: Base::Join(join.clone()),
        };
        let mut within = maps[maps.len() - 2].clone();
        within.scale(chain.source.size() as isize);
        from.offset += self.cells.first as isize;
        from.add(within);
        let work = [(&chain.ops[..], &maps[1..])].into_iter();
        Tile {
            input: view(&self.input),
            operation: self
                .operation
                .as_ref()
                .map(|(rule, both)| (*rule, both.each_ref().map(view))),
            from: assemble(chain.source, Layout::of_map(from, false), work),
            to: Chain::of(to.source, Layout::of_map(maps[0].clone(), true)),
        }
    }

    /// Visits tiles of about so many bytes of cells, in the order of the source.
    pub(crate) fn for_each_tile<E: From<Error>>(
        &self,
        (chain, to): (&Chain, &Chain),
        bytes: usize,
        visit: &mut dyn FnMut(Tile<'a>) -> Result<(), E>,
    ) -> Result<(), E> {
        walk(|note| {
            self.tiles(chain, to, (bytes, false), &mut |count, tile| {
                (0..count).try_for_each(|number| note(visit(tile(number))))
            })
        })
    }

    /// Visits the views that the elements of a chain on this source are made from.
    pub fn for_each_input<E: From<Error>>(
        &self,
        chain: &Chain,
        visit: &mut dyn FnMut(&AnyView<'a>) -> Result<(), E>,
    ) -> Result<(), E> {
        let unused = Chain::new(DType::U8, chain.shape(), Order::C)?;
        self.for_each_tile(
            (chain, &unused),
            usize::MAX,
            &mut |Tile { input, operation, .. }| {
                [&input]
                    .into_iter()
                    .chain(operation.iter().flat_map(|(_, both)| both))
                    .try_for_each(&mut *visit)
            },
        )
    }

    /// Like [`Backing::read`], with the caller's way to read the inputs, about so many bytes at a time.
    pub fn read_by<E: From<Error>>(
        &self,
        chain: &Chain,
        to: &mut DynViewMut<'_>,
        bytes: usize,
        read: ReadView<'_, 'a, E>,
    ) -> Result<(), E> {
        let Operand { chain: place, memory } = checked(chain, to)?;
        self.for_each_tile((chain, place), bytes, &mut |tile| tile.run(memory, 0, read))
    }
}

/// The destination, if tiles can be written to it in any order.
fn checked<'t>(chain: &Chain, to: &'t mut DynViewMut<'_>) -> Result<Operand<'t>> {
    let to = to.operand_mut();
    crate::internal::check_shape(chain.shape(), to.chain.shape())?;
    crate::internal::check_distinct(to.chain)?;
    Ok(to)
}

impl<'a> Tile<'a> {
    /// The view whose elements, in row-major order, are the scratch.
    pub fn cells<E: From<Error>>(&self, read: ReadView<'_, 'a, E>) -> Result<AnyView<'a>, E> {
        let Some((rule, [a, b])) = &self.operation else { return Ok(self.input.clone()) };
        let operands = [a.listed(read)?, b.listed(read)?];
        Ok(self.input.clone().with_chain(|chain| chain.with_operands(*rule, operands))?)
    }

    /// Copies it to its place in `memory`, as a part of a job of so much `traffic`.
    fn run<E: From<Error>>(
        self,
        memory: Memory,
        traffic: usize,
        read: ReadView<'_, 'a, E>,
    ) -> Result<(), E> {
        let cells = self.cells(read)?;
        let packed = Chain::new(cells.dtype(), cells.shape(), Order::C)?;
        let len = packed.byte_range().len();
        let mut scratch =
            SPARE.try_with(|spare| spare.borrow_mut().pop()).ok().flatten().unwrap_or_default();
        if scratch.len() < len {
            scratch = buffer::reserve(len)?;
            scratch.resize(len, 0);
        }
        read(&cells, &mut DynViewMut::new(&mut scratch, packed)?)?;
        let from = Operand { chain: &self.from, memory: Memory::of(&scratch) };
        transfer::copy_piece(from, Operand { chain: &self.to, memory }, traffic)?;
        if scratch.len() <= Machine::current().l2 {
            _ = SPARE.try_with(|spare| spare.borrow_mut().push(scratch));
        }
        Ok(())
    }
}

/// The bytes of cells that are read at a time from sources that are not in memory.
const ELSEWHERE: usize = 8 << 20;

impl Backing for Computed<'_> {
    fn read(&self, chain: &Chain, to: &mut DynViewMut<'_>) -> Result<()> {
        // Each piece goes straight to the scratch, where a join's own tiles would stage it once more.
        fn by_pieces(view: &AnyView<'_>, to: &mut DynViewMut<'_>) -> Result<()> {
            view.copy_by(to, |backing, chain, mut to| backing.read(&chain, &mut to))
        }
        if !self.totals.in_memory {
            return self.read_by(chain, to, ELSEWHERE, &mut by_pieces);
        }
        let (Operand { chain: place, memory }, machine) = (checked(chain, to)?, Machine::current());
        let each = self.cell_bytes().div_ceil(self.cells.given) + chain.dtype().size();
        let traffic = chain.size().saturating_mul(each);
        let threads = (traffic / machine.per_thread).clamp(1, crate::threads());
        finished(self.tiles(chain, place, (machine.l2 / 2, true), &mut |count, tile| {
            Ok(share(threads, count, &|number| tile(number).run(memory, traffic, &mut by_pieces))?)
        }))
    }

    fn computed(&self) -> Option<&Computed<'_>> {
        Some(self)
    }
}
