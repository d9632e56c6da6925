//! Drawing a whole case: a small one from every step, or a large one for a kernel family.

use super::case::{Case, Use, random_dtype};
use super::chains;
use super::dice::Dice;
use super::families::Family;

/// The kind of case to draw.
#[derive(Clone, Copy)]
pub struct Aim {
    family: Option<Family>,
    usage: Use,
}

impl Aim {
    pub fn small(usage: Use) -> Self {
        Self { family: None, usage }
    }

    pub fn large(family: Family, usage: Use) -> Self {
        Self { family: Some(family), usage }
    }

    pub fn most_steps(self) -> usize {
        if self.family.is_some() { 2 } else { 7 }
    }

    /// Each of `steps` may add a step.
    pub fn draw(self, dice: &mut Dice, steps: Vec<Dice>) -> Case {
        let dtype = random_dtype(self.usage, dice);
        let Some(family) = self.family else {
            let mut case = Case::new(dtype, chains::shape(1500, dice), self.usage, 6000, dice);
            steps.into_iter().for_each(|mut dice| chains::extend(&mut case, &mut dice));
            return case;
        };
        let budget = dice.pick(&[300, 3000, 20_000, 20_000, 70_000, 300_000]);
        let budget = budget.min((2 << 20) / dtype.size());
        let (shape, aimed) = family(budget, dice);
        let mut case = Case::new(dtype, shape, self.usage, 4 * budget, dice);
        for step in aimed {
            let count = case.steps.len();
            case.push(step);
            // The later steps were drawn for the shape that this one leaves.
            if case.steps.len() == count {
                break;
            }
        }
        // Any other step would lead away from the family, so most of these are element work.
        for mut dice in steps {
            match dice.below(6) {
                0..3 => {}
                3 | 4 => {
                    let work = chains::work(&case.shape, case.dtype, &mut dice);
                    work.into_iter().for_each(|step| case.push(step));
                }
                _ => chains::extend(&mut case, &mut dice),
            }
        }
        case
    }
}
