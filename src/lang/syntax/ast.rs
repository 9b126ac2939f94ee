//! A rule file as written. No name has been looked up yet.

use crate::base::source::Span;

#[derive(Clone, Debug)]
pub struct Name {
    pub text: String,
    /// Written in backquotes, which makes it a label or value whatever else has the name.
    pub quoted: bool,
    pub span: Span,
}

/// `name`, or `module::name`.
#[derive(Clone, Debug)]
pub struct Path {
    pub modules: Vec<Name>,
    pub name: Name,
    pub span: Span,
}

#[derive(Debug)]
pub enum Declaration {
    Import(Import),
    Data(Data),
    Entity(Entity),
    Sort(Sort),
    Definition(Definition),
    Given(Given),
    Predict(Predict),
    Rule(Rule),
    Model(Model),
    /// `train { ... }` or `embedder { ... }`.
    Settings(Name, Vec<Setting>),
    /// A declaration with a syntax error. Keeping its name spares each use a second error.
    Broken {
        keyword: String,
        name: Option<Name>,
        span: Span,
    },
}

#[derive(Debug)]
pub struct Import {
    pub target: ImportTarget,
    /// `None` imports the module itself, with its rules.
    pub names: Option<Vec<Name>>,
}

#[derive(Debug)]
pub enum ImportTarget {
    File(Name),
    Module(Path),
}

#[derive(Debug)]
pub struct Data {
    pub kind: Name,
    pub settings: Vec<Setting>,
}

#[derive(Debug)]
pub struct Entity {
    pub name: Name,
    pub is_ordered: bool,
}

#[derive(Debug)]
pub struct Sort {
    pub name: Name,
    pub members: Expr,
}

/// A `def`, or a `set`, which is a `def` whose body lists members.
#[derive(Debug)]
pub struct Definition {
    pub name: Name,
    pub parameters: Vec<Name>,
    pub body: Expr,
}

/// Evidence that each record holds, or the kind of a table's column.
#[derive(Debug)]
pub struct Given {
    pub name: Name,
    pub arguments: Vec<Argument>,
    pub kind: GivenKind,
}

#[derive(Debug)]
pub enum GivenKind {
    Bool,
    Number,
    Date,
    Category,
    Text,
    Image,
    Vector,
    Box,
    /// It names a sort or lists members.
    OneOf(Expr),
    AnyOf(Expr),
}

/// `Sort`, or `name: Sort`.
#[derive(Debug)]
pub struct Argument {
    pub name: Option<Name>,
    pub sort: Path,
}

#[derive(Debug)]
pub struct Predict {
    pub name: Name,
    pub arguments: Vec<Argument>,
    /// What follows `where`.
    pub condition: Option<Expr>,
    pub outcome: PredictKind,
}

/// The expression names a sort or lists members.
#[derive(Debug)]
pub enum PredictKind {
    OneOf(Expr),
    AnyOf(Expr),
    Bool,
}

#[derive(Debug)]
pub struct Rule {
    pub name: Name,
    pub weight: Option<(f64, Span)>,
    pub body: Expr,
}

#[derive(Debug)]
pub struct Model {
    pub name: Name,
    pub kind: Name,
    pub targets: Vec<Name>,
    pub settings: Vec<Setting>,
}

#[derive(Clone, Debug)]
pub struct Setting {
    pub key: Name,
    pub value: SettingValue,
}

/// `block.key=value` from the command line.
#[derive(Clone, Debug)]
pub struct Override {
    pub block: Name,
    pub setting: Setting,
}

#[derive(Clone, Debug)]
pub struct SettingValue {
    pub kind: SettingKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum SettingKind {
    Number(f64),
    /// A word or a string.
    Text(String),
    List(Vec<SettingValue>),
}

#[derive(Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

impl Expr {
    pub fn quantified(&self) -> Option<&Quantified> {
        match &self.kind {
            ExprKind::Forall(inner) | ExprKind::Exists(inner) | ExprKind::CountBindings(inner) => Some(inner),
            _ => None,
        }
    }

    pub fn children(&self) -> Vec<&Expr> {
        use ExprKind as Kind;
        match &self.kind {
            Kind::Boolean(_) | Kind::Number(_) | Kind::Date(_) | Kind::Name(_) | Kind::Range(..) => Vec::new(),
            Kind::Field(inner, _) | Kind::Not(inner) | Kind::Negative(inner) => vec![inner],
            Kind::Implies(left, right)
            | Kind::Iff(left, right)
            | Kind::Is(left, right)
            | Kind::Compare(_, left, right)
            | Kind::Arithmetic(_, left, right) => vec![left, right],
            Kind::Call(_, items)
            | Kind::Members(items)
            | Kind::And(items)
            | Kind::Or(items)
            | Kind::CountListed(items) => items.iter().collect(),
            Kind::Forall(inner) | Kind::Exists(inner) | Kind::CountBindings(inner) => {
                inner.binders.iter().flat_map(|binder| &binder.domain).chain([&*inner.body]).collect()
            }
        }
    }
}

#[derive(Debug)]
pub enum ExprKind {
    Boolean(bool),
    Number(f64),
    /// The string of `date("2024-10-05")`.
    Date(Name),
    Name(Path),
    Call(Path, Vec<Expr>),
    Field(Box<Expr>, Name),
    Members(Vec<Expr>),
    /// Half open, and found only among members.
    Range(f64, f64),
    Not(Box<Expr>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    Implies(Box<Expr>, Box<Expr>),
    Iff(Box<Expr>, Box<Expr>),
    Is(Box<Expr>, Box<Expr>),
    Compare(Comparison, Box<Expr>, Box<Expr>),
    Negative(Box<Expr>),
    Arithmetic(Operator, Box<Expr>, Box<Expr>),
    Forall(Quantified),
    Exists(Quantified),
    CountBindings(Quantified),
    CountListed(Vec<Expr>),
}

#[derive(Debug)]
pub struct Quantified {
    pub keyword: Span,
    pub binders: Vec<Binder>,
    pub body: Box<Expr>,
}

#[derive(Debug)]
pub struct Binder {
    pub name: Name,
    pub domain: Option<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

impl Comparison {
    /// The same test with its sides swapped.
    pub fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::AtMost => Self::AtLeast,
            Self::Greater => Self::Less,
            Self::AtLeast => Self::AtMost,
            Self::Equal | Self::NotEqual => self,
        }
    }

    pub fn holds(self, left: f64, right: f64) -> bool {
        match self {
            Self::Equal => left == right,
            Self::NotEqual => left != right,
            Self::Less => left < right,
            Self::AtMost => left <= right,
            Self::Greater => left > right,
            Self::AtLeast => left >= right,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Min,
    Max,
}

impl Operator {
    pub fn apply(self, left: f64, right: f64) -> f64 {
        match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Divide => left / right,
            Self::Min => left.min(right),
            Self::Max => left.max(right),
        }
    }
}
