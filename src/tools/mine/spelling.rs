//! Names as source text that means the same in a module of its own or at the end of the rule file.

use rustc_hash::FxHashSet;

use crate::data::{Lookup, Sort};
use crate::lang::syntax::ast::Declaration;
use crate::lang::syntax::{parse, spell_label};
use crate::project::Project;

pub struct Spelling {
    /// Names that would be found before a label of the same spelling.
    shadows: FxHashSet<String>,
    rule_names: FxHashSet<String>,
}

impl Spelling {
    pub fn new(project: &Project) -> Self {
        let built_in = ["a", "b", "class", "present", "true", "false", "count", "min", "max", "abs"];
        let mut shadows: FxHashSet<_> = built_in.map(str::to_owned).into_iter().collect();
        shadows.extend(project.program.sorts.iter().map(|sort| sort.name.clone()));
        shadows.extend(project.program.predicts.iter().map(|predict| predict.name.clone()));
        for declaration in parse(&project.sources[0].1, &mut Vec::new()) {
            match declaration {
                Declaration::Definition(definition) => _ = shadows.insert(definition.name.text),
                Declaration::Import(import) => shadows.extend(import.names.into_iter().flatten().map(|name| name.text)),
                _ => {}
            }
        }
        let rules = project.program.rules.iter().map(|rule| rule.name.clone());
        Self {
            shadows,
            rule_names: rules.chain(project.program.settings.model.iter().map(|it| it.name.text.clone())).collect(),
        }
    }

    /// `None` if no rule can name it.
    pub fn value(&self, sort: &Sort, value: usize) -> Option<String> {
        let name = &sort.names()[value];
        let spelt = spell_label(&sort.names()[value]);
        let is_plain = !self.shadows.contains(&spelt) && sort.find(&spelt) == Lookup::Found(value as u32);
        if is_plain { Some(spelt) } else { quoted(name) }
    }

    pub fn column(&self, name: &str) -> Option<String> {
        if spell_label(name) == name && !self.shadows.contains(name) { Some(name.to_owned()) } else { quoted(name) }
    }

    /// A name that no other rule has.
    pub fn rule_name(&mut self, words: &[&str]) -> String {
        let pieces = words.iter().flat_map(|word| word.split(|c: char| !c.is_ascii_alphanumeric()));
        let stem = pieces.filter(|piece| !piece.is_empty()).collect::<Vec<_>>().join("_").to_lowercase();
        let stem = if spell_label(&stem) == stem && stem.contains('_') { stem } else { format!("mined_{stem}") };
        let mut names = std::iter::once(stem.clone()).chain((2..).map(|number| format!("{stem}_{number}")));
        names.find(|name| self.rule_names.insert(name.clone())).expect("some number is free")
    }
}

fn quoted(name: &str) -> Option<String> {
    (!name.contains(|c: char| c == '`' || c.is_control())).then(|| format!("`{name}`"))
}
