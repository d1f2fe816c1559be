//! A model of MariaDB and of Keystone's catalog, for the API tier. `twin.rs` checks it against the real ones.

use std::fmt::Display;

use evenkeel::{Dialer, Driver, Engine, Observed, Operator, Resource};
use evenkeel_testkit::faults::{Model, Stage};
use serde_json::{Value, json};

use super::{catalog_model::Catalog, mariadb_model::Tables};
use crate::keystone::catalog;
use crate::kinds::{ACCOUNT, DATABASE, KEYSTONE_ENDPOINT, KEYSTONE_SERVICE};
use crate::mariadb;

#[derive(Default)]
pub struct Cloud {
    pub tables: Tables,
    pub catalog: Catalog,
}

pub type Report<O> = <<O as Operator>::Driver as Driver<<O as Operator>::Spec>>::Report;
pub type Step<O> = <<O as Operator>::Driver as Driver<<O as Operator>::Spec>>::Step;

/// An operator whose driver has a model.
pub trait Modelled: Operator {
    fn report(cloud: &Cloud, resource: &Resource<Self::Spec>, observed: &Observed) -> Report<Self>;
    fn apply(cloud: &mut Cloud, step: &Step<Self>) -> Result<(), String>;
    /// A model that would give this report, and the report less its ids. `None` if the application was not reached.
    fn learn(report: &Report<Self>, resource: &Resource<Self::Spec>, observed: &Observed) -> Option<(Cloud, Value)>;
}

/// Gives each of the four kinds that have a driver another.
pub trait Drivers: Clone + Send + Sync + 'static {
    fn make<O: Modelled>(&self) -> impl Driver<O::Spec, Report = Report<O>, Step = Step<O>> + use<O, Self>;

    fn replace_in(self, engine: Engine) -> Engine {
        let engine = [DATABASE, ACCOUNT, KEYSTONE_SERVICE, KEYSTONE_ENDPOINT].into_iter().fold(engine, Engine::without);
        self.add(
            self.add(self.add(self.add(engine, mariadb::Databases), mariadb::Accounts), catalog::Services),
            catalog::Endpoints,
        )
    }

    fn add<O: Modelled>(&self, engine: Engine, operator: O) -> Engine {
        let this = self.clone();
        engine.with_driver(operator, move || this.make::<O>())
    }
}

impl Model for Cloud {
    fn state(&self) -> Value {
        json!({"tables": self.tables.state(), "catalog": self.catalog.state()})
    }
}

struct StandIn<O>(Stage<Cloud>, std::marker::PhantomData<O>);

impl Drivers for Stage<Cloud> {
    fn make<O: Modelled>(&self) -> impl Driver<O::Spec, Report = Report<O>, Step = Step<O>> + use<O> {
        StandIn::<O>(self.clone(), Default::default())
    }
}

impl<O: Modelled> Driver<O::Spec> for StandIn<O> {
    type Report = Report<O>;
    type Step = Step<O>;

    async fn observe(&mut self, resource: &Resource<O::Spec>, observed: &Observed, _: &Dialer) -> Report<O> {
        self.0.ask(|cloud| O::report(cloud, resource, observed))
    }

    async fn perform(&mut self, step: &Step<O>) -> Result<(), impl Display> {
        self.0.step(&step.to_string(), |cloud| O::apply(cloud, step)).await
    }
}
