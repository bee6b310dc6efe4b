//! Line plots in SVG. Both axes start at zero, so that a small change looks small.

use std::fmt::{self, Display, Formatter};

const WIDTH: f64 = 520.0;
const HEIGHT: f64 = 250.0;
const LEFT: f64 = 56.0;
const RIGHT: f64 = WIDTH - 24.0;
const TOP: f64 = 10.0;
const BOTTOM: f64 = HEIGHT - 42.0;

pub struct Plot {
    title: &'static str,
    across: Axis,
    series: Vec<Series>,
}

#[derive(Clone, Copy)]
pub enum Axis {
    Linear(&'static str),
    /// 1 is the 90th percentile, 2 the 99th, and so on.
    Nines,
}

pub struct Series {
    pub name: &'static str,
    /// `None` leaves a gap.
    pub points: Vec<Option<(f64, f64)>>,
}

/// Round marks from zero up to at least the largest value.
struct Scale {
    step: f64,
    marks: u32,
}

impl Scale {
    fn covering(values: impl Iterator<Item = f64>) -> Self {
        let largest = values.fold(0.001, f64::max);
        let magnitude = 10_f64.powf((largest / 5.0).log10().floor());
        let fitting = [1.0, 2.0, 5.0].into_iter().find(|times| largest <= times * magnitude * 5.0);
        let step = fitting.unwrap_or(10.0) * magnitude;
        Self { step, marks: (largest / step - 0.02).ceil() as u32 }
    }

    fn marks(&self) -> impl Iterator<Item = f64> {
        (0..=self.marks).map(|mark| f64::from(mark) * self.step)
    }

    fn place(&self, value: f64, from: f64, to: f64) -> f64 {
        from + (to - from) * value / (self.step * f64::from(self.marks))
    }
}

impl Plot {
    pub fn new(title: &'static str, across: Axis, series: impl Into<Vec<Series>>) -> Self {
        Self { title, across, series: series.into() }
    }

    pub fn is_empty(&self) -> bool {
        self.points().next().is_none()
    }

    fn points(&self) -> impl Iterator<Item = &(f64, f64)> {
        self.series.iter().flat_map(|series| series.points.iter().flatten())
    }
}

impl Display for Plot {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let across = Scale::covering(self.points().map(|point| point.0));
        let up = Scale::covering(self.points().map(|point| point.1));
        let x = |value| across.place(value, LEFT, RIGHT);
        let y = |value| up.place(value, BOTTOM, TOP);

        write!(f, "<figure><figcaption>{}", self.title)?;
        for (index, series) in self.series.iter().enumerate() {
            write!(f, " <span class=series{index}>{}</span>", series.name)?;
        }
        write!(
            f,
            "</figcaption><svg viewBox='0 0 {WIDTH} {HEIGHT}' role=img aria-label='{}'>",
            self.title
        )?;
        // Through `f32`, 0.30000000000000004 prints as 0.3.
        for mark in up.marks() {
            let (y, end) = (y(mark), LEFT - 8.0);
            write!(f, "<path class=grid d='M{LEFT} {y:.1}H{RIGHT}'/>")?;
            write!(f, "<text class=up x='{end}' y='{y:.1}'>{}</text>", mark as f32)?;
        }
        for mark in across.marks() {
            let label = match self.across {
                Axis::Linear(_) => mark,
                Axis::Nines => 100.0 - 100.0 * 0.1_f64.powf(mark),
            };
            write!(f, "<text x='{:.1}' y='{}'>{}</text>", x(mark), BOTTOM + 18.0, label as f32)?;
        }
        let title = match self.across {
            Axis::Linear(title) => title,
            Axis::Nines => "percentile",
        };
        write!(f, "<text x='{}' y='{}'>{title}</text>", LEFT.midpoint(RIGHT), HEIGHT - 5.0)?;

        for (index, series) in self.series.iter().enumerate().rev() {
            write!(f, "<path class='line series{index}' d='")?;
            for stretch in series.points.split(Option::is_none) {
                for (nth, &(across, up)) in stretch.iter().flatten().enumerate() {
                    // `h0` gives a lone point a length, and so a dot.
                    write!(
                        f,
                        "{}{:.1} {:.1}h0",
                        if nth == 0 { 'M' } else { 'L' },
                        x(across),
                        y(up)
                    )?;
                }
            }
            f.write_str("'/>")?;
        }
        f.write_str("</svg></figure>")
    }
}
