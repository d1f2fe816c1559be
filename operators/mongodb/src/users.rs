//! Users and custom roles, and the Secrets that tell applications how to connect.

use std::collections::{BTreeMap, BTreeSet};

use evenkeel::{Kind, Observed, Plan, Stall, keyed_digest};
use evenkeel_blocks::build;

use crate::MongoDb;
use crate::connection_strings::ConnectionStrings;
use crate::keyfile::Keys;
use crate::layout::Layout;
use crate::mongod_options::mechanisms_of;
use crate::report::{Account, Report};
use crate::roles::RoleDefinition;
use crate::spec::{SHA_256, Spec, User};
use crate::step::{Password, Step};

pub const CONDITION: &str = "UsersReady";
/// On a connection Secret: whose it is, as `db.name`.
const USER_ANNOTATION: &str = "evenkeel.dev/user";
/// Stands in for the digest of a user of ours whose password we never set.
const NO_PASSWORD: &str = "none";
const MAX_PASSWORD: usize = 4096;

pub struct Users<'a> {
    pub uris: &'a ConnectionStrings<'a>,
    /// Where else a connection Secret may go.
    pub namespaces: &'a [String],
    /// Whether upstream's connection Secrets may serve as sources of passwords.
    pub is_adopted: bool,
    pub has_data: bool,
    /// Whether every pod is current, so that no agent is left that needs a user of its own.
    pub is_settled: bool,
}

impl Users<'_> {
    pub fn plan(&self, plan: &mut Plan<MongoDb>, observed: &Observed, report: &Report) -> Result<(), Stall> {
        let (layout, spec) = (self.uris.layout, self.uris.spec);
        let names = distinct_secret_names(layout, &spec.users)?;
        let keys = Keys::live(layout, observed);
        let live = report.primary().map(|(primary, _)| primary).zip(report.users.as_deref());
        let mut steps = role_steps(plan, spec, report);
        let mut without_password: Vec<String> = Vec::new();

        for (index, user) in spec.users.iter().enumerate() {
            let name = layout.connection_secret(user);
            let live_secret = live_secret(user, &name, observed);
            let existing = live.and_then(|(_, accounts)| accounts.iter().find(|account| is_for(account, user)));
            let saved_password = || match live_secret {
                // Whoever can write in another namespace could have put one there.
                Some(ours) => observed.child_secret(ours, "password").filter(|_| !ours.contains('/')),
                None => (self.is_adopted && !name.contains('/')).then(|| observed.secret(&name, "password").ok())?,
            };
            let password =
                match (!user.is_x509()).then(|| password(index, user, spec, saved_password, observed)).transpose()? {
                    None => None,
                    Some(Ok(password)) => Some(password),
                    // Upstream advises deleting the Secret once the user exists, and old volumes may hold that user.
                    Some(Err(_)) if existing.is_some() || (live.is_none() && self.has_data) => None,
                    Some(Err(missing)) => return Err(missing),
                };
            let account = account(user, spec, keys.newest().unwrap_or_default(), password.as_ref(), existing);
            let in_place = existing == Some(&account);
            if let Some((primary, _)) = live.filter(|_| !in_place) {
                let has_it = |live: &Account| {
                    (&live.password_digest, &live.mechanisms) == (&account.password_digest, &account.mechanisms)
                };
                let password = password.clone().filter(|_| !existing.is_some_and(has_it));
                steps.push(Step::PutUser { primary, account, password, exists: existing.is_some() });
            }

            if let Some((namespace, _)) =
                name.split_once('/').filter(|(namespace, _)| !self.namespaces.iter().any(|n| n == namespace))
            {
                let field = format!("spec.users[{index}].connectionStringSecretNamespace");
                plan.unsupported(format!("{field} (it needs --allow-secret-namespaces={namespace})"));
            } else if password.is_some() || user.is_x509() {
                let asks_for_tls = self.uris.asks_for_tls(user, live_secret, observed);
                let mut secret = build::secret(self.uris.entries(user, password.as_ref(), asks_for_tls));
                let annotations = secret.metadata.annotations.insert(user.connection_string_secret_annotations.clone());
                annotations.insert(USER_ANNOTATION.to_owned(), qualified_name(user));
                plan.want(Kind::SECRET, &name, secret).only_when(in_place, format!("the user {:?}", user.name));
            } else {
                plan.hold(Kind::SECRET, &name);
                without_password.push(format!("spec.users[{index}]"));
            }
            // Until its successor is made, a Secret that is being renamed may hold the only copy of the password.
            if let Some(earlier) = live_secret.filter(|earlier| !names.contains(*earlier)) {
                plan.hold(Kind::SECRET, earlier);
            }
        }

        let Some((primary, accounts)) = live.filter(|_| report.roles.is_some()) else {
            // With no primary, membership says what is waited for.
            if report.primary().is_some() {
                plan.recheck_soon();
                plan.wait("ListingUsers", "waiting for the primary to list its users");
            }
            return Ok(());
        };
        let drops_all = spec.security.authentication.ignore_unknown_users == Some(false) && self.is_settled;
        let is_dropped = |account: &&Account| {
            (account.password_digest.is_some() || drops_all) && !spec.users.iter().any(|user| is_for(account, user))
        };
        steps.extend(
            accounts.iter().filter(is_dropped).map(|account| Step::DropUser { primary, account: account.clone() }),
        );
        let is_plain = report.answer(primary).is_some_and(|answer| answer.handshake.is_none());
        if !steps.is_empty() && spec.security.tls.enabled && is_plain {
            plan.wait("AwaitingTls", "users are changed once the primary speaks TLS");
        } else if let Some(first) = steps.first() {
            plan.condition(CONDITION, false, "Changing", first.to_string());
            steps.into_iter().for_each(|step| plan.step(step));
        } else if without_password.is_empty() {
            plan.condition(CONDITION, true, "InPlace", "");
        } else {
            let users = without_password.join(", ");
            let message = format!("{users}: kept, but gets no connection Secret until its password Secret is back");
            plan.condition(CONDITION, true, "PasswordUnknown", message);
        }
        Ok(())
    }
}

