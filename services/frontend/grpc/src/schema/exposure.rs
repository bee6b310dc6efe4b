//! Which fields the model does not see, and which arguments it does not set.

use std::collections::{BTreeMap, HashSet};

use cloakroom_upstream::config::options::Hidden;
use prost_reflect::{DescriptorPool, FieldDescriptor, Kind};
use serde_json::Value;

use super::types::{Field, Form, Label, Message, Type, Types};

/// What the configuration says of one field.
#[derive(Clone, Debug, Default)]
pub struct Exposure {
    pub hidden: Option<Hidden>,
    pub value: Option<Value>,
}

/// The fields that `name` passes through: one for `package.Message.field`, and more for a path
/// such as `package.Message.field.inner`. A map counts as two, itself and its entry's value.
pub fn field_path(pool: &DescriptorPool, name: &str) -> Option<Vec<FieldDescriptor>> {
    let (parent, last) = name.rsplit_once('.')?;
    if let Some(message) = pool.get_message_by_name(parent) {
        return Some(vec![message.get_field_by_name(last)?]);
    }
    let mut path = field_path(pool, parent)?;
    let Kind::Message(mut message) = path.last()?.kind() else { return None };
    if message.is_map_entry() {
        path.push(message.map_entry_value_field());
        message = message.map_entry_value_field().kind().as_message()?.clone();
    }
    path.push(message.get_field_by_name(last)?);
    Some(path)
}

impl Types {
    pub(super) fn expose(&mut self, pool: &DescriptorPool, settings: &BTreeMap<String, Exposure>) {
        let mut found = Vec::new();
        for (name, exposure) in settings {
            let guards = exposure.value.is_some() || exposure.hidden != Some(Hidden::Nowhere);
            match field_path(pool, name) {
                Some(path) => found.push((name, path, exposure)),
                // It may have been misspelt or renamed, and then what it was to guard is open.
                None if guards => {
                    let message = name.rsplit_once('.').map(|(message, _)| message.to_owned());
                    let message = message.filter(|message| self.find(message).is_some());
                    self.unkept.push((message, format!("`{name}` matches no field")));
                }
                None => {}
            }
        }
        // A longer path is the more particular, so it comes later and wins.
        found.sort_by_key(|(_, path, _)| path.len());
        for (name, path, exposure) in found {
            let (root, owner) = (path[0].parent_message(), path[path.len() - 1].parent_message());
            let plain = self.messages[self.by_name[owner.full_name()]].form == Form::Object;
            if !plain || owner.is_map_entry() || owner.package_name() == "cloakroom.v1" {
                let why =
                    format!("`{name}` is part of a built-in type; name the field that holds it");
                self.unkept.push((Some(root.full_name().to_owned()), why));
                continue;
            }
            self.change(&path, &|field| {
                field.fixed = exposure.value.as_ref().map(Into::into).or(field.fixed.take());
                field.hidden = exposure.hidden != Some(Hidden::Nowhere);
                field.withheld =
                    field.fixed.is_some() || exposure.hidden == Some(Hidden::Everywhere);
                field.required &= !(field.withheld && field.required_by_annotation);
            });
        }
        self.messages.iter_mut().for_each(close_oneofs);
        imply_parents(&mut self.messages);
    }

    /// Changes the field at the end of `path`, in every copy of the message that it starts at.
    pub(super) fn change(&mut self, path: &[FieldDescriptor], change: &dyn Fn(&mut Field)) {
        for index in 0..self.messages.len() {
            if self.messages[index].name == path[0].parent_message().full_name() {
                self.set(index, path, change);
            }
        }
    }

    /// Each message along a path is copied, so that its other uses stay as they are.
    fn set(&mut self, message: usize, path: &[FieldDescriptor], change: &dyn Fn(&mut Field)) {
        let copy = self.messages.len();
        let mut fields = self.messages[message].fields.iter_mut();
        let field = fields.find(|field| field.number == path[0].number()).expect("it was resolved");
        if let (Type::Message(inner) | Type::Group(inner), [_, _, ..]) = (&mut field.kind, path) {
            let original = std::mem::replace(inner, copy);
            self.messages.push(self.messages[original].clone());
            return self.set(copy, &path[1..], change);
        }
        change(field);
    }

    /// The messages at any depth below `fields`, along those that `follow` accepts.
    pub(crate) fn below(&self, fields: &[Field], follow: fn(&Field) -> bool) -> Vec<&Message> {
        let (mut queue, mut seen, mut found) = (vec![fields], HashSet::new(), Vec::new());
        while let Some(fields) = queue.pop() {
            let inner = fields.iter().filter(|f| follow(f)).filter_map(|f| f.kind.message());
            for index in inner.filter(|index| seen.insert(*index)) {
                found.push(&self.messages[index]);
                queue.push(&self.messages[index].fields);
            }
        }
        found
    }

    /// The message called `name` and all that it may hold, which with an `Any` is every message.
    pub(crate) fn within(&self, name: &str) -> Vec<&Message> {
        let root = &self.messages[self.by_name[name]];
        let mut found = self.below(&root.fields, |_| true);
        found.push(root);
        if found.iter().any(|message| message.form == Form::Any) {
            return self.messages.iter().collect();
        }
        found
    }
}

/// Setting another member of its oneof would displace a fixed value.
fn close_oneofs(message: &mut Message) {
    let fixed = message.fields.iter().filter(|field| field.fixed.is_some());
    let closed: Vec<_> = fixed.filter_map(|field| field.oneof).collect();
    for field in &mut message.fields {
        field.withheld |= field.oneof.is_some_and(|oneof| closed.contains(&oneof));
    }
}

/// Marks the fields that lead to a fixed value, so that leaving one out does not drop the value.
fn imply_parents(messages: &mut [Message]) {
    // For each message, the fields that could hold it with no choice left to the model.
    let mut holders = vec![Vec::new(); messages.len()];
    for (holder, Message { fields, .. }) in messages.iter().enumerate() {
        for (at, field) in fields.iter().enumerate() {
            let mut open = fields.iter().filter(|f| f.oneof == field.oneof && !f.withheld);
            let alone = field.oneof.is_none()
                || (!field.withheld && open.all(|other| other.number == field.number));
            if let Some(inner) = field.kind.message()
                && (alone && field.label == Label::Explicit && field.fixed.is_none())
            {
                holders[inner].push((holder, at));
            }
        }
    }
    // `start` and all that hold it, each with the number of steps up to it.
    let above = |start: Vec<usize>| {
        let mut steps: BTreeMap<_, _> = start.iter().map(|&message| (message, 0)).collect();
        let mut queue = std::collections::VecDeque::from(start);
        while let Some(inner) = queue.pop_front() {
            let next = steps[&inner] + 1;
            for &(holder, _) in &holders[inner] {
                steps.entry(holder).or_insert_with(|| {
                    queue.push_back(holder);
                    next
                });
            }
        }
        steps
    };
    let fixes = |index: &usize| messages[*index].fields.iter().any(|field| field.fixed.is_some());
    let steps = above((0..messages.len()).filter(fixes).collect());
    for (&inner, distance) in &steps {
        for &(holder, at) in &holders[inner] {
            // Within a cycle only steps towards the value are taken, or there would be no end.
            messages[holder].fields[at].implied =
                *distance < steps[&holder] || !above(vec![holder]).contains_key(&inner);
        }
    }
}
