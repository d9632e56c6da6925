//! The cheapest set of yes-or-no choices, as a minimum cut found by pushing and relabelling.
//!
//! Networks are long chains with a small cost at every link. Augmenting paths would walk such a
//! chain once for each link, whereas excess that is pushed from the highest vertex walks it once.

use std::collections::BinaryHeap;

const UNLIMITED: u128 = u128::MAX / 2;

/// The height of a vertex that cannot reach the sink.
const CUT_OFF: usize = usize::MAX;

/// How often a vertex rises before it waits for exact heights. Excess that is cut off would
/// otherwise circle until it had climbed past every other vertex.
const RISES: u8 = 4;

/// Variables that each stay or switch. Those on the sink's side of the cut switch.
pub(super) struct Choices {
    variables: usize,
    /// The variables, the sink, then helpers. The source is only the excess that it has given.
    vertices: Vec<Vertex>,
    /// Edge `e ^ 1` is the reverse of edge `e`.
    edges: Vec<Edge>,
}

#[derive(Clone, Default)]
struct Vertex {
    /// The first edge that leaves it.
    first: Option<usize>,
    excess: u128,
    height: usize,
    rises: u8,
}

#[derive(Clone, Copy)]
struct Edge {
    to: usize,
    room: u128,
    /// The next edge that leaves the same vertex.
    next: Option<usize>,
}

impl Choices {
    pub fn new(variables: usize) -> Self {
        Self { variables, vertices: vec![Vertex::default(); variables + 1], edges: Vec::new() }
    }

    fn sink(&self) -> usize {
        self.variables
    }

    fn link(&mut self, from: usize, to: usize, room: u128) {
        for (from, to, room) in [(from, to, room), (to, from, 0)] {
            let next = self.vertices[from].first.replace(self.edges.len());
            self.edges.push(Edge { to, room, next });
        }
    }

    /// One vertex that stands for a group. `tie` binds it to each member of a larger one.
    fn vertex_for(&mut self, group: &[usize], tie: fn(&mut Self, usize, usize)) -> usize {
        if let [only] = group {
            return *only;
        }
        let helper = self.vertices.len();
        self.vertices.push(Vertex::default());
        group.iter().for_each(|&member| tie(self, helper, member));
        helper
    }

    /// Charges `cost` if any of `staying` stays, and `cost` if any of `switching` switches.
    pub fn charge_any(&mut self, staying: &[usize], switching: &[usize], cost: u128) {
        if cost > 0 && !staying.is_empty() {
            let all = self.vertex_for(staying, |s, helper, one| s.link(one, helper, UNLIMITED));
            self.link(all, self.sink(), cost);
        }
        if cost > 0 && !switching.is_empty() {
            let any = self.vertex_for(switching, |s, helper, one| s.link(helper, one, UNLIMITED));
            self.vertices[any].excess += cost;
        }
    }

    /// Charges `cost` if `staying` stays while `switching` switches.
    pub fn charge_both(&mut self, staying: usize, switching: usize, cost: u128) {
        self.link(staying, switching, cost);
    }

    /// Whether each variable switches. Among equally cheap answers, the fewest do.
    pub fn cheapest(mut self) -> Vec<bool> {
        loop {
            let mut active = self.measure_heights();
            if active.is_empty() {
                return self.vertices[..self.variables]
                    .iter()
                    .map(|v| v.height != CUT_OFF)
                    .collect();
            }
            while let Some((_, vertex)) = active.pop() {
                self.discharge(vertex, &mut active);
            }
        }
    }

    /// Sets each height to the distance from the sink, along edges with room. Gives the vertices
    /// whose excess can still get there.
    fn measure_heights(&mut self) -> BinaryHeap<(usize, usize)> {
        self.vertices.iter_mut().for_each(|vertex| (vertex.height, vertex.rises) = (CUT_OFF, 0));
        let (mut found, mut done) = (vec![(0, self.sink())], 0);
        self.vertices[found[0].1].height = 0;
        while let Some(&(height, vertex)) = found.get(done) {
            done += 1;
            let mut leaving = self.vertices[vertex].first;
            while let Some(edge) = leaving {
                let Edge { to, next, .. } = self.edges[edge];
                if self.edges[edge ^ 1].room > 0 && self.vertices[to].height == CUT_OFF {
                    self.vertices[to].height = height + 1;
                    found.push((height + 1, to));
                }
                leaving = next;
            }
        }
        found.retain(|&(height, vertex)| height > 0 && self.vertices[vertex].excess > 0);
        found.into()
    }

    /// Pushes a vertex's excess downhill, and lifts the vertex while some is left.
    fn discharge(&mut self, vertex: usize, active: &mut BinaryHeap<(usize, usize)>) {
        while self.vertices[vertex].rises < RISES && self.vertices[vertex].height != CUT_OFF {
            let (mut leaving, mut lowest) = (self.vertices[vertex].first, CUT_OFF);
            while let Some(edge) = leaving {
                let Edge { to, room, next } = self.edges[edge];
                let below = self.vertices[to].height;
                if room > 0 && below < self.vertices[vertex].height {
                    let flow = room.min(self.vertices[vertex].excess);
                    self.edges[edge].room -= flow;
                    self.edges[edge ^ 1].room += flow;
                    if self.vertices[to].excess == 0 && to != self.sink() {
                        active.push((below, to));
                    }
                    self.vertices[to].excess += flow;
                    self.vertices[vertex].excess -= flow;
                    if self.vertices[vertex].excess == 0 {
                        return;
                    }
                } else if room > 0 {
                    lowest = lowest.min(below);
                }
                leaving = next;
            }
            self.vertices[vertex].height = lowest.saturating_add(1);
            self.vertices[vertex].rises += 1;
        }
    }
}
