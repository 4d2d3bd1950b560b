//! The course of a metric over a whole log, thinned to a few points that are evenly spread over it.

use crate::model::digest::{Axis, Metric};

const MOST_POINTS: usize = 128;

/// Where in its work a job was.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PlaceInWork {
    pub axis: Axis,
    pub at: f32,
}

#[derive(Debug, Clone, Copy)]
struct Point {
    /// Where in the log it is, in bytes.
    offset: f32,
    place: Option<PlaceInWork>,
    value: f32,
}

/// A metric's finite values. The first and the latest are always among them.
#[derive(Debug, Default)]
pub struct Course {
    points: Vec<Point>,
    /// The fewest bytes between two points, but for the latest.
    spacing: f32,
}

impl Course {
    pub fn add(&mut self, offset: u64, place: Option<PlaceInWork>, value: f32) {
        self.push(Point { offset: offset as f32, place, value });
        if let [first, .., last] = self.points[..]
            && self.points.len() > MOST_POINTS
        {
            self.spacing = ((last.offset - first.offset) / (MOST_POINTS / 2) as f32).max(1.0);
            for point in std::mem::take(&mut self.points) {
                self.push(point);
            }
        }
    }

    fn push(&mut self, point: Point) {
        if let [.., before, last] = self.points[..] {
            // A bar is drawn several times for one step.
            let is_redrawn = point.place.is_some() && point.place == last.place;
            if last.offset - before.offset < self.spacing
                || (is_redrawn && point.value == last.value)
            {
                self.points.pop();
            }
        }
        self.points.push(point);
    }

    /// Gives a metric its values, with their steps if most have one and those never go back.
    pub fn fill(&self, metric: &mut Metric) {
        let axis = self.points.iter().rev().find_map(|point| point.place).map(|place| place.axis);
        let placed = self.points.iter().filter_map(|point| {
            point
                .place
                .filter(|place| Some(place.axis) == axis)
                .map(|place| (place.at, point.value))
        });
        let (places, values): (Vec<f32>, Vec<f32>) = placed.unzip();
        let has_ends = [self.points.first(), self.points.last()]
            .into_iter()
            .flatten()
            .all(|point| point.place.map(|place| place.axis) == axis);
        if has_ends
            && 3 * places.len() >= 2 * self.points.len()
            && places.is_sorted()
            && places.first() < places.last()
        {
            metric.axis = axis;
            metric.places = places;
            metric.values = values;
        } else {
            metric.values = self.points.iter().map(|point| point.value).collect();
        }
    }
}
