//! What the planner chooses.
