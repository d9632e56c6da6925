//! The cheapest set of yes-or-no choices, as a minimum cut found by Dinic's algorithm.

use std::collections::VecDeque;

const UNLIMITED: u128 = u128::MAX / 2;

/// Variables that each stay or switch. Those on the source's side of the cut switch.
pub(super) struct Choices {
    variables: usize,
    /// The edges that leave each vertex: the variables, the source, the sink, then helpers.
    leaving: Vec<Vec<usize>>,
    /// Edge `e ^ 1` is the reverse of edge `e`.
    edges: Vec<Edge>,
}

struct Edge {
    to: usize,
    room: u128,
}

impl Choices {
    pub fn new(variables: usize) -> Self {
        Self { variables, leaving: vec![Vec::new(); variables + 2], edges: Vec::new() }
    }

    fn ends(&self) -> (usize, usize) {
        (self.variables, self.variables + 1)
    }

    fn link(&mut self, from: usize, to: usize, room: u128) {
        for (from, to, room) in [(from, to, room), (to, from, 0)] {
            self.leaving[from].push(self.edges.len());
            self.edges.push(Edge { to, room });
        }
    }

    /// One vertex that stands for a group. `tie` binds it to each member of a larger one.
    fn vertex_for(&mut self, group: &[usize], tie: fn(&mut Self, usize, usize)) -> usize {
        if let [only] = group {
            return *only;
        }
        let helper = self.leaving.len();
        self.leaving.push(Vec::new());
        group.iter().for_each(|&member| tie(self, helper, member));
        helper
    }

    /// Charges `cost` if any of `staying` stays, and `cost` if any of `switching` switches.
    pub fn charge_any(&mut self, staying: &[usize], switching: &[usize], cost: u128) {
        let (source, sink) = self.ends();
        if cost > 0 && !staying.is_empty() {
            let all = self.vertex_for(staying, |s, helper, one| s.link(helper, one, UNLIMITED));
            self.link(source, all, cost);
        }
        if cost > 0 && !switching.is_empty() {
            let any = self.vertex_for(switching, |s, helper, one| s.link(one, helper, UNLIMITED));
            self.link(any, sink, cost);
        }
    }

    /// Whether each variable switches. Among equally cheap answers, the fewest do.
    pub fn cheapest(mut self) -> Vec<bool> {
        loop {
            let levels = self.levels();
            if levels[self.ends().1].is_none() {
                return levels[..self.variables].iter().map(Option::is_some).collect();
            }
            self.saturate(&levels);
        }
    }

    /// Each vertex's distance from the source, along edges with room.
    fn levels(&self) -> Vec<Option<usize>> {
        let source = self.ends().0;
        let mut levels = vec![None; self.leaving.len()];
        levels[source] = Some(0);
        let mut queue = VecDeque::from([(source, 0)]);
        while let Some((vertex, level)) = queue.pop_front() {
            for edge in self.leaving[vertex].iter().map(|&edge| &self.edges[edge]) {
                if edge.room > 0 && levels[edge.to].is_none() {
                    levels[edge.to] = Some(level + 1);
                    queue.push_back((edge.to, level + 1));
                }
            }
        }
        levels
    }

    /// Fills every shortest path. It does not recurse, since a path can be as long as the graph.
    fn saturate(&mut self, levels: &[Option<usize>]) {
        let (source, sink) = self.ends();
        let mut next = vec![0; self.leaving.len()];
        let mut path: Vec<usize> = Vec::new();
        loop {
            let vertex = path.last().map_or(source, |&edge| self.edges[edge].to);
            if vertex == sink {
                let flow = path.iter().map(|&edge| self.edges[edge].room).min().unwrap_or(0);
                for edge in path.drain(..) {
                    self.edges[edge].room -= flow;
                    self.edges[edge ^ 1].room += flow;
                }
            } else if let Some(&edge) = self.leaving[vertex].get(next[vertex]) {
                let Edge { to, room } = self.edges[edge];
                if room > 0 && levels[to] == levels[vertex].map(|level| level + 1) {
                    path.push(edge);
                } else {
                    next[vertex] += 1;
                }
            } else {
                let Some(edge) = path.pop() else { return };
                next[self.edges[edge ^ 1].to] += 1;
            }
        }
    }
}
