//! A save as the user sees it: a bar on a terminal, and a clean stop on Ctrl-C.

use std::ops::ControlFlow;
use std::path::Path;

use indicatif::{ProgressBar, ProgressStyle};
use restride_io::{Contents, SaveOptions};

use crate::failure::Result;
use crate::signals::{self, Deferred};

const TEMPLATE: &str =
    "{wide_bar} {binary_bytes}/{binary_total_bytes}, {binary_bytes_per_sec}, {eta} left";

pub(crate) fn save(options: SaveOptions, contents: Contents<'_>, output: &Path) -> Result {
    let style = ProgressStyle::with_template(TEMPLATE).expect("the template is well formed");
    // It draws on standard error, and only if that is a terminal.
    let bar = ProgressBar::no_length().with_style(style);
    let shown = bar.clone();
    let options = options.progress(move |progress| {
        shown.update(|state| {
            state.set_len(progress.total);
            state.set_pos(progress.done);
        });
        if signals::asked_to_stop() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });

    let deferred = Deferred::begin();
    let outcome = options.save(contents, output);
    bar.finish_and_clear();
    drop(deferred);
    Ok(outcome?)
}
