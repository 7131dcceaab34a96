//! Plots of throughput over size.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use clap::ValueEnum;
use plotters::coord::Shift;
use plotters::prelude::*;

use super::point::Point;
use super::series::Call;

const OURS: RGBColor = RGBColor(0, 114, 178);
const PEER: RGBColor = RGBColor(213, 94, 0);
const FONT: &str = "sans-serif";
const PIXELS: (u32, u32) = (900, 620);

/// Reads the points that a sweep wrote to `file`, and writes a picture for each algorithm among them.
pub fn plot(file: &Path, folder: &Path) -> Result<()> {
    let text = fs::read_to_string(file).with_context(|| format!("cannot read {file:?}"))?;
    let points = text.lines().map(serde_json::from_str).collect::<Result<Vec<Point>, _>>();
    let points = points.with_context(|| format!("{file:?} is not what `sweep --out` writes"))?;
    fs::create_dir_all(folder)?;
    for &call in Call::value_variants() {
        let points: Vec<_> = points.iter().filter(|point| point.algorithm == call).collect();
        let Some(first) = points.first() else { continue };
        let path = folder.join(format!("{}.svg", call.name()));
        let picture = SVGBackend::new(&path, PIXELS).into_drawing_area();
        picture.fill(&WHITE)?;
        let title = format!("{} on {}", call.name(), first.device);
        let side = call.widths().len().isqrt();
        let panels = picture.titled(&title, (FONT, 22))?.split_evenly((side, side));
        for (panel, &width) in panels.iter().zip(call.widths()) {
            let of_width: Vec<_> =
                points.iter().copied().filter(|point| point.width == width).collect();
            draw_panel(panel, &of_width)?;
        }
        picture.present()?;
        println!("{}", path.display());
    }
    Ok(())
}

/// A line for each contender and kind of data: bold for the first kind, and faint for the others.
fn draw_panel(panel: &DrawingArea<SVGBackend<'_>, Shift>, points: &[&Point]) -> Result<()> {
    let Some(first) = points.first() else { return Ok(()) };
    let place =
        |point: &Point, us: f64| ((point.items as f64).log2(), point.items as f64 / us / 1e3);
    let places = points.iter().flat_map(|point| {
        point.peer_us.into_iter().chain([point.ours_us]).map(|us| place(point, us))
    });
    let (left, right, top) = places.fold((f64::MAX, 0f64, 0f64), |(left, right, top), (x, y)| {
        (left.min(x), right.max(x), top.max(y))
    });
    let mut chart = ChartBuilder::on(panel)
        .caption(format!("{}-byte items", first.width), (FONT, 17))
        .margin(10)
        .x_label_area_size(38)
        .y_label_area_size(58)
        .build_cartesian_2d(left..right.max(left + 1.0), 0.0..1.05 * top)?;
    chart
        .configure_mesh()
        .max_light_lines(0)
        .label_style((FONT, 14))
        .x_desc("log₂ of the items")
        .y_desc("10⁹ items a second")
        .x_label_formatter(&|x| format!("{x}"))
        .y_label_formatter(&|y| format!("{}", (y * 1e6).round() / 1e6))
        .draw()?;

    for (position, line) in points.chunk_by(|a, b| a.data == b.data).enumerate() {
        let ours: Vec<_> = line.iter().map(|point| place(point, point.ours_us)).collect();
        let peer = line.iter().filter_map(|point| Some(place(point, point.peer_us?))).collect();
        for (name, colour, places) in [("warpwave", OURS, ours), ("CUB", PEER, peer)] {
            let style =
                if position == 0 { colour.stroke_width(3) } else { colour.mix(0.35).into() };
            let is_labelled = position < 2 && !places.is_empty();
            let drawn = chart.draw_series(LineSeries::new(places, style))?;
            if is_labelled {
                let data = if position == 0 { &first.data } else { "other data" };
                let sample = move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style);
                drawn.label(format!("{name}, {data}")).legend(sample);
            }
        }
    }
    let mut legend = chart.configure_series_labels();
    Ok(legend.position(SeriesLabelPosition::UpperLeft).label_font((FONT, 14)).draw()?)
}
