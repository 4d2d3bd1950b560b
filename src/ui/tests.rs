//! Whole screens, drawn from recorded replies.

use std::path::Path;
use std::time::Duration;

use crossterm::event::{Event, KeyCode};
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use serde_json::json;

use super::app::Overlay;
use super::board::Board;
use super::table::cursor::Motion;
use super::update::Effect;
use super::{App, draw};
use crate::config::Config;
use crate::model::action::Verb;
use crate::model::filter::{Filter, Owner, Scope};
use crate::model::job::{Job, Tally};
use crate::model::listing::Listing;
use crate::model::place::Place;
use crate::monitor::Monitor;
use crate::output::Abilities;
use crate::query::Query;
use crate::query::store::Update;
use crate::scheduler::slurm::{self, Tool};
use crate::session::Session;
use crate::session::poller::Poller;
use crate::source::{Replay, Source};
use crate::task::{Deed, Details, Done, Task};
use crate::testing::{answered, usual_timing};

/// A dashboard whose clock moves only when it is told to.
struct Scene {
    app: App,
    poller: Poller,
    session: Session,
    terminal: Terminal<TestBackend>,
    /// Each query that has been answered, in order.
    asked: Vec<Query>,
}

impl Scene {
    async fn new(fixture: &str, filter: Filter, (width, height): (u16, u16)) -> Self {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(fixture);
        let replay = if fixture == "demo" {
            Replay::demo()
        } else {
            Replay::open(&folder).map_err(Into::into)
        };
        let source = Source::replay(replay.unwrap());
        let session = Session::new(source, usual_timing(), Config::default().patience);
        session.clock().skip_sleeps();
        let mut app = App::new(
            Monitor::new(filter.clone(), session.user().clone())
                .watching(Config::default().patience),
            filter,
            &Config::default(),
            &session,
        );
        app.theme.abilities = Abilities { colour: true, unicode: true, width: None };
        let mut poller = Poller::new(&session);
        poller.note_activity();
        let mut scene = Self {
            app,
            poller,
            session,
            terminal: Terminal::new(TestBackend::new(width, height)).unwrap(),
            asked: Vec::new(),
        };
        scene.play(1).await;
        scene
    }

    async fn play(&mut self, seconds: u64) -> &mut Self {
        let until = self.session.clock().uptime() + Duration::from_secs(seconds);
        loop {
            self.screen();
            while let Some(search) = self.app.seek_causes(&self.session) {
                self.app.views.runs.causes.extend(search.await);
            }
            if let Some(search) = self.app.seek_longest() {
                self.app.views.free.longest = search();
            }
            let Some(update) = self.poller.next(&self.app.wants(), until).await else {
                return self;
            };
            self.asked.push(update.query.clone());
            self.app.apply(update, self.session.clock().uptime());
        }
    }

    async fn press(&mut self, keys: &str) -> &mut Self {
        for key in keys.chars() {
            let code = match key {
                '\r' => KeyCode::Enter,
                '\x1b' => KeyCode::Esc,
                _ => KeyCode::Char(key),
            };
            self.app.handle(&Event::Key(code.into()));
            self.play(1).await;
        }
        self
    }

    /// Gives the dashboard a generated reading of the queue: its last one, with each job changed.
    fn change_jobs(&mut self, scope: Scope, change: impl Fn(&mut Job)) -> &mut Self {
        let mut jobs = self.app.monitor.ledger.queue().unwrap().rows.clone();
        for job in &mut jobs {
            change(job);
        }
        let uptime = self.session.clock().uptime();
        let answered = answered(Ok(Listing::from(jobs).into()), uptime.as_secs());
        self.app.apply(Update { query: Query::Jobs(scope), answered, fresh_for: None }, uptime);
        self
    }

    fn screen(&mut self) -> String {
        self.app.tick(&self.session);
        self.terminal.draw(|frame| _ = draw::frame(frame.buffer_mut(), &mut self.app)).unwrap();
        self.terminal.backend().to_string()
    }
}

const SMALL: (u16, u16) = (80, 24);
const LARGE: (u16, u16) = (200, 60);

