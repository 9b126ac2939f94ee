//! A text project's corpus, and how its rules will be summed.

use crate::check::program::Program;
use crate::check::settings::LdaSettings;
use crate::data::text::logiclda::Extras;
use crate::data::text::{Field, Texts, WORD};
use crate::diagnostic::{Code, Diagnostic, Result, closest};
use crate::topics::{Corpus, Knowledge, Lexicon, Planning, RulePlan};

pub struct TextData {
    pub train: Texts,
    /// The `test` file, or without one the `valid` file.
    pub held_out: Option<Texts>,
    /// The words that pass the stop list and the frequency cut.
    pub common: Vec<String>,
    pub fields: Vec<Field>,
    pub logiclda: Option<Extras>,
}

impl TextData {
    pub fn lexicon(&self, program: &Program) -> Lexicon {
        Lexicon::new(program, &self.common, |word| self.train.spellings.contains(word))
    }

    /// Plans the rules on the whole training file, and warns of words that it lacks and rules that do nothing.
    pub(super) fn plan(&self, program: &Program, warnings: &mut Vec<Diagnostic>) -> Result<Vec<RulePlan>> {
        if program.predicts.is_empty() {
            return Ok(Vec::new());
        }
        let corpus = whole(&self.train, &self.lexicon(program), &self.fields);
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

pub(super) fn whole(texts: &Texts, lexicon: &Lexicon, fields: &[Field]) -> Corpus {
    Corpus::new(texts, &(0..texts.documents.len()).collect::<Vec<_>>(), lexicon, fields)
}

pub(super) fn knowledge<'a>(program: &'a Program, corpus: &'a Corpus) -> Result<Knowledge<'a>> {
    let most_instances = program.settings.lda().map_or(LdaSettings::INSTANCES, |lda| lda.instances);
    Knowledge::new(program, corpus, Planning { may_lift: true, most_instances })
}
