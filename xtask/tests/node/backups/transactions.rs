//! Money moves between accounts in two collections, while the set fails over and rolls back.

use tokio_util::sync::CancellationToken;

use super::*;
use crate::sabotage::blackhole;

const ACCOUNTS: i32 = 20;
const BALANCE: i32 = 1000;
const LEDGERS: [&str; 2] = ["checking", "savings"];

/// Every so often a transfer is so large that it takes several entries of the oplog.
async fn transfer(client: &Client, number: i32, rng: &mut fastrand::Rng) -> mongodb::error::Result<()> {
    let (bank, amount, mut session) = (client.database("bank"), rng.i32(-50..50), client.start_session().await?);
    session.start_transaction().write_concern(mongodb::options::WriteConcern::majority()).await?;
    for (ledger, amount) in LEDGERS.into_iter().zip([amount, -amount]) {
        let (account, change) =
            (doc! {"_id": rng.i32(0..ACCOUNTS)}, doc! {"$inc": {"balance": amount, "transfers": 1}});
        bank.collection::<Document>(ledger).update_one(account, change).session(&mut session).await?;
        let padding = vec![doc! {"of": number, "bytes": "x".repeat(3 << 20)}; if number % 150 == 0 { 3 } else { 0 }];
        for receipt in padding {
            bank.collection::<Document>("receipts").insert_one(receipt).session(&mut session).await?;
        }
    }
    bank.collection::<Document>("journal").insert_one(doc! {"_id": number}).session(&mut session).await?;
    session.commit_transaction().await
}

/// The money in all accounts, and how many transfers each ledger and the journal have.
async fn audit(client: &Client) -> Result<(i32, [u64; 3])> {
    let (bank, mut total, mut counts) = (client.database("bank"), 0, [0; 3]);
    for (index, ledger) in LEDGERS.iter().enumerate() {
        for account in bank.collection::<Document>(ledger).find(doc! {}).await?.try_collect::<Vec<_>>().await? {
            (total, counts[index]) =
                (total + account.get_i32("balance")?, counts[index] + account.get_i32("transfers")? as u64);
        }
    }
    counts[2] = bank.collection::<Document>("journal").count_documents(doc! {}).await?;
    ensure!(
        bank.collection::<Document>("receipts").count_documents(doc! {}).await? % 6 == 0,
        "a transfer is cut in two"
    );
    Ok((total, counts))
}

#[tokio::test]
#[ignore = "--full"]
async fn twenty_seeded_times_restore_to_the_right_total_though_the_member_that_was_dumped_rolled_back() -> Result<()> {
    let (cluster, mut manifest) = (cluster().await?, brisk(4));
    manifest["spec"]["memberConfig"] = json!([{}, {}, {}, {"votes": 0}]);
    manifest["spec"]["automationConfig"] = json!({"replicaSet": {"settings": {"electionTimeoutMillis": 30_000}}});
    let (set, s3) = (running("bank", &manifest).await?, S3::start(&cluster, 9004).await?);
    set.elect(0, 3).await?;
    let (storage, client) = (s3.storage(&set.namespace, "bank").await?, set.client().await?);
    for ledger in LEDGERS {
        let accounts = (0..ACCOUNTS).map(|id| doc! {"_id": id, "balance": BALANCE, "transfers": 0});
        client.database("bank").collection::<Document>(ledger).insert_many(accounts).await?;
    }
    let (stop, teller) = (CancellationToken::new(), client.clone());
    let transfers = tokio::spawn(stop.clone().run_until_cancelled_owned(async move {
        let mut rng = fastrand::Rng::with_seed(17);
        for number in 1.. {
            let _ = tokio::time::timeout(Duration::from_secs(10), transfer(&teller, number, &mut rng)).await;
            tokio::time::sleep(Duration::from_millis(30)).await;
        }
    }));
    let has_transfers = async |more: u64| {
        let journal = client.database("bank").collection::<Document>("journal");
        let enough = journal.count_documents(doc! {}).await? + more;
        until("transfers", async || {
            Some(journal.count_documents(doc! {}).await?).filter(|now| *now >= enough).context("too few")
        })
        .await
    };
    Task::policy(&set, &storage, json!({})).await?.ready().await?;
    has_transfers(200).await?;

    // The primary and the member that backups are read from are cut off together, and print money.
    let (pods, reader) = (Vec::from_iter(set.pods().await?.into_values()), set.mongod(3).await?);
    let cut = |verb: &str| [0, 3].iter().try_for_each(|cut: &usize| blackhole(verb, &pods[*cut], &pods[1..3]));
    let rollbacks =
        async || Ok::<i32, anyhow::Error>(set.mongod(3).await?.run(doc! {"replSetGetRBID": 1}).await?.get_i32("rbid")?);
    let before = rollbacks().await?;
    reader.run(doc! {"replSetSyncFrom": set.host(0)}).await?;
    cut("add")?;
    let forged = doc! {"_id": "forged", "balance": 1, "transfers": 0};
    let minority = mongodb::Client::with_uri_str(set.root_uri().await? + "&w=1").await?;
    minority.database("bank").collection::<Document>("checking").insert_one(forged).await?;
    let backup = Task::backup(&set, "risky").await?;
    let log = async || cluster.kubectl(&["logs", "-nbank", "deploy/risky-backup"], "").await;
    until("the dump of the minority", async || {
        let log = log().await?;
        ensure!(log.contains("dumping orders-3") && log.contains("waiting for a majority"), "{log}");
        Ok(())
    })
    .await?;
    let (one, two) = (set.mongod(1).await?, set.mongod(2).await?);
    until("a failover", async || {
        ensure!(one.is_primary().await? || two.is_primary().await?, "there is none");
        Ok(())
    })
    .await?;
    cut("delete")?;
    let id = backup.ready().await?["backup"].take();
    until("the rollback", async || Some(rollbacks().await?).filter(|now| *now > before).context("there was none"))
        .await?;
    has_transfers(200).await?;
    stop.cancel();
    transfers.await?;
    archived(&set).await?;
    let (listing, live) = (listing(&set)?, audit(&client).await?);
    assert_eq!(s3.names("bank/v1/manifests").await?.len(), 2, "the first dump was kept");
    forget(set).await?;

    let copy = running("bank-copy", &brisk(1)).await?;
    let (storage, client) = (s3.storage(&copy.namespace, "bank").await?, copy.client().await?);
    let [window] = &listing["windows"].as_array().context("there are no windows")?[..] else { panic!("{listing}") };
    let ([from, last], mut rng) =
        (["from", "until"].map(|end| window[end].as_u64().unwrap_or(0)), fastrand::Rng::with_seed(17));
    let mut seconds = Vec::from_iter((0..20).map(|_| rng.u64(from..=last)));
    seconds.sort();
    let requests =
        seconds.iter().map(|second| json!({"time": time(*second)})).chain([json!({}), json!({"backup": id})]);
    let mut counts: Vec<u64> = Vec::new();
    for (number, mut spec) in requests.enumerate() {
        spec["overwrite"] = true.into();
        Task::restore(&copy, &format!("audit-{number}"), &storage, spec.clone()).await?.ready().await?;
        let (total, [checking, savings, journal]) = audit(&client).await?;
        assert_eq!((total, checking, savings), (2 * ACCOUNTS * BALANCE, journal, journal), "{spec}");
        counts.push(journal);
    }
    eprintln!("transfers at each time: {counts:?}");
    assert!(counts[..21].is_sorted() && counts[0] < counts[19] && counts[20] == live.1[2]);
    forget(copy).await
}
