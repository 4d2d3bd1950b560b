//! The tables and sentences of `limits`, for the command and for the dashboard.

use super::Abilities;
use super::describe::{self, or_unknown};
use super::table::Align::{Capped, Left, Right};
use super::table::{Cell, Column, Table};
use crate::config::Role;
use crate::insight::budgets::{self, Budget};
use crate::insight::limits::{Bound, LimitHolder};
use crate::insight::questions::{
    ComingReservation, Coverage, Enforcement, HolderLimits, UserLimits,
};
use crate::model::limits::{Among, Measure, Reach, Renewal};
use crate::model::reservation::Reservation;
use crate::model::units::{Bytes, Timestamp, Zone, between, brief};
use crate::text::{hours, plural, width, wrap};

/// The most rows of one kind on a page that is meant for a glance.
const ROWS_AT_A_GLANCE: usize = 8;
/// How many are named of the holders that share a row.
const NAMES_IN_A_ROW: usize = 3;
/// The width of the first column of the limits, beyond which its text is wrapped.
const NAMES_WIDTH: usize = 28;

const LIMITS: &[Column] =
    &[Column("LIMITS OF", Capped, 0), Column("FULL", Right, 1), Column("IN USE/ALLOWED", Left, 0)];
/// The order in which a holder's limits are listed, each with the words before and after it.
const REACHES: [(Reach, &str, &str); 10] = [
    (Reach::Held(Among::User), "", " per user"),
    (Reach::Held(Among::Account), "", " per account"),
    (Reach::Held(Among::Group), "", " in all"),
    (Reach::Booked(Among::User), "", " booked per user"),
    (Reach::Booked(Among::Account), "", " booked per account"),
    (Reach::Booked(Among::Group), "", " booked in all"),
    (Reach::Job, "", " per job"),
    (Reach::JobMinutes, "", " per job"),
    (Reach::Node, "", " per node"),
    (Reach::JobMinimum, "at least ", " per job"),
];

/// How much the printed page holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// Holders with the same limits share a row, and long lists are cut.
    Glance,
    All,
}

/// Writes the whole answer.
pub fn page(
    answer: &UserLimits,
    extent: Extent,
    zone: Zone,
    now: Timestamp,
    abilities: Abilities,
) -> String {
    let room = abilities.width.unwrap_or(usize::MAX);
    let lines = |text: &str| wrap(text, room).join("\n") + "\n";
    let section = |mut table: Table, absent: String| {
        if table.rows.is_empty() {
            return lines(&absent);
        }
        let rest = cut(&mut table.rows, extent);
        table.render(abilities) + &left_out(rest)
    };

    let mut budgets = section(self::budgets(answer), no_budgets(answer));
    if !answer.budgets.rows.is_empty() {
        budgets += &lines(at_the_limit(answer.enforcement));
    }
    let limits = if answer.limits.rows.is_empty() {
        lines(&no_limits(answer))
    } else {
        printed_limits(&answer.limits.rows, extent, abilities)
    };
    let fair_share = lines(&describe::fair_share(&answer.fair_share));
    let reservations = section(reservations(answer, zone, now), no_reservations(answer));
    [budgets, limits, fair_share, reservations].join("\n")
}

/// Keeps the first rows, and returns how many went.
fn cut<T>(rows: &mut Vec<T>, extent: Extent) -> usize {
    if extent == Extent::All || rows.len() <= ROWS_AT_A_GLANCE + 1 {
        return 0;
    }
    rows.drain(ROWS_AT_A_GLANCE..).count()
}

fn left_out(rows: usize) -> String {
    if rows == 0 { String::new() } else { format!("and {rows} more; --all lists them\n") }
}

/// Says why a list is empty. `none` is for one that is known to be.
fn absence(noun: &str, coverage: &Coverage, none: &str) -> String {
    match coverage {
        Coverage::Whole => none.to_owned(),
        Coverage::Partial(why) => format!("There may be {noun} that cannot be seen: {why}."),
        Coverage::Unread(why) => format!("The {noun} are not known: {why}"),
    }
}

pub fn no_budgets(answer: &UserLimits) -> String {
    if answer.enforcement == Enforcement::Off {
        return "This site enforces no budgets, and no limits of accounts or QoS.".into();
    }
    absence("budgets", &answer.budgets.coverage, "No budget binds you.")
}