async fn scene(fixture: &str, size: (u16, u16)) -> Scene {
    Scene::new(fixture, Filter::default(), size).await
}

/// Snapshots a fixture at both sizes, after some seconds and then some keys.
macro_rules! screens {
    ($($name:ident: $fixture:literal, $seconds:literal, $keys:literal;)*) => {$(
        #[tokio::test]
        async fn $name() {
            for size in [SMALL, LARGE] {
                let mut scene = scene($fixture, size).await;
                let screen = scene.play($seconds).await.press($keys).await.screen();
                let name = format!("{}_{}x{}", stringify!($name), size.0, size.1);
                insta::assert_snapshot!(name, screen);
            }
        }
    )*};
}

screens! {
    own_jobs: "queue", 0, "";
    everyones_jobs_with_an_array_unfolded: "queue", 0, "ajj\r";
    hostile_names: "names", 0, "";
    forty_partitions: "crowded", 0, "pj";
    outage: "outage", 12, "";
    help: "queue", 0, "?";
    demo: "demo", 60, "";
    detail: "demo", 60, "G\r";
    warning: "demo", 60, "/vit\r\r";
    chart: "demo", 120, "/vit\rc";
    ranked_run: "demo", 60, "4\rms";
    log: "demo", 60, "l";
    nodes: "demo", 60, "2";
    history: "demo", 120, "3";
    free: "demo", 60, "6++";
    runs: "demo", 60, "4\r";
    finished_run: "demo", 175, "4j";
    form: "demo", 0, "ntrain.py";
    users: "demo", 60, "5";
    timeline: "demo", 100, "7";
    limits: "demo", 60, "8";
    confirmation: "queue", 0, "/Imagenet\r*x";
}

#[tokio::test]
async fn six_partitions_and_a_name_of_twenty_characters_fit_in_80_by_24() {
    for owner in [Owner::Unspecified, Owner::Everyone] {
        let screen =
            Scene::new("queue", Filter { owner, ..Filter::default() }, SMALL).await.screen();
        for text in [
            "cpu_p1*",
            "gpu_p13",
            "gpu_p2",
            "gpu_p5",
            "gpu_p6",
            "debug",
            "Imagenet_resnet152_b",
            "octo[2-3]",
            "TREND",
        ] {
            assert!(screen.contains(text), "no {text} in\n{screen}");
        }
    }
}

#[tokio::test]
async fn among_forty_partitions_the_users_own_comes_first_and_the_last_can_be_reached() {
    let mut scene = scene("crowded", SMALL).await;
    assert!(scene.screen().lines().nth(3).unwrap().contains("team27"));
    assert!(!scene.screen().contains("team34"));
    assert!(scene.press("pG").await.screen().contains("team34"));
}

#[tokio::test]
async fn a_job_that_the_queue_forgot_stays_in_view_with_its_outcome() {
    let screen = scene("forgotten", SMALL).await.play(200).await.screen();
    assert!(
        screen.lines().any(|line| line.contains("sweep_grid") && line.contains("1 F · 3 CD")),
        "{screen}"
    );
}

#[tokio::test]
async fn every_screen_draws_at_every_size() {
    for keys in [
        "",
        "p",
        "?",
        "/學習學習學習學習",
        "\r",
        "l",
        "lw",
        "c",
        "t",
        "4\rms",
        "*x",
        "2",
        "3",
        "4",
        "4\r",
        "5",
        "6",
        "7",
        "7+++",
        "8",
        "8pp",
        "P",
        "4\rv",
        "4\r  c",
        "nabc",
    ] {
        let mut scene = scene("demo", SMALL).await;
        scene.press(keys).await;
        for (width, height) in (1..=14)
            .step_by(3)
            .chain([8, 25, 79, 151])
            .flat_map(|width| (1..=14).chain([24]).map(move |height| (width, height)))
        {
            scene.terminal.backend_mut().resize(width, height);
            assert_eq!(scene.screen().lines().count(), usize::from(height));
        }
    }
}

