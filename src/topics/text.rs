//! A text project's corpus, and how its rules will be summed.

use std::path::Path;

use crate::base::diagnostic::{Code, Diagnostic, Result, closest};
use crate::data::text::{Field, LABEL_OF, Splitting, Texts, WORD};
use crate::dataset::TextData;
use crate::lang::program::{Program, Term};
use crate::lang::settings::LdaSettings;
use crate::topics::{Corpus, Knowledge, Lexicon, Planning, RulePlan};

impl TextData {
    pub fn lexicon(&self, program: &Program) -> Lexicon {
        Lexicon::new(program, &self.common, Splitting::LATEST, |word| self.train.spellings.contains(word))
    }

    /// Plans the rules on the whole training file, and warns of words that it lacks and rules that do nothing.
    pub(crate) fn plan(&self, program: &Program, warnings: &mut Vec<Diagnostic>) -> Result<Vec<RulePlan>> {
        if program.predicts.is_empty() {
            return Ok(Vec::new());
        }
        if let Some(data) = &program.settings.data {
            let files = [data.train.as_ref(), data.test.as_ref().or(data.valid.as_ref())];
            for (texts, (name, _)) in [&self.train].into_iter().chain(&self.held_out).zip(files.into_iter().flatten()) {
                require_readable(program, texts, &self.fields, Path::new(name))?;
            }
        }
        let lexicon = self.lexicon(program);
        warnings.extend(dropped_signs(program, &lexicon));
        let corpus = whole(&self.train, &lexicon, &self.fields);
        let present = corpus.present(program.sorts[WORD].size());
        for (value, span) in program.named_words.iter().filter(|(value, _)| !present.contains(*value as usize)) {
            let word = &program.sorts[WORD].names()[*value as usize];
            let absent = Diagnostic::warning(Code::UnknownName, span, format!("the corpus has no `{word}`"));
            warnings.push(absent.suggest(closest(word, self.common.iter().cloned())));
        }
        let plans = knowledge(program, &corpus)?.describe();
        for (rule, _) in program.rules.iter().zip(&plans).filter(|(_, plan)| plan.instances == 0.0) {
            let idle =
                Diagnostic::warning(Code::NeverFires, &rule.span, format!("the rule `{}` never fires", rule.name));
            warnings.push(idle.label(&rule.span, "in this corpus, no instance depends on the topics"));
        }
        Ok(plans)
    }
}

/// Warns of each name such as `.net` that stands for other words than it seems to.
fn dropped_signs(program: &Program, lexicon: &Lexicon) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    for ((value, span), (_, words)) in program.named_words.iter().zip(&lexicon.named) {
        let name = &program.sorts[WORD].names()[*value as usize];
        let is_lost = |sign: char| sign.is_ascii_punctuation() && !words.iter().any(|word| word.contains(sign));
        if !words.is_empty() && (name.starts_with(is_lost) || name.ends_with(is_lost)) {
            let message =
                format!("`{name}` matches every `{}`, since words are read without such signs", words.join(" "));
            warnings.push(Diagnostic::warning(Code::AmbiguousName, span, message));
        }
    }
    warnings
}

/// Whether some rule reads the field at this place among the documents' fields.
pub(crate) fn is_read(program: &Program, field: usize) -> bool {
    let formulas = program.rules.iter().flat_map(|rule| rule.formula.restrictions.iter().chain([&rule.formula.body]));
    let mut terms = formulas.flat_map(|formula| formula.reads().partial);
    terms.any(|term| matches!(term, Term::Fact(fact) if fact.column.index() == LABEL_OF.index() + field))
}

/// Checks the values of each field that a rule reads. `path` is where `texts` came from.
pub(crate) fn require_readable(program: &Program, texts: &Texts, fields: &[Field], path: &Path) -> Result<()> {
    let mut read = fields.iter().enumerate().filter(|&(at, _)| is_read(program, at));
    read.try_for_each(|(_, field)| texts.require_readable(field, path))
}

pub(crate) fn whole(texts: &Texts, lexicon: &Lexicon, fields: &[Field]) -> Corpus {
    Corpus::new(texts, &(0..texts.documents.len()).collect::<Vec<_>>(), lexicon, fields)
}

pub(crate) fn knowledge<'a>(program: &'a Program, corpus: &'a Corpus) -> Result<Knowledge<'a>> {
    Knowledge::new(program, corpus, planning(program))
}

#[cfg_attr(not(feature = "neural"), expect(dead_code))]
pub(crate) fn held_out_knowledge<'a>(program: &'a Program, corpus: &'a Corpus) -> Result<Knowledge<'a>> {
    Knowledge::of_held_out(program, corpus, planning(program))
}

fn planning(program: &Program) -> Planning {
    let most_instances = program.settings.lda().map_or(LdaSettings::INSTANCES, |lda| lda.instances);
    Planning { may_lift: true, most_instances }
}