pub fn no_limits(answer: &UserLimits) -> String {
    absence("limits", &answer.limits.coverage, "No other limit binds you.")
}

pub fn no_reservations(answer: &UserLimits) -> String {
    let none = "No maintenance or other reservation is coming.";
    absence("reservations", &answer.reservations.coverage, none)
}

/// Says what becomes of a job that a budget does not cover.
pub fn at_the_limit(enforcement: Enforcement) -> &'static str {
    match enforcement {
        Enforcement::Off => "",
        Enforcement::Waits => "A job waits unless its whole time limit fits in what is left.",
        Enforcement::Kills => "Running jobs are killed when a budget runs out.",
    }
}

/// Names a holder of the user's own limits in few words.
pub fn holder(holder: &LimitHolder) -> String {
    match holder {
        LimitHolder::Association { account, partition: None, .. } => format!("you in {account}"),
        LimitHolder::Association { account, partition: Some(partition), .. } => {
            format!("you in {account} ({partition})")
        }
        other => other.to_string(),
    }
}

pub fn budgets(answer: &UserLimits) -> Table {
    let columns = &[
        Column("BUDGET OF", Capped, 0),
        Column("IN", Left, 0),
        Column("LIMIT", Right, 0),
        Column("USED", Right, 1),
        Column("HELD", Right, 2),
        Column("LEFT", Right, 0),
        Column("% LEFT", Right, 4),
        Column("PAST USE", Left, 3),
    ];
    Table { columns, rows: answer.budgets.rows.iter().map(budget_row).collect() }
}

/// Writes Slurm's minutes as a number of hours.
pub fn in_hours(minutes: u64) -> String {
    if minutes == 0 { "0".into() } else { hours(minutes as f64 / 60.0) }
}

fn budget_row(budget: &Budget) -> Vec<Cell> {
    let rule = &budget.bound.rule;
    let amount =
        |minutes: Option<u64>| Cell::from(or_unknown(minutes.map(in_hours))).keyed(minutes);
    let role = if budgets::is_nearly_spent(rule) { Role::Full } else { Role::Low };
    let percent = budgets::percent_left(rule);
    vec![
        holder(&budget.bound.holder).into(),
        budgets::unit(rule).into(),
        amount(Some(budget.limit_minutes())),
        amount(rule.used),
        amount(budget.held_minutes()),
        amount(Some(budget.left_minutes())).role(role),
        Cell::from(format!("{percent}%")).keyed(Some(percent)).role(role),
        renewal(&budget.renewal).into(),
    ]
}

/// Says what becomes of past use.
fn renewal(renewal: &Renewal) -> String {
    match (renewal.half_life, &renewal.reset) {
        (None, None) => "stays".into(),
        (None, Some(reset)) => format!("is reset {reset}"),
        (Some(time), None) => format!("halves in {}", brief(time)),
        (Some(time), Some(reset)) => format!("halves in {}, is reset {reset}", brief(time)),
    }
}

/// Words all that a budget's row holds, for where columns are dropped.
pub fn budget_in_full(budget: &Budget) -> String {
    let Bound { holder, rule } = &budget.bound;
    let held = match budget.held_minutes() {
        Some(minutes) => format!(", {} held by running jobs", in_hours(minutes)),
        None => String::new(),
    };
    format!(
        "Of {} {} for {holder}, {} are used{held} and {} left. Past use {}.",
        in_hours(rule.limit),
        budgets::unit(rule),
        or_unknown(rule.used.map(in_hours)),
        in_hours(budget.left_minutes()),
        renewal(&budget.renewal),
    )
}

/// Lists each holder of limits on a row of its own.
pub fn limits(answer: &UserLimits) -> Table {
    let row = |each: &HolderLimits| vec![name(each).into(), fullness(each), allowed(each).into()];
    Table { columns: LIMITS, rows: answer.limits.rows.iter().map(row).collect() }
}

pub fn limits_in_full(limits: &HolderLimits) -> String {
    format!("{}: {}", name(limits), allowed(limits))
}

fn name(limits: &HolderLimits) -> String {
    let name = holder(&limits.holder);
    if limits.partitions.is_empty() {
        return name;
    }
    format!("{name} (of {})", limits.partitions.join(", "))
}

