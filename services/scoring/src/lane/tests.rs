use dyad_domain::ErrorKind;
use futures::poll;

use super::*;

const SETTINGS: LaneSettings = LaneSettings { name: "test", batch_tokens: 4, niceness: 0 };

/// A lane whose test sees each batch, and says when it may finish.
fn stepped() -> (Lane<Vec<u32>>, mpsc::Receiver<Vec<u32>>, mpsc::Sender<()>) {
    let ((show, batches), (finish, may_finish)) = (mpsc::channel(), mpsc::channel());
    let lane = Lane::start(SETTINGS, move |batch: &[Vec<u32>], _| {
        show.send(batch.concat())?;
        may_finish.recv()?;
        assert!(!batch.concat().contains(&0), "a bad batch");
        Ok(batch.iter().map(|item| vec![item[0] as f32]).collect())
    });
    (lane.unwrap(), batches, finish)
}

#[tokio::test]
async fn requests_share_batches_and_take_turns() {
    let ((lane, batches, finish), tenant) = (stepped(), TenantId::generate());
    let mut large = Box::pin(lane.run(tenant, (1..=4).map(|token| vec![token; 2]).collect()));
    assert!(poll!(&mut large).is_pending());
    assert_eq!(batches.recv().unwrap(), [1, 1, 2, 2]);

    let [mut abandoned, mut small] =
        [8, 9].map(|token| Box::pin(lane.run(tenant, vec![vec![token]])));
    assert!(poll!(&mut abandoned).is_pending() && poll!(&mut small).is_pending());
    drop(abandoned);
    (0..3).for_each(|_| finish.send(()).unwrap());
    assert_eq!(batches.iter().take(2).collect::<Vec<_>>(), [vec![9, 3, 3], vec![4, 4]]);
    assert_eq!(small.await.unwrap(), [[9.0]]);
    assert_eq!(large.await.unwrap(), [[1.0], [2.0], [3.0], [4.0]]);
}

#[tokio::test]
async fn a_tenant_with_one_request_gets_as_many_tokens_as_one_with_twenty() {
    let ((lane, batches, finish), [busy, calm]) =
        (stepped(), [(); 2].map(|()| TenantId::generate()));
    let mut waiting = Vec::from_iter((0..20).map(|_| Box::pin(lane.run(busy, vec![vec![1; 2]]))));
    waiting.push(Box::pin(lane.run(calm, vec![vec![2]; 4])));
    for (index, request) in waiting.iter_mut().enumerate() {
        assert!(poll!(request).is_pending());
        if index == 0 {
            assert_eq!(batches.recv().unwrap(), [1, 1]);
        }
    }
    (0..2).for_each(|_| finish.send(()).unwrap());
    assert_eq!(batches.iter().take(2).collect::<Vec<_>>(), [[1, 1, 2, 2]; 2]);
}

#[tokio::test]
async fn a_batch_that_runs_out_of_memory_is_unavailable_and_the_next_is_served() {
    let lane = Lane::start(SETTINGS, |batch: &[Vec<u32>], _| {
        let values = dyad_model::Tensor::from(1f32).f_repeat([1 << batch[0][0]])?;
        Ok(vec![dyad_model::to_values(&values)])
    });
    let (lane, tenant) = (lane.unwrap(), TenantId::generate());
    assert_eq!(lane.run(tenant, vec![vec![58]]).await.unwrap_err().kind, ErrorKind::Unavailable);
    assert_eq!(lane.run(tenant, vec![vec![1]]).await.unwrap(), [[1.0, 1.0]]);
}

#[tokio::test]
async fn a_panic_fails_only_its_batch() {
    let ((lane, _batches, finish), tenant) = (stepped(), TenantId::generate());
    (0..3).for_each(|_| finish.send(()).unwrap());
    let waiting = [0, 1, 2].map(|token| lane.run(tenant, vec![vec![token; 4]]));
    let outcomes = futures::future::join_all(waiting).await;
    assert_eq!(outcomes.iter().map(Result::is_ok).collect::<Vec<_>>(), [false, true, true]);
}

#[tokio::test]
async fn a_request_joins_the_batch_of_one_that_is_under_way() {
    let ((show, batches), (finish, may_finish)) = (mpsc::channel(), mpsc::channel());
    let lane = Lane::start_stepping(SETTINGS, move |batch: Vec<Vec<u32>>, _| {
        show.send(batch.concat())?;
        may_finish.recv()?;
        let step = |item: Vec<u32>| match item[0] % 10 {
            0 => ControlFlow::Break(item[0]),
            _ => ControlFlow::Continue(vec![item[0] - 1]),
        };
        Ok(batch.into_iter().map(step).collect())
    });
    let (lane, tenant) = (lane.unwrap(), TenantId::generate());
    let [mut long, mut short] = [13, 21].map(|count| Box::pin(lane.run_one(tenant, vec![count])));
    assert!(poll!(&mut long).is_pending());
    assert_eq!(batches.recv().unwrap(), [13]);
    assert!(poll!(&mut short).is_pending());
    (0..4).for_each(|_| finish.send(()).unwrap());
    assert_eq!(Vec::from_iter(batches.iter().take(3)), [vec![21, 12], vec![20, 11], vec![10]]);
    assert_eq!((short.await.unwrap(), long.await.unwrap()), (20, 10));
}
