//! A restore gives back all that a database is made of.

use std::process::Stdio;

use mongodb::bson::DateTime;
use object_store::ObjectStoreExt;
use xtask::MONGO_TOOLS;
use xtask::mongodb::Writer;

use super::*;

async fn run(client: &Client, database: &str, commands: impl IntoIterator<Item = Document>) -> Result<()> {
    for command in commands {
        let reply =
            client.database(database).run_command(command.clone()).await.with_context(|| command.to_string())?;
        ensure!(!reply.contains_key("writeErrors"), "{reply}");
    }
    Ok(())
}

/// One of each kind of thing, with `tag` in its name.
fn things(tag: &str) -> Vec<Document> {
    let name = |what: &str| format!("{what}*{tag}");
    let reading =
        |number: i32| doc! {"_id": number, "at": DateTime::from_millis(i64::from(number) * 60_000), "site": number % 2};
    let indexes = [
        doc! {"name": "pair", "key": {"z": 1, "a": -1}, "unique": true, "collation": {"locale": "simple"}},
        doc! {"name": "some", "key": {"a": 1}, "partialFilterExpression": {"a": {"$gt": 1}}},
        doc! {"name": "words", "key": {"text": "text"}, "collation": {"locale": "simple"}},
        doc! {"name": "old", "key": {"at": 1}, "expireAfterSeconds": 1_000_000},
    ];
    vec![
        doc! {"create": name("checked"), "validator": {"a": {"$gte": 0}}, "collation": {"locale": "fr"}},
        doc! {"insert": name("checked"), "documents": [{"_id": 1, "a": 1}, {"_id": 2, "a": -1}], "bypassDocumentValidation": true},
        doc! {"createIndexes": name("checked"), "indexes": indexes.to_vec()},
        doc! {"create": name("view"), "viewOn": name("checked"), "pipeline": [{"$match": {"a": 1}}]},
        doc! {"create": name("series"), "timeseries": {"timeField": "at", "metaField": "site"}},
        doc! {"insert": name("series"), "documents": Vec::from_iter((0..20).map(reading))},
        doc! {"createIndexes": name("series"), "indexes": [{"name": "late", "key": {"at": -1}}]},
        doc! {"create": name("capped"), "capped": true, "size": 4096, "max": 3},
        doc! {"insert": name("capped"), "documents": Vec::from_iter((0..5).map(|id| doc! {"_id": id}))},
        doc! {"create": name("clustered"), "clusteredIndex": {"key": {"_id": 1}, "unique": true}},
        doc! {"insert": name("clustered"), "documents": [{"_id": "a"}]},
        doc! {"createIndexes": name("empty"), "indexes": [{"name": "b", "key": {"b": 1}}]},
        doc! {"insert": name("draft"), "documents": [{"_id": tag}]},
        doc! {"createIndexes": name("draft"), "indexes": [{"name": "moved", "key": {"b": 1}}]},
    ]
}

/// Changes each of them.
fn changes(tag: &str) -> Vec<Document> {
    let name = |what: &str| format!("{what}*{tag}");
    let late = |number: i32| doc! {"_id": number, "at": DateTime::from_millis(i64::from(number) * 60_000), "site": 1};
    vec![
        doc! {"update": name("checked"), "updates": [{"q": {"_id": 1}, "u": {"$inc": {"a": 1}, "$push": {"list": 1}}}]},
        doc! {"collMod": name("checked"), "validationLevel": "moderate", "index": {"name": "old", "expireAfterSeconds": 2_000_000}},
        doc! {"collMod": name("checked"), "index": {"name": "pair", "hidden": true}},
        doc! {"dropIndexes": name("checked"), "index": "some"},
        doc! {"collMod": name("view"), "viewOn": name("checked"), "pipeline": [{"$match": {"a": 2}}]},
        doc! {"insert": name("series"), "documents": [late(21), late(23)]},
        doc! {"insert": name("capped"), "documents": [{"_id": 9}]},
        doc! {"delete": name("clustered"), "deletes": [{"q": {}, "limit": 0}]},
        doc! {"aggregate": name("checked"), "pipeline": [{"$out": name("report")}], "cursor": {}},
    ]
}