fn fullness(limits: &HolderLimits) -> Cell {
    let Some(percent) = limits.percent_used() else { return Cell::text("-") };
    let role = match percent {
        0..70 => None,
        70..100 => Some(Role::High),
        _ => Some(Role::Full),
    };
    Cell::from(format!("{percent}%")).keyed(Some(percent)).role(role)
}

/// Words a holder's limits, as in `1/2 GPUs, 1/10 queued jobs per user; 2h per job`.
fn allowed(limits: &HolderLimits) -> String {
    let mut parts = Vec::new();
    for (reach, before, after) in REACHES {
        let bounds = limits.bounds.iter().filter(|bound| bound.rule.reach == reach);
        let amounts: Vec<String> = bounds.map(use_and_limit).collect();
        if !amounts.is_empty() {
            parts.push(format!("{before}{}{after}", amounts.join(", ")));
        }
    }
    parts.join("; ")
}

fn use_and_limit(bound: &Bound) -> String {
    let rule = &bound.rule;
    let limit = bound.amount(rule.limit);
    match (rule.reach, &rule.measure) {
        (Reach::Booked(_), _) => {
            let used = or_unknown(rule.used.map(in_hours));
            format!("{used}/{} {}", in_hours(rule.limit), budgets::unit(rule))
        }
        (Reach::Held(_), Measure::Tres(name)) if name == "mem" => {
            let used = rule.used.map(|mebibytes| Bytes(mebibytes.saturating_mul(1 << 20)));
            format!("{}/{limit}", or_unknown(used))
        }
        (Reach::Held(_), _) => format!("{}/{limit}", or_unknown(rule.used)),
        _ => limit,
    }
}

/// Lays out the limits with their text wrapped, since a printed row cannot be opened.
fn printed_limits(holders: &[HolderLimits], extent: Extent, abilities: Abilities) -> String {
    let (mut partitions, mut others): (Vec<_>, Vec<_>) =
        alike(holders, extent).into_iter().partition(|row| row[0].is_of_partition());
    let all = holders.len();
    cut(&mut others, extent);
    cut(&mut partitions, extent);
    others.append(&mut partitions);
    let shown: usize = others.iter().map(Vec::len).sum();

    let names: Vec<Vec<String>> = others.iter().map(|row| wrap(&names(row), NAMES_WIDTH)).collect();
    let widest = names.iter().flatten().map(|line| width(line)).max().unwrap_or(0);
    let taken = widest.max("LIMITS OF".len()) + "  FULL  ".len();
    let room = abilities.width.map_or(usize::MAX, |room| room.saturating_sub(taken).max(20));
    let line = |lines: &[String], index: usize| Cell {
        text: lines.get(index).cloned().unwrap_or_default(),
        ..Cell::default()
    };
    let mut rows = Vec::new();
    for (row, names) in others.iter().zip(names) {
        let allowed = wrap(&allowed(row[0]), room);
        for index in 0..names.len().max(allowed.len()) {
            let full = if index == 0 { fullness(row[0]) } else { Cell::default() };
            rows.push(vec![line(&names, index), full, line(&allowed, index)]);
        }
    }
    let text = Table { columns: LIMITS, rows }.render(abilities);
    let trimmed: String = text.lines().map(|line| format!("{}\n", line.trim_end())).collect();
    trimmed + &left_out(all - shown)
}

/// Puts together the holders of one kind that have the same limits, and nothing in use.
fn alike(holders: &[HolderLimits], extent: Extent) -> Vec<Vec<&HolderLimits>> {
    let may_share = |each: &HolderLimits| {
        extent == Extent::Glance && !each.is_in_use() && each.partitions.is_empty()
    };
    let mut rows: Vec<Vec<&HolderLimits>> = Vec::new();
    for each in holders {
        let is_alike = |first: &HolderLimits| {
            may_share(first)
                && may_share(each)
                && std::mem::discriminant(&first.holder) == std::mem::discriminant(&each.holder)
                && allowed(first) == allowed(each)
        };
        match rows.iter_mut().find(|row| is_alike(row[0])) {
            Some(row) => row.push(each),
            None => rows.push(vec![each]),
        }
    }
    rows
}

