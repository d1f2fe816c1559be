//! Pod templates, where any change of spelling restarts pods but only some change the meaning.

use serde_json::{Map, Value};

use super::compare::Difference;
use super::intent::{Intent, applied_template_digest};
use crate::object::{Kind, Live, Quantity, items, items_mut, listed, names, text};

const CONTAINER_LISTS: [&str; 2] = ["initContainers", "containers"];
/// A container's lists whose order means nothing, with their keys. Sorted by path, a mount follows its parent.
const UNORDERED: [(&str, &[&str]); 3] =
    [("volumeMounts", &["mountPath"]), ("ports", &["containerPort", "protocol"]), ("env", &["name"])];

pub fn of(workload: &Live) -> &Value {
    &workload.json()["spec"]["template"]
}

/// The pod template of a workload's manifest.
pub fn of_mut(kind: Kind, body: &mut Value) -> Option<&mut Value> {
    body.pointer_mut("/spec/template").filter(|template| kind.is_workload() && template.is_object())
}

/// Sorts the lists whose order means nothing.
pub fn canonicalize(template: &mut Value) {
    let sort = |list: &mut [Value], key: &[&str]| list.sort_by_cached_key(|item| identity(item, key));
    sort(items_mut(template.pointer_mut("/spec/volumes")), &["name"]);
    for list in CONTAINER_LISTS {
        for container in items_mut(template.get_mut("spec").and_then(|spec| spec.get_mut(list))) {
            default_protocols(items_mut(container.get_mut("ports")));
            for (field, key) in UNORDERED {
                sort(reorderable(container, field), key);
            }
        }
    }
}

/// Takes over the live template's order in those lists, and its spelling of quantities.
pub fn follow(template: &mut Value, live: &Value) {
    follow_order(items_mut(template.pointer_mut("/spec/volumes")), &live["spec"]["volumes"], &["name"]);
    for list in CONTAINER_LISTS {
        for container in items_mut(template.get_mut("spec").and_then(|spec| spec.get_mut(list))) {
            let Some(twin) = items(&live["spec"][list]).iter().find(|twin| twin["name"] == container["name"]) else {
                continue;
            };
            for (field, key) in UNORDERED {
                follow_order(reorderable(container, field), &twin[field], key);
            }
            for bound in ["/resources/limits", "/resources/requests"] {
                for (name, amount) in container.pointer_mut(bound).and_then(Value::as_object_mut).into_iter().flatten()
                {
                    if let Some(spelled) =
                        twin.pointer(bound).map(|live| &live[name]).filter(|live| Quantity::same(live, amount))
                    {
                        *amount = spelled.clone();
                    }
                }
            }
        }
    }
}

/// The protocol is part of a port's key.
pub fn default_protocols(ports: &mut [Value]) {
    for port in ports.iter_mut().filter_map(Value::as_object_mut) {
        port.entry("protocol").or_insert_with(|| "TCP".into());
    }
}

/// `$(VAR)` expands only from earlier entries, so an `env` that has one stays as written. `$$` is a plain `$`.
fn reorderable<'a>(container: &'a mut Value, field: &str) -> &'a mut [Value] {
    let list = items_mut(container.get_mut(field));
    if list.iter().any(|item| text(&item["value"]).replace("$$", " ").contains("$(")) { &mut [] } else { list }
}

fn follow_order(list: &mut [Value], live: &Value, key: &[&str]) {
    let position =
        |item: &Value| items(live).iter().position(|twin| key.iter().all(|field| twin[field] == item[field]));
    // With a new item the pods restart anyway, so the canonical order costs nothing.
    if list.iter().all(|item| position(item).is_some()) {
        list.sort_by_cached_key(position);
    }
}

fn identity(item: &Value, key: &[&str]) -> Vec<(Option<u64>, String)> {
    key.iter().map(|field| (item[field].as_u64(), text(&item[field]).to_owned())).collect()
}

/// Why applying `intent` would replace pods, if it would. It names fields and inputs, and never a value.
pub fn restart_reason(intent: &Intent, live: &Live, differences: &[Difference<'_>]) -> Option<String> {
    let (before, after) = (inputs(live.json()), inputs(&intent.body));
    let changed_inputs =
        after.iter().filter(|(name, digest)| before.get(*name) != Some(digest)).map(|(name, _)| name.as_str());
    let changed_fields = (differences.iter().filter(|difference| difference.changed))
        .filter_map(|difference| difference.path.strip_prefix("spec.template."))
        .filter(|path| !path.ends_with(names::INPUTS));
    let causes: Vec<String> = changed_inputs.chain(changed_fields).map(str::to_owned).collect();

    if !intent.kind.is_workload() {
        None
    } else if !causes.is_empty() {
        Some(format!("changed {}", listed(&causes, 5)))
    } else if is_new(intent, live) {
        Some("removed a field of the pod template".to_owned())
    } else {
        None
    }
}

/// Whether the plan has another template than it last applied.
pub fn is_new(intent: &Intent, live: &Live) -> bool {
    applied_template_digest(live) != intent.template_digest()
}

/// The digests of the values that a workload restarts on, by name.
pub fn inputs(workload: &Value) -> Map<String, Value> {
    let annotation = &workload["spec"]["template"]["metadata"]["annotations"][names::INPUTS];
    serde_json::from_str(text(annotation)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn template(env: &[(&str, &str)], volumes: &[&str], memory: &str) -> Value {
        let env: Vec<Value> = env.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
        let mounts: Vec<Value> =
            volumes.iter().map(|name| json!({"name": name, "mountPath": format!("/{name}")})).collect();
        json!({"spec": {
            "volumes": volumes.iter().map(|name| json!({"name": name})).collect::<Vec<_>>(),
            "initContainers": [{"name": "second", "args": ["b", "a"]}, {"name": "first"}],
            "containers": [{
                "name": "app",
                "env": env,
                "volumeMounts": mounts,
                "resources": {"limits": {"memory": memory}},
            }],
        }})
    }

    #[test]
    fn only_lists_whose_order_means_nothing_are_sorted() {
        let mut plain = template(&[("B", "1"), ("A", "2")], &["a/b", "z", "a"], "1Gi");
        canonicalize(&mut plain);
        assert_eq!(plain, template(&[("A", "2"), ("B", "1")], &["a", "a/b", "z"], "1Gi"));

        let mut expanding = template(&[("B", "1"), ("A", "$(B)")], &[], "1Gi");
        canonicalize(&mut expanding);
        assert_eq!(expanding, template(&[("B", "1"), ("A", "$(B)")], &[], "1Gi"));

        let mut escaped = template(&[("B", "1"), ("A", "$$(B)")], &[], "1Gi");
        canonicalize(&mut escaped);
        assert_eq!(escaped, template(&[("A", "$$(B)"), ("B", "1")], &[], "1Gi"));
    }

    #[test]
    fn an_equivalent_live_template_sets_the_spelling() {
        let live = template(&[("B", "1"), ("A", "2")], &["z", "a"], "1073741824");
        let mut same = template(&[("A", "2"), ("B", "1")], &["a", "z"], "1Gi");
        follow(&mut same, &live);
        assert_eq!(same, live);

        let mut other = template(&[("A", "$(B)"), ("B", "1")], &["a", "new", "z"], "1G");
        let written = other.clone();
        follow(&mut other, &live);
        assert_eq!(other, written);
    }
}