#[tokio::test]
#[ignore = "--full"]
async fn everything_comes_back_from_the_bucket_alone_after_its_namespace_is_deleted() -> Result<()> {
    let (cluster, mut manifest) = (cluster().await?, brisk(3));
    manifest["spec"]["security"] = json!({"tls": {"enabled": true}});
    let (set, s3) = (running("doomed", &manifest).await?, S3::start(&cluster, 9002).await?);
    let key = json!({"key": "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=\n"});
    let encrypted = async |set: &ReplicaSet| {
        set.namespace
            .apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}, "stringData": key}))
            .await?;
        let mut storage = s3.storage(&set.namespace, "/shop/orders/").await?;
        storage["encryptionKeySecretRef"] = json!({"name": "key"});
        Ok::<_, anyhow::Error>(storage)
    };
    let (storage, client) = (encrypted(&set).await?, set.client().await?);
    run(&client, "site", things("dumped")).await?;
    run(&client, "gone", things("dumped")).await?;
    run(&client, "admin", [doc! {"createUser": "early", "pwd": "x", "roles": []}]).await?;
    set.elect(0, 3).await?;
    Task::policy(&set, &storage, json!({})).await?.ready().await?;
    let log = cluster.kubectl(&["logs", "-ndoomed", "deploy/nightly-policy"], "").await?;
    assert!(log.contains("dumping orders-") && !log.contains("dumping orders-0"), "{log}");

    let rename = |tag: &str| doc! {"renameCollection": format!("site.draft*{tag}"), "to": format!("site.final*{tag}")};
    run(&client, "site", [things("logged"), changes("dumped"), changes("logged")].concat()).await?;
    run(&client, "admin", [rename("dumped"), rename("logged"), doc! {"createUser": "late", "pwd": "x", "roles": []}])
        .await?;
    run(&client, "gone", [doc! {"dropDatabase": 1}]).await?;
    let (expected, second) = (contents(&client).await?, next_second().await);
    run(&client, "site", [doc! {"drop": "series*dumped"}, doc! {"drop": "view*logged"}]).await?;

    let authority = cluster.dir().join("doomed-ca.crt");
    std::fs::write(&authority, set.secret("orders-admin-app", "ca.crt").await?)?;
    let uri = format!("{}&tlsCAFile={}", set.uri().await?, authority.display());
    let writer = Writer::start(uri).await?;
    until("the writer to run for a while", async || {
        ensure!(
            client.database("shop").collection::<Document>("orders").count_documents(doc! {}).await? > 700,
            "it has not"
        );
        Ok(())
    })
    .await?;
    // The worker gets no chance to flush.
    let (worker, mut latest) =
        (xtask::backup::worker("doomed", "Policy").context("there is no worker")?, contents(&client).await?);
    let lost_at = now();
    crate::sabotage::signal(worker, rustix::process::Signal::STOP)?;
    drop(writer);
    cluster.kubectl(&["delete", "namespace", "doomed", "--wait=false"], "").await?;
    cluster.kubectl(&["delete", "pods", "--all", "-ndoomed", "--grace-period=1"], "").await?;
    cluster.kubectl(&["wait", "namespace/doomed", "--for=delete", "--timeout=5m"], "").await?;

    let copy = running("phoenix", &brisk(1)).await?;
    let (storage, client) = (encrypted(&copy).await?, copy.client().await?);
    let restore = Task::restore(&copy, "all", &s3.storage(&copy.namespace, "shop/orders").await?, json!({})).await?;
    assert_eq!(restore.stalled("WrongKey").await?, "the backups under this prefix are encrypted; give their key");
    restore.edit(json!({"storage": storage})).await?;
    restore.ready().await?;
    let orders = client.database("shop").collection::<Document>("orders");
    let last = orders.find_one(doc! {}).sort(doc! {"_id": -1}).await?.context("no order came back")?;
    let missing = lost_at.as_secs_f64() - f64::from(last.get_timestamp("at")?.time);
    eprintln!("at most the last {missing:.1} s of writes are missing");
    assert!(missing <= 10.0 && orders.count_documents(doc! {}).await? == last.get_i64("_id")? as u64 + 1);
    let mut found = contents(&client).await?;
    assert!(found.remove("shop.orders").is_some() && latest.remove("shop.orders").is_some());
    assert_same(&found, &latest);
    logs_in(&copy.uri().await?).await?;
    assert_eq!(client.database("admin").run_command(doc! {"usersInfo": 1}).await?.get_array("users")?.len(), 1);
    assert_eq!(
        Task::policy(&copy, &storage, json!({})).await?.stalled("PrefixTaken").await?.matches("another set").count(),
        1
    );

    let spec = json!({"time": second, "overwrite": true});
    Task::restore(&copy, "earlier", &storage, spec.clone()).await?.ready().await?;
    assert_same(&contents(&client).await?, &expected);
    // Even as a new resource, it is not carried out again.
    orders.insert_one(doc! {"_id": "new"}).await?;
    Task::restore(&copy, "earlier", &storage, spec.clone()).await?.delete().await?;
    Task::restore(&copy, "earlier", &storage, spec).await?.ready().await?;
    assert_eq!(orders.count_documents(doc! {}).await?, 1);

    let chosen = ["series*dumped", "series*logged", "final*dumped", "final*logged", "report*logged", "checked*dumped"];
    for (number, collection) in chosen.iter().enumerate() {
        let (only, renamed) = (
            json!({"database": "site", "collection": collection}),
            json!({"database": "one", "collection": number.to_string()}),
        );
        let spec = json!({"time": second, "only": only, "as": renamed});
        Task::restore(&copy, &format!("one-{number}"), &storage, spec).await?.ready().await?;
    }
    let spec = json!({"time": second, "only": {"database": "site"}, "as": {"database": "other"}});
    Task::restore(&copy, "database", &storage, spec).await?.ready().await?;
    let mut all = expected.clone();
    all.extend(
        chosen
            .iter()
            .enumerate()
            .map(|(number, name)| (format!("one.{number}"), expected[&format!("site.{name}")].clone())),
    );
    all.extend(expected.iter().map(|(name, contents)| (name.replace("site.", "other."), contents.clone())));
    orders.drop().await?;
    assert_same(&contents(&client).await?, &all);
    let typo = Task::restore(&copy, "typo", &storage, json!({"only": {"database": "gone"}, "overwrite": true})).await?;
    assert!(typo.stalled("NotRestorable").await?.starts_with("spec.only: the database gone did not exist at "));

    let file = cluster.dir().join("backup.key");
    std::fs::write(&file, key["key"].as_str().unwrap_or_default())?;
    let said = host::output(&mut from_bucket(&s3, "shop/orders", &["--key-file", &file.to_string_lossy()])?)?;
    assert!(said.contains("-scheduled  20") && said.contains("Any second from 20"), "{said}");
    assert!(s3.names("").await?.iter().all(|name| name.ends_with(".gz.enc")));
    forget(copy).await
}