#[tokio::test]
async fn a_confirmation_keeps_its_jobs_whatever_the_next_polls_bring() {
    let mut scene = scene("demo", SMALL).await;
    scene.press("/lr_scan\rx").await;
    let Some(Overlay::Dialog(dialog)) = &scene.app.overlay else { panic!("no dialog") };
    let Some(Task::Act(verb, shown)) = dialog.proposal.clone() else { panic!("no action") };
    assert_eq!(shown.iter().collect::<Tally>().total(), 24);
    scene.play(100).await;
    assert!(scene.app.jobs.tally.unfinished() < 24);
    assert_eq!(
        scene.app.handle(&Event::Key(KeyCode::Char('y').into())),
        Some(Effect::Start(Task::Act(verb, shown)))
    );
}

#[tokio::test]
async fn the_overview_asks_for_budgets_and_reservations_every_ten_minutes() {
    let mut scene = scene("demo", SMALL).await;
    scene.play(660).await;
    let first = |kind| scene.asked.iter().position(|query| query.kind() == kind).unwrap();
    for kind in ["reservations", "group_limits"] {
        assert_eq!(scene.asked.iter().filter(|query| query.kind() == kind).count(), 2, "{kind}");
    }
    assert!(first("group_limits") > first("partitions").max(first("my_jobs")));
}

#[tokio::test]
async fn the_headers_old_reading_of_shared_limits_explains_no_job() {
    let shared = Query::GroupLimits("alice".into());
    let mut scene = scene("demo", SMALL).await;
    scene.play(130).await.app.forget_unless(|_| true);
    assert!(scene.app.monitor.store.reading(&shared).is_none());
    assert!(scene.press("8").await.screen().contains("GPU-hours"));
}

#[tokio::test]
async fn eight_hours_with_no_key_and_no_change_take_under_600_calls_of_squeue() {
    let mut scene = scene("queue", SMALL).await;
    scene.play(8 * 3600).await;
    let calls = |scene: &Scene| {
        scene.asked.iter().filter(|query| slurm::tool(query) == Some(Tool::Squeue)).count()
    };
    let quiet = calls(&scene);
    assert!((480..=600).contains(&quiet), "{quiet}");
    scene.poller.note_activity();
    assert!(calls(scene.play(60).await) >= quiet + 12);
}

#[tokio::test]
async fn a_key_in_the_joint_list_goes_to_the_cluster_of_the_selected_job() {
    let places =
        ["jz", "mila", "cedar"].map(|host| Place { host: Some(host.into()), cluster: None });
    let mut board = Board::new(places.to_vec(), scene("queue", SMALL).await.app.theme);
    for (host, fixture) in ["queue", "names"].into_iter().enumerate() {
        board.seat(host, App { place: places[host].clone(), ..scene(fixture, SMALL).await.app });
    }
    board.hosts[2].trouble = Some("the link to cedar is down; press r to log in".into());
    let mut terminal = Terminal::new(TestBackend::new(100, 30)).unwrap();
    terminal.draw(|frame| _ = draw::board(frame.buffer_mut(), &mut board)).unwrap();
    insta::assert_snapshot!("several_clusters_100x30", terminal.backend().to_string());

    let press = |board: &mut Board, key| board.handle(&Event::Key(KeyCode::Char(key).into()));
    while board.current == 0 {
        press(&mut board, 'j');
    }
    let selected = board.app().unwrap().current_job().unwrap().clone();
    press(&mut board, ' ');
    // The mark holds, wherever the selection has gone.
    for key in "g x".chars() {
        press(&mut board, key);
    }
    let effect = press(&mut board, 'y');
    assert_eq!(
        (board.current, effect),
        (1, Some(Effect::Start(Task::Act(Verb::Cancel, vec![selected.clone()]))))
    );

    // It also holds where a filter leaves only the other cluster's jobs in the list.
    board.app().unwrap().jobs.go(Motion::To(0));
    for key in " /Imagenet".chars() {
        press(&mut board, key);
    }
    board.handle(&Event::Key(KeyCode::Enter.into()));
    assert!(!board.rows.is_empty() && board.rows.iter().all(|row| row.host == 0));
    press(&mut board, 'x');
    let effect = press(&mut board, 'y');
    assert_eq!(
        (board.current, effect),
        (1, Some(Effect::Start(Task::Act(Verb::Cancel, vec![selected]))))
    );
}

