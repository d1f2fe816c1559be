//! The three operators' plans.

mod faults;

use evenkeel::{Operator, Rehearsal, rehearse};
use evenkeel_blocks::json::merge;
use serde_json::{Value, json};

use super::WorkerDriver;
use super::{Policies, Restores};
use crate::MongoDb;
use crate::worker::{Failure, Outcome, Progress, Reason, Report, Task, Work};

fn settings() -> MongoDb {
    MongoDb { own_image: Some("evenkeel:1".to_owned()), ..MongoDb::default() }
}

fn resource(kind: &str, more: Value) -> Value {
    let s3 = json!({"endpoint": "https://s3.example.com/", "bucket": "backups", "prefix": "db", "credentialsSecretRef": {"name": "s3"}});
    let mut spec = match kind {
        "MongoDBBackupPolicy" => json!({"set": "db", "schedule": "0 2 * * *", "storage": {"s3": s3}}),
        "MongoDBBackup" => json!({"policy": "it"}),
        _ => json!({"set": "db", "storage": {"s3": s3}}),
    };
    merge(&mut spec, &more);
    json!({"apiVersion": "evenkeel.dev/v1alpha1", "kind": kind, "metadata": {"name": "it"}, "spec": spec})
}

fn surroundings() -> Vec<Value> {
    let spec = json!({"type": "ReplicaSet", "members": 3, "version": "8.0.23", "security": {"tls": {"enabled": true}}});
    let (name, status) = (json!({"name": "db"}), json!({"mongoUri": "mongodb://"}));
    let login = json!({"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "hush", "key": "short", "ca.crt": "none"});
    vec![
        json!({"apiVersion": crate::KIND.api_version(), "kind": "MongoDBCommunity", "metadata": name, "spec": spec, "status": status}),
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s3"}, "stringData": login}),
    ]
}

/// With its worker rolled out, and saying this.
fn plan<O: Operator<Driver = WorkerDriver>>(operator: O, resource: &Value, report: Report) -> Rehearsal {
    let status = json!({"replicas": 1, "updatedReplicas": 1, "availableReplicas": 1});
    let worker = |name: &str| json!({"kind": "Deployment", "metadata": {"name": name}, "status": status});
    let others = [
        worker("it-policy"),
        worker("it-backup"),
        worker("it-restore"),
        self::resource("MongoDBBackupPolicy", json!({})),
    ];
    rehearse(&operator, resource, &[surroundings(), others.into()].concat(), &Some(report))
}

fn policy(more: Value, report: Report) -> Rehearsal {
    plan(Policies(settings()), &resource("MongoDBBackupPolicy", more), report)
}

fn protected() -> Report {
    Report { is_protected: true, ..Report::default() }
}

/// A change to the Deployment's template in this snapshot needs a new revision.
#[test]
fn golden_workers() {
    let pod = json!({"serviceAccountName": "backups", "labels": {"team": "a"}});
    let plan = policy(json!({"keep": "14d", "verify": {"schedule": "@weekly"}, "pod": pod}), protected());
    assert!(plan.verdict.is_ready() && plan.unsupported.is_empty());
    insta::assert_snapshot!(serde_saphyr::to_string_multiple(&plan.children).unwrap());
}

#[test]
fn a_policy_is_ready_once_it_can_be_restored_and_stays_so_through_later_backups() {
    let progress = Some(Progress { stage: "dumping db-2".into(), percent: Some(47) });
    let first = policy(json!({}), Report { progress: progress.clone(), ..Report::default() });
    assert_eq!((first.verdict.is_ready(), first.verdict.message()), (false, "dumping db-2: 40%"));
    assert!(policy(json!({}), Report { progress, ..protected() }).verdict.is_ready());
    let stream_failure = Some(Failure::new(Reason::StorageRefused, "no"));
    assert_eq!(policy(json!({}), Report { stream_failure, ..protected() }).verdict.reason(), "StorageRefused");
}

#[test]
fn a_restore_that_is_done_has_no_worker_and_cannot_be_changed_in_silence() {
    let mut restore = resource("MongoDBRestore", json!({"time": "2026-03-02T10:14:07+01:00"}));
    let started = plan(Restores(settings()), &restore, Report::default());
    let outcome = done(&started.children[0]["spec"]["template"]);
    assert_eq!(outcome.request, "041b1fad4ee1a66121af9c8cfada1a9e", "it is stored, so it must never change");
    let finished = plan(Restores(settings()), &restore, Report { outcome: Some(outcome), ..Report::default() });
    assert_eq!((finished.verdict.is_ready(), &finished.status["time"]), (true, &json!("2026-03-02T09:14:07Z")));

    restore["status"] = finished.status;
    let later = rehearse(&Restores(settings()), &restore, &[], &None);
    assert_eq!((later.verdict.is_ready(), later.children.len(), later.prunes), (true, 0, true));
    restore["spec"]["time"] = "2026-03-02T09:14:08Z".into();
    let changed = rehearse(&Restores(settings()), &restore, &[], &None);
    assert_eq!((changed.verdict.reason(), changed.children.len()), ("AlreadyDone", 0));
}

#[test]
fn a_time_that_is_yet_to_come_overwrites_nothing() {
    let mut restore = resource("MongoDBRestore", json!({"time": "2026-03-02T11:00:00Z", "overwrite": true}));
    restore["metadata"]["creationTimestamp"] = "2026-03-02T09:30:00Z".into();
    let refused = plan(Restores(settings()), &restore, Report::default());
    assert!(refused.verdict.message().starts_with("spec.time: it is later") && refused.children.is_empty());
}

#[test]
fn a_second_policy_needs_a_prefix_or_an_endpoint_of_its_own() {
    let reason = |s3: Value| {
        let mut second = resource("MongoDBBackupPolicy", json!({"storage": {"s3": s3}}));
        second["metadata"]["name"] = "second".into();
        plan(Policies(settings()), &second, protected()).verdict.reason().to_owned()
    };
    let all = [json!({"prefix": "/db/"}), json!({"prefix": "other"}), json!({"endpoint": "https://far.example.com"})];
    assert_eq!(all.map(reason), ["PrefixTaken", "WorkerDown", "WorkerDown"]);
}

#[test]
fn a_report_from_a_worker_of_an_earlier_spec_does_not_count() {
    let report = Some(Report { outcome: Some(Outcome::default()), ..Report::default() });
    let rolling = json!({"kind": "Deployment", "metadata": {"name": "it-restore"}, "status": {"replicas": 1}});
    let objects = [surroundings(), vec![rolling]].concat();
    assert_eq!(
        rehearse(&Restores(settings()), &resource("MongoDBRestore", json!({})), &objects, &report).verdict.reason(),
        "WorkerDown"
    );
}

#[test]
fn what_cannot_work_is_named_before_any_pod_is_made() {
    let s3 = |fields: Value| json!({"storage": {"s3": fields}});
    let policies = [
        (json!({"schedule": "2am"}), "spec.schedule: write five fields"),
        (json!({"keep": "14"}), "spec.keep: write a number with a unit"),
        (json!({"keep": "14s"}), "spec.keep: write at least"),
        (json!({"verify": {"schedule": "@daily", "size": "big"}}), "spec.verify.size"),
        (json!({"set": "other"}), "spec.set: this namespace has no MongoDBCommunity other"),
        (json!({"storage": {"volume": {"claimName": "a"}}}), "spec.storage: give exactly one"),
        (
            json!({"storage": {"caSecretRef": {"name": "s3"}}}),
            r#"spec.storage.caSecretRef: "ca.crt" in Secret "s3" cannot"#,
        ),
        (json!({"storage": {"encryptionKeySecretRef": {"name": "s3"}}}), "spec.storage.encryptionKeySecretRef"),
        (s3(json!({"bucket": "s3://backups"})), "spec.storage.s3.bucket: write its name alone"),
        (s3(json!({"prefix": "a/../b"})), "spec.storage.s3.prefix"),
        (s3(json!({"endpoint": "s3.example.com"})), "spec.storage.s3.endpoint: write a URL"),
        (s3(json!({"endpoint": "https://id:hush@s3.example.com"})), "spec.storage.s3.endpoint: write a URL"),
        (
            s3(json!({"credentialsSecretRef": {"name": "no"}})),
            r#"spec.storage.s3.credentialsSecretRef: Secret "no" does not"#,
        ),
    ];
    let restores = [
        (json!({"time": "2026-03-02 09:14:07"}), "spec.time: write a whole second with its zone"),
        (json!({"time": "2026-03-02T09:14:07.5Z"}), "spec.time: write a whole second with its zone"),
        (json!({"backup": "../x"}), "spec.backup"),
        (json!({"only": {}}), "spec.only.database: name the database"),
        (json!({"only": {"database": "admin"}}), "spec.only.database: name a database other than"),
        (json!({"only": {"database": "a", "collection": "system.views"}}), "spec.only.collection"),
        (json!({"only": {"database": "a"}, "as": {"collection": "b"}}), "spec.as: it can rename only"),
        (json!({"as": {"database": "b"}}), "spec.as: it can rename only"),
    ];
    let restore = |more| plan(Restores(settings()), &resource("MongoDBRestore", more), Report::default());
    let plans = policies.map(|(more, said)| (policy(more, protected()), said)).into_iter();
    for (plan, said) in plans.chain(restores.map(|(more, said)| (restore(more), said))) {
        let message = plan.verdict.message();
        assert!(plan.verdict.is_stalled() && message.starts_with(said) && !message.contains("hush"), "{message}");
        assert!(plan.children.is_empty() && !plan.prunes);
    }
}

/// The outcome of the task in this pod template.
fn done(template: &Value) -> Outcome {
    let task: Task = serde_json::from_str(template["spec"]["containers"][0]["args"][1].as_str().unwrap()).unwrap();
    let (time, request) =
        if let Work::Restore(request) = task.work { (request.time, request.digest) } else { Default::default() };
    Outcome { backup: "first".to_owned(), time: time.unwrap_or(1), request }
}