/// mongod has no place to mark a role as ours, so status lists them. Status is written before a step is taken, so none
/// goes unlisted.
fn role_steps(plan: &mut Plan<MongoDb>, spec: &Spec, report: &Report) -> Vec<Step> {
    let Some(((primary, _), live)) = report.primary().zip(report.roles.as_ref()) else { return Vec::new() };
    let wanted: Vec<RoleDefinition> = spec.security.roles.iter().map(RoleDefinition::new).collect();
    let ids: BTreeSet<String> = wanted.iter().map(RoleDefinition::id).collect();
    let dropped: Vec<&RoleDefinition> =
        live.iter().filter(|role| plan.status.roles.contains(&role.id()) && !ids.contains(&role.id())).collect();
    plan.status.roles = dropped.iter().map(|role| role.id()).chain(ids).collect();

    let put = |role: RoleDefinition| Step::PutRole {
        primary,
        exists: live.iter().any(|known| known.id() == role.id()),
        role,
    };
    let puts = wanted.into_iter().filter(|role| !live.contains(role)).map(put);
    puts.chain(dropped.into_iter().map(|role| Step::DropRole { primary, role: role.clone() })).collect()
}

fn is_for(account: &Account, user: &User) -> bool {
    account.name == user.name && account.db == user.db()
}

fn qualified_name(user: &User) -> String {
    format!("{}.{}", user.db(), user.name)
}

