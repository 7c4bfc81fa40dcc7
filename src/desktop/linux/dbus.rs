//! Calls and signals on a D-Bus connection, as plain messages. A proxy for each control would cost more than
//! the call itself.
//!
//! Arguments are values whose types are told at run time, since zbus's encoder is compiled anew for each
//! type that it is given.

use futures::future::BoxFuture;
use serde::de::DeserializeOwned;
use serde::{Serialize, Serializer};
use zbus::zvariant::{DynamicType, Signature, Structure, StructureBuilder, Type, Value};
use zbus::{Connection, Message, MessageStream};

/// The name, and the interface, of a bus itself.
pub const DBUS: &str = "org.freedesktop.DBus";

/// An object's owner and its path. Over a connection to one peer, the owner is empty.
pub type At<'a> = (&'a str, &'a str);

pub type Arguments<'a> = Vec<Value<'a>>;

/// Arguments as a message takes them. A structure cannot be empty.
pub struct Body<'a>(Option<Structure<'a>>);

impl<'a> Body<'a> {
    pub fn of(arguments: Arguments<'a>) -> Self {
        Self(
            arguments
                .into_iter()
                .fold(StructureBuilder::new(), |all, one| all.append_field(one))
                .build()
                .ok(),
        )
    }
}

impl DynamicType for Body<'_> {
    fn signature(&self) -> Signature {
        self.0.as_ref().map_or(Signature::Unit, |fields| fields.signature().clone())
    }
}

impl Serialize for Body<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            Some(fields) => fields.serialize(to),
            None => to.serialize_unit(),
        }
    }
}

pub fn call<'a>(
    bus: &'a Connection,
    (owner, path): At<'a>,
    interface: &'a str,
    method: &'a str,
    arguments: Arguments<'a>,
) -> BoxFuture<'a, zbus::Result<Message>> {
    let (owner, body) = (Some(owner).filter(|owner| !owner.is_empty()), Body::of(arguments));
    Box::pin(async move { bus.call_method(owner, path, Some(interface), method, &body).await })
}

/// The answer to a call.
pub async fn ask<T: DeserializeOwned + Type>(
    bus: &Connection,
    object: At<'_>,
    interface: &str,
    method: &str,
    arguments: Arguments<'_>,
) -> zbus::Result<T> {
    call(bus, object, interface, method, arguments).await?.body().deserialize()
}

/// The signals that fit a match rule.
pub fn signals<'a>(bus: &'a Connection, rule: &str) -> BoxFuture<'a, zbus::Result<MessageStream>> {
    let rule = format!("type='signal',{rule}");
    Box::pin(async move { MessageStream::for_match_rule(rule.as_str(), bus, None).await })
}
