//! Parse trees of declarations to syntax trees.

use pest::iterators::{Pair, Pairs};

use super::ast::{
    self, Declaration, GivenKind, ImportTarget, Name, Override, PredictKind, Setting, SettingKind, SettingValue,
};
use super::{Children, Reader, Rule, number};
use crate::base::diagnostic::Result;

impl Reader<'_> {
    pub(super) fn declaration(&self, pair: Pair<Rule>) -> Result<Declaration> {
        let pair = Children::of(pair).required();
        let kind = pair.as_rule();
        let mut children = Children::of(pair);
        let keyword = children.required();
        if kind == Rule::settings {
            return Ok(Declaration::Settings(self.name(keyword), self.block(children.required())));
        }
        if kind == Rule::import {
            return Ok(Declaration::Import(self.import(children)));
        }
        let name = self.name(children.required());
        Ok(match kind {
            Rule::data => Declaration::Data(ast::Data { kind: name, settings: self.block(children.required()) }),
            Rule::entity => Declaration::Entity(ast::Entity { name, is_ordered: children.next().is_some() }),
            Rule::sort => Declaration::Sort(ast::Sort { name, members: self.primary(children.required(), 0)? }),
            Rule::set | Rule::definition => {
                let parameters = children.optional(Rule::parameters).map(|list| self.names(list)).unwrap_or_default();
                Declaration::Definition(ast::Definition {
                    name,
                    parameters,
                    body: self.primary(children.required(), 0)?,
                })
            }
            Rule::given => {
                let arguments = self.signature(&mut children);
                Declaration::Given(ast::Given { name, arguments, kind: self.given_kind(children)? })
            }
            Rule::predict => Declaration::Predict(self.predict(name, children)?),
            Rule::named_rule => {
                let weight = children.optional(Rule::kw_weight).map(|_| children.required());
                let weight = weight.map(|pair| (number(&pair), self.span(&pair)));
                Declaration::Rule(ast::Rule { name, weight, body: self.primary(children.required(), 0)? })
            }
            Rule::model => {
                let kind = self.name(children.required());
                children.optional(Rule::kw_for);
                let targets = self.names(children.required());
                let settings = children.next().map(|block| self.block(block)).unwrap_or_default();
                Declaration::Model(ast::Model { name, kind, targets, settings })
            }
            other => unreachable!("{other:?} is not a declaration"),
        })
    }

    pub(super) fn assignment(&self, pairs: Pairs<Rule>) -> Override {
        let mut children = Children::among(pairs);
        Override { block: self.name(children.required()), setting: self.setting(children) }
    }

    fn import(&self, mut children: Children) -> ast::Import {
        let target = children.required();
        let target = match target.as_rule() {
            Rule::string => ImportTarget::File(self.name(target)),
            _ => ImportTarget::Module(self.path(target)),
        };
        let names = children.next().map(|list| self.names(list));
        match target {
            // `use std::spatial::touches;` is short for `use std::spatial::{touches};`.
            ImportTarget::Module(mut path) if names.is_none() && path.modules.len() == 2 => {
                let module = path.modules.remove(1);
                let item = std::mem::replace(&mut path.name, module);
                ast::Import { target: ImportTarget::Module(path), names: Some(vec![item]) }
            }
            target => ast::Import { target, names },
        }
    }

    fn given_kind(&self, mut children: Children) -> Result<GivenKind> {
        Ok(match (children.required().as_rule(), children.last()) {
            (Rule::kw_any, Some(values)) => GivenKind::AnyOf(self.primary(values, 0)?),
            (_, Some(values)) => GivenKind::OneOf(self.primary(values, 0)?),
            (Rule::kw_bool, _) => GivenKind::Bool,
            (Rule::kw_number, _) => GivenKind::Number,
            (Rule::kw_date, _) => GivenKind::Date,
            (Rule::kw_category, _) => GivenKind::Category,
            (Rule::kw_image, _) => GivenKind::Image,
            (Rule::kw_vector, _) => GivenKind::Vector,
            (Rule::kw_box, _) => GivenKind::Box,
            _ => GivenKind::Text,
        })
    }

    fn signature(&self, children: &mut Children) -> Vec<ast::Argument> {
        let argument = |mut parts: Children| ast::Argument {
            name: parts.optional(Rule::variable).map(|name| self.name(name)),
            sort: self.path(parts.required()),
        };
        children.optional(Rule::signature).into_iter().flat_map(Children::of).map(Children::of).map(argument).collect()
    }

    fn predict(&self, name: Name, mut children: Children) -> Result<ast::Predict> {
        let arguments = self.signature(&mut children);
        let condition = children.optional(Rule::kw_where).map(|_| self.primary(children.required(), 0)).transpose()?;
        let outcome = match (children.required().as_rule(), children.last()) {
            (Rule::kw_one, Some(values)) => PredictKind::OneOf(self.primary(values, 0)?),
            (Rule::kw_any, Some(values)) => PredictKind::AnyOf(self.primary(values, 0)?),
            _ => PredictKind::Bool,
        };
        Ok(ast::Predict { name, arguments, condition, outcome })
    }

    fn names(&self, list: Pair<Rule>) -> Vec<Name> {
        Children::of(list).map(|name| self.name(name)).collect()
    }

    fn block(&self, block: Pair<Rule>) -> Vec<Setting> {
        Children::of(block).map(|setting| self.setting(Children::of(setting))).collect()
    }

    fn setting(&self, mut children: Children) -> Setting {
        Setting { key: self.name(children.required()), value: self.setting_value(children.required()) }
    }

    fn setting_value(&self, pair: Pair<Rule>) -> SettingValue {
        let span = self.span(&pair);
        let kind = match pair.as_rule() {
            Rule::signed => SettingKind::Number(number(&pair)),
            Rule::list => SettingKind::List(Children::of(pair).map(|item| self.setting_value(item)).collect()),
            _ => SettingKind::Text(self.name(pair).text),
        };
        SettingValue { kind, span }
    }
}
