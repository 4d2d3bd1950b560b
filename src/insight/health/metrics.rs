//! Keeps the values in the lines of a log, and tells what is measured from what is set.

use std::collections::HashMap;

use super::course::{Course, PlaceInWork};
use super::metric_names;
use super::rule::LogRule;
use super::values::NamedValue;
use crate::model::digest::{Digest, Extremes, Metric};

const MOST_METRICS: usize = 20;

/// What a log has shown of one name.
struct Tracked {
    metric: Metric,
    course: Course,
    /// Its name is that of a known metric, or of the one that the user asks for.
    is_key: bool,
    /// The offset of its latest value.
    seen_at: u64,
}

/// The metrics of one log.
#[derive(Default)]
pub struct Metrics {
    tracked: Vec<Tracked>,
    /// A name that the user has asked for. It is read however it is written, and however seldom.
    pub wanted: Option<String>,
    /// A value from before this offset may have been followed by others that were not read.
    pub unread_before: u64,
    pub extremes: HashMap<String, Extremes>,
}

impl Metrics {
    fn is_wanted(&self, name: &str) -> bool {
        self.wanted.as_ref().is_some_and(|wanted| metric_names::are_same(wanted, name))
    }

    /// Whether the name that the user has asked for has no value that is known to be its latest.
    pub fn lacks_wanted(&self) -> bool {
        self.wanted.is_some() && !self.current().any(|each| self.is_wanted(&each.metric.name))
    }

    /// Takes the values of the line at `offset`. `is_at_work` says that it also counts the job's work.
    pub fn record(
        &mut self,
        values: &[NamedValue<'_>],
        offset: u64,
        place: Option<PlaceInWork>,
        is_at_work: bool,
    ) {
        let is_no_number = |value: &str| value.parse().is_ok_and(|value: f64| !value.is_finite());
        let has_bad_gradient = values
            .iter()
            .any(|(name, value)| is_no_number(value) && metric_names::is_gradient(name));
        let is_report = is_at_work
            || (values.len() > 1 && values.iter().any(|(name, _)| metric_names::is_loss(name)));
        for (name, value) in values {
            let Some(tracked) = self.find_or_add(name) else { continue };
            let metric = &mut tracked.metric;
            // Each rank may print the settings, but they do not change.
            let value = value.replace(',', "");
            if is_report || (metric.count > 0 && metric.latest != value) {
                metric.is_setting = false;
            }
            metric.was_shown_as_zero =
                has_bad_gradient && value.parse() == Ok(0.0) && metric_names::is_loss(name);
            metric.latest = if metric.was_shown_as_zero { "nan".to_owned() } else { value };
            metric.count = metric.count.saturating_add(1);
            tracked.seen_at = offset;
            let value = metric.value() as f32;
            if value.is_finite() {
                tracked.course.add(offset, place, value);
            }
        }
    }

    /// Finds the metric of this name, or adds it. If there is no room, it replaces the one that is worth
    /// least, unless it is worth still less: settings give way to what is measured.
    fn find_or_add(&mut self, name: &str) -> Option<&mut Tracked> {
        if let Some(index) = self.tracked.iter().position(|each| each.metric.name == name) {
            return self.tracked.get_mut(index);
        }
        let newcomer = Tracked {
            metric: Metric { name: name.to_owned(), is_setting: true, ..Metric::default() },
            course: Course::default(),
            is_key: self.is_wanted(name) || metric_names::best(name).is_some(),
            seen_at: 0,
        };
        if self.tracked.len() >= MOST_METRICS {
            let worth = |each: &Tracked| {
                (self.is_wanted(&each.metric.name), each.is_key, recurs(&each.metric))
            };
            let least = (0..self.tracked.len()).min_by_key(|&index| worth(&self.tracked[index]))?;
            if worth(&self.tracked[least]) > worth(&newcomer) {
                return None;
            }
            self.tracked.remove(least);
        }
        self.tracked.push(newcomer);
        self.tracked.last_mut()
    }

    fn current(&self) -> impl Iterator<Item = &Tracked> {
        self.tracked.iter().filter(|each| each.seen_at >= self.unread_before)
    }

    /// Leaves out a split that was taken from earlier in the line, unless it tells two metrics apart.
    fn shown_name(&self, metric: &Metric) -> String {
        let Some((split, bare)) = metric.name.split_once(' ') else { return metric.name.clone() };
        let namesakes = self.tracked.iter().filter(|each| {
            each.metric.name.rsplit(' ').next().is_some_and(|own| own.eq_ignore_ascii_case(bare))
        });
        if metric.is_wanted || namesakes.count() > 1 {
            format!("{split}_{bare}")
        } else {
            bare.to_owned()
        }
    }

    /// Lists those that are worth showing, with their courses.
    pub fn list(&self) -> Vec<Metric> {
        let mut metrics = Vec::new();
        for tracked in self.current().filter(|each| each.is_key || recurs(&each.metric)) {
            let mut metric = tracked.metric.clone();
            metric.is_wanted = self.is_wanted(&metric.name);
            metric.extremes = self.extremes.get(&metric.name).copied();
            metric.name = self.shown_name(&metric);
            tracked.course.fill(&mut metric);
            metrics.push(metric);
        }
        metrics
    }
}

fn recurs(metric: &Metric) -> bool {
    metric.count > 1 && !metric.is_setting
}

/// Picks the metrics to show, the loss first. Of two logs that have one, the later written counts.
pub fn shown(digests: &[&Digest]) -> Vec<Metric> {
    let is_known = |metric: &Metric| metric_names::best(&metric.name).is_some();
    let mut digests = digests.to_vec();
    digests.sort_by_key(|digest| std::cmp::Reverse(digest.modified));
    let mut metrics: Vec<Metric> = Vec::new();
    for metric in digests.iter().flat_map(|digest| &digest.metrics) {
        // The digests in older recordings also hold the settings.
        let is_worth_showing = recurs(metric) || metric.is_wanted || is_known(metric);
        if is_worth_showing && !metrics.iter().any(|known| known.name == metric.name) {
            metrics.push(metric.clone());
        }
    }
    metrics.sort_by_cached_key(|metric| {
        let is_whole_loss = LogRule::WholeLoss.is_in(metric.name.as_bytes());
        (!is_whole_loss, !metric_names::is_loss(&metric.name), !is_known(metric))
    });
    metrics
}

/// Finds the metric which shows that a job has diverged, if it has.
pub fn diverged(metrics: &[Metric]) -> Option<&Metric> {
    let is_whole_loss = |metric: &Metric| LogRule::WholeLoss.is_in(metric.name.as_bytes());
    let is_learning = metrics.iter().any(|each| is_whole_loss(each) && each.value().is_normal());
    metrics.iter().filter(|metric| !metric.value().is_finite()).find(|metric| {
        if !metric_names::is_loss(&metric.name) {
            return metric_names::is_vital(&metric.name) && metric.count > 1;
        }
        // A term that is no number is not part of a loss that is one.
        if is_learning && !is_whole_loss(metric) && !LogRule::HeldOut.is_in(metric.name.as_bytes())
        {
            return false;
        }
        // A validation loss is often shown as infinite until there is one.
        let is_yet_to_come = metric.name.contains("val") && metric.values.is_empty();
        metric.value().is_nan() || !is_yet_to_come
    })
}
