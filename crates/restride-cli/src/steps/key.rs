//! The value of `--index` and `--oindex`, in which `@file` stands for an index array or a mask.

use restride::{Chain, Index};
use restride_io::{IndexBudget, IndexCost, OpenOptions};

use crate::failure::{Failure, Result};

pub(super) struct Key<'a> {
    text: &'a str,
    indices: Vec<Index>,
    /// The budget that its files were read in, and what each takes of it.
    files: Option<(IndexBudget, Vec<IndexCost>)>,
}

impl<'a> Key<'a> {
    /// Checks the syntax, and leaves the files for [`load`](Self::load).
    pub fn parse(text: &'a str) -> Result<Self> {
        let indices = Index::parse_key(text, |_| Ok::<_, restride::Error>(Index::REST));
        Ok(Self { text, indices: indices.map_err(Failure::usage)?, files: None })
    }

    pub fn load(&mut self, budget: &IndexBudget) -> Result {
        let mut costs = Vec::new();
        let load = |path: &str| -> Result<Index> {
            let (index, cost) = budget.read(&OpenOptions::new().open_array(path, None)?.view()?)?;
            costs.push(cost);
            Ok(index)
        };
        self.indices = Index::parse_key(self.text, load)?;
        self.files = Some((budget.clone(), costs));
        Ok(())
    }

    /// Refuses a chain on which the key would make tables beyond the budget.
    pub fn admit(&self, chain: &Chain) -> Result {
        Ok(self.files.iter().try_for_each(|(budget, costs)| budget.admit(costs, chain))?)
    }

    pub fn indices(&self) -> &[Index] {
        &self.indices
    }
}