fn distinct_secret_names(layout: &Layout<'_>, users: &[User]) -> Result<BTreeSet<String>, Stall> {
    let mut taken = BTreeMap::from([
        (layout.keyfile_secret(), "the keyfile".to_owned()),
        (layout.tls_secret(), "the certificate".to_owned()),
    ]);
    for (index, user) in users.iter().enumerate() {
        let (name, field) = (layout.connection_secret(user), format!("spec.users[{index}]"));
        if let Some(other) = taken.insert(name.clone(), field.clone()) {
            let remedy = format!("Secret {name:?} is also that of {other}; choose another name");
            return Err(Stall::invalid(&format!("{field}.connectionStringSecretName"), remedy));
        }
    }
    Ok(taken.into_keys().collect())
}

/// The live Secret that has this user's connection strings: the one called `name`, or else one from before a rename.
fn live_secret<'a>(user: &User, name: &str, observed: &'a Observed) -> Option<&'a str> {
    let user = qualified_name(user);
    let theirs = observed
        .children(Kind::SECRET)
        .filter(|(_, secret)| secret["metadata"]["annotations"][USER_ANNOTATION] == user);
    theirs.map(|(live, _)| live).max_by_key(|live| *live == name)
}

/// The outer error is a password that cannot be used, and the inner one a password that is nowhere to be found.
fn password(
    index: usize,
    user: &User,
    spec: &Spec,
    saved_password: impl FnOnce() -> Option<Vec<u8>>,
    observed: &Observed,
) -> Result<Result<Password, Stall>, Stall> {
    let field = format!("spec.users[{index}].passwordSecretRef");
    let (name, key) = user.password_secret_ref.as_ref().map_or(("", ""), |secret| (&secret.name, secret.key()));
    let bytes = match observed.secret(name, key).or_else(|missing| saved_password().ok_or(missing)) {
        Ok(bytes) => bytes,
        Err(missing) => {
            let remedy = format!("kubectl create secret generic {name} --from-literal={key}=PASSWORD");
            let message = format!("{field}: {missing}; provide it, as with `{remedy}`");
            return Ok(Err(Stall::new("PasswordMissing", message)));
        }
    };
    let usable = |text: &String| (1..=MAX_PASSWORD).contains(&text.len()) && !text.contains(char::is_control);
    let remedy = || {
        let rule = format!("1 to {MAX_PASSWORD} bytes of text with no control character, not even a final newline");
        Stall::invalid(&field, format!("put a password of {rule} under {key:?} in Secret {name:?}"))
    };
    let text = String::from_utf8(bytes).ok().filter(usable).ok_or_else(remedy)?;
    let is_prepared = stringprep::saslprep(&text).is_ok_and(|prepared| !prepared.is_empty());
    if !is_prepared && scram_mechanisms(spec).contains(SHA_256) {
        let remedy = format!(
            "{SHA_256} cannot take the password under {key:?} in Secret {name:?}; choose one with no emoji or other \
             character that is newer than Unicode 3.2, and that does not mix directions of writing"
        );
        return Err(Stall::invalid(&field, remedy));
    }
    Ok(Ok(Password(text)))
}

/// The account that `user` asks for. Credentials can change only if the password is known.
fn account(user: &User, spec: &Spec, key: &str, password: Option<&Password>, existing: Option<&Account>) -> Account {
    let (mechanisms, digest) = match (password, existing) {
        (Some(Password(password)), _) => {
            let salted = format!("{}\0{password}", qualified_name(user));
            (scram_mechanisms(spec), Some(keyed_digest(key.as_bytes(), salted.as_bytes())))
        }
        (None, existing) => {
            let (mechanisms, digest) = existing
                .map(|account| (account.mechanisms.clone(), account.password_digest.clone()))
                .unwrap_or_default();
            (mechanisms, digest.or(Some(NO_PASSWORD.to_owned())))
        }
    };
    Account {
        name: user.name.clone(),
        db: user.db().to_owned(),
        roles: user.roles.iter().cloned().collect(),
        mechanisms,
        password_digest: digest,
    }
}

fn scram_mechanisms(spec: &Spec) -> BTreeSet<String> {
    mechanisms_of(spec).into_iter().filter(|name| name.starts_with("SCRAM")).map(str::to_owned).collect()
}
