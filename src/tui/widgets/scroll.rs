//! Scroll state for lists and long texts. The available height is known only while drawing, so the
//! viewport is stored in `Cell`s that drawing code updates.

use std::cell::Cell;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    Lines(isize),
    HalfPages(isize),
    Pages(isize),
    First,
    Last,
}

impl Motion {
    fn to_row_offset(self, height: usize) -> isize {
        match self {
            Self::Lines(lines) => lines,
            Self::HalfPages(halves) => halves * (height / 2).max(1) as isize,
            Self::Pages(pages) => pages * height.saturating_sub(1).max(1) as isize,
            Self::First => isize::MIN,
            Self::Last => isize::MAX,
        }
    }
}

/// The selected row of a list.
#[derive(Default)]
pub struct ListCursor {
    pub index: usize,
    top: Cell<usize>,
    height: Cell<usize>,
}

impl ListCursor {
    pub fn apply_motion(&mut self, motion: Motion, row_count: usize) {
        self.index = self
            .index
            .saturating_add_signed(motion.to_row_offset(self.height.get()))
            .min(row_count.saturating_sub(1));
    }

    /// Returns the range of rows to draw. Scrolls as little as possible to include the selected row.
    pub fn visible_range(&self, row_count: usize, height: usize) -> Range<usize> {
        self.visible_range_around(self.index, row_count, height)
    }

    /// Like [`Self::visible_range`], but with the selected row given as `index`. There is no scroll margin,
    /// so clicking the first or last visible row does not scroll the list.
    pub fn visible_range_around(
        &self,
        index: usize,
        row_count: usize,
        height: usize,
    ) -> Range<usize> {
        let top = self.top.get().min(index);
        let top = top
            .max((index + 1).saturating_sub(height))
            .min(row_count.saturating_sub(height));
        self.top.set(top);
        self.height.set(height);
        top..row_count.min(top + height)
    }
}

/// The scroll position in a text with wrapped lines. Only lines near the position are laid out.
#[derive(Default)]
pub struct Pager {
    /// The index of the first visible line, and of its first visible wrapped row.
    top: Cell<(usize, usize)>,
    /// The number of rows to scroll at the next draw, when line wrapping is known.
    pending_scroll: Cell<isize>,
    /// Whether the next draw scrolls up to show context above `top`.
    needs_centering: Cell<bool>,
    height: Cell<usize>,
}

pub struct Viewport<T> {
    /// The visible rows, each with the index of its source line.
    pub rows: Vec<(usize, T)>,
    pub has_more_above: bool,
    pub has_more_below: bool,
    /// The number of lines in the whole text.
    pub line_count: usize,
}

impl Pager {
    pub fn apply_motion(&self, motion: Motion) {
        match motion {
            Motion::First => self.jump_to_line(0),
            Motion::Last => self.jump_to_line(usize::MAX),
            _ => self
                .pending_scroll
                .set(self.pending_scroll.get() + motion.to_row_offset(self.height.get())),
        }
    }

    fn jump_to_line(&self, line: usize) {
        self.top.set((line, 0));
        self.pending_scroll.set(0);
    }

    pub fn center_on_line(&self, line: usize) {
        self.jump_to_line(line);
        self.needs_centering.set(true);
    }

    pub fn compute_viewport<T>(
        &self,
        line_count: usize,
        height: usize,
        wrap_line: impl Fn(usize) -> Vec<T>,
    ) -> Viewport<T> {
        self.height.set(height);
        let leading_rows = if self.needs_centering.take() {
            height.saturating_sub(4) / 2
        } else {
            0
        };
        let scroll_by = |(mut line, row): (usize, usize), row_offset: isize| {
            let mut row = row as isize + row_offset;
            while row < 0 && line > 0 {
                line -= 1;
                row += wrap_line(line).len() as isize;
            }
            while row > 0 && line < line_count {
                let line_height = wrap_line(line).len() as isize;
                if row < line_height {
                    break;
                }
                (line, row) = (line + 1, row - line_height);
            }
            (
                line,
                if line < line_count {
                    row.max(0) as usize
                } else {
                    0
                },
            )
        };
        let collect_rows = |(first_line, skipped_rows): (usize, usize)| -> Vec<(usize, T)> {
            let rows = (first_line..line_count)
                .flat_map(|line| wrap_line(line).into_iter().map(move |row| (line, row)));
            rows.skip(skipped_rows).take(height + 1).collect()
        };
        let (line, row) = self.top.get();
        let mut top = scroll_by(
            (line.min(line_count), row),
            self.pending_scroll.take() - leading_rows as isize,
        );
        let mut rows = collect_rows(top);
        if rows.len() < height && top != (0, 0) {
            top = scroll_by(top, rows.len() as isize - height as isize);
            rows = collect_rows(top);
        }
        self.top.set(top);
        let has_more_below = rows.len() > height;
        rows.truncate(height);
        Viewport {
            rows,
            has_more_above: top != (0, 0),
            has_more_below,
            line_count,
        }
    }
}