#[tokio::test]
async fn the_joint_list_shows_comments_that_only_a_later_cluster_has() {
    let places = ["jz", "mila"].map(|host| Place { host: Some(host.into()), cluster: None });
    let mut board = Board::new(places.to_vec(), scene("queue", LARGE).await.app.theme);
    for (host, comment) in [None, Some("from mila")].into_iter().enumerate() {
        let mut scene = scene("queue", LARGE).await;
        scene.change_jobs(Scope::Mine, |job| job.comment = comment.map(Into::into));
        board.seat(host, App { place: places[host].clone(), ..scene.app });
    }
    let mut terminal = Terminal::new(TestBackend::new(LARGE.0, LARGE.1)).unwrap();
    terminal.draw(|frame| _ = draw::board(frame.buffer_mut(), &mut board)).unwrap();
    let screen = terminal.backend().to_string();
    assert!(screen.contains("COMMENT") && screen.contains("from mila"), "{screen}");
}

#[tokio::test]
async fn the_row_for_no_account_lists_its_jobs() {
    let mut scene = scene("queue", LARGE).await;
    scene.press("5p").await.change_jobs(Scope::Everyone, |job| job.account = None);
    let screen = scene.screen();
    assert!(screen.contains("Jobs of -") && screen.contains("Imagenet"), "{screen}");
}

#[tokio::test]
async fn a_plan_that_comes_amid_typing_asks_nothing() {
    for (keys, is_asked) in [("ntrue\r", true), ("ntrue\r.p", false), ("/p", false)] {
        let mut scene = scene("queue", SMALL).await;
        scene.press(keys).await.app.finish(Done::Proposed {
            ticket: serde_json::from_value(json!({"number": 1, "deed": Deed::Launch})).unwrap(),
            question: "Submit 1 job?".into(),
            details: Details { table: Default::default(), remarks: Vec::new() },
            notices: Vec::new(),
        });
        assert_eq!(matches!(scene.app.overlay, Some(Overlay::Dialog(_))), is_asked, "{keys}");
        assert_eq!(scene.screen().contains("while you were typing"), !is_asked, "{keys}");
    }
}

#[tokio::test]
async fn a_key_that_does_not_apply_says_so() {
    for (keys, notice) in [
        ("z", "z does nothing; ? lists the keys"),
        ("w", "w (log: wrap long lines) does not apply here"),
        ("2-", "+ - (zoom; days; GPUs) does not apply here"),
        ("5l", "no job is selected"),
        ("l*", "* (mark all that are listed) does not apply here"),
    ] {
        assert_eq!(scene("queue", SMALL).await.press(keys).await.app.notices, [notice]);
    }
}

#[tokio::test]
async fn folded_partitions_give_their_rows_to_the_jobs() {
    let mut scene = scene("queue", SMALL).await;
    assert!(!scene.screen().contains("preprocess"));
    let screen = scene.press("P").await.screen();
    assert!(
        screen.contains("preprocess") && screen.contains("free: ") && !screen.contains("TREND"),
        "{screen}"
    );
    assert!(scene.press("p").await.screen().contains("TREND"));
}

#[tokio::test]
async fn the_demo_has_no_gap_in_any_view_or_job() {
    for seconds in [1, 60, 170] {
        let mut scene = scene("demo", LARGE).await;
        scene.play(seconds).await;
        for (view, rows) in [
            ("1", 20),
            ("2", 1),
            ("3", 25),
            ("4", 3),
            ("4\r", 5),
            ("5", 1),
            ("6", 1),
            ("7", 20),
            ("8", 1),
        ] {
            scene.press(view).await;
            for _ in 0..rows {
                let screen = scene.press("j").await.screen();
                assert!(
                    !screen.contains("not recorded") && !screen.contains("Asking Slurm"),
                    "{screen}"
                );
            }
        }
    }
}
