//! Calls that are made straight to a `Server`, with no ssh between.

use super::*;

#[tokio::test]
async fn a_call_of_a_newer_version_is_answered_as_unknown_and_the_link_goes_on() {
    let (outgoing, mut sent) = mpsc::channel(4);
    let mut server = Server::new(Config::default(), Opening::default(), outgoing).unwrap();
    server.take(Message::new(1, "forecast", &()));
    server.take(Message::new(2, ASK, &serde_json::json!({ "query": "licences" })));
    server.take(Message::new(3, PING, &()));
    for expected in [(1, UNKNOWN), (2, UNKNOWN), (3, MORE)] {
        let message = sent.recv().await.unwrap();
        assert_eq!((message.id, message.kind.as_str()), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_go_ahead_that_was_held_up_changes_nothing() {
    let (outgoing, mut sent) = mpsc::channel(4);
    let mut server = Server::new(Config::default(), Opening::default(), outgoing).unwrap();
    server.take(Message::new(1, TASK, &Task::Act(crate::model::action::Verb::Cancel, Vec::new())));
    assert!(matches!(sent.recv().await.unwrap().body().unwrap(), TaskStage::Ready));
    let TaskStage::Done(Done::Said(said)) = sent.recv().await.unwrap().body().unwrap() else {
        panic!("no answer")
    };
    assert!(said[0].ends_with("nothing was changed"));
}