#[tokio::test]
#[ignore = "--full"]
async fn mongorestore_alone_restores_a_backup_and_its_oplog_as_the_docs_say() -> Result<()> {
    let (cluster, set) = (cluster().await?, running("by-hand", &brisk(1)).await?);
    let (s3, client) = (S3::start(&cluster, 9003).await?, set.client().await?);
    run(&client, "site", things("dumped")).await?;
    xtask::backup::fill(&client, 20).await?;
    let id =
        Task::policy(&set, &s3.storage(&set.namespace, "orders").await?, json!({})).await?.ready().await?["lastBackup"]
            .take();
    run(&client, "site", changes("dumped").into_iter().take(1)).await?;
    run(&client, "shop", [doc! {"insert": "orders", "documents": [{"_id": "in time"}]}]).await?;
    let (expected, second) = (contents(&client).await?, next_second().await);
    run(&client, "shop", [doc! {"insert": "orders", "documents": [{"_id": "too late"}]}]).await?;
    archived(&set).await?;

    let folder = cluster.dir().join("by-hand");
    for name in s3.names("orders").await? {
        let file = folder.join(name.trim_start_matches("orders/"));
        std::fs::create_dir_all(file.parent().context("it has no folder")?)?;
        std::fs::write(file, s3.client.get(&name.into()).await?.bytes().await?)?;
    }
    let page = std::fs::read_to_string(host::workspace().join("docs/mongodb/backup-format.md"))?;
    let script: String = xtask::manual::blocks(&page, "sh").filter(|block| block.contains("$URI")).collect();
    assert_eq!(script.matches("mongorestore").count(), 2);
    let copy = running("by-hand-copy", &brisk(1)).await?;
    let (uri, id) = (copy.root_uri().await?, id.as_str().unwrap_or_default());
    let path = format!("{}:{}", MONGO_TOOLS.fetch()?.join("bin").display(), std::env::var("PATH")?);
    let mut shell = Command::new("bash");
    shell.args(["-euo", "pipefail", "-c", &script]).current_dir(&folder);
    host::output(shell.envs([("PATH", &*path), ("URI", &uri), ("ID", id), ("TIME", &second)]))?;
    assert_same(&contents(&copy.client().await?).await?, &expected);

    let exported = from_bucket(&s3, "orders", &["--export", id])?.stderr(Stdio::inherit()).output()?.stdout;
    let joined =
        Command::new("sh").args(["-c", "cat v1/backups/*/archive/* | gunzip"]).current_dir(&folder).output()?.stdout;
    assert!(exported.len() > 20_000_000 && exported == joined);
    forget(set).await?;
    copy.discard().await
}
