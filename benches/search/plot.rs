//! Blocks and findings over time, with a line for each run.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use plotters::prelude::*;

use crate::contenders::Contender;
use crate::tally::{Point, Score};

/// Okabe and Ito's colours, which colour-blind readers can tell apart.
const COLOURS: [RGBColor; 5] = [
    RGBColor(0, 114, 178),
    RGBColor(0, 158, 115),
    RGBColor(230, 159, 0),
    RGBColor(204, 121, 167),
    RGBColor(213, 94, 0),
];

const POINTS_PER_LINE: usize = 60;

type Figure = fn(&Point) -> usize;
const PANELS: [(&str, Figure); 2] =
    [("Blocks of the backend reached", |point| point.blocks), ("Distinct findings", |point| point.findings)];

pub fn draw(path: &Path, results: &[(Contender, Vec<Score>)], time: Duration) -> Result<()> {
    let canvas = SVGBackend::new(path, (900, 360)).into_drawing_area();
    canvas.fill(&WHITE)?;
    for (index, (area, (title, figure))) in canvas.split_evenly((1, 2)).iter().zip(PANELS).enumerate() {
        let most = results.iter().flat_map(|(_, runs)| runs).map(|run| figure(&run.last())).max().unwrap_or(0);
        let mut chart = ChartBuilder::on(area)
            .caption(title, ("sans-serif", 20))
            .margin(14)
            .x_label_area_size(40)
            .y_label_area_size(50)
            .build_cartesian_2d(0.0..time.as_secs_f64() / 60.0, 0..most + most / 10 + 1)?;
        chart
            .configure_mesh()
            .light_line_style(TRANSPARENT)
            .label_style(("sans-serif", 14))
            .x_desc("minutes on one core")
            .draw()?;
        for (contender, runs) in results {
            let style = COLOURS[*contender as usize].stroke_width(2);
            for (number, run) in runs.iter().enumerate() {
                let thinned =
                    run.timeline.iter().step_by(run.timeline.len() / POINTS_PER_LINE + 1).chain(run.timeline.last());
                let points = [(0.0, 0)].into_iter().chain(thinned.map(|point| (point.seconds / 60.0, figure(point))));
                let line = chart.draw_series(LineSeries::new(points, style))?;
                if number == 0 {
                    line.label(contender.label()).legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
                }
            }
        }
        if index == 0 {
            let mut legend = chart.configure_series_labels();
            legend
                .position(SeriesLabelPosition::LowerRight)
                .label_font(("sans-serif", 13))
                .background_style(WHITE)
                .draw()?;
        }
    }
    Ok(canvas.present()?)
}