/// Names the holders that share a row, as in `QoS a, b, c and 4 more`.
fn names(row: &[&HolderLimits]) -> String {
    let mut text = name(row[0]);
    for each in row.iter().take(NAMES_IN_A_ROW).skip(1) {
        let name = name(each);
        // The first name has already given the kind of holder.
        let bare = name.strip_prefix("you in ").or(name.split_once(' ').map(|(_, bare)| bare));
        text += &format!(", {}", bare.unwrap_or(&name));
    }
    if row.len() > NAMES_IN_A_ROW {
        text += &format!(" and {} more", row.len() - NAMES_IN_A_ROW);
    }
    text
}

pub fn reservations(answer: &UserLimits, zone: Zone, now: Timestamp) -> Table {
    let columns = &[
        Column("RESERVATION", Capped, 0),
        Column("FOR", Left, 0),
        Column("STARTS", Left, 0),
        Column("ENDS", Left, 1),
        Column("NODES", Right, 2),
        Column("REPEATS", Left, 3),
        Column("NODE LIST", Capped, 4),
    ];
    let row = |each| reservation_row(each, zone, now);
    Table { columns, rows: answer.reservations.rows.iter().map(row).collect() }
}

fn reservation_row(coming: &ComingReservation, zone: Zone, now: Timestamp) -> Vec<Cell> {
    let reservation = &coming.reservation;
    let purpose = match coming.is_usable {
        _ if reservation.is_maintenance => Cell::text("maintenance").role(Role::Warning),
        Some(true) => Cell::text("you").role(Role::Running),
        Some(false) => Cell::text("others"),
        None => Cell::text("?"),
    };
    let (starts, ends) = match coming.floats_by {
        Some(lead) => (format!("always in {}", brief(lead)), String::new()),
        None if reservation.is_active(now) => {
            ("under way".into(), zone.brief(reservation.end, now))
        }
        None => (zone.brief(reservation.start, now), zone.brief(reservation.end, now)),
    };
    // A column sorts from its largest key, and times read best from the nearest.
    let nearness = |time| Some(u64::MAX - between(now, time).as_secs());
    vec![
        Cell::text(&reservation.name),
        purpose,
        Cell::from(starts).keyed(nearness(reservation.start)),
        Cell::from(ends).keyed(nearness(reservation.end)),
        Cell::number(reservation.nodes.count()),
        Cell::text(reservation.repeats.as_deref().unwrap_or_default()),
        Cell::text(reservation.node_list.as_deref().unwrap_or_default()),
    ]
}

/// Says what a reservation means for the user's jobs.
pub fn reservation_in_full(coming: &ComingReservation) -> String {
    let Reservation { name, node_list, cores, repeats, .. } = &coming.reservation;
    let what = match node_list {
        None => "no nodes".to_owned(),
        Some(list) if cores.is_empty() => list.clone(),
        Some(list) => format!("cores of {list}"),
    };
    let how_often = repeats.as_ref().map(|word| format!(" ({word})")).unwrap_or_default();
    let effect = match (coming.floats_by, coming.is_usable) {
        (Some(lead), _) => {
            format!("It never begins, but keeps off jobs longer than {}", brief(lead))
        }
        (None, Some(true)) => format!("Use it with --reservation {name}"),
        (None, Some(false)) => "A job that would reach into it waits, or goes elsewhere".into(),
        (None, None) => "Whether you may use it cannot be told".into(),
    };
    format!("{name} holds {what}{how_often}. {effect}.")
}

/// Warns of a maintenance, as in `maintenance of 16 nodes in 2d`.
pub fn maintenance_caution(maintenance: &Reservation, zone: Zone, now: Timestamp) -> String {
    let nodes = plural(maintenance.nodes.count(), "node");
    if maintenance.is_active(now) {
        return format!("maintenance of {nodes} until {}", zone.brief(maintenance.end, now));
    }
    format!("maintenance of {nodes} in {}", brief(between(now, maintenance.start)))
}

/// Warns of a budget, as in `budget of lab: 12.5 GPU-hours left`.
pub fn budget_caution(Bound { holder, rule }: &Bound) -> String {
    let whose = match holder {
        LimitHolder::Association { account, .. } => format!("your budget in {account}"),
        LimitHolder::Account(name) => format!("budget of {name}"),
        other => format!("budget of {other}"),
    };
    format!("{whose}: {} {} left", in_hours(budgets::left_minutes(rule)), budgets::unit(rule))
}
