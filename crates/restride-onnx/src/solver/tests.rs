//! The solver against brute force, on small random graphs.

use std::cell::Cell;
use std::collections::BTreeSet;

use super::cut::Choices;
use super::*;
use crate::order::identity;

struct Dice(u64);

impl Dice {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 33) as usize % bound
    }
}

fn all_layouts(rank: usize) -> Vec<Permutation> {
    let lists = (0..rank.pow(rank as u32))
        .map(|code| (0..rank as u32).map(move |digit| code / rank.pow(digit) % rank));
    lists.filter_map(|axes| Permutation::new(axes).ok()).collect()
}

/// Each operator writes a tensor and reads earlier ones, often through a transposition.
fn random_problem(seed: u64, rank: usize, most_carrying: usize) -> Problem<'static> {
    let (mut dice, layouts) = (Dice(seed), all_layouts(rank));
    let mut problem = Problem::default();
    let mut carrying = 0;
    for index in 0..most_carrying + 4 {
        let bytes = [(1 + dice.below(50) as u64) << 24; 3];
        problem.tensors.push(Tensor { bytes, units: 0, joined: false });
        let carries = index > 0 && carrying < most_carrying && dice.below(4) > 0;
        carrying += usize::from(carries);
        let pin = |tensor, view: Permutation| Pin {
            tensor,
            axes: view.into_iter().zip((0..rank).map(|axis| axis * usize::from(carries))).collect(),
        };
        let mut pins = vec![pin(index, identity(rank))];
        for _ in 0..index.min(1 + dice.below(2)) {
            pins.push(pin(dice.below(index), layouts[dice.below(layouts.len())]));
        }
        let start = identity(if carries { rank } else { 1 });
        problem.operators.push(Operator {
            start,
            pins,
            price: Box::new(|_| Some(0)),
            hint: Box::new(|_| Vec::new()),
        });
    }
    problem
}

/// The copies of each tensor.
fn copies(problem: &Problem<'_>, labels: &[Permutation]) -> impl Iterator<Item = u64> + use<> {
    let mut wanted = vec![BTreeSet::new(); problem.tensors.len()];
    for (operator, &label) in problem.operators.iter().zip(labels) {
        operator.pins.iter().for_each(|pin| _ = wanted[pin.tensor].insert(pin.layout(label)));
    }
    wanted.into_iter().map(|wanted| wanted.len() as u64 - 1)
}

fn bytes_moved(problem: &Problem<'_>, labels: &[Permutation]) -> u64 {
    problem.tensors.iter().zip(copies(problem, labels)).map(|(t, count)| t.bytes[0] * count).sum()
}

fn starts(problem: &Problem<'_>) -> Vec<Permutation> {
    problem.operators.iter().map(|operator| operator.start).collect()
}

/// The answer when copies may be added.
fn free_answer(problem: &Problem<'_>) -> Vec<Permutation> {
    search::Search::new(problem, true).run().0
}

fn brute_force(problem: &Problem<'_>, labels: &mut Vec<Permutation>) -> u64 {
    let Some(operator) = problem.operators.get(labels.len()) else {
        return bytes_moved(problem, labels);
    };
    let costs = all_layouts(operator.start.rank()).into_iter().map(|label| {
        labels.push(label);
        let cost = brute_force(problem, labels);
        labels.pop();
        cost
    });
    costs.min().unwrap()
}

/// The bytes moved at first, by the free answer, and by the best answer.
fn outcomes(problem: &Problem<'_>) -> [u64; 3] {
    let best = brute_force(problem, &mut Vec::new());
    [bytes_moved(problem, &starts(problem)), bytes_moved(problem, &free_answer(problem)), best]
}

