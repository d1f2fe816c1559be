//! The worker's decisions, and its bucket as a folder. The node tier has it with mongod and S3.

mod replay;
mod stored;

use mongodb::bson::{DateTime, doc};

use super::position::{Coverage, Position};
use super::{dump, parse_schedule};

#[test]
fn stretches_join_in_any_order_and_never_across_a_gap() {
    let mut rng = fastrand::Rng::with_seed(17);
    for _ in 0..200 {
        let chunks =
            Vec::from_iter((0..6).map(|_| rng.u32(0..30)).zip([1, 2, 3, 4, 5, 6]).map(|(at, size)| (at, at + size)));
        let mut coverage = Coverage::default();
        chunks.iter().for_each(|(after, last)| coverage.insert(Position(*after, 0), Position(*last, 0)));
        for from in 0..40 {
            let reach = (from..).find(|at| !chunks.iter().any(|(after, last)| (after..last).contains(&at))).unwrap();
            assert_eq!(coverage.reach(Position(from, 0)), Position(reach, 0), "{chunks:?}");
        }
    }
}

#[test]
fn a_dump_is_read_from_a_secondary_that_is_caught_up_and_from_the_primary_only_if_there_is_none() {
    let config = doc! {"members": [{"host": "a", "votes": 1}, {"host": "b", "votes": 1}, {"host": "c", "votes": 0}]};
    let source = |members: [(i32, i64); 3]| {
        let member = |(name, (state, lag)): (&str, (i32, i64))| {
            doc! {"name": name, "state": state, "optimeDate": DateTime::from_millis(1_000_000 - lag * 1000)}
        };
        let status = doc! {"members": Vec::from_iter(["a", "b", "c"].into_iter().zip(members).map(member))};
        dump::source(&status, &config).unwrap().to_owned()
    };
    let sets = [[(1, 0), (2, 0), (2, 1)], [(2, 0), (1, 0), (2, 600)], [(1, 0), (8, 0), (5, 0)]];
    assert_eq!(sets.map(source), ["c", "a", "a"]);
}

#[test]
fn a_schedule_is_one_that_a_cron_job_would_take() {
    for good in ["0 2 * * *", " */15  * * * MON-FRI ", "@daily", "0 0 29 2 *"] {
        assert!(parse_schedule(good).is_some(), "{good}");
    }
    for bad in ["", "nightly", "0 0 2 * * *", "61 * * * *", "0 0 31 2 *", "TZ=UTC 0 2 * *", "0 2 * * 5#2"] {
        assert!(parse_schedule(bad).is_none(), "{bad}");
    }
}
