use std::time::Duration;

use teto::{Deadline, StopReason};
use teto_tests::{Fault, Reply, Server};

use crate::{builder, client, quick};

#[tokio::test]
async fn a_dropped_future_and_a_panicking_hook_give_their_slots_back() {
    let api = Server::new([Reply::status(200).fault(Fault::Silence), Reply::status(418), Reply::status(200)]);
    let client = builder().policy(quick().max_concurrent(1)).classifier(|result| {
        assert!(result.status.is_none_or(|status| status != 418), "the app's own bug");
        None
    });
    let client = client.build().unwrap();
    let hanging = tokio::spawn(client.get(api.url()).send());
    while api.count() == 0 {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    assert_eq!(client.get(api.url()).send().await.unwrap_err().outcome().stop, StopReason::BulkheadFull);
    assert_eq!(client.status().pools[0].in_flight, 1);

    hanging.abort();
    assert!(hanging.await.unwrap_err().is_cancelled());
    assert!(tokio::spawn(client.get(api.url()).send()).await.unwrap_err().is_panic());
    assert_eq!(client.status().pools, []);
    assert_eq!(client.get(api.url()).send().await.unwrap().status(), 200);
}

#[tokio::test]
async fn a_fallback_can_be_spawned_can_decline_and_hides_no_mistake() {
    let (api, client) = (Server::new([Reply::status(503)]), client());
    let request = || client.get(api.url()).max_attempts(1);
    let cached = async |_| Some(teto::http::Response::new("cached"));
    let substitute = tokio::spawn(request().fallback(cached).send()).await.unwrap().unwrap();
    assert_eq!((substitute.is_fallback(), substitute.outcome().status), (true, Some(503)));
    assert_eq!(substitute.error_for_status().unwrap().text().await.unwrap(), "cached");

    let declined = request().fallback(async |_| None::<teto::http::Response<String>>).send().await.unwrap();
    assert_eq!((declined.is_fallback(), declined.status().as_u16()), (false, 503));
    let unsigned = builder().sign(async |_| Err("no key".into())).build().unwrap();
    assert!(unsigned.get(api.url()).fallback(cached).send().await.is_err());
    assert!(client.get("no url").fallback(cached).send().await.is_err());
}

#[tokio::test]
async fn the_next_service_is_told_what_is_left() {
    let api = Server::new([Reply::status(200)]);
    let incoming =
        http::HeaderMap::from_iter([("x-teto".parse().unwrap(), "deadline=9000".parse().unwrap())]);
    let deadline = Deadline::of_request(&incoming).unwrap();
    tokio::time::sleep(Duration::from_millis(50)).await;
    client().get(api.url()).within(deadline).within(Deadline::after(Duration::MAX)).send().await.unwrap();
    let told = api.header("x-teto")[0].rsplit_once("deadline=").unwrap().1.parse().unwrap();
    assert!((deadline.remaining()..=Duration::from_millis(8950)).contains(&Duration::from_millis(told)));
    assert_eq!(Deadline::of_request(&http::HeaderMap::new()), None);
}