/// Gives each tensor and operator one of two layouts, and transposes exactly where they differ, as
/// in a network that was converted from one layout to the other.
fn make_consistent(problem: &mut Problem<'_>, seed: u64) {
    let mut dice = Dice(!seed);
    let flipped: Vec<_> = problem.operators.iter().map(|_| dice.below(2)).collect();
    for (index, operator) in problem.operators.iter_mut().enumerate() {
        let carries = operator.start.rank() > 1;
        for pin in operator.pins.iter_mut().filter(|_| carries) {
            let first = flipped[index] ^ flipped[pin.tensor];
            pin.axes = vec![(first, 0), (1 - first, 1)];
        }
    }
}

#[test]
fn two_layouts_are_solved_exactly() {
    let mut improved = 0;
    for seed in 0..400 {
        let mut problem = random_problem(seed, 2, 8);
        make_consistent(&mut problem, seed);
        let [start, found, best] = outcomes(&problem);
        assert_eq!(found, best, "seed {seed}");
        improved += usize::from(found < start);
    }
    assert!(improved > 200, "the graphs are too easy: {improved}");
}

#[test]
fn more_layouts_come_close_and_never_lose() {
    let (mut exact, mut total_found, mut total_best) = (0, 0, 0);
    for seed in 0..200 {
        let [start, found, best] = outcomes(&random_problem(seed, 3, 4));
        assert!(best <= found && found <= start, "seed {seed}");
        exact += usize::from(found == best);
        (total_found, total_best) = (total_found + found, total_best + best);
    }
    // With more than two layouts the problem is NP-hard. These bounds catch a weaker search.
    assert!(exact >= 170, "{exact} of 200 are optimal");
    assert!(total_found * 100 <= total_best * 102, "{total_found} against {total_best}");
}

/// Adds an operator that reads a matrix, perhaps transposed, and writes one of so many MiB.
fn push(problem: &mut Problem<'_>, carries: bool, reads: Option<(usize, bool)>, mib: u64) -> usize {
    let (written, second) = (problem.tensors.len(), usize::from(carries));
    problem.tensors.push(Tensor { bytes: [mib << 20; 3], units: 0, joined: false });
    let pin = |(tensor, turned): (usize, bool)| Pin {
        tensor,
        axes: vec![(usize::from(turned), 0), (usize::from(!turned), second)],
    };
    problem.operators.push(Operator {
        start: identity(1 + second),
        pins: reads.into_iter().chain([(written, false)]).map(pin).collect(),
        price: Box::new(|_| Some(0)),
        hint: Box::new(|_| Vec::new()),
    });
    written
}

#[test]
fn a_copy_is_added_only_where_another_goes() {
    // One copy of 100 MiB can become one of 50, or three of 1.
    let outcome = |cancelling_pairs| {
        let mut problem = Problem::default();
        let large = push(&mut problem, false, None, 100);
        let medium = push(&mut problem, true, Some((large, true)), 50);
        for _ in 0..3 {
            let small = push(&mut problem, true, Some((medium, false)), 1);
            push(&mut problem, false, Some((small, false)), 1);
        }
        for _ in 0..cancelling_pairs {
            let source = push(&mut problem, false, None, 1);
            let turned = push(&mut problem, true, Some((source, true)), 1);
            push(&mut problem, false, Some((turned, true)), 1);
        }
        let labels = problem.solve();
        (copies(&problem, &labels).sum::<u64>(), bytes_moved(&problem, &labels) >> 20)
    };
    assert_eq!(outcome(0), (1, 50));
    assert_eq!(outcome(1), (3, 3));
}

#[test]
fn a_move_that_loses_at_another_size_is_refused() {
    let carrier_moves = |bytes| {
        let tensor = |bytes| Tensor { bytes, units: 0, joined: false };
        let operator = |rank, pins: Vec<(usize, [(usize, usize); 2])>| Operator {
            start: identity(rank),
            pins: pins
                .into_iter()
                .map(|(tensor, axes)| Pin { tensor, axes: axes.into() })
                .collect(),
            price: Box::new(|_| Some(0)),
            hint: Box::new(|_| Vec::new()),
        };
        let operators = vec![
            operator(1, vec![(0, [(0, 0), (1, 0)])]),
            operator(2, vec![(0, [(1, 0), (0, 1)]), (1, [(0, 0), (1, 1)])]),
            operator(1, vec![(1, [(0, 0), (1, 0)])]),
        ];
        let problem = Problem { tensors: vec![tensor([900; 3]), tensor(bytes)], operators };
        !problem.solve()[1].is_identity()
    };
    assert!(carrier_moves([100, 10, 900]));
    assert!(!carrier_moves([100, 10, 901]));
}

#[test]
fn the_cut_is_the_cheapest_choice_with_the_fewest_switches() {
    const COUNT: usize = 7;
    for seed in 0..300 {
        let (mut dice, mut choices) = (Dice(seed), Choices::new(COUNT));
        let mut costs = [0; 1 << COUNT];
        for _ in 0..dice.below(16) {
            let (cost, paired) = (dice.below(9) as u128, dice.below(2) == 0);
            let [staying, switching] = [(); 2].map(|()| {
                let count = if paired { 1 } else { dice.below(4) };
                Vec::from_iter((0..count).map(|_| dice.below(COUNT)))
            });
            match paired {
                true => choices.charge_both(staying[0], switching[0], cost),
                false => choices.charge_any(&staying, &switching, cost),
            }
            for (set, total) in costs.iter_mut().enumerate() {
                let stays = u128::from(staying.iter().any(|one| set >> one & 1 == 0));
                let switches = u128::from(switching.iter().any(|one| set >> one & 1 == 1));
                *total += cost * if paired { stays * switches } else { stays + switches };
            }
        }
        let best = (0..costs.len()).min_by_key(|&set| (costs[set], set.count_ones())).unwrap();
        let expected = Vec::from_iter((0..COUNT).map(|one| best >> one & 1 == 1));
        assert_eq!(choices.cheapest(), expected, "seed {seed}");
    }
}

/// A chain of operators between two fixed ones. Each reads the last tensor in the given views.
fn chain(
    length: usize,
    mut views: impl FnMut(usize) -> Vec<Permutation>,
    priced: &Cell<usize>,
) -> Problem<'_> {
    let mut problem = Problem::default();
    for index in 0..length {
        problem.tensors.push(Tensor { bytes: [1 << 24; 3], units: 0, joined: false });
        let carries = usize::from(index > 0 && index + 1 < length);
        let pin = |tensor, view: Permutation| Pin {
            tensor,
            axes: view.into_iter().zip((0..4).map(|axis| axis * carries)).collect(),
        };
        let mut pins = vec![pin(index, identity(4))];
        pins.extend(views(index).into_iter().filter(|_| index > 0).map(|v| pin(index - 1, v)));
        let price = Box::new(|_| {
            priced.set(priced.get() + 1);
            Some(0)
        });
        let (start, hint) = (identity(1 + 3 * carries), Box::new(|_| Vec::new()));
        problem.operators.push(Operator { start, pins, price, hint });
    }
    problem
}

#[test]
fn transposes_cancel_across_a_very_long_chain() {
    const LENGTH: usize = 50_000;
    let (swap, priced) = (listing([0, 1, 3, 2]), Cell::new(0));
    let views = |index| vec![if index == 1 || index == LENGTH - 1 { swap } else { identity(4) }];
    let problem = chain(LENGTH, views, &priced);
    assert_eq!(bytes_moved(&problem, &problem.solve()), 0);
}

#[test]
fn work_grows_with_the_graph_when_every_link_wants_another_layout() {
    let work = |length| {
        let (mut dice, layouts, priced) = (Dice(0), all_layouts(4), Cell::new(0));
        chain(length, |_| vec![layouts[dice.below(24)], identity(4)], &priced).solve();
        priced.get()
    };
    let (short, long) = (work(1500), work(6000));
    assert!(long <= 4 * short, "{short} labels were priced, and then {long}");
}
